/* Passes descriptors between processes of one machine, by SCM_RIGHTS. A receiver connects and
 * presents the sender's secret, and is served only if it runs as the same user. Sockets have
 * abstract names, so a killed job leaves nothing behind. Failures end the job. */
#ifndef GSH_HEAP_NODE_SOCKET_H
#define GSH_HEAP_NODE_SOCKET_H

#include <sys/socket.h>
#include <sys/un.h>

#include "base/compiler.h"

enum { GSH_SOCKET_MAX_FDS = 32 };

struct gsh_contact {
    int64_t pe;
    uint64_t name;      /* of its sockets; anyone on the machine can list it */
    uint64_t secret[2]; /* that a receiver must present; only the job sees it */
};

struct gsh_contact gsh_socket_new_contact(const char *call, int pe);
socklen_t gsh_socket_address(const struct gsh_contact *contact, int type,
                             struct sockaddr_un *address);

/* Returns a non-blocking socket with the contact's name. One of SOCK_SEQPACKET listens. */
int gsh_socket_bind(const char *call, const struct gsh_contact *contact, int type);

struct gsh_handover {
    const char *call;
    const struct gsh_contact *me;
    int count; /* of descriptors from each sender */

    /* What this PE sends, and to whom: ascending PEs, which may include this one. */
    int listener;
    const int *sent, *receivers;
    int receiver_count;

    /* Whom it receives from, which may include this PE. Sender i's go to received[i * count]. */
    const struct gsh_contact *senders;
    int sender_count;
    int *received;
};

void gsh_socket_hand_over(const struct gsh_handover *handover);

#endif

/* The unique-id bootstrap: client and server, as in NCCL. The process that makes the id runs the
 * server in a thread, and the id holds its addresses and a secret. Each PE is a client.
 *   1. A client connects, and sends HELLO with the secret, its rank and the job's size.
 *   2. Once all ranks have come, the server sends each a WELCOME and stops listening.
 *   3. In each fence, a client sends ARRIVE with its data, and the last arrival has the server send
 *      RELEASE to all. The server keeps the data, and a client FETCHes only what it needs.
 *   4. A client leaves with BYE. If a connection closes without one, the server sends EXIT to all.
 * A fence costs the server 2n messages. A dead PE cannot go unnoticed, because the kernel closes
 * its connection, and keepalives find a dead machine. Without the secret nothing has any effect. */
#ifndef GSH_BOOTSTRAP_ID_WIRE_H
#define GSH_BOOTSTRAP_ID_WIRE_H

#include <net/if.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <gshmem/common.h>

#include "base/compiler.h"

union gsh_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct gsh_id {
    uint64_t secret[2];
    uint64_t checksum;           /* of what follows, so that a damaged id connects to nothing */
    uint64_t name;               /* of the server's local socket */
    union gsh_address address;   /* of its TCP socket; AF_UNSPEC if it has none */
    char interface[IF_NAMESIZE]; /* which has that address, for messages */
    char unused[52];
};
_Static_assert(sizeof(struct gsh_id) == sizeof(gshmem_unique_id_t), "the id's size is ABI");

enum gsh_frame_kind {
    /* From a client */
    GSH_FRAME_HELLO = 0x67736801, /* carries a gsh_hello */
    GSH_FRAME_ARRIVE,
    GSH_FRAME_FETCH,       /* asks for what PE `pe` published in round `number` */
    GSH_FRAME_LIST_ABSENT, /* asks which PEs have not arrived */
    GSH_FRAME_ABORT,       /* ends the job with status `number` */
    GSH_FRAME_BYE,
    /* From the server */
    GSH_FRAME_WELCOME, /* carries the PEs on the client's machine */
    GSH_FRAME_REFUSAL, /* with status `number`; carries the reason */
    GSH_FRAME_RELEASE,
    GSH_FRAME_ANSWER,
    GSH_FRAME_EXIT,   /* with status `number`; carries the reason */
    GSH_FRAME_CLOSING /* the server is about to stop, and that is no failure */
};

struct gsh_frame {
    uint32_t kind, bytes; /* of the payload after it */
    int32_t number, pe;
};

#define GSH_FRAME_MAX_BYTES (8 * GSH_MIB)

struct gsh_hello {
    uint64_t secret[2];
    char release[16];
    uint64_t machine;
    uint64_t timeout; /* nanoseconds that the others have to come */
    int32_t rank, size;
    uint64_t runs_server;
};

uint64_t gsh_wire_hash(const void *data, size_t bytes);
uint64_t gsh_id_checksum(const struct gsh_id *id);
socklen_t gsh_id_local_address(const struct gsh_id *id, struct sockaddr_un *address);

/* The first is equal for processes on one machine, the second in one network namespace there. */
uint64_t gsh_wire_machine_id(void);
uint64_t gsh_wire_network_id(void);

bool gsh_wire_is_same_user(int connection);

/* In constant time, so that timing reveals nothing of the secret. */
static inline bool gsh_wire_same_secret(const uint64_t a[2], const uint64_t b[2])
{
    return ((a[0] ^ b[0]) | (a[1] ^ b[1])) == 0;
}

/* Has a blocking socket fail once its peer's machine has been silent for a minute. */
void gsh_wire_tune(int connection);

bool gsh_wire_send(int connection, struct gsh_frame frame, const void *payload);

#endif

/* A job without a launcher is a star: each member keeps a stream socket to a hub, a thread in the
 * process that made the unique id. This is what travels on those links, and what the id holds. */
#ifndef GSH_BOOTSTRAP_STAR_H
#define GSH_BOOTSTRAP_STAR_H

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
    uint64_t checksum;         /* of what follows, so that a damaged id connects to nothing */
    uint64_t name;             /* of the hub's local socket */
    union gsh_address address; /* of its TCP socket; AF_UNSPEC if it has none */
    char unused[68];
};
_Static_assert(sizeof(struct gsh_id) == sizeof(gshmem_unique_id_t), "the id's size is ABI");

enum gsh_frame_kind {
    /* From a member */
    GSH_FRAME_HELLO = 0x67736801, /* carries a gsh_hello */
    GSH_FRAME_ARRIVE,             /* at the next round, with what it publishes there */
    GSH_FRAME_FETCH,              /* what PE `pe` published in round `number` */
    GSH_FRAME_WHO,                /* has not arrived? */
    GSH_FRAME_ABORT,              /* the job, with status `number` */
    GSH_FRAME_BYE,
    /* From the hub */
    GSH_FRAME_WELCOME, /* carries the PEs on the member's machine */
    GSH_FRAME_REFUSAL, /* with status `number`; carries the reason */
    GSH_FRAME_RELEASE, /* all have arrived */
    GSH_FRAME_ANSWER,
    GSH_FRAME_END,     /* exit with status `number`; carries the reason */
    GSH_FRAME_FAREWELL /* the link closes in good order */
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
    uint64_t hosts_hub;
};

uint64_t gsh_id_checksum(const struct gsh_id *id);
socklen_t gsh_id_local_address(const struct gsh_id *id, struct sockaddr_un *address);

/* Equal for processes on one machine, and for those of them in one network namespace. */
uint64_t gsh_star_machine(void);
uint64_t gsh_star_network(void);

bool gsh_star_is_same_user(int connection);

/* Takes as long for any difference. */
static inline bool gsh_star_same_secret(const uint64_t a[2], const uint64_t b[2])
{
    return ((a[0] ^ b[0]) | (a[1] ^ b[1])) == 0;
}

/* Has a blocking socket fail once its peer's machine has been silent for a minute. */
void gsh_star_tune(int connection);

bool gsh_star_send(int connection, struct gsh_frame frame, const void *payload);

#endif

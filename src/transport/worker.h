/* A worker is a lock and a UCX worker. The main worker serves other PEs, the kernels and most
 * contexts. A private context has a worker of its own, so its thread waits for no other.
 * Callers hold the worker's lock, except where it says otherwise. */
#ifndef GSH_TRANSPORT_WORKER_H
#define GSH_TRANSPORT_WORKER_H

#include <pthread.h>
#include <stdatomic.h>

#include "transport/message.h"
#include "transport/route.h"
#include "transport/ucx/module.h"

struct gsh_packet {
    struct gsh_packet *next;
    uint32_t capacity;
    uint32_t cursor; /* bytes that the receiver has consumed */
    struct gsh_packet_header header;
    char data[];
};

struct gsh_worker {
    _Alignas(GSH_CACHE_LINE) pthread_mutex_t lock;
    struct gsh_network_worker *network; /* NULL until the network is needed */
    const void *address;
    size_t address_bytes;
    struct gsh_endpoint **endpoints; /* by PE, to its main worker */

    struct gsh_link *with_unsent;
    size_t buffered; /* the capacity of packets that have not left yet */
    struct gsh_packet *spares;
    unsigned spare_count;

    /* For telling a run of operations from a lone one. Times are nanoseconds. */
    uint64_t last_operation, last_send, send_cost;
    unsigned run_length;

    /* These two are also used without the lock. */
    _Atomic uint64_t due;              /* when the progress thread has to step in, or 0 */
    struct gsh_packet *_Atomic handed; /* replies that came through the mailbox */
};

extern GSH_HIDDEN struct gsh_worker gsh_workers[GSH_WORKERS];

#define GSH_MAIN_WORKER (&gsh_workers[GSH_DEFAULT_CONNECTION])

static inline struct gsh_worker *gsh_worker_of(unsigned connection)
{
    return connection < GSH_WORKERS ? &gsh_workers[connection] : GSH_MAIN_WORKER;
}

void gsh_workers_open(void);
void gsh_workers_close(void);

/* Makes the worker, if there is none yet. */
void gsh_worker_use_network(struct gsh_worker *worker);
struct gsh_endpoint *gsh_worker_endpoint(struct gsh_worker *worker, int pe);

/* An outgoing packet with room for at least `bytes`, and its return once it has left. */
struct gsh_packet *gsh_worker_new_packet(struct gsh_worker *worker, size_t bytes);
void gsh_worker_free_packet(struct gsh_worker *worker, struct gsh_packet *packet);

/* False while the worker buffers all it may. */
static inline bool gsh_worker_has_room(const struct gsh_worker *worker)
{
    return worker->buffered < 16 * GSH_MIB;
}

/* A copy of an incoming packet, to be freed. */
struct gsh_packet *gsh_packet_copy(const struct gsh_packet_header *header, const char *data);
void gsh_packets_free(struct gsh_packet *first);

/* Passes a packet to whoever holds the worker's lock next. Needs no lock. */
void gsh_worker_hand(struct gsh_worker *worker, struct gsh_packet *packet);
/* Those packets, oldest first. */
struct gsh_packet *gsh_worker_take_handed(struct gsh_worker *worker);

#endif

/* A worker is a lock and an interface to each transport, like UCX's. The main worker serves other
 * PEs, the kernels and most contexts. A private context gets a worker of its own, so that its
 * thread waits for no other. Callers hold the worker's lock, except where it says otherwise. */
#ifndef GSH_TRANSPORT_WORKER_H
#define GSH_TRANSPORT_WORKER_H

#include <pthread.h>
#include <stdatomic.h>

#include "transport/route.h"
#include "transport/transport.h"

enum { GSH_IFACE_NETWORK, GSH_IFACE_SHM, GSH_IFACES };

struct gsh_worker {
    _Alignas(GSH_CACHE_LINE) pthread_mutex_t lock;
    struct gsh_iface ifaces[GSH_IFACES];
    struct gsh_endpoint **to_pe[GSH_IFACES]; /* to each PE's main worker, made on first use */
    struct gsh_endpoint *endpoints;
    bool has_retired; /* see retire.h */

    uint64_t polls;
    struct gsh_link *with_unsent;
    struct gsh_peer *advancing; /* routes whose queues need steps */
    size_t buffered;            /* bytes of packets and requests that have not left yet */
    struct gsh_packet *spares;
    unsigned spare_count;

    /* For telling a burst of operations from a lone one. Times are nanoseconds. */
    uint64_t last_operation, last_poll, last_send, send_cost;
    uint64_t hold; /* how long a burst keeps its messages back */
    unsigned burst_length;
    int batching_contexts;
    bool holds_requests; /* so that only full packets of them leave */

    /* These two are also used without the lock. */
    _Atomic uint64_t due;              /* when the progress thread has to step in, or 0 */
    struct gsh_packet *_Atomic handed; /* replies that came to the main worker, newest first */
};

extern GSH_HIDDEN struct gsh_worker gsh_workers[GSH_WORKERS];
/* One more than the highest that a context has ever had. They need no lock. */
extern GSH_HIDDEN atomic_uint gsh_workers_used, gsh_connections_used;

#define GSH_MAIN_WORKER (&gsh_workers[GSH_DEFAULT_CONNECTION])

static inline struct gsh_worker *gsh_worker_of(unsigned connection)
{
    return connection < GSH_WORKERS ? &gsh_workers[connection] : GSH_MAIN_WORKER;
}

void gsh_workers_open(void);
void gsh_workers_close(void);

/* Allows that many private workers. Each takes descriptors on its peers too, so all PEs agree. */
void gsh_workers_limit(size_t most_private);

/* Gives a context a connection; one thread at a time, and without a worker's lock. Its worker
 * opens on first use, so this is cheap. When all are in use, contexts share them. */
unsigned gsh_connections_take(bool with_own_worker);
/* Returns whether no context has it any more. */
bool gsh_connections_give_back(unsigned connection);

/* Opens the worker's interface to the network, on first use. */
struct gsh_iface *gsh_worker_network(struct gsh_worker *worker);
/* Closes it again. These two free endpoints that have been disconnected. */
void gsh_worker_close_network(struct gsh_worker *worker);
void gsh_worker_drop_endpoint(struct gsh_worker *worker, struct gsh_endpoint *endpoint);

/* The endpoint to a PE's main worker, and a new one to the private worker at an address. */
struct gsh_endpoint *gsh_worker_endpoint(struct gsh_worker *worker, int pe);
struct gsh_endpoint *gsh_worker_connect(struct gsh_worker *worker, int pe, const void *address);
/* For RMA. Only atomics take the network to a PE of this node. */
struct gsh_endpoint *gsh_worker_network_endpoint(struct gsh_worker *worker, int pe);

/* Makes progress on each interface. Returns whether anything happened. */
bool gsh_worker_poll(struct gsh_worker *worker);

static inline bool gsh_worker_sent_all(const struct gsh_worker *worker)
{
    return !worker->with_unsent && !worker->advancing &&
           worker->ifaces[GSH_IFACE_NETWORK].unfinished == 0;
}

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

#endif

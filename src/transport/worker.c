#include "transport/worker.h"

#include <stdlib.h>
#include <string.h>

#include "driver/gpu.h"
#include "heap/control.h"
#include "transport/network.h"

/* Large packets are kept, or malloc would return their pages to the kernel time and again. */
enum { SMALLEST_PACKET = 256, MOST_SPARES = 24 };

struct gsh_worker gsh_workers[GSH_WORKERS];
atomic_uint gsh_workers_used, gsh_connections_used;

static unsigned users[GSH_CONNECTIONS], workers_allowed;
static atomic_uint private_ifaces; /* that are open to the network */

void gsh_workers_open(void)
{
    for (struct gsh_worker *worker = gsh_workers; worker < gsh_workers + GSH_WORKERS; worker++) {
        struct gsh_iface iface = {.worker = worker, .is_main = worker == GSH_MAIN_WORKER};
        *worker = (struct gsh_worker){.lock = PTHREAD_MUTEX_INITIALIZER, .ifaces = {iface, iface}};
        worker->ifaces[GSH_IFACE_SHM].transport = &gsh_shm;
    }
    memset(users, 0, sizeof users);
    gsh_workers_used = gsh_connections_used = workers_allowed = 1;
    private_ifaces = 0;
}

void gsh_workers_close(void)
{
    for (struct gsh_worker *worker = gsh_workers; worker < gsh_workers + GSH_WORKERS; worker++) {
        if (worker->ifaces[GSH_IFACE_NETWORK].transport)
            gsh_network->close_iface(&worker->ifaces[GSH_IFACE_NETWORK]);
        for (struct gsh_endpoint *endpoint; (endpoint = worker->endpoints); free(endpoint))
            worker->endpoints = endpoint->next;
        for (int kind = 0; kind < GSH_IFACES; kind++)
            free((void *)worker->to_pe[kind]);
        gsh_packets_free(worker->spares);
        gsh_packets_free(worker->handed);
    }
}

void gsh_workers_limit(size_t most_private)
{
    workers_allowed = 1 + (unsigned)gsh_min(most_private, GSH_WORKERS - 1);
}

static unsigned least_used(unsigned first, unsigned end)
{
    unsigned best = first;
    for (unsigned connection = first; connection < end && users[best] > 0; connection++)
        if (users[connection] < users[best])
            best = connection;
    return best;
}

unsigned gsh_connections_take(bool with_own_worker)
{
    /* Without a network or a GPU, waiting threads poll no worker, and few messages are sent. */
    with_own_worker = with_own_worker && (gsh_network || gsh_gpu);
    /* The program may have taken descriptors since init. Workers take theirs on first use. */
    if (with_own_worker && gsh_workers_used < workers_allowed &&
        least_used(1, workers_allowed) == gsh_workers_used &&
        gsh_network_affordable_workers() < gsh_workers_used - private_ifaces) {
        workers_allowed = gsh_workers_used;
        gsh_error_debug(
            "descriptors or lockable memory run short, so private contexts get only %u workers",
            workers_allowed - 1);
    }
    with_own_worker = with_own_worker && workers_allowed > 1;
    unsigned best = with_own_worker ? least_used(1, workers_allowed)
                                    : least_used(GSH_WORKERS, GSH_OWN_CONNECTION);
    users[best]++;
    if (best >= gsh_connections_used)
        gsh_connections_used = best + 1;
    if (with_own_worker && best >= gsh_workers_used)
        gsh_workers_used = best + 1;
    return best;
}

bool gsh_connections_give_back(unsigned connection)
{
    return --users[connection] == 0;
}

struct gsh_iface *gsh_worker_network(struct gsh_worker *worker)
{
    struct gsh_iface *iface = &worker->ifaces[GSH_IFACE_NETWORK];
    if (!iface->transport) {
        gsh_network->open_iface(iface);
        iface->transport = gsh_network;
        private_ifaces++;
    }
    return iface;
}

void gsh_worker_drop_endpoint(struct gsh_worker *worker, struct gsh_endpoint *endpoint)
{
    struct gsh_endpoint **place = &worker->endpoints;
    while (*place != endpoint)
        place = &(*place)->next;
    *place = endpoint->next;
    free(endpoint);
}

void gsh_worker_close_network(struct gsh_worker *worker)
{
    struct gsh_iface *iface = &worker->ifaces[GSH_IFACE_NETWORK];
    gsh_network->close_iface(iface);
    for (struct gsh_endpoint *each = worker->endpoints, *next; each; each = next) {
        next = each->next;
        if (each->iface == iface)
            gsh_worker_drop_endpoint(worker, each);
    }
    free((void *)worker->to_pe[GSH_IFACE_NETWORK]);
    worker->to_pe[GSH_IFACE_NETWORK] = NULL;
    *iface = (struct gsh_iface){.worker = worker};
    private_ifaces--;
}

static struct gsh_endpoint *connect_to(struct gsh_worker *worker, int kind, int pe,
                                       const void *address)
{
    bool is_network = kind == GSH_IFACE_NETWORK;
    struct gsh_iface *iface = is_network ? gsh_worker_network(worker) : &worker->ifaces[kind];
    struct gsh_endpoint *endpoint = gsh_xmalloc(sizeof *endpoint);
    *endpoint = (struct gsh_endpoint){.next = worker->endpoints, .iface = iface, .pe = pe};
    if (is_network)
        gsh_network_connect(endpoint, address);
    return worker->endpoints = endpoint;
}

struct gsh_endpoint *gsh_worker_connect(struct gsh_worker *worker, int pe, const void *address)
{
    return connect_to(worker, GSH_IFACE_NETWORK, pe, address);
}

static struct gsh_endpoint *endpoint_to(struct gsh_worker *worker, int kind, int pe)
{
    if (!worker->to_pe[kind])
        worker->to_pe[kind] =
            gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof(struct gsh_endpoint *));
    if (!worker->to_pe[kind][pe])
        worker->to_pe[kind][pe] = connect_to(worker, kind, pe, NULL);
    return worker->to_pe[kind][pe];
}

struct gsh_endpoint *gsh_worker_endpoint(struct gsh_worker *worker, int pe)
{
    return endpoint_to(worker, gsh_control_of(pe, 0) ? GSH_IFACE_SHM : GSH_IFACE_NETWORK, pe);
}

struct gsh_endpoint *gsh_worker_network_endpoint(struct gsh_worker *worker, int pe)
{
    return endpoint_to(worker, GSH_IFACE_NETWORK, pe);
}

bool gsh_worker_poll(struct gsh_worker *worker)
{
    bool busy = false;
    worker->polls++;
    for (struct gsh_iface *iface = worker->ifaces; iface < worker->ifaces + GSH_IFACES; iface++)
        busy |= iface->transport && iface->transport->progress(iface);
    return busy;
}

struct gsh_packet *gsh_worker_new_packet(struct gsh_worker *worker, size_t bytes)
{
    size_t capacity =
        bytes > GSH_PACKET_BYTES / 8 ? GSH_PACKET_BYTES : gsh_max(bytes, SMALLEST_PACKET);
    struct gsh_packet *packet = worker->spares;
    if (packet && capacity == GSH_PACKET_BYTES) {
        worker->spares = packet->next;
        worker->spare_count--;
    } else {
        packet = gsh_xmalloc(sizeof *packet + capacity);
    }
    *packet = (struct gsh_packet){.capacity = (uint32_t)capacity};
    worker->buffered += capacity;
    return packet;
}

void gsh_worker_free_packet(struct gsh_worker *worker, struct gsh_packet *packet)
{
    worker->buffered -= packet->capacity;
    if (packet->capacity < GSH_PACKET_BYTES || worker->spare_count == MOST_SPARES) {
        free(packet);
        return;
    }
    packet->next = worker->spares;
    worker->spares = packet;
    worker->spare_count++;
}

struct gsh_packet *gsh_packet_copy(const struct gsh_packet_header *header, const char *data)
{
    struct gsh_packet *packet = gsh_xmalloc(sizeof *packet + header->bytes);
    *packet = (struct gsh_packet){.capacity = header->bytes, .header = *header};
    memcpy(packet->data, data, header->bytes);
    return packet;
}

void gsh_packets_free(struct gsh_packet *first)
{
    for (struct gsh_packet *next; first; first = next) {
        next = first->next;
        free(first);
    }
}

#include "transport/worker.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "heap/segments.h"
#include "transport/ucx/network.h"

/* Large packets are kept, or malloc would return their pages to the kernel time and again. */
enum { SMALLEST_PACKET = 256, MOST_SPARES = 24 };

struct gsh_worker gsh_workers[GSH_WORKERS];

void gsh_workers_open(void)
{
    for (int number = 0; number < GSH_WORKERS; number++)
        gsh_workers[number] = (struct gsh_worker){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void gsh_workers_close(void)
{
    for (struct gsh_worker *worker = gsh_workers; worker < gsh_workers + GSH_WORKERS; worker++) {
        gsh_packets_free(worker->spares);
        gsh_packets_free(worker->handed);
        free((void *)worker->endpoints);
    }
}

void gsh_worker_use_network(struct gsh_worker *worker)
{
    if (worker->network)
        return;
    worker->endpoints = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof(struct gsh_endpoint *));
    worker->network = gsh_network->add_worker(worker, &worker->address, &worker->address_bytes);
}

struct gsh_endpoint *gsh_worker_endpoint(struct gsh_worker *worker, int pe)
{
    gsh_worker_use_network(worker);
    if (!worker->endpoints[pe]) {
        void *address = gsh_network_address_of(pe);
        worker->endpoints[pe] = gsh_network->connect(worker->network, pe, address);
        free(address);
    }
    return worker->endpoints[pe];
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

void gsh_worker_hand(struct gsh_worker *worker, struct gsh_packet *packet)
{
    packet->next = worker->handed;
    while (!atomic_compare_exchange_weak(&worker->handed, &packet->next, packet))
        continue;
}

struct gsh_packet *gsh_worker_take_handed(struct gsh_worker *worker)
{
    struct gsh_packet *oldest = NULL;
    struct gsh_packet *newest = worker->handed ? atomic_exchange(&worker->handed, NULL) : NULL;
    while (newest) {
        struct gsh_packet *packet = newest;
        newest = packet->next;
        packet->next = oldest;
        oldest = packet;
    }
    return oldest;
}

#include "transport/dispatch.h"

#include <stdlib.h>

#include "heap/node.h"
#include "transport/origin.h"
#include "transport/shm/mailbox.h"
#include "transport/target.h"
#include "transport/ucx/network.h"

void gsh_dispatch_deliver(void *worker, const void *packet, size_t bytes)
{
    struct gsh_packet_header header = {.source = UINT32_MAX};
    if (bytes >= sizeof header)
        memcpy(&header, packet, sizeof header);
    if (header.source >= (uint32_t)gsh_symmetric.n_pes || header.kind >= GSH_PACKET_KINDS ||
        header.connection >= GSH_CONNECTIONS || header.bytes != bytes - sizeof header ||
        header.bytes > GSH_PACKET_BYTES)
        gsh_link_reject((int)header.source, "its header is wrong");

    const char *data = (const char *)packet + sizeof header;
    struct gsh_worker *owner = gsh_worker_of(header.connection);
    if (header.kind == GSH_REPLIES && owner == worker)
        gsh_origin_receive(&header, data);
    else if (worker != GSH_MAIN_WORKER)
        gsh_link_reject((int)header.source, "it came to the wrong worker");
    else if (header.kind == GSH_REQUESTS)
        gsh_target_receive(&header, data);
    else
        gsh_worker_hand(owner, gsh_packet_copy(&header, data));
}

static void deliver_mail(const void *packet, size_t bytes)
{
    gsh_dispatch_deliver(GSH_MAIN_WORKER, packet, bytes);
}

static void free_sent(void *worker, void *packet)
{
    gsh_worker_free_packet(worker, packet);
}

void gsh_dispatch_open(const char *call)
{
    gsh_workers_open();
    gsh_target_open();
    if (gsh_node.size == gsh_symmetric.n_pes)
        return;
    gsh_network_open(call, (struct gsh_network_host){.deliver = gsh_dispatch_deliver,
                                                     .sent = free_sent,
                                                     .transferred = gsh_origin_transferred});
    gsh_worker_use_network(GSH_MAIN_WORKER);
    gsh_network_publish(call, GSH_MAIN_WORKER->address, GSH_MAIN_WORKER->address_bytes);
}

void gsh_dispatch_close(void)
{
    for (struct gsh_worker *worker = gsh_workers; worker < gsh_workers + GSH_WORKERS; worker++)
        if (worker->network)
            gsh_network->remove_worker(worker->network);
    if (gsh_network)
        gsh_network_close();
    gsh_keys_close();
    gsh_target_close();
    gsh_origin_close();
    gsh_workers_close();
}

bool gsh_dispatch_move(struct gsh_worker *worker)
{
    /* Sending comes first, as a poll of the network can cost a system call. */
    bool busy = gsh_links_push(worker);
    busy |= worker->network && gsh_network->progress(worker->network);
    if (worker == GSH_MAIN_WORKER) {
        busy |= gsh_mailbox_poll(deliver_mail);
        busy |= gsh_target_serve();
    } else {
        struct gsh_packet *handed = gsh_worker_take_handed(worker);
        for (const struct gsh_packet *packet = handed; packet; packet = packet->next)
            gsh_origin_receive(&packet->header, packet->data);
        busy |= handed != NULL;
        gsh_packets_free(handed);
    }
    return gsh_links_push(worker) || busy;
}

bool gsh_dispatch_sent_all(const struct gsh_worker *worker)
{
    return !worker->with_unsent && (!worker->network || gsh_network->idle(worker->network));
}

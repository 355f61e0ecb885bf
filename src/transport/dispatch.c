#include "transport/dispatch.h"

#include "base/wait.h"
#include "bootstrap/bootstrap.h"
#include "heap/node.h"
#include "transport/keys.h"
#include "transport/network.h"
#include "transport/origin.h"
#include "transport/target.h"
#include "transport/window.h"

/* A private worker's replies from this node come through the one mailbox. They pass to whoever
 * holds its lock next on a lock-free stack, and its links restore their order. */
static void hand_over(struct gsh_worker *worker, struct gsh_packet *packet)
{
    packet->next = worker->handed;
    while (!atomic_compare_exchange_weak(&worker->handed, &packet->next, packet))
        continue;
}

void gsh_dispatch_deliver(struct gsh_worker *worker, const void *packet, size_t bytes)
{
    struct gsh_packet_header header = {.source = UINT32_MAX};
    if (bytes >= sizeof header)
        memcpy(&header, packet, sizeof header);
    if (header.source >= (uint32_t)gsh_symmetric.n_pes || header.kind >= GSH_PACKET_KINDS ||
        header.connection >= GSH_CONNECTIONS || header.bytes != bytes - sizeof header ||
        header.bytes > GSH_PACKET_BYTES)
        gsh_message_reject((int)header.source, "its header is wrong");

    const char *data = (const char *)packet + sizeof header;
    struct gsh_worker *owner = gsh_worker_of(header.connection);
    if (header.kind == GSH_REPLIES && owner == worker)
        gsh_origin_receive(&header, data);
    else if (worker != GSH_MAIN_WORKER)
        gsh_message_reject((int)header.source, "it came to the wrong worker");
    else if (header.kind == GSH_REQUESTS)
        gsh_target_receive(&header, data);
    else
        hand_over(owner, gsh_packet_copy(&header, data));
}

void gsh_dispatch_open(const char *call, gsh_gpu_attacher *attach_gpu)
{
    static struct gsh_transport_host host = {.deliver = gsh_dispatch_deliver,
                                             .sent = gsh_worker_free_packet};
    gsh_workers_open();
    gsh_windows_open();
    gsh_target_open();
    gsh_shm.open(&host, NULL);
    if (gsh_node.size < gsh_symmetric.n_pes) {
        gsh_network_open(call, &host, attach_gpu);
        gsh_network_publish(call, &GSH_MAIN_WORKER->ifaces[GSH_IFACE_NETWORK]);
        gsh_keys_open(gsh_network_pinnable_bytes());
    }
}

static _Thread_local bool is_disconnecting;

/* Other threads that still wait call this too, and must keep away. */
static bool poll_all(enum gsh_wait_phase phase)
{
    (void)phase;
    bool busy = false;
    for (unsigned i = 0; is_disconnecting && i < gsh_workers_used; i++)
        busy |= gsh_worker_poll(&gsh_workers[i]);
    return busy;
}

/* Closing an endpoint needs the peer's progress too, so each PE polls until all have finished. */
static void disconnect(const char *call)
{
    is_disconnecting = true;
    gsh_wait_set_progress(poll_all);
    for (unsigned i = 0; i < gsh_workers_used; i++) {
        struct gsh_iface *network = &gsh_workers[i].ifaces[GSH_IFACE_NETWORK];
        network->is_closing = true;
        for (struct gsh_endpoint *each = gsh_workers[i].endpoints; each; each = each->next) {
            gsh_rkeys_drop_all(each);
            if (each->iface == network && !each->is_closing)
                gsh_network->disconnect(each);
        }
    }
    for (unsigned i = 0; i < gsh_workers_used; i++)
        for (struct gsh_wait wait = {0}; gsh_workers[i].ifaces[GSH_IFACE_NETWORK].unfinished > 0;)
            if (gsh_wait_pause(&wait))
                gsh_wait_report(call, "UCX to close its connections");
    gsh_bootstrap_barrier(call);
    gsh_wait_set_progress(NULL);
    is_disconnecting = false;
}

static void free_records(void)
{
    gsh_workers_close();
    gsh_target_close();
    gsh_origin_close();
    gsh_windows_close();
    if (gsh_network)
        gsh_keys_close();
}

void gsh_dispatch_close(const char *call)
{
    if (gsh_network)
        disconnect(call);
    free_records();
    if (gsh_network)
        gsh_network->close();
    gsh_network_forget();
}

void gsh_dispatch_abandon(void)
{
    is_disconnecting = false;
    for (unsigned i = 0; i < gsh_workers_used; i++)
        gsh_workers[i].ifaces[GSH_IFACE_NETWORK].transport = NULL;
    free_records();
    gsh_network_forget();
}

bool gsh_dispatch_move(struct gsh_worker *worker)
{
    /* Sending comes first, as a poll of the network can cost a system call. */
    bool busy = gsh_links_push(worker);
    busy |= gsh_worker_poll(worker);
    if (worker == GSH_MAIN_WORKER) {
        busy |= gsh_target_serve();
    } else if (worker->handed) {
        struct gsh_packet *handed = atomic_exchange(&worker->handed, NULL);
        for (const struct gsh_packet *packet = handed; packet; packet = packet->next)
            gsh_origin_receive(&packet->header, packet->data);
        gsh_packets_free(handed);
        busy = true;
    }
    busy |= gsh_origin_advance(worker);
    return gsh_links_push(worker) || busy;
}

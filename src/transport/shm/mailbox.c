/* The transport within a node: each PE has a mailbox, a circular buffer with many writers and one
 * reader, in its control segment. It carries what loads and stores cannot do, such as an atomic on
 * a peer's GPU, so that a job on one node needs no network.
 *   1. A sender takes the try-lock, copies its packet in, and advances `written`.
 *   2. The owner's main worker consumes packets in place, and advances `read`.
 * A packet costs one copy, and a system call only if the owner sleeps. */
#include <stdatomic.h>
#include <string.h>

#include "heap/control.h"
#include "heap/node.h"
#include "transport/transport.h"

#define BUFFER_BYTES (256 * GSH_KIB)
#define LARGEST_RECORD (sizeof(uint64_t) + sizeof(struct gsh_packet_header) + GSH_PACKET_BYTES)

/* A record is a length and a packet. One that starts near the end runs on into the spare bytes. */
struct mailbox {
    _Alignas(GSH_CACHE_LINE) atomic_bool locked; /* among senders */
    _Atomic uint64_t written;
    _Alignas(GSH_CACHE_LINE) _Atomic uint64_t read;
    atomic_bool armed;
    _Alignas(GSH_CACHE_LINE) char buffer[BUFFER_BYTES + LARGEST_RECORD];
};
_Static_assert(GSH_CONTROL_MAILBOX + sizeof(struct mailbox) <= GSH_CONTROL_RENDEZVOUS, "no room");

static const struct gsh_transport_host *host;

static void open_mailbox(const struct gsh_transport_host *library,
                         const struct gsh_network_options *options)
{
    (void)options;
    host = library;
}

static struct mailbox *mailbox_of(int pe)
{
    return gsh_control_of(pe, GSH_CONTROL_MAILBOX);
}

static bool send_packet(struct gsh_endpoint *endpoint, struct gsh_packet *packet)
{
    struct mailbox *box = mailbox_of(endpoint->pe);
    if (atomic_exchange(&box->locked, true))
        return false;
    uint64_t length = sizeof packet->header + packet->header.bytes;
    uint64_t start = box->written, end = start + sizeof length + length;
    bool fits = end - box->read <= BUFFER_BYTES;
    if (fits) {
        char *record = box->buffer + start % BUFFER_BYTES;
        memcpy(record, &length, sizeof length);
        memcpy(record + sizeof length, (char *)packet + offsetof(struct gsh_packet, header),
               length);
        box->written = end;
    }
    box->locked = false;
    /* Sequentially consistent with arm: the owner sees the packet, or we see it armed. */
    if (fits && box->armed && atomic_exchange(&box->armed, false))
        gsh_node_wake(endpoint->pe);
    if (fits)
        host->sent(endpoint->iface->worker, packet);
    return fits;
}

static bool progress(struct gsh_iface *iface)
{
    if (!iface->is_main)
        return false;
    struct mailbox *box = mailbox_of(gsh_symmetric.me);
    uint64_t first = box->read, end = box->written;
    for (uint64_t start = first; start < end; box->read = start) {
        const char *record = box->buffer + start % BUFFER_BYTES;
        uint64_t length;
        memcpy(&length, record, sizeof length);
        if (length > LARGEST_RECORD - sizeof length)
            gsh_error_fatal(NULL, "the mailbox is corrupt; a stray store may have hit it");
        host->deliver(iface->worker, record + sizeof length, length);
        start += sizeof length + length;
    }
    return first < end;
}

static int arm(struct gsh_iface *iface)
{
    (void)iface;
    struct mailbox *box = mailbox_of(gsh_symmetric.me);
    box->armed = true;
    return box->written == box->read ? gsh_node.doorbell : -1;
}

const struct gsh_transport gsh_shm = {
    .open = open_mailbox, .send = send_packet, .progress = progress, .arm = arm};

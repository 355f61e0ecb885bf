#include "transport/shm/mailbox.h"

#include <stdatomic.h>
#include <string.h>

#include "base/error.h"
#include "heap/control.h"
#include "heap/node.h"
#include "transport/message.h"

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
_Static_assert(GSH_CONTROL_MAILBOX + sizeof(struct mailbox) <= GSH_CONTROL_TEAMS, "no room");

static struct mailbox *mailbox_of(int pe)
{
    return gsh_control_of(pe, GSH_CONTROL_MAILBOX);
}

bool gsh_mailbox_send(int pe, const void *packet, size_t bytes)
{
    struct mailbox *box = mailbox_of(pe);
    if (atomic_exchange(&box->locked, true))
        return false;
    uint64_t length = bytes, start = box->written, end = start + sizeof length + length;
    bool fits = end - box->read <= BUFFER_BYTES;
    if (fits) {
        char *record = box->buffer + start % BUFFER_BYTES;
        memcpy(record, &length, sizeof length);
        memcpy(record + sizeof length, packet, bytes);
        box->written = end;
    }
    box->locked = false;
    /* Sequentially consistent with gsh_mailbox_arm: it sees the packet, or we see it armed. */
    if (fits && box->armed && atomic_exchange(&box->armed, false))
        gsh_node_wake(pe);
    return fits;
}

bool gsh_mailbox_poll(void (*deliver)(const void *packet, size_t bytes))
{
    struct mailbox *box = mailbox_of(gsh_symmetric.me);
    uint64_t first = box->read, end = box->written;
    for (uint64_t start = first; start < end; box->read = start) {
        const char *record = box->buffer + start % BUFFER_BYTES;
        uint64_t length;
        memcpy(&length, record, sizeof length);
        if (length > LARGEST_RECORD - sizeof length)
            gsh_error_fatal(NULL, "the mailbox is corrupt; a stray store may have hit it");
        deliver(record + sizeof length, length);
        start += sizeof length + length;
    }
    return first < end;
}

bool gsh_mailbox_arm(void)
{
    struct mailbox *box = mailbox_of(gsh_symmetric.me);
    box->armed = true;
    return box->written == box->read;
}

#include "transport/window.h"

#include <stdlib.h>

#include "base/word.h"
#include "heap/segments.h"

/* Windows shrink in a large job, since every PE may send to the same target. */
#define ALL_WINDOWS (256 * GSH_MIB)
#define LARGEST_WINDOW GSH_MIB
#define SMALLEST_WINDOW (64 * GSH_KIB)

/* A request whose reply is on its way. */
struct gsh_awaited {
    struct gsh_rows result; /* one row, unless the request was for rows */
    uint64_t confirms;
};

/* A request in the backlog. */
struct gsh_deferred {
    struct gsh_deferred *next;
    struct gsh_message message;
    struct gsh_rows result;
    const void *lent;
    char copy[]; /* of a payload that is not lent */
};

static size_t window_bytes;
/* By PE: the pieces that are sent and unconfirmed. Counting whole pieces keeps small requests of
 * different workers from contending for a cache line. */
static _Atomic int64_t *in_flight;

void gsh_windows_open(void)
{
    size_t n_pes = (size_t)gsh_symmetric.n_pes;
    window_bytes = gsh_max(gsh_min(ALL_WINDOWS / n_pes, LARGEST_WINDOW), SMALLEST_WINDOW);
    in_flight = gsh_xcalloc(n_pes, sizeof *in_flight);
}

void gsh_windows_close(void)
{
    free((void *)in_flight);
}

void gsh_window_free(struct gsh_window *window)
{
    gsh_link_close(&window->link);
    free(window->awaited);
    for (struct gsh_deferred *request; (request = window->backlog); free(request))
        window->backlog = request->next;
}

bool gsh_window_has_room(const struct gsh_window *window)
{
    return window->issued - window->completed < window_bytes;
}

static size_t bytes_in_flight(const struct gsh_window *window)
{
    return (size_t)atomic_load_explicit(&in_flight[window->link.pe], memory_order_relaxed) *
           GSHMEMI_PIECE_BYTES;
}

static void update_charge(struct gsh_window *window)
{
    int64_t pieces = (int64_t)((window->sent - window->completed) / GSHMEMI_PIECE_BYTES);
    if (pieces != window->charged)
        atomic_fetch_add_explicit(&in_flight[window->link.pe], pieces - window->charged,
                                  memory_order_relaxed);
    window->charged = pieces;
}

static bool may_send(const struct gsh_window *window)
{
    return window->oldest == window->newest || bytes_in_flight(window) < 2 * window_bytes;
}

static struct gsh_awaited *awaited_at(const struct gsh_window *window, uint32_t number)
{
    return &window->awaited[number & (window->capacity - 1)];
}

static void await_reply(struct gsh_window *window, const struct gsh_rows *result)
{
    if (window->newest - window->oldest == window->capacity) {
        uint32_t capacity = window->capacity ? 2 * window->capacity : 2;
        struct gsh_awaited *larger = gsh_xmalloc(capacity * sizeof *larger);
        for (uint32_t i = window->oldest; i != window->newest; i++)
            larger[i & (capacity - 1)] = *awaited_at(window, i);
        free(window->awaited);
        window->awaited = larger;
        window->capacity = capacity;
    }
    *awaited_at(window, window->newest++) = (struct gsh_awaited){*result, window->sent};
    window->asked = gsh_max(window->asked, window->sent);
}

/* Returns where the payload goes. */
static char *send(struct gsh_window *window, struct gsh_message message,
                  const struct gsh_rows *result)
{
    window->sent += sizeof message + message.bytes;
    update_charge(window);
    /* Once half of the budget is taken, each piece asks for a reply. Otherwise routes that have
     * fallen idle could keep all of it, with requests that were executed long ago. */
    if (bytes_in_flight(window) > window_bytes) {
        uint64_t confirmed = window->oldest == window->newest
                                 ? window->completed
                                 : awaited_at(window, window->newest - 1)->confirms;
        message.wants_reply |= window->sent - confirmed >= GSHMEMI_PIECE_BYTES;
    }
    if (message.wants_reply)
        await_reply(window, result);
    return gsh_link_append(&window->link, &message);
}

static size_t size_of(const struct gsh_message *message, const void *lent)
{
    return sizeof(struct gsh_deferred) +
           (gsh_message_carries(message) && !lent ? message->bytes : 0);
}

char *gsh_window_issue(struct gsh_window *window, struct gsh_message message,
                       const struct gsh_rows *result, const void *lent)
{
    if (window->link.full.first)
        gsh_link_push_full(&window->link);
    window->issued += sizeof message + message.bytes;
    message.wants_reply |= result->dest || window->issued - window->asked >= window_bytes / 4;
    if (message.wants_reply)
        window->asked = window->issued;
    if (GSH_LIKELY(!window->backlog && may_send(window)))
        return send(window, message, result);

    struct gsh_deferred *request = gsh_xmalloc(size_of(&message, lent));
    *request = (struct gsh_deferred){NULL, message, *result, lent};
    *(window->backlog ? &window->backlog_end->next : &window->backlog) = request;
    window->backlog_end = request;
    window->link.worker->buffered += size_of(&message, lent);
    return lent ? NULL : request->copy;
}

void gsh_window_ask(struct gsh_window *window, uint64_t bytes)
{
    if (window->asked < bytes)
        gsh_window_issue(window, (struct gsh_message){.op = GSH_OP_CONFIRM, .wants_reply = true},
                         &(struct gsh_rows){0}, NULL);
}

static bool take_reply(struct gsh_link *link, const struct gsh_message *reply, const char *payload)
{
    struct gsh_window *window = (struct gsh_window *)link;
    if (reply->op != GSH_OP_REPLY || window->oldest == window->newest)
        gsh_message_reject(link->pe, "it answers no request");
    struct gsh_awaited *awaited = awaited_at(window, window->oldest++);
    struct gsh_rows *result = &awaited->result;
    if (reply->bytes != result->width * result->count)
        gsh_message_reject(link->pe, "its length is not the one asked for");
    result->source = payload;
    result->source_pitch = (ptrdiff_t)result->width;
    if (result->dest && result->count == 1)
        gsh_copy_to_symmetric(result->dest, payload, result->width); /* a word may be polled */
    else if (result->dest)
        gsh_rows_copy(result);
    window->completed = awaited->confirms;
    return true;
}

void gsh_window_receive(struct gsh_window *window, const struct gsh_packet_header *header,
                        const char *data)
{
    gsh_link_receive(&window->link, header, data, take_reply);
    update_charge(window);
    for (struct gsh_deferred *next; (next = window->backlog) && may_send(window); free(next)) {
        char *payload = send(window, next->message, &next->result);
        if (gsh_message_carries(&next->message))
            gsh_copy(payload, next->lent ? next->lent : next->copy, next->message.bytes);
        window->backlog = next->next;
        window->link.worker->buffered -= size_of(&next->message, next->lent);
    }
}

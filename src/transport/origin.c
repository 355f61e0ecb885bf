#include "transport/origin.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/stats.h"
#include "heap/control.h"
#include "transport/network.h"
#include "transport/window.h"

enum { MOST_TRANSFERS = 64 };

struct transfer {
    struct gsh_transfer request; /* stays first */
    struct transfer *next;
    struct peer *peer;
    bool done;
};

/* The state of one route. Positions count bytes of requests. */
struct peer {
    struct gsh_window window;
    bool on_node;

    uint64_t owed;                /* how far a quiet has to wait */
    uint64_t fenced, fences_seen; /* `owed` at the connection's last fence, and its number */
    unsigned since_confirm;       /* requests */
    bool confirms_lone_requests;

    struct transfer *first_transfer, *last_transfer;
    uint64_t transfers_begun, transfers_done;

    bool is_busy; /* a quiet would have to wait */
    LIST_ENTRY(peer) in_busy;
};

static struct connection {
    _Alignas(GSH_CACHE_LINE) struct peer **peers; /* by PE, made on first use */
    LIST_HEAD(, peer) busy;
    atomic_int busy_count, overtakable;
    _Atomic uint64_t fences;
} connections[GSH_CONNECTIONS];

const uint32_t gsh_unused = 0, gsh_used = 1, *_Atomic gsh_slow_path_used = &gsh_unused;

/* Only main workers publish their addresses, so a private one sends its own ahead, for replies. */
static void introduce_worker(struct gsh_link *link)
{
    const struct gsh_iface *iface = gsh_worker_network(link->worker);
    const char *address = iface->address;
    for (size_t left = iface->address_bytes, step; left > 0; left -= step, address += step) {
        step = gsh_min(left, GSHMEMI_PIECE_BYTES);
        struct gsh_message piece = {.op = GSH_OP_REPLY_TO, .bytes = (uint32_t)step};
        memcpy(gsh_link_append(link, &piece), address, step);
    }
}

static struct peer *make_peer(unsigned number, int pe)
{
    struct connection *connection = &connections[number];
    size_t n_pes = (size_t)gsh_symmetric.n_pes;
    if (number != GSH_OWN_CONNECTION)
        gsh_slow_path_used = &gsh_used;
    if (!connection->peers)
        connection->peers = gsh_xcalloc(n_pes, sizeof(struct peer *));
    struct peer *peer = gsh_xmalloc(sizeof *peer);
    *peer = (struct peer){.window.link = {.worker = gsh_worker_of(number),
                                          .pe = pe,
                                          .connection = (uint16_t)number,
                                          .sends = GSH_REQUESTS},
                          .on_node = gsh_control_of(pe, 0)};
    if (!peer->on_node && peer->window.link.worker != GSH_MAIN_WORKER)
        introduce_worker(&peer->window.link);
    return connection->peers[pe] = peer;
}

static struct peer *find_peer(unsigned connection, int pe)
{
    return connections[connection].peers ? connections[connection].peers[pe] : NULL;
}

static struct peer *peer_at(gsh_route route)
{
    struct peer *peer = find_peer(gsh_route_connection(route), gsh_route_pe(route));
    return GSH_LIKELY(peer) ? peer : make_peer(gsh_route_connection(route), gsh_route_pe(route));
}

void gsh_origin_close(void)
{
    for (unsigned i = 0; i < GSH_CONNECTIONS; i++) {
        struct connection *connection = &connections[i];
        for (int pe = 0; connection->peers && pe < gsh_symmetric.n_pes; pe++) {
            struct peer *peer = connection->peers[pe];
            if (peer)
                gsh_window_free(&peer->window);
            free(peer);
        }
        free((void *)connection->peers);
        *connection = (struct connection){0};
    }
}

/* One writer at a time. Release: a quiet that reads 0 without the lock then sees the results. */
static void count(atomic_int *counter, int change)
{
    int value = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, value + change, memory_order_release);
}

static void update_busy(struct peer *peer)
{
    struct connection *connection = &connections[peer->window.link.connection];
    bool busy = peer->window.completed < peer->owed || peer->first_transfer;
    if (busy == peer->is_busy)
        return;
    peer->is_busy = busy;
    if (busy)
        LIST_INSERT_HEAD(&connection->busy, peer, in_busy);
    else
        LIST_REMOVE(peer, in_busy);
    if (peer->on_node)
        count(&connection->overtakable, busy ? 1 : -1);
    count(&connection->busy_count, busy ? 1 : -1);
}

static struct gsh_mark mark_at(const struct peer *peer, uint64_t bytes, uint64_t transfers)
{
    return (struct gsh_mark){peer->window.link.pe, peer->window.link.connection, bytes, transfers};
}

bool gsh_origin_has_room(gsh_route route)
{
    const struct peer *peer = peer_at(route);
    return gsh_window_has_room(&peer->window) &&
           peer->transfers_begun - peer->transfers_done < MOST_TRANSFERS;
}

static char *queue(struct peer *peer, const struct gsh_message *message, struct gsh_rows result,
                   const void *lent)
{
    if (message->op != GSH_OP_CONFIRM)
        gsh_stats_count(peer->on_node ? GSH_PATH_MAILBOX : GSH_PATH_MESSAGES, message->bytes);
    return gsh_window_issue(&peer->window, *message, &result, lent);
}

static void queue_plain(struct peer *peer, struct gsh_message *message, const void *payload,
                        bool is_lent, void *result)
{
    /* One word may be a flag, which must not tear. */
    if (message->op == GSHMEMI_OP_PUT && gsh_is_word(message->offset, message->bytes)) {
        message->op = GSHMEMI_OP_STORE;
        message->operand = gsh_word_from(payload, message->bytes);
    }
    if (message->op == GSHMEMI_OP_GET && gsh_is_word(message->offset, message->bytes))
        message->op = GSHMEMI_OP_LOAD;
    struct gsh_rows row = {.dest = result, .width = gsh_message_reply_bytes(message), .count = 1};
    char *room = queue(peer, message, row, is_lent ? payload : NULL);
    if (room && gsh_message_carries(message))
        gsh_copy(room, payload, message->bytes);
}

/* A fence only counts up, whatever the number of peers. Each route notices at its next request. */
static void catch_up_with_fences(struct peer *peer)
{
    uint64_t fences = atomic_load_explicit(&connections[peer->window.link.connection].fences,
                                           memory_order_relaxed);
    if (peer->fences_seen != fences)
        peer->fenced = peer->owed;
    peer->fences_seen = fences;
}

static void begin_request(struct peer *peer, struct gsh_message *message)
{
    catch_up_with_fences(peer);
    /* The first request after a fence must follow those that are still under way. */
    message->unordered &= peer->fenced != peer->owed || peer->window.completed >= peer->owed;
    /* If a quiet followed the last lone request, expect one again, and save it a packet. */
    message->wants_reply |= ++peer->since_confirm == 1 && peer->confirms_lone_requests;
}

static struct gsh_mark end_request(struct peer *peer)
{
    peer->owed = peer->window.issued;
    update_busy(peer);
    return mark_at(peer, peer->window.issued, 0);
}

struct gsh_mark gsh_origin_request(gsh_route route, struct gsh_message message, const void *payload,
                                   bool is_lent, void *result)
{
    struct peer *peer = peer_at(route);
    begin_request(peer, &message);
    queue_plain(peer, &message, payload, is_lent, result);
    return end_request(peer);
}

struct gsh_mark gsh_origin_request_rows(gsh_route route, bool put, struct gsh_place place,
                                        const struct gsh_rows *rows)
{
    struct peer *peer = peer_at(route);
    struct gsh_message message =
        gsh_message_at(put ? GSH_OP_PUT_ROWS : GSH_OP_GET_ROWS, place, rows->width * rows->count);
    message.operand = rows->width;
    message.compare = (uint64_t)(put ? rows->dest_pitch : rows->source_pitch);
    begin_request(peer, &message);
    struct gsh_rows packing = *rows;
    packing.dest = queue(peer, &message, put ? (struct gsh_rows){0} : *rows, NULL);
    packing.dest_pitch = (ptrdiff_t)rows->width;
    if (put)
        gsh_rows_copy(&packing);
    return end_request(peer);
}

void gsh_origin_notify(gsh_route route, struct gsh_message message, const void *payload)
{
    queue_plain(peer_at(route), &message, payload, false, NULL);
}

struct gsh_mark gsh_origin_transfer(gsh_route route, const struct gsh_transfer *request)
{
    struct peer *peer = peer_at(route);
    struct transfer *transfer = gsh_xmalloc(sizeof *transfer);
    *transfer = (struct transfer){.request = *request, .peer = peer};
    *(peer->first_transfer ? &peer->last_transfer->next : &peer->first_transfer) = transfer;
    peer->last_transfer = transfer;
    gsh_stats_count(GSH_PATH_BULK, request->bytes);
    count(&connections[peer->window.link.connection].overtakable, 1);
    update_busy(peer);
    struct gsh_mark mark = mark_at(peer, 0, ++peer->transfers_begun);
    gsh_network->transfer(gsh_worker_endpoint(peer->window.link.worker, peer->window.link.pe),
                          &transfer->request);
    return mark;
}

void gsh_origin_transferred(struct gsh_transfer *request)
{
    struct transfer *transfer = (struct transfer *)request;
    struct peer *peer = transfer->peer;
    transfer->done = true;
    for (; (transfer = peer->first_transfer) && transfer->done; free(transfer)) {
        peer->first_transfer = transfer->next;
        peer->transfers_done++;
        count(&connections[peer->window.link.connection].overtakable, -1);
    }
    update_busy(peer);
}

struct gsh_mark gsh_origin_transfers(gsh_route route)
{
    const struct peer *peer = peer_at(route);
    return mark_at(peer, 0, peer->transfers_begun);
}

static void ask_up_to(struct peer *peer, uint64_t bytes)
{
    struct gsh_message message = {.op = GSH_OP_CONFIRM, .wants_reply = true};
    if (peer->window.asked < bytes)
        queue_plain(peer, &message, NULL, false, NULL);
}

static struct gsh_mark confirm(struct peer *peer)
{
    if (peer->since_confirm > 0)
        peer->confirms_lone_requests = peer->since_confirm == 1;
    peer->since_confirm = 0;
    ask_up_to(peer, peer->owed);
    return mark_at(peer, peer->owed, peer->transfers_begun);
}

struct gsh_mark gsh_origin_confirm(gsh_route route)
{
    struct peer *peer = find_peer(gsh_route_connection(route), gsh_route_pe(route));
    return peer ? confirm(peer) : (struct gsh_mark){.pe = gsh_route_pe(route)};
}

void gsh_origin_confirm_all(unsigned connection, struct gsh_mark *marks)
{
    for (struct peer *peer = LIST_FIRST(&connections[connection].busy); peer;
         peer = LIST_NEXT(peer, in_busy)) {
        struct gsh_mark mark = confirm(peer);
        if (marks)
            *marks++ = mark;
    }
}

struct gsh_mark gsh_origin_confirm_fenced(gsh_route route)
{
    struct peer *peer = peer_at(route);
    catch_up_with_fences(peer);
    ask_up_to(peer, peer->fenced);
    return mark_at(peer, peer->fenced, 0);
}

bool gsh_origin_reached(struct gsh_mark mark)
{
    const struct peer *peer = find_peer(mark.connection, mark.pe);
    return !peer ||
           (peer->window.completed >= mark.bytes && peer->transfers_done >= mark.transfers);
}

bool gsh_origin_idle(gsh_route route)
{
    const struct peer *peer = find_peer(gsh_route_connection(route), gsh_route_pe(route));
    return !peer || !peer->is_busy;
}

int gsh_origin_busy_routes(unsigned connection)
{
    return atomic_load_explicit(&connections[connection].busy_count, memory_order_acquire);
}

bool gsh_origin_can_be_overtaken(unsigned connection)
{
    return atomic_load_explicit(&connections[connection].overtakable, memory_order_acquire) > 0;
}

void gsh_origin_note_fence(unsigned connection)
{
    atomic_fetch_add_explicit(&connections[connection].fences, 1, memory_order_relaxed);
}

void gsh_origin_receive(const struct gsh_packet_header *header, const char *data)
{
    struct peer *peer = find_peer(header->connection, (int)header->source);
    if (!peer)
        gsh_message_reject((int)header->source, "it answers no request");
    gsh_window_receive(&peer->window, header, data);
    update_busy(peer);
}

#include "transport/origin.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/stats.h"
#include "heap/control.h"
#include "transport/network.h"

/* Where the target's CPU takes part in RMA too, as over TCP, that beats two copies from here on. */
#define BULK_BYTES (128 * GSH_KIB)

/* The state of one route. Positions count bytes of requests, and numbers the queue's operations. */
struct gsh_peer {
    struct gsh_queue queue;
    bool on_node;

    struct gsh_order owed;   /* what a quiet has to wait for */
    struct gsh_order fenced; /* what all later operations follow */
    uint64_t fences_seen;    /* of the connection's */
    uint64_t messages_end;   /* with notifications */
    uint64_t last_rma, last_held_message;
    uint64_t last_blocking[2];    /* put or get, and atomic */
    uint64_t rma_before_messages; /* the last that later messages follow */
    unsigned since_confirm;       /* requests */
    bool confirms_lone_requests;

    bool is_busy; /* a quiet would have to wait */
    bool is_overtakable;
    LIST_ENTRY(gsh_peer) in_busy;
    bool is_advancing; /* in its worker's list of queues that need steps */
    struct gsh_peer *next_advancing;
};

static struct connection {
    _Alignas(GSH_CACHE_LINE) struct gsh_peer **peers; /* by PE, made on first use */
    LIST_HEAD(, gsh_peer) busy;
    atomic_int busy_count, overtakable;
    _Atomic uint64_t fences;
} connections[GSH_CONNECTIONS];

const uint32_t gsh_unused = 0, gsh_used = 1, *_Atomic gsh_slow_path_used = &gsh_unused;

static struct gsh_link *link_of(struct gsh_peer *peer)
{
    return &peer->queue.window.link;
}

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

static struct gsh_peer *make_peer(unsigned number, int pe)
{
    struct connection *connection = &connections[number];
    size_t n_pes = (size_t)gsh_symmetric.n_pes;
    if (number != GSH_OWN_CONNECTION)
        gsh_slow_path_used = &gsh_used;
    if (!connection->peers)
        connection->peers = gsh_xcalloc(n_pes, sizeof(struct gsh_peer *));
    struct gsh_peer *peer = gsh_xmalloc(sizeof *peer);
    *peer = (struct gsh_peer){.queue.window.link = {.worker = gsh_worker_of(number),
                                                    .pe = pe,
                                                    .connection = (uint16_t)number,
                                                    .sends = GSH_REQUESTS},
                              .on_node = gsh_control_of(pe, 0)};
    if (!peer->on_node && link_of(peer)->worker != GSH_MAIN_WORKER)
        introduce_worker(link_of(peer));
    return connection->peers[pe] = peer;
}

static struct gsh_peer *find_peer(unsigned connection, int pe)
{
    return connections[connection].peers ? connections[connection].peers[pe] : NULL;
}

static struct gsh_peer *peer_at(gsh_route route)
{
    struct gsh_peer *peer = find_peer(gsh_route_connection(route), gsh_route_pe(route));
    return GSH_LIKELY(peer) ? peer : make_peer(gsh_route_connection(route), gsh_route_pe(route));
}

void gsh_origin_close(void)
{
    for (unsigned i = 0; i < GSH_CONNECTIONS; i++) {
        struct connection *connection = &connections[i];
        for (int pe = 0; connection->peers && pe < gsh_symmetric.n_pes; pe++) {
            struct gsh_peer *peer = connection->peers[pe];
            if (peer)
                gsh_queue_free(&peer->queue);
            free(peer);
        }
        free((void *)connection->peers);
        *connection = (struct connection){0};
    }
}

void gsh_origin_forget_network(unsigned connection)
{
    struct gsh_worker *worker = gsh_worker_of(connection);
    gsh_origin_advance(worker); /* which takes quiet routes off the list */
    for (int pe = 0; pe < gsh_symmetric.n_pes; pe++) {
        struct gsh_peer *peer = find_peer(connection, pe);
        if (peer && !peer->on_node) {
            gsh_queue_free(&peer->queue);
            free(peer);
            connections[connection].peers[pe] = NULL;
        }
    }
}

/* One writer at a time. Release: a quiet that reads 0 without the lock then sees the results. */
static void count(atomic_int *counter, int change)
{
    int value = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, value + change, memory_order_release);
}

static void update_busy(struct gsh_peer *peer)
{
    struct connection *connection = &connections[link_of(peer)->connection];
    bool busy = peer->queue.window.completed < peer->owed.bytes ||
                peer->queue.confirmed < peer->owed.operations;
    if (busy == peer->is_busy)
        return;
    peer->is_busy = busy;
    if (busy) {
        LIST_INSERT_HEAD(&connection->busy, peer, in_busy);
        peer->is_overtakable =
            peer->on_node || gsh_symmetric.segments[GSH_SEGMENT_GPU].views[link_of(peer)->pe];
    } else {
        LIST_REMOVE(peer, in_busy);
    }
    if (peer->is_overtakable)
        count(&connection->overtakable, busy ? 1 : -1);
    count(&connection->busy_count, busy ? 1 : -1);
}

static void keep_advancing(struct gsh_peer *peer)
{
    struct gsh_worker *worker = link_of(peer)->worker;
    if (peer->is_advancing || gsh_queue_rests(&peer->queue))
        return;
    peer->is_advancing = true;
    peer->next_advancing = worker->advancing;
    worker->advancing = peer;
}

static void advance(struct gsh_peer *peer)
{
    gsh_queue_advance(&peer->queue);
    update_busy(peer);
    keep_advancing(peer);
}

bool gsh_origin_advance(struct gsh_worker *worker)
{
    bool moved = false;
    for (struct gsh_peer **place = &worker->advancing, *peer; (peer = *place);) {
        moved |= gsh_queue_advance(&peer->queue);
        update_busy(peer);
        peer->is_advancing = !gsh_queue_rests(&peer->queue);
        if (peer->is_advancing)
            place = &peer->next_advancing;
        else
            *place = peer->next_advancing;
    }
    return moved;
}

static struct gsh_mark mark_at(struct gsh_peer *peer, uint64_t bytes, uint64_t operations,
                               bool is_local)
{
    return (struct gsh_mark){link_of(peer)->pe, link_of(peer)->connection, bytes, operations,
                             is_local};
}

bool gsh_origin_has_room(gsh_route route)
{
    return gsh_queue_has_room(&peer_at(route)->queue);
}

/* A fence only counts up, whatever the number of peers. Each route notices at its next request. */
static void catch_up_with_fences(struct gsh_peer *peer)
{
    uint64_t fences =
        atomic_load_explicit(&connections[link_of(peer)->connection].fences, memory_order_relaxed);
    if (GSH_LIKELY(peer->fences_seen == fences))
        return;
    peer->fences_seen = fences;
    peer->fenced = peer->owed;
    peer->rma_before_messages = gsh_min(peer->last_rma, peer->owed.operations);
}

static bool is_atomic(const struct gsh_rma *rma)
{
    return rma->action.op > GSHMEMI_OP_STORE && rma->action.op < GSHMEMI_OP_PUT;
}

bool gsh_origin_prefers_rma(gsh_route route, const struct gsh_rma *rma, unsigned manner)
{
    if (is_atomic(rma))
        return gsh_network_does_atomics(rma->place);
    if (rma->local_on_gpu)
        return true;
    if (rma->bytes < BULK_BYTES && !gsh_network_is_one_sided)
        return false;
    struct gsh_peer *peer = peer_at(route);
    if (peer->on_node || gsh_settings.rma == GSH_MODE_OFF ||
        !gsh_network_can_reach(rma->place, rma->bytes))
        return false;
    /* A short operation joins messages that are under way, rather than wait a round trip for them.
     * A notification does not, or barriers might never get back to RMA. */
    bool joins_messages = peer->queue.window.completed < peer->owed.bytes ||
                          peer->queue.retired < peer->last_held_message ||
                          link_of(peer)->worker->batching_contexts > 0;
    return rma->bytes > GSH_COPIED_BYTES || manner & GSH_NOTIFIES || !joins_messages;
}

/* A card's write may still be on its way into the GPU when the get is over, and only a read of that
 * memory by the card is sure to come after it. So one byte is sent back, to a word that nobody
 * reads. */
static void push_into_gpu(struct gsh_peer *peer, const struct gsh_rma *get)
{
    struct gsh_rma put = {
        .action.op = GSHMEMI_OP_PUT,
        .place = {GSH_SEGMENT_GPU, offsetof(struct gshmemi_resident, network_sink)},
        .local = get->local + get->bytes - 1,
        .bytes = 1,
        .local_on_gpu = true};
    gsh_queue_rma(&peer->queue, &put, (struct gsh_order){.operations = peer->queue.issued});
}

struct gsh_mark gsh_origin_rma(gsh_route route, const struct gsh_rma *rma, unsigned manner)
{
    struct gsh_peer *peer = peer_at(route);
    catch_up_with_fences(peer);
    struct gsh_order after = peer->fenced;
    uint64_t other_ways = gsh_max(peer->last_held_message, peer->last_blocking[!is_atomic(rma)]);
    if (manner & GSH_FOLLOWS_ALL)
        after = (struct gsh_order){peer->queue.issued, peer->messages_end};
    else if (manner == 0)
        after = (struct gsh_order){gsh_max(after.operations, other_ways), peer->owed.bytes};
    gsh_queue_rma(&peer->queue, rma, after);
    if (rma->local_on_gpu && rma->action.op == GSHMEMI_OP_GET && !gsh_gpu->info.orders_rdma)
        push_into_gpu(peer, rma);
    peer->last_rma = peer->queue.issued;
    bool blocks = !(manner & (GSH_LENDS | GSH_NOTIFIES));
    if (blocks)
        peer->rma_before_messages = peer->last_blocking[is_atomic(rma)] = peer->last_rma;
    /* A long put may take another lane than what follows it. */
    if (blocks && rma->bytes > GSH_COPIED_BYTES && !rma->local_on_gpu)
        peer->fenced.operations = peer->last_rma;
    if (!(manner & GSH_NOTIFIES))
        peer->owed.operations = peer->last_rma;
    advance(peer);
    return mark_at(peer, 0, peer->last_rma, true);
}

/* If a quiet followed the last lone request, one will again, and a reply now saves it a packet.
 * A request that fetches is answered anyway, which confirms those before it. */
static bool expects_quiet(struct gsh_peer *peer, bool fetches)
{
    if (fetches && peer->since_confirm > 0)
        peer->confirms_lone_requests = false;
    peer->since_confirm = fetches ? 0 : peer->since_confirm + 1;
    return peer->since_confirm == 1 && peer->confirms_lone_requests;
}

/* Returns where the payload goes, or NULL if it will be read later from `lent`. */
static char *issue(struct gsh_peer *peer, struct gsh_message message, struct gsh_rows result,
                   const void *lent, unsigned manner, struct gsh_mark *mark)
{
    struct gsh_queue *queue = &peer->queue;
    gsh_stats_count(peer->on_node ? GSH_PATH_MAILBOX : GSH_PATH_MESSAGES, message.bytes);
    catch_up_with_fences(peer);
    /* The first request after a fence must follow those that are still under way. */
    message.unordered &=
        (peer->fenced.bytes < peer->owed.bytes || queue->window.completed >= peer->owed.bytes) &&
        queue->retired >= peer->last_held_message;

    char *room;
    uint64_t after = manner & GSH_FOLLOWS_ALL ? peer->last_rma : peer->rma_before_messages;
    if (GSH_UNLIKELY(queue->confirmed < after || queue->begun < peer->last_held_message) &&
        message.op != GSH_OP_EXIT) {
        message.unordered = false;
        room = gsh_queue_message(queue, message, &result, lent, after);
        peer->last_held_message = queue->issued;
        if (!(manner & GSH_NOTIFIES))
            peer->owed.operations = queue->issued;
        queue->wanted = gsh_max(queue->wanted, after);
        keep_advancing(peer);
        *mark = mark_at(peer, 0, queue->issued, true);
    } else {
        if (!(manner & GSH_NOTIFIES))
            message.wants_reply |= expects_quiet(peer, result.dest != NULL);
        room = gsh_window_issue(&queue->window, message, &result, lent);
        peer->messages_end = queue->window.issued;
        if (!(manner & GSH_NOTIFIES))
            peer->owed.bytes = queue->window.issued;
        *mark = mark_at(peer, queue->window.issued, 0, true);
    }
    update_busy(peer);
    return room;
}

struct gsh_mark gsh_origin_request(gsh_route route, struct gsh_message message, const void *payload,
                                   unsigned manner, void *result)
{
    struct gsh_peer *peer = peer_at(route);
    struct gsh_mark mark;
    gsh_message_keep_word_whole(&message, payload);
    struct gsh_rows row = {.dest = result, .width = gsh_message_reply_bytes(&message), .count = 1};
    char *room = issue(peer, message, row, manner & GSH_LENDS ? payload : NULL, manner, &mark);
    if (room && gsh_message_carries(&message))
        gsh_copy(room, payload, message.bytes);
    if (mark.operations)
        advance(peer);
    return mark;
}

struct gsh_mark gsh_origin_word(gsh_route route, struct gsh_place place, struct gsh_word_op action,
                                void *result, unsigned manner, bool unordered)
{
    /* A store could fall between a card's read and write of the word, and be lost. */
    if (action.op == GSHMEMI_OP_STORE && action.width >= 4 && gsh_network_does_atomics(place))
        action.op = GSHMEMI_OP_SWAP;
    struct gsh_rma rma = {action, place, result, action.width, false};
    if (gsh_origin_prefers_rma(route, &rma, manner))
        return gsh_origin_rma(route, &rma, manner);
    struct gsh_message message = gsh_message_for(action, place);
    message.unordered = unordered;
    struct gsh_mark mark;
    struct gsh_rows row = {.dest = result, .width = message.bytes, .count = 1};
    issue(peer_at(route), message, row, NULL, manner, &mark);
    if (mark.operations)
        advance(peer_at(route));
    return mark;
}

struct gsh_mark gsh_origin_request_rows(gsh_route route, bool put, struct gsh_place place,
                                        const struct gsh_rows *rows)
{
    struct gsh_message message =
        gsh_message_at(put ? GSH_OP_PUT_ROWS : GSH_OP_GET_ROWS, place, rows->width * rows->count);
    message.operand = rows->width;
    message.compare = (uint64_t)(put ? rows->dest_pitch : rows->source_pitch);
    struct gsh_mark mark;
    struct gsh_rows packing = *rows;
    packing.dest =
        issue(peer_at(route), message, put ? (struct gsh_rows){0} : *rows, NULL, 0, &mark);
    packing.dest_pitch = (ptrdiff_t)rows->width;
    if (put)
        gsh_rows_copy(&packing);
    return mark;
}

struct gsh_mark gsh_origin_release(gsh_route route)
{
    struct gsh_peer *peer = peer_at(route);
    return mark_at(peer, 0, gsh_min(peer->last_rma, peer->owed.operations), true);
}

static struct gsh_mark confirm(struct gsh_peer *peer)
{
    if (peer->since_confirm > 0)
        peer->confirms_lone_requests = peer->since_confirm == 1;
    peer->since_confirm = 0;
    gsh_window_ask(&peer->queue.window, peer->owed.bytes);
    peer->queue.wanted = gsh_max(peer->queue.wanted, peer->owed.operations);
    keep_advancing(peer);
    return mark_at(peer, peer->owed.bytes, peer->owed.operations, false);
}

struct gsh_mark gsh_origin_confirm(gsh_route route)
{
    struct gsh_peer *peer = find_peer(gsh_route_connection(route), gsh_route_pe(route));
    return peer ? confirm(peer) : (struct gsh_mark){.pe = gsh_route_pe(route)};
}

int gsh_origin_confirm_all(unsigned connection, bool only_overtakable, struct gsh_mark *marks)
{
    int count = 0;
    for (struct gsh_peer *peer = LIST_FIRST(&connections[connection].busy); peer;
         peer = LIST_NEXT(peer, in_busy)) {
        if (only_overtakable && !peer->is_overtakable)
            continue;
        struct gsh_mark mark = confirm(peer);
        if (marks)
            marks[count] = mark;
        count++;
    }
    return count;
}

bool gsh_origin_reached(struct gsh_mark mark)
{
    const struct gsh_peer *peer = find_peer(mark.connection, mark.pe);
    return !peer ||
           (peer->queue.window.completed >= mark.bytes &&
            (mark.is_local ? peer->queue.retired : peer->queue.confirmed) >= mark.operations);
}

bool gsh_origin_idle(gsh_route route)
{
    const struct gsh_peer *peer = find_peer(gsh_route_connection(route), gsh_route_pe(route));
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
    struct gsh_peer *peer = find_peer(header->connection, (int)header->source);
    if (!peer)
        gsh_message_reject((int)header->source, "it answers no request");
    gsh_window_receive(&peer->queue.window, header, data);
    update_busy(peer);
}

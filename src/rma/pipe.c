/* An eager protocol with credit-based flow control, and a rendezvous for long messages on a node.
 *   1. The sender cuts a message into pieces. It writes each into the receiver's circular
 *      buffer, or a short one into its envelope, and then releases the envelope's label.
 *   2. The receiver polls the label, and copies the piece out.
 *   3. After each quarter of the pipe, the receiver returns the room as credit.
 * That is two copies and no round trip. A label holds its piece's number, so one from the last lap
 * is never mistaken for it.
 *
 * For a long buffer that the receiver maps, the sender first offers its address, which saves a
 * copy. A send that fits the pipe must not wait for the receiver, so it soon withdraws the offer
 * and sends pieces. A compare-and-swap decides between claim and withdrawal. */
#include "rma/pipe.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/wait.h"
#include "heap/checks.h"
#include "heap/control.h"
#include "heap/host_segments.h"
#include "rma/transfer.h"

#define LARGEST_BUFFER (512 * GSH_KIB)
#define PAGE (4 * GSH_KIB)
/* From this length a sender offers a buffer that the receiver maps, which saves a copy. */
#define OFFERED_BYTES (16 * GSH_KIB)
#define OFFER_LASTS (30 * GSH_MICROSECOND)
#define IS_OFFER (1ull << (LENGTH_BITS - 1)) /* in a label, above any length */
enum { LENGTH_BITS = 48, INLINE_BYTES = GSH_CACHE_LINE - sizeof(uint64_t), FEWEST_ENVELOPES = 32 };

enum offer_state { OPEN, CLAIMED, COPIED, WITHDRAWN };

/* Both ends cut a message alike, so the label only holds the piece's number and the whole length.
 */
struct envelope {
    uint64_t label;
    union {
        char data[INLINE_BYTES];
        struct offer {
            struct gsh_place source;
            atomic_uint state;
        } offer;
    };
};

/* Both counts wrap. */
struct position {
    uint32_t pieces, bytes;
};

struct end {
    _Alignas(2 * GSH_CACHE_LINE) atomic_bool in_use;
    struct position next, freed; /* `freed` is what the sender has been told */
};

/* What a PE keeps for one peer. The circular buffer follows. */
struct pipe {
    struct end sending, receiving;
    _Alignas(2 * GSH_CACHE_LINE) uint64_t freed_by_peer; /* a position */
    _Alignas(2 * GSH_CACHE_LINE) struct envelope envelopes[];
};

static struct layout {
    size_t start, stride, buffer_offset;
    uint32_t buffer_bytes, envelopes; /* powers of two, or 0 where there is no room */
} layout;

static struct layout layout_within(size_t control_bytes)
{
    size_t n_pes = (size_t)gsh_symmetric.n_pes;
    for (size_t capacity = LARGEST_BUFFER; capacity >= PAGE; capacity /= 2) {
        size_t envelopes = gsh_max(capacity / GSH_KIB, FEWEST_ENVELOPES);
        size_t head = gsh_round_up(sizeof(struct pipe) + envelopes * sizeof(struct envelope), PAGE);
        if (n_pes * (head + capacity) <= gsh_pipes_bytes(control_bytes))
            return (struct layout){control_bytes - n_pes * (head + capacity), head + capacity, head,
                                   (uint32_t)capacity, (uint32_t)envelopes};
    }
    return (struct layout){0};
}

size_t gsh_pipes_bytes(size_t control_bytes)
{
    return gsh_min(control_bytes / 4, (size_t)gsh_symmetric.n_pes * 2 * LARGEST_BUFFER);
}

/* Making the pipes accessible takes a system call for each PE of the node. */
static atomic_bool is_accessible;

static void make_accessible(void)
{
    gsh_host_segments_use_control(layout.start, (size_t)gsh_symmetric.n_pes * layout.stride);
    is_accessible = layout.buffer_bytes > 0;
}

/* On one node that can wait for the first call. Another node's message may come before it. */
void gsh_pipes_open(size_t control_bytes)
{
    layout = layout_within(control_bytes);
    is_accessible = false;
    if (gsh_node.size < gsh_symmetric.n_pes)
        make_accessible();
}

static size_t offset_of_pipe(int peer)
{
    return layout.start + (size_t)peer * layout.stride;
}

static struct pipe *own_pipe(int peer)
{
    return (void *)(gsh_symmetric.segments[GSH_SEGMENT_CONTROL].base + offset_of_pipe(peer));
}

/* In the pipe that another PE keeps for this one. */
static struct gsh_place far_place(size_t within)
{
    return (struct gsh_place){GSH_SEGMENT_CONTROL, offset_of_pipe(gsh_symmetric.me) + within};
}

struct piece {
    size_t envelope, data; /* offsets in the pipe */
    uint32_t bytes;
    uint64_t label;
    struct position after;
};

/* On a node, short pieces let the two copies overlap. Over the network, each costs a packet. */
GSH_INLINE struct piece piece_at(struct position at, size_t left, size_t total, bool is_near)
{
    size_t slot = at.pieces & (layout.envelopes - 1), start = at.bytes & (layout.buffer_bytes - 1);
    struct piece piece = {.envelope = sizeof(struct pipe) + slot * sizeof(struct envelope),
                          .label = (uint64_t)(at.pieces + 1) << LENGTH_BITS | total,
                          .after = {at.pieces + 1, at.bytes}};
    if (left <= INLINE_BYTES) {
        piece.data = piece.envelope + offsetof(struct envelope, data);
        piece.bytes = (uint32_t)left;
        return piece;
    }
    size_t most = layout.buffer_bytes / 8;
    if (is_near)
        most = gsh_min(most, gsh_round_up(total / 8 + 1, PAGE));
    piece.data = layout.buffer_offset + start;
    piece.bytes = (uint32_t)gsh_min(gsh_min(left, most), layout.buffer_bytes - start);
    piece.after.bytes += (uint32_t)gsh_round_up(piece.bytes, GSH_CACHE_LINE);
    return piece;
}

int gsh_pipe_check(const char *call, const void *buffer, size_t bytes, int pe)
{
    int status = gsh_check_pe(call, pe);
    if (status == 0 && bytes >= IS_OFFER)
        return gsh_error(GSHMEM_ERR_INVALID, call, "no buffer has %zu bytes; is it negative?",
                         bytes);
    return status != 0 || bytes == 0 ? status : gsh_check_buffer(call, "buffer", buffer, bytes);
}

int gsh_pipes_prepare(const char *call)
{
    if (!is_accessible)
        make_accessible();
    if (is_accessible)
        return 0;
    return gsh_error(GSHMEM_ERR_INVALID, call,
                     "there is no room for messages among %d PEs; raise ulimit -v, or use puts",
                     gsh_symmetric.n_pes);
}

GSH_INLINE int check(const char *call, const void *buffer, size_t bytes, int pe)
{
    bool is_plain = (unsigned)pe < gsh_symmetric.fast_pes && buffer && bytes < IS_OFFER;
    int status = GSH_LIKELY(is_plain) ? 0 : gsh_pipe_check(call, buffer, bytes, pe);
    return GSH_UNLIKELY(status == 0 && !is_accessible) ? gsh_pipes_prepare(call) : status;
}

GSH_INLINE void take(const char *call, struct end *end, int pe)
{
    for (struct gsh_wait wait = {0};
         atomic_exchange_explicit(&end->in_use, true, memory_order_acquire);)
        if (gsh_wait_pause(&wait))
            gsh_wait_report(call, "another thread to finish the same call with PE %d", pe);
}

static void give_back(struct end *end)
{
    atomic_store_explicit(&end->in_use, false, memory_order_release);
}

static bool fits(struct position end, struct position freed)
{
    return end.pieces - freed.pieces <= layout.envelopes &&
           end.bytes - freed.bytes <= layout.buffer_bytes;
}

static bool has_room(struct pipe *pipe, struct position end)
{
    uint64_t freed = gsh_word_load(&pipe->freed_by_peer, sizeof freed);
    memcpy(&pipe->sending.freed, &freed, sizeof freed);
    return fits(end, pipe->sending.freed);
}

static void await_room(const char *call, struct pipe *pipe, struct position end, int pe)
{
    for (struct gsh_wait wait = {0}; !has_room(pipe, end);)
        if (gsh_wait_pause(&wait))
            gsh_wait_report(call, "PE %d to call gshmem_recv, as no more can be buffered", pe);
}

static void post_far(const struct piece *piece, const char *data, int pe)
{
    char *staged = NULL;
    if (gsh_gpu && piece->bytes > 0 && gsh_is_gpu_memory(data)) {
        staged = gsh_xmalloc(piece->bytes);
        gsh_rma_copy(staged, data, piece->bytes);
    }
    gsh_remote_notify(far_place(piece->data), staged ? staged : data, piece->bytes,
                      far_place(piece->envelope),
                      (struct gsh_word_op){GSHMEMI_OP_STORE, 8, piece->label, 0}, pe);
    free(staged);
}

GSH_INLINE void post(struct pipe *pipe, char *near, const struct piece *piece, const char *data,
                     int pe)
{
    if (near) {
        gsh_rma_copy_for_peer(near + piece->data, data, piece->bytes);
        __atomic_store_n((uint64_t *)(near + piece->envelope), piece->label, __ATOMIC_RELEASE);
    } else {
        post_far(piece, data, pe);
    }
    pipe->sending.next = piece->after;
}

/* True if the receiver has copied the buffer. */
static bool offer(const char *call, struct pipe *pipe, const void *buffer, size_t bytes, int pe)
{
    struct gsh_place source;
    if (!gsh_segments_find(buffer, bytes, &source) || !gsh_place_cpu_view(source, pe))
        return false;
    struct piece piece = piece_at(pipe->sending.next, 0, bytes, true);
    await_room(call, pipe, piece.after, pe);
    struct envelope *envelope = (void *)gsh_place_view(far_place(piece.envelope), pe);
    envelope->offer.source = source;
    atomic_store_explicit(&envelope->offer.state, OPEN, memory_order_relaxed);
    __atomic_store_n(&envelope->label, piece.label | IS_OFFER, __ATOMIC_RELEASE);
    pipe->sending.next = piece.after;

    uint64_t deadline = bytes > layout.buffer_bytes ? UINT64_MAX : gsh_wait_now() + OFFER_LASTS;
    for (struct gsh_wait wait = {0}; envelope->offer.state != COPIED;) {
        unsigned open = OPEN;
        if (envelope->offer.state == OPEN && gsh_wait_now() > deadline &&
            atomic_compare_exchange_strong(&envelope->offer.state, &open, WITHDRAWN))
            return false;
        if (gsh_wait_pause(&wait))
            gsh_wait_report(call, "PE %d to call gshmem_recv for %zu bytes", pe, bytes);
    }
    return true;
}

int gsh_pipe_send(const char *call, const void *buffer, size_t bytes, int pe)
{
    int status = check(call, buffer, bytes, pe);
    if (status != 0)
        return status;
    struct pipe *pipe = own_pipe(pe);
    char *near = gsh_place_view(far_place(0), pe);
    const char *data = bytes ? buffer : "";
    take(call, &pipe->sending, pe);
    if (GSH_UNLIKELY(bytes >= OFFERED_BYTES) && near && offer(call, pipe, buffer, bytes, pe)) {
        give_back(&pipe->sending);
        return 0;
    }
    size_t done = 0;
    do {
        struct piece piece = piece_at(pipe->sending.next, bytes - done, bytes, near);
        if (!fits(piece.after, pipe->sending.freed))
            await_room(call, pipe, piece.after, pe);
        post(pipe, near, &piece, data + done, pe);
        done += piece.bytes;
    } while (done < bytes);
    give_back(&pipe->sending);
    return 0;
}

/* `sent` is the length that the sender gives, perhaps with IS_OFFER. */
GSH_INLINE bool has_arrived(const struct pipe *pipe, const struct piece *piece, size_t *sent)
{
    uint64_t label = gsh_word_load((const char *)pipe + piece->envelope, sizeof label);
    *sent = label << (64 - LENGTH_BITS) >> (64 - LENGTH_BITS);
    return label >> LENGTH_BITS == piece->label >> LENGTH_BITS;
}

/* Credit returns a quarter at a time, so a sender can count on three quarters of an empty pipe. */
GSH_INLINE void free_up_to(const char *call, struct end *end, struct position at, int pe)
{
    end->next = at;
    if (at.pieces - end->freed.pieces < layout.envelopes / 4 &&
        at.bytes - end->freed.bytes < layout.buffer_bytes / 4)
        return;
    end->freed = at;
    struct gsh_place place = far_place(offsetof(struct pipe, freed_by_peer));
    struct gsh_word_op tell = {GSHMEMI_OP_STORE, 8, gsh_word_from(&at, sizeof at), 0};
    uint64_t *near = (uint64_t *)gsh_place_view(place, pe);
    if (near)
        __atomic_store_n(near, tell.operand, __ATOMIC_RELEASE);
    else
        gsh_remote_word(call, place, tell, NULL, pe, GSH_URGENT);
}

/* False if the sender has withdrawn it, and sends pieces instead. */
static bool take_offer(const char *call, struct pipe *pipe, void *buffer, size_t bytes, int pe)
{
    struct piece piece = piece_at(pipe->receiving.next, 0, bytes, true);
    struct offer *offer = &((struct envelope *)((char *)pipe + piece.envelope))->offer;
    unsigned open = OPEN;
    bool is_claimed = atomic_compare_exchange_strong(&offer->state, &open, CLAIMED);
    if (is_claimed) {
        struct gsh_place source = offer->source;
        if (source.segment >= GSH_SEGMENT_GPU ||
            !gsh_segment_holds(&gsh_symmetric.segments[source.segment], source.offset, bytes))
            gsh_error_fatal(call, "PE %d sends from memory that this PE lacks", pe);
        gsh_rma_read(call, buffer, source, bytes, pe, GSH_BLOCKING);
        offer->state = COPIED;
    }
    free_up_to(call, &pipe->receiving, piece.after, pe);
    return is_claimed;
}

GSH_INLINE bool receive_piece(const char *call, struct pipe *pipe, struct gsh_passage *passage)
{
    size_t bytes = passage->bytes, sent;
    int pe = passage->pe;
    struct piece piece =
        piece_at(pipe->receiving.next, bytes - passage->done, bytes, gsh_control_of(pe, 0));
    if (!has_arrived(pipe, &piece, &sent))
        return false;
    if (GSH_UNLIKELY(sent == (bytes | IS_OFFER))) {
        passage->is_finished = take_offer(call, pipe, passage->buffer, bytes, pe);
    } else if (GSH_UNLIKELY(sent != bytes)) {
        passage->done = sent & ~IS_OFFER;
        passage->is_finished = passage->is_refused = true;
    } else {
        if (piece.bytes > 0)
            gsh_rma_copy(passage->buffer + passage->done, (char *)pipe + piece.data, piece.bytes);
        free_up_to(call, &pipe->receiving, piece.after, pe);
        passage->done += piece.bytes;
        passage->is_finished = passage->done == bytes;
    }
    return true;
}

int gsh_pipe_refuse_length(const char *call, size_t expected, size_t sent, int pe)
{
    return gsh_error(GSHMEM_ERR_INVALID, call,
                     "this PE expects %zu bytes, but PE %d sends %zu; both must pass the same. The "
                     "message is kept",
                     expected, pe, sent);
}

int gsh_pipe_receive(const char *call, void *buffer, size_t bytes, int pe)
{
    int status = check(call, buffer, bytes, pe);
    if (status != 0)
        return status;
    struct pipe *pipe = own_pipe(pe);
    struct gsh_passage passage = {buffer, bytes, .pe = pe};
    take(call, &pipe->receiving, pe);
    while (!passage.is_finished)
        for (struct gsh_wait wait = {0}; !receive_piece(call, pipe, &passage);)
            if (gsh_wait_pause(&wait))
                gsh_wait_report(call, "PE %d to call gshmem_send (not its form on a stream)", pe);
    give_back(&pipe->receiving);
    return passage.is_refused ? gsh_pipe_refuse_length(call, bytes, passage.done, pe) : 0;
}

static bool send_piece(struct pipe *pipe, struct gsh_passage *passage)
{
    size_t bytes = passage->bytes;
    char *near = gsh_place_view(far_place(0), passage->pe);
    struct piece piece = piece_at(pipe->sending.next, bytes - passage->done, bytes, near);
    if (!fits(piece.after, pipe->sending.freed) && !has_room(pipe, piece.after))
        return false;
    post(pipe, near, &piece, bytes ? passage->buffer + passage->done : "", passage->pe);
    passage->done += piece.bytes;
    passage->is_finished = passage->done == bytes;
    return true;
}

bool gsh_pipe_advance(const char *call, struct gsh_passage *passage)
{
    struct pipe *pipe = own_pipe(passage->pe);
    struct end *end = passage->sends ? &pipe->sending : &pipe->receiving;
    if (!passage->has_pipe && atomic_exchange_explicit(&end->in_use, true, memory_order_acquire))
        return false;
    passage->has_pipe = true;
    bool moved = passage->sends ? send_piece(pipe, passage) : receive_piece(call, pipe, passage);
    if (passage->is_finished)
        give_back(end);
    return moved;
}

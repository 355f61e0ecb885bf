/* reduce and reduce_scatter across nodes. In each lane a partial result goes round the ring, gains
 * each node's sources, and ends at the node that owns it. A reduce then sends it round again. So a
 * node sends its share of the vector at most twice, however many nodes there are.
 *
 * Partial results stay wide, and travel in pieces through the receiver's workspace. */
#include <stdlib.h>

#include "base/error.h"
#include "coll/algorithms.h"
#include "coll/operands.h"

struct ring {
    const struct gsh_call *call;
    struct gsh_operands operands;
    int next, previous;
    uint64_t sent, taken, total; /* pieces */
    char *partial;
};

static struct gsh_span slice_of(const struct gsh_call *call, int node, int turn)
{
    const struct gsh_layout *layout = &call->channel->layout;
    (void)turn;
    return gsh_slice(call->bytes, layout->rank * layout->nodes + node,
                     layout->lanes * layout->nodes);
}

/* The span of the sources that ends at a node. */
static struct gsh_span span_for(const struct gsh_call *call, int node, int turn)
{
    if (call->pattern == GSHMEMI_REDUCE)
        return slice_of(call, node, turn);
    int member = gsh_lane_member(call, node, turn);
    return member < 0 ? (struct gsh_span){0}
                      : (struct gsh_span){gsh_call_offset(call, member), call->bytes};
}

static const char *await_piece(struct ring *ring)
{
    gsh_await_count(ring->call, GSH_PIECES_ARRIVED, ring->taken + 1, ring->previous);
    return ring->call->channel->own->pieces[ring->taken % GSH_PIECES];
}

static void free_piece(struct ring *ring)
{
    /* Nothing follows the last ones into their buffers. */
    if (ring->taken++ + GSH_PIECES < ring->total)
        gsh_count(ring->call, gsh_group_pe(ring->call->group, ring->previous), GSH_PIECES_TAKEN);
}

static void send_piece(struct ring *ring, const char *piece, size_t bytes)
{
    const struct gsh_call *call = ring->call;
    if (ring->sent >= GSH_PIECES)
        gsh_await_count(call, GSH_PIECES_TAKEN, ring->sent + 1 - GSH_PIECES, ring->next);
    gsh_count_with(call, gsh_group_pe(call->group, ring->next), GSH_PIECES_ARRIVED,
                   call->channel->own->pieces[ring->sent++ % GSH_PIECES], piece, bytes);
}

static void add_and_send(struct ring *ring, struct gsh_span piece, bool starts_here)
{
    const struct gsh_call *call = ring->call;
    size_t count = piece.bytes / call->size, wide = gsh_wide_size(call);
    const char *before = starts_here ? NULL : await_piece(ring);
    for (size_t done = 0; done < count; done += ring->operands.block) {
        size_t part = gsh_min(ring->operands.block, count - done);
        char *out = ring->partial + done * wide;
        const char *sum =
            gsh_operands_reduce_node(&ring->operands, before ? before + done * wide : NULL,
                                     piece.offset + done * call->size, part, out);
        if (sum != out)
            memcpy(out, sum, part * wide);
    }
    if (!starts_here)
        free_piece(ring);
    send_piece(ring, ring->partial, count * wide);
}

/* `skipped` is how far into its span the piece lies. */
static void add_and_deliver(struct ring *ring, struct gsh_span piece, size_t skipped, int turn)
{
    const struct gsh_call *call = ring->call;
    const struct gsh_operands *operands = &ring->operands;
    size_t count = piece.bytes / call->size;
    const char *before = await_piece(ring);
    for (size_t done = 0; done < count; done += operands->block) {
        size_t part = gsh_min(operands->block, count - done), within = done * call->size;
        const char *first = before + done * gsh_wide_size(call);
        struct gsh_span block = {piece.offset + within, part * call->size};
        if (call->pattern == GSHMEMI_REDUCE) {
            gsh_operands_reduce_to(operands, first, block.offset, part, call->dest + block.offset);
            gsh_deliver_to_node(call, block);
            continue;
        }
        const char *total =
            gsh_operands_reduce_node(operands, first, block.offset, part, operands->total);
        gsh_deliver(call, call->dest + skipped + within,
                    gsh_finish(call, total, part, operands->spare, operands->stored), block.bytes,
                    gsh_lane_member(call, call->channel->layout.node, turn));
    }
    free_piece(ring);
}

static void reduce_round_ring(const struct gsh_call *call)
{
    const struct gsh_layout *layout = &call->channel->layout;
    bool scatters = call->pattern == GSHMEMI_REDUCE_SCATTER;
    int turns = scatters ? gsh_lane_turns(call) : 1;
    size_t longest = scatters ? call->bytes : slice_of(call, 0, 0).bytes;
    size_t step = GSH_PIECE_BYTES / gsh_wide_size(call) * call->size;
    struct ring ring = {
        .call = call,
        .operands = gsh_operands_open(call, step / call->size, true),
        .next = gsh_layout_member(layout, gsh_layout_after(layout, 1), layout->rank),
        .previous = gsh_layout_member(layout, gsh_layout_after(layout, -1), layout->rank),
        .total = (size_t)turns * ((longest + step - 1) / step) * ((size_t)layout->nodes - 1),
        .partial = gsh_xmalloc(GSH_PIECE_BYTES)};
    for (int turn = 0; turn < turns; turn++) {
        for (size_t skipped = 0; skipped < longest; skipped += step) {
            for (int hop = 1; hop <= layout->nodes; hop++) {
                struct gsh_span span = span_for(call, gsh_layout_after(layout, -hop), turn);
                struct gsh_span piece = {span.offset + skipped,
                                         gsh_min(step, span.bytes - gsh_min(skipped, span.bytes))};
                if (hop < layout->nodes)
                    add_and_send(&ring, piece, hop == 1);
                else
                    add_and_deliver(&ring, piece, skipped, turn);
            }
        }
    }
    gsh_reset_count(call, GSH_PIECES_ARRIVED);
    gsh_reset_count(call, GSH_PIECES_TAKEN);
    free(ring.partial);
    gsh_operands_close(&ring.operands);
    if (!scatters && longest > 0)
        gsh_deliver_round_ring(call, slice_of, 1);
}

void gsh_reduce_by_ring(const struct gsh_call *call)
{
    gsh_meet(call);
    if (call->channel->layout.rank < call->channel->layout.lanes)
        reduce_round_ring(call);
    gsh_meet_node(call);
}

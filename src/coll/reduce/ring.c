/* Ring allreduce across n nodes: a ring reduce-scatter, then a ring allgather. Each rail
 * (team/topology.h) runs its own ring, on its own part of the vector.
 *   1. Barrier: every source is ready, and every dest is free.
 *   2. The part has a slice for each node. A slice's partial result starts on the next node, and
 *      goes round the ring. On each node, the rail's member adds all of that node's sources.
 *   3. It arrives complete at its own node, whose member stores it into the dests there.
 *   4. The slices go round the ring again (coll/ring.h). A reduce_scatter skips this: its slices
 *      are the members' blocks.
 *   5. Barrier on the node: every dest is complete, and nobody reads a source any more.
 * A node sends the vector at most twice, however many nodes there are. Each element is combined by
 * one PE at a time and in a fixed order, so all members get the same bits. In place is safe, since
 * a slice is stored only after every node has added its sources to it.
 *
 * Partial results of 16-bit floats are floats, so the first lap sends twice their bytes. They
 * travel in fragments through two buffers in the receiver's workspace, and the sender reuses a
 * buffer once the receiver has said that it is free. */
#include <stdlib.h>

#include "base/error.h"
#include "coll/operands.h"
#include "coll/reduce/algorithms.h"
#include "coll/ring.h"

struct ring {
    const struct gsh_call *call;
    struct gsh_operands operands;
    int next, previous;
    uint64_t sent, taken, total; /* fragments */
    char *partial;
};

static struct gsh_span slice_of(const struct gsh_call *call, int node, int turn)
{
    const struct gsh_group *group = call->group;
    (void)turn;
    return gsh_slice(call->bytes, group->rank * group->nodes + node, group->rails * group->nodes);
}

static const char *await_fragment(struct ring *ring)
{
    const struct gsh_group *group = ring->call->group;
    gsh_await_count(group, GSH_FRAGMENTS_ARRIVED, ring->taken + 1, ring->previous);
    return group->own->fragments[ring->taken % GSH_FRAGMENTS];
}

static void free_fragment(struct ring *ring)
{
    /* The sender reuses no buffer after the last two fragments, so it needs no notice of those. */
    if (ring->taken++ + GSH_FRAGMENTS < ring->total)
        gsh_notify(ring->call->group, ring->previous, GSH_FRAGMENTS_TAKEN, ring->taken);
}

static void send_fragment(struct ring *ring, const char *fragment, size_t bytes)
{
    const struct gsh_group *group = ring->call->group;
    if (ring->sent >= GSH_FRAGMENTS)
        gsh_await_count(group, GSH_FRAGMENTS_TAKEN, ring->sent + 1 - GSH_FRAGMENTS, ring->next);
    gsh_notify_with(group, ring->next, GSH_FRAGMENTS_ARRIVED, ring->sent + 1,
                    group->own->fragments[ring->sent % GSH_FRAGMENTS], fragment, bytes);
    ring->sent++;
}

static void add_and_send(struct ring *ring, struct gsh_span fragment, bool starts_here)
{
    const struct gsh_call *call = ring->call;
    size_t count = fragment.bytes / call->size, wide = gsh_wide_size(call);
    /* A lone member's source is its node's partial result as it stands. */
    if (starts_here && call->group->ranks == 1 && wide == call->size &&
        !gsh_is_gpu_memory(call->source)) {
        send_fragment(ring, call->source + fragment.offset, fragment.bytes);
        return;
    }
    const char *before = starts_here ? NULL : await_fragment(ring);
    for (size_t done = 0; done < count; done += ring->operands.chunk) {
        size_t part = gsh_min(ring->operands.chunk, count - done);
        char *out = ring->partial + done * wide;
        const char *sum =
            gsh_operands_reduce_node(&ring->operands, before ? before + done * wide : NULL,
                                     fragment.offset + done * call->size, part, out);
        if (sum != out)
            memcpy(out, sum, part * wide);
    }
    if (!starts_here)
        free_fragment(ring);
    send_fragment(ring, ring->partial, count * wide);
}

/* `skipped` is how far into its span the fragment lies. */
static void add_and_deliver(struct ring *ring, struct gsh_span fragment, size_t skipped, int turn)
{
    const struct gsh_call *call = ring->call;
    const struct gsh_operands *operands = &ring->operands;
    size_t count = fragment.bytes / call->size;
    const char *before = await_fragment(ring);
    for (size_t done = 0; done < count; done += operands->chunk) {
        size_t part = gsh_min(operands->chunk, count - done), within = done * call->size;
        const char *first = before + done * gsh_wide_size(call);
        struct gsh_span chunk = {fragment.offset + within, part * call->size};
        if (!gsh_call_has(call, GSHMEMI_SPLITS)) {
            gsh_operands_reduce_to(operands, first, chunk.offset, part, call->dest + chunk.offset);
            gsh_put_to_node(call, chunk);
            continue;
        }
        const char *total =
            gsh_operands_reduce_node(operands, first, chunk.offset, part, operands->total);
        total = gsh_operation_finish(call->operation, call->group->size, total, part,
                                     operands->spare, operands->stored);
        gsh_member_put(call->group, call->dest + skipped + within, total, chunk.bytes,
                       gsh_rail_member(call->group, call->group->node, turn));
    }
    free_fragment(ring);
}

static void reduce_round_ring(const struct gsh_call *call)
{
    const struct gsh_group *group = call->group;
    bool scatters = gsh_call_has(call, GSHMEMI_SPLITS);
    gsh_rail_span *span_of = scatters ? gsh_rail_block : slice_of;
    int turns = scatters ? gsh_rail_turns(group) : 1;
    size_t longest = scatters ? call->bytes : slice_of(call, 0, 0).bytes;
    size_t step = GSH_FRAGMENT_BYTES / gsh_wide_size(call) * call->size;
    struct ring ring = {.call = call,
                        .operands = gsh_operands_open(call, step / call->size, true),
                        .next = gsh_rail_neighbour(group, 1),
                        .previous = gsh_rail_neighbour(group, -1),
                        .total = (size_t)turns * ((longest + step - 1) / step) *
                                 ((size_t)group->nodes - 1),
                        .partial = gsh_xmalloc(GSH_FRAGMENT_BYTES)};
    for (int turn = 0; turn < turns; turn++) {
        for (size_t skipped = 0; skipped < longest; skipped += step) {
            for (int hop = 1; hop <= group->nodes; hop++) {
                struct gsh_span span = span_of(call, gsh_node_after(group, -hop), turn);
                struct gsh_span fragment = {
                    span.offset + skipped,
                    gsh_min(step, span.bytes - gsh_min(skipped, span.bytes))};
                if (hop < group->nodes)
                    add_and_send(&ring, fragment, hop == 1);
                else
                    add_and_deliver(&ring, fragment, skipped, turn);
            }
        }
    }
    gsh_reset_count(group, GSH_FRAGMENTS_ARRIVED);
    gsh_reset_count(group, GSH_FRAGMENTS_TAKEN);
    free(ring.partial);
    gsh_operands_close(&ring.operands);
    if (!scatters && longest > 0)
        gsh_ring_allgather(call, slice_of, 1);
}

void gsh_reduce_by_ring(const struct gsh_call *call)
{
    gsh_barrier(call->group);
    if (call->group->rank < call->group->rails)
        reduce_round_ring(call);
    gsh_barrier_node(call->group);
}

/* collect and fcollect. Once a collect has shared its lengths, the two are the same. */
#include <stdlib.h>

#include "base/error.h"
#include "coll/algorithms.h"
#include "coll/deliver.h"
#include "heap/checks.h"
#include "rma/transfer.h"

static struct gsh_span block_of(const struct gsh_call *call, int member)
{
    size_t offset = gsh_call_offset(call, member);
    return (struct gsh_span){offset, gsh_call_offset(call, member + 1) - offset};
}

/* Finds where each member's block starts, and the end. */
static void share_lengths(const struct gsh_call *call, size_t *offsets)
{
    if (call->channel->shape == GSH_FLAT) {
        gsh_flat_share_lengths(call, offsets, gsh_rma_copy);
        return;
    }
    size_t size = sizeof *offsets;
    struct gsh_call lengths = *call;
    lengths.dest = (char *)(offsets + 1);
    lengths.source = (const char *)&call->bytes;
    lengths.bytes = size;
    struct gsh_span all = {0, (size_t)call->group->size * size};
    gsh_eager_assemble(call, all.bytes, lengths.source, block_of(&lengths, call->group->me),
                       lengths.dest, all);
    offsets[0] = 0;
    for (int member = 0; member < call->group->size; member++)
        offsets[member + 1] += offsets[member];
}

void gsh_collect_placed(const struct gsh_call *call)
{
    size_t total = call->offsets[call->group->size];
    if (total == 0)
        return;
    struct gsh_place place;
    gsh_error_require(gsh_check_symmetric(call->name, "dest", call->dest, total, &place));
    gsh_algorithm_for(call)->run(call);
}

void gsh_collect_lengths_first(const struct gsh_call *call)
{
    size_t members = (size_t)call->group->size, few[GSH_MOST_FLAT + 1];
    size_t *offsets =
        members < GSH_COUNT_OF(few) ? few : gsh_xmalloc((members + 1) * sizeof *offsets);
    share_lengths(call, offsets);
    struct gsh_call placed = *call;
    placed.offsets = offsets;
    gsh_collect_placed(&placed);
    if (offsets != few)
        free(offsets);
}

/* A collect has met already, to share its lengths. */
static void meet_first(const struct gsh_call *call)
{
    if (!call->offsets)
        gsh_meet(call);
}

void gsh_collect_by_meetings(const struct gsh_call *call)
{
    const struct gsh_group *group = call->group;
    size_t total = gsh_call_offset(call, group->size),
           longest = call->offsets ? total : call->bytes;
    if (gsh_flat_has_blocks(call))
        gsh_flat_take_blocks(call, gsh_rma_copy);
    else if (gsh_flat_can_post(call, longest))
        gsh_flat_collect(call, longest, gsh_rma_copy);
    else
        gsh_eager_assemble(call, total, call->source, block_of(call, group->me), call->dest,
                           (struct gsh_span){0, total});
}

void gsh_collect_directly(const struct gsh_call *call)
{
    const struct gsh_group *group = call->group;
    char *dest = call->dest + gsh_call_offset(call, group->me);
    meet_first(call);
    for (int i = 0, member = group->me; i < group->size; i++) {
        member = gsh_next_member(call, member);
        gsh_deliver(call, dest, call->source, call->bytes, member);
        gsh_announce(call, member);
    }
    gsh_await_blocks(call, gsh_distant_members(call));
    gsh_meet_node(call);
}

static struct gsh_span lane_block(const struct gsh_call *call, int node, int turn)
{
    int member = gsh_lane_member(call, node, turn);
    return member < 0 ? (struct gsh_span){0} : block_of(call, member);
}

void gsh_collect_by_ring(const struct gsh_call *call)
{
    const struct gsh_layout *layout = &call->channel->layout;
    struct gsh_span mine = block_of(call, call->group->me);
    meet_first(call);
    gsh_rma_copy(call->dest + mine.offset, call->source, mine.bytes);
    gsh_deliver_to_node(call, mine);
    /* The lanes also carry the blocks of the members beyond them. */
    if (call->channel->ranks > layout->lanes)
        gsh_meet_node(call);
    if (layout->rank < layout->lanes)
        gsh_deliver_round_ring(call, lane_block, gsh_lane_turns(call));
    gsh_meet_node(call);
}

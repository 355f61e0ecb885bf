/* fcollect and collect, which are allgather and allgatherv. A collect first shares its lengths in
 * an eager allgather, and from there on the two are the same. In a flat group, a short block
 * travels with its length. */
#include <stdlib.h>

#include "base/error.h"
#include "coll/eager.h"
#include "coll/engine.h"
#include "coll/ring.h"
#include "heap/checks.h"

/* What a member of a collect tells the others first. */
struct header {
    size_t bytes;
    int64_t distance; /* of its source from its dest */
};

/* A short block follows the header in the slot, or else it lies in the overflow. */
GSH_INLINE char *short_block(struct gsh_workspace *workspace, uint64_t epoch, size_t bytes)
{
    return gsh_slot_data(workspace, epoch, sizeof(struct header) + bytes) + sizeof(struct header);
}

GSH_INLINE void share_headers(const struct gsh_call *call, struct header *headers)
{
    struct gsh_group *group = call->group;
    struct header mine = {call->bytes, gsh_source_distance(call)};
    if (!gsh_is_flat(call)) {
        gsh_barrier_allgather(group, headers, &mine, sizeof mine);
        return;
    }
    size_t posted = call->bytes <= GSH_EAGER_BYTES ? call->bytes : 0;
    gsh_eager_post(call, short_block(group->own, group->node_epoch + 1, posted), call->source,
                   posted);
    memcpy(gsh_eager_room(group, sizeof mine), &mine, sizeof mine);
    gsh_barrier_flat(group, sizeof mine + posted);
    for (int member = 0; member < group->size; member++)
        memcpy(&headers[member],
               member == group->me ? (char *)&mine : gsh_eager_posted(group, member, sizeof mine),
               sizeof mine);
}

GSH_INLINE bool blocks_came_with_lengths(const struct gsh_call *call)
{
    bool all_short = call->offsets && gsh_is_flat(call);
    for (int member = 0; all_short && member < call->group->size; member++)
        all_short = gsh_block_bytes(call, member) <= GSH_EAGER_BYTES;
    return all_short;
}

static inline bool is_small(const struct gsh_call *call)
{
    /* A collect has had the first of the direct exchange's two barriers already. */
    if (call->offsets && !gsh_spans_nodes(call))
        return blocks_came_with_lengths(call);
    size_t total = gsh_all_blocks(call), nodes = (size_t)call->group->nodes;
    return gsh_eager_wins(call, total, call->bytes, nodes - 1, total - total / nodes);
}

static inline void eager(const struct gsh_call *call)
{
    struct gsh_group *group = call->group;
    if (!call->offsets) {
        gsh_eager_move(call);
    } else if (!call->is_fast && !blocks_came_with_lengths(call)) {
        gsh_eager_move_by_leaders(call);
    } else {
        for (int member = 0; member < group->size; member++) {
            size_t bytes = gsh_block_bytes(call, member);
            gsh_call_copy(call, gsh_dest_for(call, member),
                          member == group->me
                              ? group->kept
                              : short_block(group->local[member], group->node_epoch, bytes),
                          bytes);
        }
    }
}

/* The members of a node exchange their blocks, and then the nodes do, round the rings. */
static void by_ring(const struct gsh_call *call)
{
    struct gsh_group *group = call->group;
    if (!call->offsets)
        gsh_barrier(group);
    gsh_rma_copy(gsh_dest_for(call, group->me), call->source, call->bytes);
    gsh_put_to_node(call, (struct gsh_span){gsh_block_offset(call, group->me), call->bytes});
    /* The rails also carry the blocks of the members beyond them, so those must be here. */
    if (group->ranks > group->rails)
        gsh_barrier_node(group);
    if (group->rank < group->rails)
        gsh_ring_allgather(call, gsh_rail_block, gsh_rail_turns(group));
    gsh_barrier_node(group);
}

const struct gsh_family gsh_collect_family = {
    "collect",
    .host = {{"eager", eager, .best = is_small},
             {"ring", by_ring, .same = GSH_SAME_DEST, .can = gsh_spans_nodes},
             {"direct", gsh_direct_move, .same = GSH_SAME_DEST}},
    .gpu = {&gsh_gpu_ll, &gsh_gpu_multicast, &gsh_gpu_direct}};

GSH_DEFINE_COLLECTIVE(fcollect, gsh_collect_family)

/* Some member's source is displaced, so nobody may send until all have moved theirs. */
__attribute__((noinline)) static void collect_displaced(struct gsh_call call)
{
    call.source = gsh_move_within(gsh_dest_for(&call, call.group->me), call.source, call.bytes);
    gsh_barrier(call.group);
    gsh_direct_move(&call);
}

GSH_INLINE void collect(struct gsh_call call, struct header *headers, size_t *offsets)
{
    share_headers(&call, headers);
    size_t total = 0, nearest = SIZE_MAX;
    for (int member = 0; member < call.group->size; member++) {
        struct header header = headers[member];
        nearest = gsh_min(nearest, gshmemi_displacement(header.distance, header.bytes, total));
        offsets[member] = total;
        total += header.bytes;
    }
    offsets[call.group->size] = total;
    call.offsets = offsets;
    if (total == 0)
        return;
    struct gsh_place place;
    if (!(call.is_fast && gsh_is_plain(call.dest, total)))
        gsh_error_require(gsh_check_symmetric(call.name, "dest", call.dest, total, &place));
    if (GSH_UNLIKELY(nearest < total))
        collect_displaced(call);
    else
        gsh_coll_dispatch(&gsh_collect_family, &call);
}

static inline void lengths_then_blocks(const struct gsh_call *call)
{
    size_t members = (size_t)call->group->size;
    if (call->is_fast) {
        struct header headers[GSH_MOST_FLAT];
        size_t offsets[GSH_MOST_FLAT + 1];
        collect(*call, headers, offsets);
        return;
    }
    struct header *headers = gsh_xmalloc((members + 1) * (sizeof *headers + sizeof(size_t)));
    collect(*call, headers, (size_t *)(headers + members));
    free(headers);
}

/* With no name, no setting can replace this first step. */
static const struct gsh_family first_step = {
    .host = {{.run = lengths_then_blocks, .same = GSH_SAME_DEST}}};

GSH_DEFINE_COLLECTIVE(collect, first_step)

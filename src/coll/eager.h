/* Eager collectives: the data travels inside the barrier that every collective begins with.
 *
 * In a flat group:
 *   1. Each sender *posts*: it copies its blocks into its own slot, beside its flag.
 *   2. Barrier.
 *   3. Each receiver copies or combines the senders' slots into its dest.
 * That is one barrier and two copies of the data, where a direct algorithm takes two barriers and
 * one copy. No PE touches another's buffers, so the members need not pass the same addresses. In
 * other groups the blocks form one array, which passes through the barrier's leaders. */
#ifndef GSH_COLL_EAGER_H
#define GSH_COLL_EAGER_H

#include "coll/operands.h"

/* Sending this many bytes takes as long as starting a message. */
#define GSH_MESSAGE_BYTES (32 * GSH_KIB)

/* Whether barriers carry `bytes` sooner than a rival that begins with a barrier, and then moves
 * `rival_bytes` in so many steps. In a flat group, `posted` is what one PE copies. */
GSH_INLINE bool gsh_eager_wins(const struct gsh_call *call, size_t bytes, size_t posted,
                               size_t rival_steps, size_t rival_bytes)
{
    if (!gsh_spans_nodes(call))
        return (gsh_is_flat(call) ? posted : bytes) <= GSH_EAGER_BYTES;
    size_t rounds = (size_t)gsh_schedule_slots(call->group->nodes);
    size_t barriers = (bytes + call->group->payload_bytes - 1) / call->group->payload_bytes;
    return gsh_product(rounds, gsh_product(barriers, GSH_MESSAGE_BYTES) / 2 + bytes / 2) <=
           (rounds + rival_steps) * GSH_MESSAGE_BYTES / 2 + rival_bytes / 2;
}

/* For scatter and gather. */
static inline bool gsh_is_small_rooted(const struct gsh_call *call)
{
    return gsh_spans_nodes(call) ? gsh_all_blocks(call) <= call->group->payload_bytes
                                 : gsh_eager_wins(call, gsh_all_blocks(call), call->bytes, 0, 0);
}

/* Whether the group is flat and a slot holds `bytes`. On the fast path the selector ensures both.
 */
GSH_INLINE bool gsh_eager_can_post(const struct gsh_call *call, size_t bytes)
{
    return call->is_fast || (gsh_is_flat(call) && bytes <= GSH_PAYLOAD_BYTES);
}

/* Where this PE posts that many bytes for the next barrier. */
GSH_INLINE char *gsh_eager_room(const struct gsh_group *group, size_t bytes)
{
    return gsh_slot_data(group->own, group->node_epoch + 1, bytes);
}

/* Posts data that this PE needs too, and keeps a private copy of it. On AMD's CPUs a reader takes
 * the slot's line away, and fetching it back doubles the time of a call. Nor can the source be read
 * again: a member that has left the barrier may already write to it. */
GSH_INLINE void gsh_eager_post(const struct gsh_call *call, char *room, const void *data,
                               size_t bytes)
{
    if (bytes <= GSH_EAGER_BYTES) {
        gsh_call_copy(call, call->group->kept, data, bytes);
        gsh_copy_small(room, call->group->kept, bytes);
    } else {
        gsh_call_copy(call, room, data, bytes);
    }
}

/* Where a member's post is after the barrier. */
GSH_INLINE const char *gsh_eager_posted(const struct gsh_group *group, int member, size_t bytes)
{
    if (member == group->me && bytes <= GSH_EAGER_BYTES)
        return group->kept;
    return gsh_slot_data(group->local[member], group->node_epoch, bytes);
}

/* Where source has a block for each receiver, a sender posts all but its own, so that they fit
 * beside the flag more often. This is where a receiver's block then lies. */
GSH_INLINE size_t gsh_eager_offset(const struct gsh_call *call, int sender, int receiver)
{
    return (size_t)(receiver - (receiver > sender)) * call->bytes;
}

GSH_INLINE void gsh_eager_move_flat(const struct gsh_call *call)
{
    struct gsh_group *group = call->group;
    bool splits = gsh_call_has(call, GSHMEMI_SPLITS), receives = gsh_receives(call, group->me);
    size_t posted = splits ? gsh_all_blocks(call) - call->bytes : call->bytes;
    if (gsh_sends(call, group->me)) {
        char *room = gsh_eager_room(group, posted);
        size_t before = splits ? gsh_block_offset(call, group->me) : posted;
        if (receives && !splits)
            gsh_eager_post(call, room, call->source, posted);
        else
            gsh_call_copy(call, room, call->source, before);
        if (splits)
            gsh_call_copy(call, room + before, gsh_source_for(call, group->me + 1),
                          posted - before);
    }
    gsh_barrier_flat(group, posted);
    bool from_root = gsh_call_has(call, GSHMEMI_FROM_ROOT);
    int sender = from_root ? call->root : 0, end = from_root ? sender + 1 : group->size;
    for (; receives && sender < end; sender++) {
        const char *block = gsh_eager_posted(group, sender, posted);
        if (splits)
            block = sender == group->me ? gsh_source_for(call, sender)
                                        : block + gsh_eager_offset(call, sender, group->me);
        gsh_call_copy(call, gsh_dest_for(call, sender), block, call->bytes);
    }
}

/* The array is the root's source, or the receivers' dest. */
GSH_INLINE void gsh_eager_move_by_leaders(const struct gsh_call *call)
{
    int me = call->group->me;
    bool splits = gsh_call_has(call, GSHMEMI_SPLITS), joins = gsh_call_has(call, GSHMEMI_JOINS);
    struct gsh_span all = {0, splits || joins ? gsh_all_blocks(call) : call->bytes}, none = {0};
    struct gsh_span own = {gsh_block_offset(call, me), call->bytes};
    struct gsh_span given = joins ? own : all, wanted = splits ? own : all;
    gsh_barrier_assemble(call->group, all.bytes, call->source, gsh_sends(call, me) ? given : none,
                         call->dest, gsh_receives(call, me) ? wanted : none);
}

/* For any collective of equal blocks that only moves data, and that splits or joins but not both.
 */
static inline void gsh_eager_move(const struct gsh_call *call)
{
    if (gsh_eager_can_post(call, gsh_source_extent(call)))
        gsh_eager_move_flat(call);
    else
        gsh_eager_move_by_leaders(call);
}

/* A reduction or scan in a flat group: dest gets the first `terms` members' blocks for this PE,
 * combined in their order. */
GSH_INLINE void gsh_eager_fold_flat(const struct gsh_call *call, int terms)
{
    struct gsh_group *group = call->group;
    const struct gsh_operation *operation = call->operation;
    bool widens = !call->is_fast && operation->widen;
    char *out = call->is_fast ? call->dest : gsh_group_scratch(group);
    char *stored = widens ? out + GSH_PAYLOAD_BYTES : out;
    size_t posted = gsh_source_extent(call);
    size_t skipped = (size_t)(gsh_source_for(call, group->me) - call->source);
    if (widens) {
        gsh_rma_copy(stored, call->source, posted);
        operation->widen(out, stored, posted / call->size);
        posted = gsh_widened(call, posted), skipped = gsh_widened(call, skipped);
    }
    gsh_eager_post(call, gsh_eager_room(group, posted), widens ? out : call->source, posted);
    gsh_barrier_flat(group, posted);

    const char *total = terms > 0 ? gsh_eager_posted(group, 0, posted) + skipped
                                  : memset(out, 0, gsh_widened(call, call->bytes));
    for (int member = 1; member < terms; member++, total = out)
        operation->combine(out, total, gsh_eager_posted(group, member, posted) + skipped,
                           call->count);
    if (GSH_UNLIKELY(widens || operation->divide))
        total = gsh_operation_finish(operation, group->size, total, call->count, out, stored);
    if (total != call->dest)
        gsh_call_copy(call, call->dest, total, call->bytes);
}

#endif

/* Direct exchange, and the moves that other algorithms are built from. Blocks go straight between
 * the members' buffers, which may be of any kind:
 *   1. Barrier: every dest is free, and every source is ready.
 *   2. Each sender puts its blocks into the receivers' dests, and *notifies* those on other nodes
 *      by adding to a counter there. A root's neighbours fetch their blocks instead, so that the
 *      root does not make all copies alone.
 *   3. Each receiver waits for its notifications, and a barrier on the node covers the rest.
 * Every byte is copied once. A notification follows the sender's puts, so it cannot overtake them.
 * Adding needs the receiver's CPU, so on RDMA a quiet and a barrier take the place of both.
 */
#ifndef GSH_COLL_DIRECT_H
#define GSH_COLL_DIRECT_H

#include "coll/call.h"
#include "rma/strided.h"
#include "rma/transfer.h"
#include "team/barrier.h"
#include "team/diagnosis.h"
#include "team/topology.h"

/* For host memory. */
GSH_INLINE void gsh_copy_small(void *dest, const void *source, size_t bytes)
{
    if (bytes == 8)
        memmove(dest, source, 8);
    else if (bytes == 4)
        memmove(dest, source, 4);
    else if (bytes > 0)
        gsh_copy(dest, source, bytes);
}

/* Within this PE, to or from one of the call's buffers. */
GSH_INLINE void gsh_call_copy(const struct gsh_call *call, void *dest, const void *source,
                              size_t bytes)
{
    if (call->is_fast)
        gsh_copy_small(dest, source, bytes);
    else
        gsh_rma_copy(dest, source, bytes);
}

/* Within this PE, between ranges of any kind that may overlap. Returns dest. */
const char *gsh_move_within(char *dest, const char *source, size_t bytes);

/* To and from a member, this PE included. */
void gsh_member_put(const struct gsh_group *group, void *dest, const void *source, size_t bytes,
                    int member);
void gsh_member_get(const struct gsh_group *group, void *dest, const void *source, size_t bytes,
                    int member);

/* A put to a member on another node that overlaps with what follows. A notification or a quiet must
 * follow it, and its source is free only after the release. */
void gsh_member_send(const struct gsh_group *group, void *dest, const void *source, size_t bytes,
                     int member);
void gsh_member_release(const struct gsh_group *group, int member);

/* Copies a span of this PE's dest to the other members on its node. */
void gsh_put_to_node(const struct gsh_call *call, struct gsh_span span);

GSH_INLINE bool gsh_is_distant(const struct gsh_call *call, int member)
{
    return gsh_spans_nodes(call) && !gsh_control_of(gsh_group_pe(call->group, member), 0);
}

/* Sets a counter of a member on another node, which no other PE sets in this call. A payload, if
 * there is one, arrives first, at the same place in that member's workspace as `dest` has here. */
void gsh_notify(const struct gsh_group *group, int member, enum gsh_counter counter,
                uint64_t count);
void gsh_notify_with(const struct gsh_group *group, int member, enum gsh_counter counter,
                     uint64_t count, const void *dest, const void *payload, size_t bytes);

/* `member` is the one that notifies, or -1 if several do. */
static inline void gsh_await_count(const struct gsh_group *group, enum gsh_counter counter,
                                   uint64_t count, int member)
{
    gsh_await_member(group, &group->own->counters[counter], count, member);
}

/* After the call's last notification has arrived. */
static inline void gsh_reset_count(const struct gsh_group *group, enum gsh_counter counter)
{
    gsh_word_store(&group->own->counters[counter], 8, 0);
}

/* Steps 2 and 3 between nodes. The second returns whether it has ended with a barrier. */
void gsh_direct_notify(const struct gsh_group *group, int member);
bool gsh_direct_await_distant(const struct gsh_call *call, int senders);

/* Step 2 of a sender. Each PE starts with a different member, so that they do not all write to one
 * at once. Mapped copies are told how much goes through the caches in all. */
GSH_INLINE void gsh_direct_send(const struct gsh_call *call)
{
    const struct gsh_group *group = call->group;
    char *dest = gsh_dest_for(call, group->me), *views[GSH_MOST_FLAT];
    int mapped = 0;
    for (int i = 0, member = group->me; i < group->size; i++) {
        member = member + 1 < group->size ? member + 1 : 0;
        bool distant = gsh_is_distant(call, member);
        if (!gsh_receives(call, member) || (gsh_call_has(call, GSHMEMI_FROM_ROOT) && !distant))
            continue;
        const char *source = gsh_source_for(call, member);
        int pe = gsh_group_pe(group, member);
        if (gsh_call_has(call, GSHMEMI_STRIDED))
            gsh_rma_put_strided(call->name, dest, source,
                                &(struct gsh_strides){call->dest_stride, call->source_stride, 1,
                                                      call->count, call->size},
                                pe);
        else if (distant)
            gsh_member_send(group, dest, source, call->bytes, member);
        else if (!call->is_fast || !gsh_segments_reach(dest, call->bytes, pe, &views[mapped]))
            gsh_member_put(group, dest, source, call->bytes, member);
        else if (gsh_call_has(call, GSHMEMI_SPLITS))
            gsh_copy_part(views[mapped], source, call->bytes, gsh_all_blocks(call));
        else
            mapped++;
        if (distant)
            gsh_direct_notify(group, member);
    }
    if (mapped > 0)
        gsh_copy_to_each(views, mapped, call->source, call->bytes);
}

/* For any collective that only moves data. */
static inline void gsh_direct_move(const struct gsh_call *call)
{
    struct gsh_group *group = call->group;
    if (!call->offsets) /* else a collect has had this barrier, to share its lengths */
        gsh_barrier(group);
    if (gsh_sends(call, group->me))
        gsh_direct_send(call);

    bool from_root = gsh_call_has(call, GSHMEMI_FROM_ROOT),
         receives = gsh_receives(call, group->me);
    int distant_senders = from_root ? gsh_is_distant(call, call->root) : group->size - group->ranks;
    if (receives && from_root && !distant_senders)
        gsh_member_get(group, call->dest, gsh_source_for(call, group->me), call->bytes, call->root);
    if (gsh_spans_nodes(call) && gsh_direct_await_distant(call, receives ? distant_senders : 0))
        return;
    if (gsh_call_has(call, GSHMEMI_FROM_ROOT | GSHMEMI_TO_ROOT))
        gsh_barrier_root(group, call->root);
    else
        gsh_barrier_node(group);
}

#endif

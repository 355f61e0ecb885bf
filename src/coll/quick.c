#include "coll/quick.h"

#include "coll/algorithms.h"
#include "coll/deliver.h"
#include "coll/flat.h"
#include "rma/order.h"

#define GENERAL (&(struct gsh_collective){.call = name, .group = group})

GSH_INLINE bool is_ready(const struct gsh_group *group)
{
    return GSH_LIKELY(group->channel && group->channel->is_quick &&
                      group->channel->state == GSH_IDLE);
}

GSH_INLINE size_t offset_in(const struct gsh_segment *segment, const void *address)
{
    return (uintptr_t)address - (uintptr_t)segment->base;
}

GSH_INLINE bool is_plain(const void *address, size_t bytes)
{
    const struct gsh_segment *segment = gsh_segments_guess(address);
    return gsh_segment_holds(segment, offset_in(segment, address), bytes);
}

/* True if both buffers are symmetric host memory, and the same or apart. */
GSH_INLINE bool are_plain(const struct gsh_call *call, size_t dest_bytes, size_t source_bytes)
{
    uintptr_t apart = (uintptr_t)call->dest - (uintptr_t)call->source;
    return is_plain(call->dest, dest_bytes) && is_plain(call->source, source_bytes) &&
           GSH_LIKELY((apart >= source_bytes && -apart >= dest_bytes) || apart == 0);
}

/* gsh_symmetric_name of a plain buffer. */
GSH_INLINE uint64_t name_of(const void *address)
{
    const struct gsh_segment *segment = gsh_segments_guess(address);
    bool in_heap = segment == &gsh_symmetric.segments[GSH_SEGMENT_HOST];
    return gsh_place_name((struct gsh_place){in_heap ? GSH_SEGMENT_HOST : GSH_SEGMENT_GLOBALS,
                                             offset_in(segment, address)});
}

/* Whether each member's copy of a plain buffer is mapped, as globals may not be. */
GSH_INLINE bool is_mapped(const struct gsh_group *group, const void *address)
{
    char *const *views = gsh_segments_guess(address)->views;
    for (int member = 0; member < group->size; member++)
        if (GSH_UNLIKELY(!views[gsh_group_pe(group, member)]))
            return false;
    return true;
}

/* A member's copy of a mapped buffer. */
GSH_INLINE char *view_of(const struct gsh_group *group, int member, const void *address)
{
    const struct gsh_segment *segment = gsh_segments_guess(address);
    return segment->views[gsh_group_pe(group, member)] + offset_in(segment, address);
}

GSH_INLINE struct gsh_call describe(const char *name, const struct gsh_group *group,
                                    enum gshmemi_pattern pattern, void *dest, const void *source,
                                    size_t bytes)
{
    return (struct gsh_call){.name = name,
                             .group = group,
                             .channel = group->channel,
                             .pattern = pattern,
                             .dest = dest,
                             .source = source,
                             .bytes = bytes};
}

/* `alike` is that of the algorithm in the table. */
GSH_INLINE void enter(struct gsh_call *call, unsigned alike)
{
    struct gsh_signature signature = gsh_call_signature(call);
    signature.dest = alike & GSH_SAME_DEST ? name_of(call->dest) : 0;
    signature.source = alike & GSH_SAME_SOURCE ? name_of(call->source) : 0;
    call->digest = gsh_channel_enter(call->channel, signature);
}

GSH_INLINE int leave(const struct gsh_call *call)
{
    call->channel->state = GSH_IDLE;
    return 0;
}

/* Ends a call that has reached the other members' buffers. */
GSH_INLINE int leave_together(const struct gsh_call *call)
{
    if (GSH_UNLIKELY(gsh_remote_may_be_busy()))
        gsh_rma_complete_node(call->name);
    gsh_meet_flat(call, 0);
    return leave(call);
}

/* Writes this PE's block of a collect to `offset` in each member's dest. */
GSH_INLINE int deliver(const struct gsh_call *call, size_t offset)
{
    char *places[GSH_MOST_FLAT];
    for (int i = 0, member = call->group->me; i < call->group->size; i++) {
        member = gsh_next_member(call, member);
        places[i] = view_of(call->group, member, call->dest) + offset;
    }
    gsh_copy_to_each(places, call->group->size, call->source, call->bytes);
    return leave_together(call);
}

GSH_INLINE int meet(const char *name, const struct gsh_group *group)
{
    struct gsh_call call = describe(name, group, GSHMEMI_SYNC, NULL, NULL, 0);
    enter(&call, 0);
    gsh_meet_flat(&call, 0);
    return leave(&call);
}

int gsh_quick_sync(const char *name, const struct gsh_group *group)
{
    if (GSH_UNLIKELY(!is_ready(group)))
        return gsh_coll_sync(GENERAL);
    return meet(name, group);
}

int gsh_quick_barrier(const char *name, const struct gsh_group *group)
{
    if (GSH_UNLIKELY(!is_ready(group) || gsh_remote_may_be_busy()))
        return gsh_coll_barrier(GENERAL);
    return meet(name, group);
}

int gsh_quick_broadcast(const char *name, const struct gsh_group *group, void *dest,
                        const void *source, size_t bytes, int root)
{
    struct gsh_call call = describe(name, group, GSHMEMI_BROADCAST, dest, source, bytes);
    call.root = root;
    if (!is_ready(group) || (unsigned)root >= (unsigned)group->size ||
        !are_plain(&call, bytes, bytes))
        return gsh_coll_broadcast(GENERAL, dest, source, bytes, root);
    if (bytes <= GSH_POSTED_BYTES) {
        enter(&call, 0);
        gsh_flat_broadcast(&call, gsh_copy_small);
        return leave(&call);
    }
    char *data;
    if (!gsh_segments_reach(source, bytes, gsh_group_pe(group, root), &data))
        return gsh_coll_broadcast(GENERAL, dest, source, bytes, root);
    enter(&call, GSH_SAME_DEST | GSH_SAME_SOURCE);
    gsh_meet_flat(&call, 0);
    if (dest != data && (group->is_team || group->me != root))
        gsh_copy(dest, data, bytes);
    gsh_meet_root(
        &(struct gsh_call){.name = name, .group = group, .channel = call.channel, .root = root});
    return leave(&call);
}

int gsh_quick_collect(const char *name, const struct gsh_group *group, void *dest,
                      const void *source, size_t bytes)
{
    struct gsh_call call = describe(name, group, GSHMEMI_COLLECT, dest, source, bytes);
    if (!is_ready(group) || !are_plain(&call, bytes, bytes))
        return gsh_coll_collect(GENERAL, dest, source, bytes);
    size_t offsets[GSH_MOST_FLAT + 1];
    enter(&call, GSH_SAME_DEST);
    gsh_flat_share_lengths(&call, offsets, gsh_copy_small);
    call.offsets = offsets;
    bool fits = is_plain(dest, offsets[group->size]);
    if (fits && gsh_flat_has_blocks(&call)) {
        gsh_flat_take_blocks(&call, gsh_copy_small);
        return leave(&call);
    }
    if (fits && is_mapped(group, dest))
        return deliver(&call, offsets[group->me]);
    struct gsh_call placed = call; /* so that `call` can stay in registers */
    gsh_collect_placed(&placed);
    return leave(&call);
}

int gsh_quick_fcollect(const char *name, const struct gsh_group *group, void *dest,
                       const void *source, size_t bytes)
{
    struct gsh_call call = describe(name, group, GSHMEMI_FCOLLECT, dest, source, bytes);
    if (!is_ready(group) || !are_plain(&call, gsh_product(bytes, (size_t)group->size), bytes))
        return gsh_coll_fcollect(GENERAL, dest, source, bytes);
    if (bytes <= GSH_POSTED_BYTES) {
        enter(&call, 0);
        gsh_flat_collect(&call, bytes, gsh_copy_small);
        return leave(&call);
    }
    if (!is_mapped(group, dest))
        return gsh_coll_fcollect(GENERAL, dest, source, bytes);
    enter(&call, GSH_SAME_DEST);
    gsh_meet_flat(&call, 0);
    return deliver(&call, (size_t)group->me * bytes);
}

int gsh_quick_alltoall(const char *name, const struct gsh_group *group, void *dest,
                       const void *source, size_t bytes)
{
    struct gsh_call call = describe(name, group, GSHMEMI_ALLTOALL, dest, source, bytes);
    size_t total = gsh_product(bytes, (size_t)group->size);
    if (!is_ready(group) || dest == source || !are_plain(&call, total, total))
        return gsh_coll_alltoall(GENERAL, dest, source, bytes);
    if (bytes <= GSH_POSTED_BYTES) {
        enter(&call, 0);
        gsh_flat_alltoall(&call, gsh_copy_small);
        return leave(&call);
    }
    if (!is_mapped(group, dest))
        return gsh_coll_alltoall(GENERAL, dest, source, bytes);
    enter(&call, GSH_SAME_DEST);
    gsh_meet_flat(&call, 0);
    for (int i = 0, member = group->me; i < group->size; i++) {
        member = gsh_next_member(&call, member);
        gsh_copy_part(view_of(group, member, dest) + (size_t)group->me * bytes,
                      call.source + (size_t)member * bytes, bytes, total);
    }
    return leave_together(&call);
}

int gsh_quick_alltoalls(const char *name, const struct gsh_group *group, void *dest,
                        const void *source, ptrdiff_t dest_stride, ptrdiff_t source_stride,
                        size_t count, size_t size)
{
    struct gsh_call call =
        describe(name, group, GSHMEMI_ALLTOALLS, dest, source, gsh_product(count, size));
    size_t elements = count * (size_t)group->size;
    if (!is_ready(group) || gsh_gpu || count == 0 || call.bytes > GSH_PACKED_BYTES ||
        dest_stride < 1 || source_stride < 1 || dest == source ||
        !are_plain(&call, gsh_extent_of(elements, dest_stride, size),
                   gsh_extent_of(elements, source_stride, size)))
        return gsh_coll_alltoalls(GENERAL, dest, source, dest_stride, source_stride, count, size);
    call.size = size;
    call.dest_stride = dest_stride;
    call.source_stride = source_stride;
    enter(&call, 0);
    gsh_flat_alltoalls(&call, count, call.channel->kept);
    return leave(&call);
}

/* Whether a scatter or gather is sound, and travels in one meeting. */
GSH_INLINE bool is_short_rooted(const struct gsh_call *call, size_t dest_blocks,
                                size_t source_blocks)
{
    return is_ready(call->group) && call->bytes <= GSH_POSTED_BYTES &&
           (unsigned)call->root < (unsigned)call->group->size && call->dest != call->source &&
           are_plain(call, dest_blocks * call->bytes, source_blocks * call->bytes);
}

int gsh_quick_scatter(const char *name, const struct gsh_group *group, void *dest,
                      const void *source, size_t bytes, int root)
{
    struct gsh_call call = describe(name, group, GSHMEMI_SCATTER, dest, source, bytes);
    call.root = root;
    if (!is_short_rooted(&call, 1, (size_t)group->size))
        return gsh_coll_scatter(GENERAL, dest, source, bytes, root);
    enter(&call, 0);
    gsh_flat_scatter(&call, gsh_copy_small);
    return leave(&call);
}

int gsh_quick_gather(const char *name, const struct gsh_group *group, void *dest,
                     const void *source, size_t bytes, int root)
{
    struct gsh_call call = describe(name, group, GSHMEMI_GATHER, dest, source, bytes);
    call.root = root;
    if (!is_short_rooted(&call, (size_t)group->size, 1))
        return gsh_coll_gather(GENERAL, dest, source, bytes, root);
    enter(&call, 0);
    gsh_flat_gather(&call, gsh_copy_small);
    return leave(&call);
}

/* Posts `posted` bytes of the source, and keeps `count` results from `skipped` bytes on. */
GSH_INLINE int reduce_posted(struct gsh_call *call, size_t posted, size_t skipped, size_t count)
{
    enter(call, 0);
    gsh_flat_post(call, posted, call->source, posted, gsh_copy_small);
    gsh_meet_flat(call, posted);
    gsh_flat_combine(call, call->group->size, posted, skipped, count, call->dest);
    if (GSH_UNLIKELY(call->operation->divide))
        call->operation->divide(call->dest, call->dest, count, call->group->size);
    return leave(call);
}

int gsh_quick_allreduce(const char *name, const struct gsh_group *group,
                        const struct gsh_operation *operation, void *dest, const void *source,
                        size_t count)
{
    size_t bytes = gsh_product(count, operation->size);
    struct gsh_call call = describe(name, group, GSHMEMI_REDUCE, dest, source, bytes);
    call.operation = operation;
    if (!is_ready(group) || group->size == 1 || operation->widen || !are_plain(&call, bytes, bytes))
        return gsh_coll_allreduce(GENERAL, operation, dest, source, count);
    if (bytes <= GSH_POSTED_BYTES)
        return reduce_posted(&call, bytes, 0, count);
    if (dest == source || operation->divide || !gsh_is_short_for_slices(&call) ||
        !is_mapped(group, source))
        return gsh_coll_allreduce(GENERAL, operation, dest, source, count);
    enter(&call, GSH_SAME_DEST | GSH_SAME_SOURCE);
    gsh_meet_flat(&call, 0);
    for (int member = 1; member < group->size; member++)
        operation->combine(dest, member == 1 ? view_of(group, 0, source) : dest,
                           view_of(group, member, source), count);
    return leave_together(&call);
}

int gsh_quick_reduce_scatter(const char *name, const struct gsh_group *group,
                             const struct gsh_operation *operation, void *dest, const void *source,
                             size_t count)
{
    size_t bytes = gsh_product(count, operation->size);
    size_t total = gsh_product(bytes, (size_t)group->size);
    struct gsh_call call = describe(name, group, GSHMEMI_REDUCE_SCATTER, dest, source, bytes);
    call.operation = operation;
    if (!is_ready(group) || group->size == 1 || total > GSH_POSTED_BYTES || operation->widen ||
        dest == source || !are_plain(&call, bytes, total))
        return gsh_coll_reduce_scatter(GENERAL, operation, dest, source, count);
    return reduce_posted(&call, total, (size_t)group->me * bytes, count);
}

int gsh_quick_scan(const char *name, const struct gsh_group *group, enum gshmemi_pattern pattern,
                   const struct gsh_operation *operation, void *dest, const void *source,
                   size_t count)
{
    size_t bytes = gsh_product(count, operation->size);
    struct gsh_call call = describe(name, group, pattern, dest, source, bytes);
    call.operation = operation;
    if (!is_ready(group) || bytes > GSH_POSTED_BYTES || operation->widen ||
        !are_plain(&call, bytes, bytes))
        return gsh_coll_scan(GENERAL, pattern, operation, dest, source, count);
    enter(&call, 0);
    const char *total = gsh_flat_scan(&call, count, dest, gsh_copy_small);
    if (total != dest)
        gsh_copy_small(dest, total, bytes);
    return leave(&call);
}

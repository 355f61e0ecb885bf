/* The descriptor of a collective call, which goes from the API to the algorithm, and what follows
 * from it by the table of shapes (gshmem/abi/shapes.h). */
#ifndef GSH_COLL_CALL_H
#define GSH_COLL_CALL_H

#include "coll/arithmetic/combine.h"
#include "rma/strided.h"
#include "team/group.h"

struct gsh_call {
    const char *name;
    enum gshmemi_pattern pattern;
    struct gsh_group *group;
    int root;
    char *dest;
    const char *source;
    size_t count, size, bytes; /* a block has `count` elements of `size` bytes */
    const struct gsh_operation *operation;
    ptrdiff_t dest_stride, source_stride;

    const size_t *offsets; /* once a collect knows them: where each block starts, and the end */
    /* The group is flat, and both buffers are symmetric host memory. On the fast path this is a
     * constant, so the compiler drops whatever is there for other cases. */
    bool is_fast;
};

/* The argument that only some shapes have. */
union gsh_extra {
    int root;
    const struct gsh_operation *operation;
    const struct gsh_strides *strides;
};

/* A call as the API passes it, in six registers. `count` is in bytes, unless `extra` gives the size
 * of an element. Nothing has been checked yet. */
#define GSH_CALL_PARAMETERS                                                                        \
    const char *name, struct gsh_group *group, void *dest, const void *source, size_t count,       \
        union gsh_extra extra
#define GSH_CALL_ARGUMENTS name, group, dest, source, count, extra

GSH_INLINE struct gsh_call gsh_call_of(enum gshmemi_pattern pattern, GSH_CALL_PARAMETERS)
{
    struct gsh_call call = {name, pattern, group, 0, dest, source, count, .size = 1};
    if (gshmemi_has(pattern, GSHMEMI_FROM_ROOT | GSHMEMI_TO_ROOT))
        call.root = extra.root;
    if (gshmemi_has(pattern, GSHMEMI_REDUCES)) {
        call.operation = extra.operation;
        call.size = extra.operation->size;
    }
    if (gshmemi_has(pattern, GSHMEMI_STRIDED)) {
        call.dest_stride = extra.strides->dest;
        call.source_stride = extra.strides->source;
        call.size = extra.strides->size;
    }
    call.bytes = gsh_product(count, call.size);
    return call;
}

GSH_INLINE bool gsh_call_has(const struct gsh_call *call, unsigned traits)
{
    return gshmemi_has(call->pattern, traits);
}

GSH_INLINE bool gsh_is_flat(const struct gsh_call *call)
{
    return call->is_fast || call->group->barrier == GSH_FLAT;
}

static inline bool gsh_spans_nodes(const struct gsh_call *call)
{
    return !call->is_fast && call->group->nodes > 1;
}

GSH_INLINE bool gsh_sends(const struct gsh_call *call, int member)
{
    return !gsh_call_has(call, GSHMEMI_FROM_ROOT) || member == call->root;
}

/* The standard has the root of an active set's broadcast keep its dest. */
GSH_INLINE bool gsh_receives(const struct gsh_call *call, int member)
{
    if (gsh_call_has(call, GSHMEMI_TO_ROOT))
        return member == call->root;
    return call->pattern != GSHMEMI_BROADCAST || call->group->is_team || member != call->root;
}

/* Where a member's block starts in an array that has one for each. */
GSH_INLINE size_t gsh_block_offset(const struct gsh_call *call, int member)
{
    return call->offsets ? call->offsets[member] : (size_t)member * call->bytes;
}

GSH_INLINE size_t gsh_block_bytes(const struct gsh_call *call, int member)
{
    return call->offsets ? call->offsets[member + 1] - call->offsets[member] : call->bytes;
}

GSH_INLINE size_t gsh_all_blocks(const struct gsh_call *call)
{
    return gsh_block_offset(call, call->group->size);
}

/* The block that this PE sends to a member, and the place for the one that it gets from one. */
GSH_INLINE const char *gsh_source_for(const struct gsh_call *call, int member)
{
    size_t stride = gsh_call_has(call, GSHMEMI_STRIDED) ? (size_t)call->source_stride : 1;
    return call->source +
           (gsh_call_has(call, GSHMEMI_SPLITS) ? gsh_block_offset(call, member) * stride : 0);
}

GSH_INLINE char *gsh_dest_for(const struct gsh_call *call, int member)
{
    size_t stride = gsh_call_has(call, GSHMEMI_STRIDED) ? (size_t)call->dest_stride : 1;
    return call->dest +
           (gsh_call_has(call, GSHMEMI_JOINS) ? gsh_block_offset(call, member) * stride : 0);
}

/* The bytes that a buffer spans, or SIZE_MAX. With the trait, it has a block for each member. */
GSH_INLINE size_t gsh_extent(const struct gsh_call *call, unsigned trait, ptrdiff_t stride)
{
    bool has_all = gsh_call_has(call, trait) && !gsh_call_has(call, GSHMEMI_UNEQUAL);
    size_t bytes = has_all ? gsh_product(call->bytes, (size_t)call->group->size) : call->bytes;
    if (!gsh_call_has(call, GSHMEMI_STRIDED) || bytes == 0 || bytes == SIZE_MAX)
        return bytes;
    size_t last = gsh_product(bytes - call->size, (size_t)stride);
    return last > SIZE_MAX - call->size ? SIZE_MAX : last + call->size;
}

GSH_INLINE size_t gsh_dest_extent(const struct gsh_call *call)
{
    return gsh_extent(call, GSHMEMI_JOINS, call->dest_stride);
}

GSH_INLINE size_t gsh_source_extent(const struct gsh_call *call)
{
    return gsh_extent(call, GSHMEMI_SPLITS, call->source_stride);
}

GSH_INLINE int64_t gsh_source_distance(const struct gsh_call *call)
{
    return (int64_t)((uintptr_t)call->source - (uintptr_t)call->dest);
}

/* Where the blocks have one length: whether another member's would overwrite this PE's source. */
GSH_INLINE bool gsh_source_is_displaced(const struct gsh_call *call)
{
    return gsh_call_has(call, GSHMEMI_MAY_OVERLAP) && !gsh_call_has(call, GSHMEMI_UNEQUAL) &&
           gshmemi_displacement(gsh_source_distance(call), call->bytes,
                                gsh_block_offset(call, call->group->me)) < gsh_all_blocks(call);
}

#endif

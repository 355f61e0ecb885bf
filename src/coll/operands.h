/* Computing on the members' sources, a chunk at a time. Elements are "stored" as the program has
 * them, and "wide" as they are computed on; the two differ for floats of 8 and 16 bits. */
#ifndef GSH_COLL_OPERANDS_H
#define GSH_COLL_OPERANDS_H

#include "coll/direct.h"

struct gsh_operands {
    const struct gsh_call *call;
    size_t chunk; /* the most elements at a time */
    char *total, *term, *spare, *stored;
    void *memory;
};

static inline size_t gsh_wide_size(const struct gsh_call *call)
{
    return call->operation->widen ? sizeof(float) : call->size;
}

/* What that many bytes take once they are wide. The fast path has no short floats. */
GSH_INLINE size_t gsh_widened(const struct gsh_call *call, size_t bytes)
{
    return !call->is_fast && call->operation->widen ? bytes / call->size * sizeof(float) : bytes;
}

GSH_INLINE size_t gsh_wide_extent(const struct gsh_call *call)
{
    return gsh_widened(call, gsh_source_extent(call));
}

/* For up to `count` elements in all. With `mapped`, the members' memory is at hand, and chunks stay
 * in the first-level cache. */
struct gsh_operands gsh_operands_open(const struct gsh_call *call, size_t count, bool mapped);
void gsh_operands_close(struct gsh_operands *operands);

/* A member's wide elements from a byte offset in its source: in place, or in the buffer. */
const char *gsh_operand(const struct gsh_operands *operands, int member, size_t offset,
                        size_t count, char *buffer);

/* Combines `first`, unless that is NULL, with the sources on this node in their order. Returns
 * where the result is: at `out`, which may be one of the operands, unless there is only one. */
const char *gsh_operands_reduce_node(const struct gsh_operands *operands, const char *first,
                                     size_t offset, size_t count, char *out);

/* Reduces this node's sources, after `first`, into a place in this PE's dest. */
void gsh_operands_reduce_to(const struct gsh_operands *operands, const char *first, size_t offset,
                            size_t count, char *dest);

/* This PE's part when so many share a vector. It starts on a cache line. */
static inline struct gsh_span gsh_slice(size_t bytes, int part, int parts)
{
    size_t slice = GSHMEMI_SLICE_BYTES(bytes, (size_t)parts);
    size_t start = gsh_min(slice * (size_t)part, bytes);
    return (struct gsh_span){start, gsh_min(slice, bytes - start)};
}

#endif

/* The checks of a collective's arguments, for the host and for streams. */
#ifndef GSH_COLL_CHECK_H
#define GSH_COLL_CHECK_H

#include "coll/call.h"

/* Returns 0, or prints the first mistake and returns a status. */
int gsh_call_check(const struct gsh_call *call);
/* Only the group and the root. */
int gsh_call_check_members(const struct gsh_call *call);

GSH_INLINE bool gsh_buffers_overlap(const struct gsh_call *call)
{
    uintptr_t apart = (uintptr_t)call->dest - (uintptr_t)call->source;
    return apart < gsh_source_extent(call) || -apart < gsh_dest_extent(call);
}

GSH_INLINE bool gsh_has_bad_root(const struct gsh_call *call)
{
    return gsh_call_has(call, GSHMEMI_FROM_ROOT | GSHMEMI_TO_ROOT) &&
           (unsigned)call->root >= (unsigned)call->group->size;
}

GSH_INLINE bool gsh_has_bad_strides(const struct gsh_call *call)
{
    return gsh_call_has(call, GSHMEMI_STRIDED) &&
           (call->dest_stride < 1 || call->source_stride < 1);
}

GSH_INLINE bool gsh_is_plain(const void *address, size_t bytes)
{
    const struct gsh_segment *segment = gsh_segments_guess(address);
    return gsh_segment_holds(segment, (uintptr_t)address - (uintptr_t)segment->base, bytes);
}

/* True for a call that would pass the checks, with both buffers in symmetric host memory. */
GSH_INLINE bool gsh_call_is_plain(const struct gsh_call *call)
{
    if (gsh_call_has(call, GSHMEMI_NO_DATA))
        return true;
    return !gsh_has_bad_root(call) && !gsh_has_bad_strides(call) &&
           gsh_is_plain(call->dest, gsh_dest_extent(call)) &&
           gsh_is_plain(call->source, gsh_source_extent(call)) &&
           (GSH_LIKELY(!gsh_buffers_overlap(call)) ||
            (gsh_call_has(call, GSHMEMI_MAY_OVERLAP) && !gsh_source_is_displaced(call)) ||
            (gsh_call_has(call, GSHMEMI_IN_PLACE) && call->dest == call->source));
}

#endif

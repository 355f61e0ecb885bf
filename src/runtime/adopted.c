#include "runtime/adopted.h"

#include <gshmem/common.h>

#include "base/error.h"
#include "heap/blocks.h"
#include "heap/checks.h"
#include "heap/gpu_segment.h"
#include "runtime/agreement.h"
#include "runtime/attach.h"
#include "runtime/gpu_chunks.h"
#include "runtime/heaps.h"
#include "runtime/memory.h"

static struct gsh_heap *const heap = &gsh_heaps[GSH_SEGMENT_GPU];

static bool fits(size_t offset, size_t bytes)
{
    struct gsh_range hole = gsh_gpu_segment_hole_from(offset);
    size_t end = gsh_min(hole.end, heap->end);
    return hole.start == offset && offset % heap->step == 0 && offset < end &&
           bytes <= end - offset;
}

/* Every block is backed, so the allocator has no use for a hole yet. */
static size_t find_hole(size_t bytes, const void *preferred)
{
    size_t offset = (uintptr_t)preferred - (uintptr_t)gsh_symmetric.segments[GSH_SEGMENT_GPU].base;
    if (preferred && fits(offset, bytes))
        return offset;
    for (struct gsh_range hole = {0, 0}; hole.end < heap->end;) {
        hole = gsh_gpu_segment_hole_from(hole.end);
        if (fits(hole.start, bytes))
            return hole.start;
    }
    return GSH_NO_OFFSET;
}

static bool adopt(const char *call, struct gsh_place place, void *buffer, size_t bytes)
{
    const char *why = NULL;
    if (bytes == 0 || bytes % heap->step != 0)
        why = "the length is not a multiple of the granularity of cuMemCreate, usually 2 MiB";
    else if (place.offset == GSH_NO_OFFSET)
        why = "the GPU heap has no such range of addresses left; see SHMEM_SYMMETRIC_SIZE";
    if (gsh_agree_on_success(call, &why) &&
        gsh_gpu_chunks_add(call, (struct gsh_range){place.offset, place.offset + bytes}, buffer,
                           &why))
        return true;
    if (why)
        gsh_error_warn(call,
                       "cannot make %zu bytes at %p symmetric: %s. The buffer must be one whole "
                       "allocation from cuMemCreate, with a POSIX file descriptor as a handle type",
                       bytes, buffer, why);
    return false;
}

void *gsh_adopted_add(const char *call, void *buffer, size_t bytes, const void *preferred)
{
    gsh_memory_enter(call);
    if (!gsh_attach(call)) {
        gsh_error_report(GSHMEM_ERR_GPU, call, "this job has no GPU");
        return gsh_memory_leave(NULL);
    }
    struct gsh_place place = {GSH_SEGMENT_GPU, find_hole(bytes, preferred)};
    gsh_agree_on_request(call,
                         (struct gsh_request){GSH_REQUEST_ALLOCATE, place, bytes, heap->step});
    bool adopted = adopt(call, place, buffer, bytes);
    if (adopted) {
        gsh_allocator_take_at(&heap->allocator, place.offset, bytes);
        gsh_blocks_add(place, bytes);
    }
    gsh_sync_world(call);
    return gsh_memory_leave(adopted ? gsh_place_view(place, gsh_symmetric.me) : NULL);
}

int gsh_adopted_remove(const char *call, void *block)
{
    struct gsh_place place;
    int status = gsh_check_initialized(call);
    if (status != 0)
        return status;
    if (!gsh_segments_find(block, 1, &place) || place.segment != GSH_SEGMENT_GPU ||
        !gsh_gpu_segment_is_adopted(place.offset))
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "%p is not an address that registering a buffer has given", block);
    gsh_memory_enter(call);
    gsh_gpu_await(call); /* work that is still queued may use it */
    gsh_agree_on_request(call, (struct gsh_request){GSH_REQUEST_FREE, place, 0, 0});
    gsh_blocks_remove(place);
    gsh_allocator_give_back(&heap->allocator, place.offset);
    gsh_gpu_chunks_release(call, gsh_gpu_segment_chunk_from(place.offset), 0);
    gsh_memory_leave(NULL);
    return 0;
}

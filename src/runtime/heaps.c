#include "runtime/heaps.h"

#include "base/error.h"
#include "base/settings.h"
#include "heap/blocks.h"
#include "heap/gpu_segment.h"
#include "heap/host_segments.h"
#include "runtime/agreement.h"
#include "runtime/gpu_chunks.h"

#define LEAST_GROWTH (8 * GSH_MIB)

struct gsh_heap gsh_heaps[GSH_SEGMENT_COUNT];

size_t gsh_heap_limit(size_t room, size_t own_bytes)
{
    if (gsh_settings.symmetric_size == SIZE_MAX)
        return room;
    return gsh_min(
        room, gsh_round_up(own_bytes + gsh_max(gsh_settings.symmetric_size, 1), GSH_HEAP_STEP));
}

void gsh_heap_open(enum gsh_segment_id segment, size_t start, size_t end, size_t step)
{
    gsh_heaps[segment] = (struct gsh_heap){.end = end, .step = step};
    gsh_allocator_open(&gsh_heaps[segment].allocator, start, end);
    if (start > 0)
        gsh_blocks_add((struct gsh_place){segment, 0}, start);
}

void gsh_heaps_close(void)
{
    gsh_allocator_close(&gsh_heaps[GSH_SEGMENT_HOST].allocator);
    gsh_allocator_close(&gsh_heaps[GSH_SEGMENT_GPU].allocator);
    gsh_blocks_clear();
}

void gsh_heap_explain_refusal(const char *call, size_t bytes, const char *why)
{
    static bool explained;
    if (!explained || gsh_settings.debug)
        gsh_error_warn(call, "the heap cannot hold %zu bytes: %s", bytes, why);
    explained = true;
}

static bool back_host(const char *call, size_t backed, const char **why)
{
    *why = gsh_host_segments_grow_heap(backed);
    if (!gsh_agree_on_success(call, why))
        return false;
    __atomic_store_n(&gsh_symmetric.segments[GSH_SEGMENT_HOST].backed, backed, __ATOMIC_RELEASE);
    return true;
}

static bool grow_host(const char *call, size_t needed, const char **why)
{
    const struct gsh_heap *heap = &gsh_heaps[GSH_SEGMENT_HOST];
    size_t backed = gsh_symmetric.segments[GSH_SEGMENT_HOST].backed;
    size_t ample =
        gsh_round_up(gsh_min(backed + gsh_max(backed / 4, LEAST_GROWTH), heap->end), heap->step);
    return (ample > needed && back_host(call, ample, why)) || back_host(call, needed, why);
}

bool gsh_heap_is_backed(struct gsh_place place, size_t bytes)
{
    return gsh_segment_holds(&gsh_symmetric.segments[place.segment], place.offset, bytes) &&
           (place.segment != GSH_SEGMENT_GPU ||
            gsh_gpu_segment_hole_from(place.offset).start >= place.offset + bytes);
}

bool gsh_heap_grow(const char *call, struct gsh_place place, size_t bytes)
{
    if (gsh_heap_is_backed(place, bytes))
        return true;
    bool on_gpu = place.segment == GSH_SEGMENT_GPU;
    struct gsh_range range = {place.offset, place.offset + bytes};
    size_t step = gsh_heaps[place.segment].step, needed = gsh_round_up(range.end, step);
    const char *why;
    if (on_gpu ? gsh_gpu_chunks_cover(call, range, step, &why) : grow_host(call, needed, &why)) {
        gsh_error_debug("the %s heap has grown to %zu MiB", on_gpu ? "GPU" : "host",
                        gsh_symmetric.segments[place.segment].backed / GSH_MIB);
        return true;
    }
    if (why)
        gsh_heap_explain_refusal(call, needed, why);
    gsh_sync_world(call); /* or another PE might end the job before the cause is out */
    return false;
}

void gsh_heap_shrink(const char *call, enum gsh_segment_id segment, struct gsh_range unused,
                     bool growth_failed)
{
    if (segment == GSH_SEGMENT_GPU)
        gsh_gpu_chunks_release(call, unused, growth_failed ? 0 : gsh_settings.gpu_release);
}

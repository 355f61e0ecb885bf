#include "runtime/heaps.h"

#include "base/error.h"
#include "base/settings.h"
#include "heap/blocks.h"
#include "heap/gpu_segment.h"
#include "heap/host_segments.h"
#include "runtime/agreement.h"
#include "runtime/multicast.h"
#include "transport/gpudirect.h"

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

static bool back_gpu(const char *call, size_t backed, const char **why)
{
    *why = gsh_gpu_segment_prepare(backed);
    bool done = gsh_agree_on_success(call, why);
    if (done) {
        *why = gsh_gpu_segment_import(call);
        done = gsh_agree_on_success(call, why);
    }
    if (done) {
        gsh_gpudirect_add_chunk(call, gsh_symmetric.segments[GSH_SEGMENT_GPU].backed, backed);
        gsh_gpu_segment_commit();
        gsh_multicast_extend(call);
    } else {
        gsh_gpu_segment_roll_back();
    }
    return done;
}

bool gsh_heap_grow(const char *call, enum gsh_segment_id segment, size_t end)
{
    size_t backed = gsh_symmetric.segments[segment].backed;
    if (end <= backed)
        return true;
    bool on_gpu = segment == GSH_SEGMENT_GPU;
    size_t step = gsh_heaps[segment].step;
    size_t needed = gsh_round_up(end, step);
    /* A quarter more keeps the chunks few, without starving the program's own allocations. */
    size_t ample = gsh_round_up(
        gsh_min(backed + gsh_max(backed / 4, LEAST_GROWTH), gsh_heaps[segment].end), step);
    bool (*back)(const char *, size_t, const char **) = on_gpu ? back_gpu : back_host;
    const char *why;
    if ((ample > needed && back(call, ample, &why)) || back(call, needed, &why)) {
        gsh_error_debug("the %s heap has grown to %zu MiB", on_gpu ? "GPU" : "host",
                        gsh_symmetric.segments[segment].backed / GSH_MIB);
        return true;
    }
    if (why)
        gsh_heap_explain_refusal(call, needed, why);
    gsh_sync_world(call); /* or another PE might end the job before the cause is out */
    return false;
}

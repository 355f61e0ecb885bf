#include "heap/segments.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/settings.h"

struct gsh_symmetric gsh_symmetric;

void gsh_segments_open(int me, int n_pes)
{
    unsigned fast_pes = gsh_settings.check || gsh_settings.stats ? 0 : (unsigned)n_pes;
    gsh_symmetric =
        (struct gsh_symmetric){.me = me,
                               .n_pes = n_pes,
                               .fast_pes = fast_pes,
                               .untraced_pes = gsh_tracing || gsh_errors_return ? 0 : fast_pes};
    gsh_thread_stack_holds(NULL); /* so that this thread's first call is fast too */
    for (int id = 0; id < GSH_SEGMENT_COUNT; id++)
        gsh_symmetric.segments[id].views = gsh_xcalloc((size_t)n_pes, sizeof(char *));
    gsh_segments_sort();
}

void gsh_segments_sort(void)
{
    const struct gsh_segment *heap = &gsh_symmetric.segments[GSH_SEGMENT_HOST];
    const struct gsh_segment *globals = &gsh_symmetric.segments[GSH_SEGMENT_GLOBALS];
    bool heap_is_upper = (uintptr_t)heap->base >= (uintptr_t)globals->base;
    gsh_symmetric.lower = heap_is_upper ? globals : heap;
    gsh_symmetric.upper = heap_is_upper ? heap : globals;
    gsh_symmetric.upper_base = (uintptr_t)gsh_symmetric.upper->base;
}

void gsh_segments_close(void)
{
    for (int id = 0; id < GSH_SEGMENT_COUNT; id++)
        free(gsh_symmetric.segments[id].views);
    gsh_symmetric = (struct gsh_symmetric){.finalized = true};
}

bool gsh_segments_find(const void *address, size_t bytes, struct gsh_place *place)
{
    for (int id = 0; id < GSH_SEGMENT_COUNT; id++) {
        const struct gsh_segment *segment = &gsh_symmetric.segments[id];
        /* Acquire: pairs with the release that first backs the GPU heap, after its base is set. */
        if (__atomic_load_n(&segment->backed, __ATOMIC_ACQUIRE) == 0)
            continue;
        size_t offset = (uintptr_t)address - (uintptr_t)segment->base;
        if (gsh_segment_holds(segment, offset, bytes)) {
            *place = (struct gsh_place){id, offset};
            return true;
        }
    }
    return false;
}

bool gsh_segments_constant(const void *address, size_t bytes)
{
    return !gsh_symmetric.executables_differ && gsh_globals_are_constant(address, bytes);
}

bool gsh_is_gpu_memory_slow(const void *address)
{
    struct gsh_place place;
    if (!gsh_gpu || gsh_thread_stack_holds(address))
        return false;
    if (gsh_segments_find(address, 1, &place))
        return place.segment == GSH_SEGMENT_GPU;
    /* Constants lie below the globals, and looking for them takes the loader's lock. */
    bool is_low = (uintptr_t)address < (uintptr_t)gsh_symmetric.segments[GSH_SEGMENT_GLOBALS].base;
    return !(is_low && gsh_globals_are_constant(address, 1)) && gsh_gpu->is_device_memory(address);
}

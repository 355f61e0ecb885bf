#include "heap/segments.h"

#include <dlfcn.h>
#include <stdlib.h>

#include <gshmem/common.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/thread.h"
#include "base/trace.h"
#include "driver/gpu.h"
#include "heap/blocks.h"

struct gsh_symmetric gsh_symmetric;

void gsh_segments_open(int me, int n_pes)
{
    bool watched = gsh_settings.check || gsh_settings.stats || gsh_tracing;
    gsh_symmetric =
        (struct gsh_symmetric){.me = me, .n_pes = n_pes, .fast_pes = watched ? 0 : (unsigned)n_pes};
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
    return !gsh_symmetric.globals_differ && gsh_globals_are_constant(address, bytes);
}

bool gsh_is_gpu_memory(const void *address)
{
    struct gsh_place place;
    if (!gsh_gpu || gsh_thread_stack_holds(address))
        return false;
    if (gsh_segments_find(address, 1, &place))
        return place.segment == GSH_SEGMENT_GPU;
    return gsh_gpu->memory_at(address) == GSH_DEVICE;
}

int gsh_check_initialized(const char *call)
{
    if (gsh_symmetric.n_pes > 0)
        return 0;
    return gsh_error(GSHMEM_ERR_NOT_INITIALIZED, call, "called %s; call shmem_init first",
                     gsh_symmetric.finalized ? "after shmem_finalize" : "before initialization");
}

int gsh_check_pe(const char *call, int pe)
{
    int status = gsh_check_initialized(call);
    if (status != 0 || (pe >= 0 && pe < gsh_symmetric.n_pes))
        return status;
    return gsh_error(GSHMEM_ERR_INVALID, call, "PE %d does not exist; use 0 to %d", pe,
                     gsh_symmetric.n_pes - 1);
}

int gsh_check_local(const char *call, const char *name, const void *address)
{
    return address ? 0 : gsh_error(GSHMEM_ERR_INVALID, call, "%s is NULL", name);
}

int gsh_check_buffer(const char *call, const char *name, const void *address, size_t bytes)
{
    struct gsh_place place;
    if (gsh_settings.check && gsh_segments_find(address, 1, &place))
        return gsh_check_allocated(call, name, place, bytes);
    return gsh_check_local(call, name, address);
}

static const char *whereabouts(const void *address)
{
    Dl_info library;
    if (gsh_thread_stack_holds(address))
        return " (it is on the stack)";
    if (gsh_globals_are_constant(address, 1))
        return " (it is read-only)";
    if (dladdr(address, &library))
        return gsh_symmetric.globals_differ ? " (the PEs run different executables)"
                                            : " (it belongs to a shared library)";
    return "";
}

int gsh_check_symmetric(const char *call, const char *name, const void *address, size_t bytes,
                        struct gsh_place *place)
{
    if (GSH_LIKELY(gsh_segments_find(address, bytes, place)))
        return gsh_settings.check ? gsh_check_allocated(call, name, *place, bytes) : 0;
    int status = gsh_check_initialized(call);
    if (status == 0)
        status = gsh_check_local(call, name, address);
    if (status != 0)
        return status;
    if (bytes == SIZE_MAX)
        return gsh_error(GSHMEM_ERR_INVALID, call, "the length of %s overflows; is it negative?",
                         name);
    if (gsh_segments_find(address, 1, place))
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "%zu bytes at %s %p run past the end of symmetric memory", bytes, name,
                         address);
    return gsh_error(GSHMEM_ERR_INVALID, call,
                     "%s %p is not symmetric%s; use a global or memory from %s", name, address,
                     whereabouts(address), gsh_gpu ? "gshmem_malloc" : "shmem_malloc");
}

int gsh_check_readable(const char *call, const char *name, const void *address, size_t bytes)
{
    struct gsh_place place;
    if (!gsh_segments_find(address, bytes, &place) && gsh_segments_constant(address, bytes))
        return 0;
    return gsh_check_symmetric(call, name, address, bytes, &place);
}

#include "heap/checks.h"

#include <dlfcn.h>

#include <gshmem/common.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/thread.h"
#include "driver/gpu.h"
#include "heap/blocks.h"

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
    return dladdr(address, &library) ? " (it belongs to a shared library)" : "";
}

/* True for an address that would be symmetric if all PEs ran one executable. */
static bool differs_between_executables(const void *address)
{
    const struct gsh_segment *globals = &gsh_symmetric.segments[GSH_SEGMENT_GLOBALS];
    for (int i = 0; i < GSH_GLOBALS_MAX_RANGES; i++)
        if ((uintptr_t)address - (uintptr_t)globals[i].base < globals[i].reserved)
            return true;
    return gsh_symmetric.executables_differ && gsh_globals_are_constant(address, 1);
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
    if (differs_between_executables(address))
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "%s %p is not symmetric (it is a global, and the PEs run different "
                         "executables); use memory from shmem_malloc, or run one executable",
                         name, address);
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

int gsh_check_allocated(const char *call, const char *name, struct gsh_place place, size_t bytes)
{
    if (!gsh_blocks_are_recorded() || bytes == 0 ||
        (place.segment != GSH_SEGMENT_HOST && place.segment != GSH_SEGMENT_GPU))
        return 0;
    const char *base = gsh_symmetric.segments[place.segment].base;
    struct gsh_extent block;
    if (!gsh_blocks_find(place, &block))
        return gsh_error(
            GSHMEM_ERR_INVALID, call,
            "%s %p is in no allocation; it has been freed, or lies past the end of one", name,
            (const void *)(base + place.offset));
    size_t left = block.start.offset + block.bytes - place.offset;
    if (bytes <= left)
        return 0;
    return gsh_error(GSHMEM_ERR_INVALID, call,
                     "%zu bytes at %s %p run %zu past the end of the allocation of %zu bytes at %p",
                     bytes, name, (const void *)(base + place.offset), bytes - left, block.bytes,
                     (const void *)(base + block.start.offset));
}

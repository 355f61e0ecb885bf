/* NVSHMEM's calls on memory, modules and streams that are the program's own. */
#include <gshmem/compat/nvshmem_glue.h>

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "gpu/launch.h"
#include "gpu/modules.h"
#include "heap/checks.h"
#include "rma/transfer.h"
#include "runtime/adopted.h"

static bool is_private(const void *remote, size_t bytes, int pe)
{
    struct gsh_place place;
    return gsh_symmetric.n_pes > 0 && pe == gsh_symmetric.me && bytes > 0 && bytes >> 47 == 0 &&
           !gsh_segments_find(remote, 1, &place);
}

int gshmemi_nv_copy_privately(const void *remote, void *dest, const void *source, size_t count,
                              size_t size, int pe)
{
    if (!dest || !source || !is_private(remote, gsh_product(count, size), pe))
        return 0;
    gsh_rma_copy(dest, source, count * size);
    return 1;
}

int gshmemi_nv_enqueue_privately(const char *call, const void *remote, void *dest,
                                 const void *source, size_t count, size_t size, int pe,
                                 struct CUstream_st *stream)
{
    if (!gsh_gpu || !dest || !source || !is_private(remote, gsh_product(count, size), pe))
        return 0;
    const char *failure = gsh_gpu->streams->copy(dest, source, count * size, stream);
    if (failure)
        gsh_error_fatal(call, "%s", failure);
    return 1;
}

void gshmemi_nv_await_stream(const char *call, struct CUstream_st *stream)
{
    gsh_error_require(gsh_stream_check_gpu(call));
    const char *failure = gsh_gpu->streams->synchronize(stream);
    if (failure)
        gsh_error_fatal(call, "%s", failure);
}

void *gshmemi_nv_adopt(const char *call, void *buffer, size_t bytes, void *preferred, int flags)
{
    if (flags != 0)
        gsh_error_fatal(call, "flags is %d, and must be 0", flags);
    return gsh_adopted_add(call, buffer, bytes, preferred);
}

int gshmemi_nv_init_library(const char *call, struct CUlib_st *library)
{
    struct CUmod_st *module;
    int status = gsh_stream_check_gpu(call);
    if (status != 0)
        return gshmemi_nv_status(status);
    const char *failure = gsh_gpu->module_of(library, &module);
    return failure ? gsh_error(NVSHMEMX_ERROR_INVALID_VALUE, call, "%s", failure)
                   : gshmemi_nv_status(gsh_modules_init(call, module));
}

/* The host's calls take any buffer as it is. Kernels need pageable ones pinned. */
static struct pinned {
    void *buffer;
    struct pinned *next;
} * pinned;
static pthread_mutex_t pinned_lock = PTHREAD_MUTEX_INITIALIZER;

int gshmemi_nv_pin(const char *call, void *buffer, size_t bytes)
{
    if (!buffer)
        return gsh_error(NVSHMEMX_ERROR_INVALID_VALUE, call, "the buffer is NULL");
    if (!gsh_gpu || gsh_gpu->memory_at(buffer) != GSH_PAGEABLE)
        return NVSHMEMX_SUCCESS;
    const char *failure = gsh_gpu->pin_in_place(buffer, bytes);
    if (failure)
        return gsh_error(NVSHMEMX_ERROR_NOT_SUPPORTED, call, "cannot pin %p: %s", buffer, failure);
    struct pinned *record = gsh_xmalloc(sizeof *record);
    gsh_lock(&pinned_lock);
    *record = (struct pinned){buffer, pinned};
    pinned = record;
    gsh_unlock(&pinned_lock);
    return NVSHMEMX_SUCCESS;
}

int gshmemi_nv_unpin(const char *call, void *buffer)
{
    int status = NVSHMEMX_SUCCESS;
    gsh_lock(&pinned_lock);
    for (struct pinned **link = &pinned, *record; gsh_gpu && (record = *link);) {
        if (buffer && buffer != record->buffer) {
            link = &record->next;
            continue;
        }
        const char *failure = gsh_gpu->unpin_in_place(record->buffer);
        if (failure)
            status = gsh_error(NVSHMEMX_ERROR_INTERNAL, call, "%s", failure);
        *link = record->next;
        free(record);
    }
    gsh_unlock(&pinned_lock);
    return status;
}

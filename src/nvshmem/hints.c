/* NVSHMEM's queue pairs and regions, which change how fast operations go but not what they do. */
#include <gshmem/compat/nvshmem_glue.h>

#include "base/error.h"
#include "team/context.h"

int gshmemi_nv_make_queue_pairs(const char *call, int count, nvshmemx_qp_handle_t **handles)
{
    if (count < 1 || !handles)
        return gsh_error(NVSHMEMX_ERROR_INVALID_VALUE, call,
                         "the count is not positive, or the pointer for the handles is NULL");
    *handles = gsh_xcalloc((size_t)count, sizeof **handles); /* the program frees them */
    for (int i = 0; i < count; i++)
        (*handles)[i] = NVSHMEMX_QP_DEFAULT + 1 + i;
    return NVSHMEMX_SUCCESS;
}

/* A thread has at most one region. One that batches is a session on the default context. */
static _Thread_local struct {
    uint32_t serial, hints;
    bool is_open;
} region;

int gshmemi_nv_start_region(const char *call, nvshmemx_region_handle_t *handle,
                            const nvshmemx_region_attrs_t *attrs)
{
    uint32_t hints = attrs ? attrs->hints : NVSHMEMX_REGION_HINT_NONE;
    if (!handle || !gshmemi_nv_are_hints(hints) || region.is_open)
        return gsh_error(NVSHMEMX_ERROR_INVALID_VALUE, call, "%s",
                         region.is_open ? "this thread is in a region already"
                                        : "the handle's pointer is NULL, or a hint is unknown");
    if (hints)
        gsh_ctx_set_session(call, GSHMEM_CTX_DEFAULT, true);
    region.is_open = true;
    region.hints = hints;
    *handle = ++region.serial;
    return NVSHMEMX_SUCCESS;
}

int gshmemi_nv_stop_region(const char *call, nvshmemx_region_handle_t handle)
{
    if (!region.is_open || handle != region.serial)
        return gsh_error(NVSHMEMX_ERROR_INVALID_VALUE, call, "that is not this thread's region");
    if (region.hints)
        gsh_ctx_set_session(call, GSHMEM_CTX_DEFAULT, false);
    region.is_open = false;
    return NVSHMEMX_SUCCESS;
}

int gshmemi_nv_region_has(const char *call, uint32_t hints, int *active)
{
    if (!active || !gshmemi_nv_are_hints(hints))
        return gsh_error(NVSHMEMX_ERROR_INVALID_VALUE, call,
                         "the answer's pointer is NULL, or a hint is unknown");
    *active = region.is_open && (region.hints & hints) == hints;
    return NVSHMEMX_SUCCESS;
}

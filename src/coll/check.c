#include "coll/check.h"

#include <stdatomic.h>

#include "base/error.h"
#include "heap/checks.h"

/* Programs whose alltoall arrays are too short run under other libraries, so only the same array
 * is an error. Strided arrays may interleave. */
static int check_alltoall_overlap(const struct gsh_call *call)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (call->group->size == 1)
        return 0;
    if (call->dest == call->source)
        return gsh_error(GSHMEM_ERR_INVALID, call->name,
                         "dest and source are both %p; use separate arrays", call->dest);
    if (!gsh_call_has(call, GSHMEMI_STRIDED) && call->group->me == 0 &&
        !atomic_flag_test_and_set(&warned))
        gsh_error_warn(call->name,
                       "dest %p and source %p overlap, so the result is undefined; each must hold "
                       "%zu bytes",
                       call->dest, call->source, gsh_dest_extent(call));
    return 0;
}

static int check_overlap(const struct gsh_call *call)
{
    bool in_place = gsh_call_has(call, GSHMEMI_IN_PLACE);
    if (!gsh_buffers_overlap(call) || gsh_call_has(call, GSHMEMI_MAY_OVERLAP) ||
        (in_place && call->dest == call->source))
        return 0;
    if (in_place)
        return gsh_error(GSHMEM_ERR_INVALID, call->name,
                         "dest %p and source %p overlap; use the same array or separate ones",
                         call->dest, call->source);
    if (gsh_call_has(call, GSHMEMI_SPLITS) && gsh_call_has(call, GSHMEMI_JOINS))
        return check_alltoall_overlap(call);
    return gsh_error(GSHMEM_ERR_INVALID, call->name,
                     "dest %p (%zu bytes) and source %p (%zu bytes) overlap; use separate arrays",
                     call->dest, gsh_dest_extent(call), call->source, gsh_source_extent(call));
}

int gsh_call_check_members(const struct gsh_call *call)
{
    if (call->group == &gsh_no_group) /* and that has been printed */
        return gsh_symmetric.n_pes > 0 ? GSHMEM_ERR_INVALID : GSHMEM_ERR_NOT_INITIALIZED;
    if (gsh_has_bad_root(call))
        return gsh_error(GSHMEM_ERR_INVALID, call->name,
                         "root %d is not a member's number; use 0 to %d", call->root,
                         call->group->size - 1);
    return 0;
}

int gsh_call_check(const struct gsh_call *call)
{
    int status = gsh_call_check_members(call);
    if (status != 0)
        return status;
    if (gsh_has_bad_strides(call))
        return gsh_error(GSHMEM_ERR_INVALID, call->name,
                         "the strides are %td and %td; both must be at least 1", call->dest_stride,
                         call->source_stride);
    struct gsh_place place;
    if (call->bytes > 0)
        status = gsh_check_symmetric(call->name, "dest", call->dest, gsh_dest_extent(call), &place);
    if (call->bytes > 0 && status == 0)
        status = gsh_check_readable(call->name, "source", call->source, gsh_source_extent(call));
    return status != 0 ? status : check_overlap(call);
}

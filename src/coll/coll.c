/* Checks the arguments of the collectives that move data. */
#include "coll/coll.h"

#include <stdatomic.h>

#include "base/error.h"
#include "coll/call.h"
#include "heap/checks.h"

static size_t all_blocks(const struct gsh_collective *collective, size_t bytes)
{
    return gsh_product(bytes, (size_t)collective->group->size);
}

static int check_buffers(const struct gsh_collective *collective, const void *dest,
                         size_t dest_bytes, const void *source, size_t source_bytes)
{
    struct gsh_place place;
    int status = collective->status;
    if (status == 0 && dest_bytes > 0)
        status = gsh_check_symmetric(collective->call, "dest", dest, dest_bytes, &place);
    if (status == 0 && source_bytes > 0)
        status = gsh_check_readable(collective->call, "source", source, source_bytes);
    return status;
}

static int check_root(const struct gsh_collective *collective, int root)
{
    if (root >= 0 && root < collective->group->size)
        return 0;
    return gsh_error(GSHMEM_ERR_INVALID, collective->call,
                     "root %d is not a member's number; use 0 to %d", root,
                     collective->group->size - 1);
}

static bool overlap(const void *dest, size_t dest_bytes, const void *source, size_t source_bytes)
{
    uintptr_t apart = (uintptr_t)dest - (uintptr_t)source;
    return dest_bytes > 0 && (apart < source_bytes || -apart < dest_bytes);
}

static int check_same_or_apart(const struct gsh_collective *collective, const void *dest,
                               const void *source, size_t bytes)
{
    if (dest == source || !overlap(dest, bytes, source, bytes))
        return 0;
    return gsh_error(GSHMEM_ERR_INVALID, collective->call,
                     "dest %p and source %p overlap; use the same array or separate ones", dest,
                     source);
}

static int check_apart(const struct gsh_collective *collective, const void *dest, size_t dest_bytes,
                       const void *source, size_t source_bytes)
{
    int status = check_buffers(collective, dest, dest_bytes, source, source_bytes);
    if (status != 0 || !overlap(dest, dest_bytes, source, source_bytes))
        return status;
    return gsh_error(GSHMEM_ERR_INVALID, collective->call,
                     "dest %p (%zu bytes) and source %p (%zu bytes) overlap; use separate arrays",
                     dest, dest_bytes, source, source_bytes);
}

/* Programs whose arrays are too short run under other libraries, so this does not end the job. */
static void warn_of_overlap(const struct gsh_collective *collective, const void *dest,
                            const void *source, size_t total)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (collective->group->size > 1 && collective->group->me == 0 &&
        overlap(dest, total, source, total) && !atomic_flag_test_and_set(&warned))
        gsh_error_warn(collective->call,
                       "dest %p and source %p overlap, so the result is undefined; each must hold "
                       "%zu bytes",
                       dest, source, total);
}

static int run(const struct gsh_collective *collective, int status, enum gshmemi_pattern pattern,
               void *dest, const void *source, size_t bytes, int root)
{
    struct gsh_call call = {
        .pattern = pattern, .dest = dest, .source = source, .bytes = bytes, .root = root};
    return status != 0 ? status : gsh_call_run(collective, &call);
}

int gsh_coll_broadcast(const struct gsh_collective *collective, void *dest, const void *source,
                       size_t bytes, int root)
{
    int status = check_buffers(collective, dest, bytes, source, bytes);
    if (status == 0)
        status = check_root(collective, root);
    if (status == 0)
        status = check_same_or_apart(collective, dest, source, bytes);
    return run(collective, status, GSHMEMI_BROADCAST, dest, source, bytes, root);
}

int gsh_coll_collect(const struct gsh_collective *collective, void *dest, const void *source,
                     size_t bytes)
{
    int status = check_buffers(collective, dest, bytes, source, bytes);
    return run(collective, status, GSHMEMI_COLLECT, dest, source, bytes, 0);
}

int gsh_coll_fcollect(const struct gsh_collective *collective, void *dest, const void *source,
                      size_t bytes)
{
    int status = check_buffers(collective, dest, all_blocks(collective, bytes), source, bytes);
    return run(collective, status, GSHMEMI_FCOLLECT, dest, source, bytes, 0);
}

static int check_not_same(const struct gsh_collective *collective, const void *dest,
                          const void *source, size_t bytes)
{
    if (dest != source || bytes == 0 || collective->group->size == 1)
        return 0;
    return gsh_error(GSHMEM_ERR_INVALID, collective->call,
                     "dest and source are both %p; use separate arrays", dest);
}

int gsh_coll_alltoall(const struct gsh_collective *collective, void *dest, const void *source,
                      size_t bytes)
{
    size_t total = all_blocks(collective, bytes);
    int status = check_buffers(collective, dest, total, source, total);
    if (status == 0)
        status = check_not_same(collective, dest, source, bytes);
    if (status == 0)
        warn_of_overlap(collective, dest, source, total);
    return run(collective, status, GSHMEMI_ALLTOALL, dest, source, bytes, 0);
}

int gsh_coll_alltoalls(const struct gsh_collective *collective, void *dest, const void *source,
                       ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t size)
{
    if (collective->status == 0 && (dest_stride < 1 || source_stride < 1))
        return gsh_error(GSHMEM_ERR_INVALID, collective->call,
                         "the strides are %td and %td; both must be at least 1", dest_stride,
                         source_stride);
    size_t elements = all_blocks(collective, count);
    int status = check_buffers(collective, dest, gsh_extent_of(elements, dest_stride, size), source,
                               gsh_extent_of(elements, source_stride, size));
    if (status == 0)
        status = check_not_same(collective, dest, source, count);
    struct gsh_call call = {.pattern = GSHMEMI_ALLTOALLS,
                            .dest = dest,
                            .source = source,
                            .bytes = count * size,
                            .size = size,
                            .dest_stride = dest_stride,
                            .source_stride = source_stride};
    return status != 0 ? status : gsh_call_run(collective, &call);
}

int gsh_coll_scatter(const struct gsh_collective *collective, void *dest, const void *source,
                     size_t bytes, int root)
{
    int status = check_apart(collective, dest, bytes, source, all_blocks(collective, bytes));
    if (status == 0)
        status = check_root(collective, root);
    return run(collective, status, GSHMEMI_SCATTER, dest, source, bytes, root);
}

int gsh_coll_gather(const struct gsh_collective *collective, void *dest, const void *source,
                    size_t bytes, int root)
{
    int status = check_apart(collective, dest, all_blocks(collective, bytes), source, bytes);
    if (status == 0)
        status = check_root(collective, root);
    return run(collective, status, GSHMEMI_GATHER, dest, source, bytes, root);
}

int gsh_coll_reduce(const struct gsh_collective *collective, enum gshmemi_pattern pattern,
                    const struct gsh_operation *operation, void *dest, const void *source,
                    size_t count)
{
    size_t size = operation->size, bytes = gsh_product(count, size);
    int status = pattern == GSHMEMI_REDUCE_SCATTER
                     ? check_apart(collective, dest, bytes, source, all_blocks(collective, bytes))
                     : check_buffers(collective, dest, bytes, source, bytes);
    if (status == 0)
        status = check_same_or_apart(collective, dest, source, bytes);
    struct gsh_call call = {.pattern = pattern,
                            .dest = dest,
                            .source = source,
                            .bytes = bytes,
                            .size = size,
                            .operation = operation};
    return status != 0 ? status : gsh_call_run(collective, &call);
}

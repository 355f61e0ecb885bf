/* From the API's arguments to a call, and their checks. */
#include "base/error.h"
#include "coll/any/any.h"
#include "coll/check.h"
#include "heap/checks.h"

enum { TYPES = GSHMEM_FP8_E5M2, OPS = GSHMEM_AVG - GSHMEM_AND + 1 };

/* In the order of the constants. */
#define ARITHMETIC(ordered, summed)                                                                \
    &gsh_operation_max_##ordered, &gsh_operation_min_##ordered, &gsh_operation_sum_##summed,       \
        &gsh_operation_prod_##summed, &gsh_operation_avg_##ordered
#define INTEGER(sign, bits)                                                                        \
    {                                                                                              \
        &gsh_operation_and_w##bits, &gsh_operation_or_w##bits, &gsh_operation_xor_w##bits,         \
            ARITHMETIC(sign##bits, w##bits)                                                        \
    }
#define REAL(name)                                                                                 \
    {                                                                                              \
        NULL, NULL, NULL, ARITHMETIC(name, name)                                                   \
    }
static const struct gsh_operation *const operations[TYPES][OPS] = {
    INTEGER(i, 8),  INTEGER(i, 16), INTEGER(i, 32), INTEGER(i, 64), INTEGER(u, 8),
    INTEGER(u, 16), INTEGER(u, 32), INTEGER(u, 64), REAL(float),    REAL(double),
    REAL(half),     REAL(bfloat16), REAL(e4m3),     REAL(e5m2)};

struct gsh_any gsh_any_reduction(enum gshmemi_pattern pattern, const char *name,
                                 struct gsh_group *group, void *dest, const void *source,
                                 size_t count, int type, int op)
{
    struct gsh_any any = {.call = {name, pattern, group}};
    if (type < GSHMEM_INT8 || type > TYPES)
        any.status =
            gsh_error(GSHMEM_ERR_INVALID, name,
                      "%d is not a type such as GSHMEM_FLOAT, which comes before op", type);
    else if (op < GSHMEM_AND || op > GSHMEM_AVG)
        any.status =
            gsh_error(GSHMEM_ERR_INVALID, name, "%d is not an operation such as GSHMEM_SUM", op);
    else if (!operations[type - GSHMEM_INT8][op - GSHMEM_AND])
        any.status = gsh_error(GSHMEM_ERR_INVALID, name, "and, or and xor are for integers only");
    else
        any.call = gsh_call_of(
            pattern, name, group, dest, source, count,
            (union gsh_extra){.operation = operations[type - GSHMEM_INT8][op - GSHMEM_AND]});
    return any;
}

struct gsh_any gsh_any_alltoallv(const char *name, struct gsh_group *group, void *dest,
                                 const void *source, size_t size, struct gsh_blocks blocks)
{
    return (struct gsh_any){{name, GSHMEMI_ALLTOALL, group, 0, dest, source, .size = size},
                            .has_blocks = true,
                            .blocks = blocks};
}

static int check_buffer(const char *call, const char *name, const void *buffer, size_t bytes)
{
    if (bytes > PTRDIFF_MAX)
        return gsh_error(GSHMEM_ERR_INVALID, call, "the length of %s overflows; is it negative?",
                         name);
    return bytes > 0 ? gsh_check_buffer(call, name, buffer, bytes) : 0;
}

static int check_arrays(const struct gsh_any *any)
{
    const char *name = any->call.name;
    if (any->call.size == 0 || any->call.size > UINT32_MAX)
        return gsh_error(GSHMEM_ERR_INVALID, name, "an element cannot have %zu bytes",
                         any->call.size);
    int status = gsh_check_local(name, "dest_counts", any->blocks.counts[0]);
    return status != 0 ? status : gsh_check_local(name, "source_counts", any->blocks.counts[1]);
}

int gsh_any_check(const struct gsh_any *any)
{
    const struct gsh_call *call = &any->call;
    int status = any->status != 0 ? any->status : gsh_call_check_members(call);
    if (status != 0 || gsh_call_has(call, GSHMEMI_NO_DATA))
        return status;
    if (any->has_blocks)
        return check_arrays(any);
    int me = call->group->me;
    bool sends = gsh_sends(call, me), receives = gsh_receives(call, me);
    status = check_buffer(call->name, "dest", call->dest, receives ? gsh_dest_extent(call) : 0);
    if (status == 0 && sends)
        status = check_buffer(call->name, "source", call->source, gsh_source_extent(call));
    if (status != 0 || !sends || !receives || call->bytes == 0 || !gsh_buffers_overlap(call))
        return status;
    if (call->pattern == GSHMEMI_ALLTOALL)
        return gsh_error(GSHMEM_ERR_INVALID, call->name,
                         "dest %p and source %p overlap; use separate arrays", call->dest,
                         call->source);
    if (gsh_dest_for(call, me) != gsh_source_for(call, me))
        return gsh_error(GSHMEM_ERR_INVALID, call->name,
                         "dest %p and source %p overlap; that works only where this PE's own block "
                         "has the same address in both",
                         call->dest, call->source);
    return 0;
}

/* The end of the last block in bytes, or SIZE_MAX. */
static size_t extent_of_blocks(const struct gsh_any *any, int side)
{
    const size_t *counts = any->blocks.counts[side], *offsets = any->blocks.offsets[side];
    size_t last = 0, end = 0;
    for (int member = 0; member < any->call.group->size; member++) {
        if (__builtin_add_overflow(offsets ? offsets[member] : end, counts[member], &end))
            return SIZE_MAX;
        last = counts[member] > 0 ? gsh_max(last, end) : last;
    }
    return gsh_product(last, any->call.size);
}

static int check_blocks(const struct gsh_any *any)
{
    const struct gsh_call *call = &any->call;
    for (int side = 0; side < 2; side++)
        if (gsh_is_gpu_memory(any->blocks.counts[side]) ||
            (any->blocks.offsets[side] && gsh_is_gpu_memory(any->blocks.offsets[side])))
            return gsh_error(GSHMEM_ERR_INVALID, call->name,
                             "the counts or offsets are in GPU memory; use the form on a stream");
    size_t dest_bytes = extent_of_blocks(any, 0), source_bytes = extent_of_blocks(any, 1);
    int status = check_buffer(call->name, "dest", call->dest, dest_bytes);
    if (status == 0)
        status = check_buffer(call->name, "source", call->source, source_bytes);
    if (status == 0 && call->dest == call->source && dest_bytes > 0 && source_bytes > 0)
        return gsh_error(GSHMEM_ERR_INVALID, call->name,
                         "dest and source are both %p; use separate arrays", call->dest);
    return status;
}

int gsh_any_check_on_host(const struct gsh_any *any)
{
    int status = gsh_any_check(any);
    if (status == 0 && any->has_blocks)
        status = check_blocks(any);
    const struct gsh_group *team = any->call.group;
    /* No other collective needs more for each member. */
    if (status == 0 && team->barrier != GSH_FLAT && gsh_alltoallv_piece(team) == 0 &&
        !gsh_call_has(&any->call, GSHMEMI_NO_DATA))
        return gsh_error(GSHMEM_ERR_NO_MEMORY, any->call.name,
                         "a team of %d PEs has too little memory to stage buffers; destroy other "
                         "teams before making it, or raise SHMEM_SYMMETRIC_SIZE and ulimit -v",
                         team->size);
    return status;
}

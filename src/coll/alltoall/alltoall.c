/* alltoall, and alltoalls, whose elements lie apart. */
#include "coll/eager.h"
#include "coll/engine.h"
#include "rma/order.h"

/* Packing costs more than copying, so eager ends sooner. */
#define MOST_PACKED_BYTES (GSH_EAGER_BYTES / 8)

/* Unless the group is flat, the whole matrix of blocks must fit one barrier. */
static inline bool can_be_eager(const struct gsh_call *call)
{
    size_t total = gsh_all_blocks(call);
    if (gsh_is_flat(call))
        return total <= GSH_PAYLOAD_BYTES;
    return !gsh_call_has(call, GSHMEMI_STRIDED) &&
           gsh_product(total, (size_t)call->group->size) <= call->group->payload_bytes;
}

static inline bool is_small(const struct gsh_call *call)
{
    return gsh_spans_nodes(call) ||
           call->bytes <=
               (gsh_call_has(call, GSHMEMI_STRIDED) ? MOST_PACKED_BYTES : GSH_EAGER_BYTES);
}

/* Copies one block within this PE. One of the strides is 1. */
GSH_INLINE void repack(const struct gsh_call *call, char *dest, ptrdiff_t dest_stride,
                       const char *source, ptrdiff_t source_stride, bool unpacks)
{
    ptrdiff_t size = (ptrdiff_t)call->size;
    if (call->is_fast || !gsh_is_gpu_memory(unpacks ? dest : source))
        gsh_rows_copy(&(struct gsh_rows){dest, source, size * dest_stride, size * source_stride,
                                         call->size, call->count});
    else
        (unpacks ? gsh_rma_put_strided : gsh_rma_get_strided)(
            call->name, dest, source,
            &(struct gsh_strides){dest_stride, source_stride, 1, call->count, call->size},
            gsh_symmetric.me);
}

/* As gsh_eager_move_flat, with each block packed on its way into the slot. */
GSH_INLINE void eager_strided(const struct gsh_call *call)
{
    struct gsh_group *group = call->group;
    int me = group->me;
    size_t posted = gsh_all_blocks(call) - call->bytes;
    char *room = gsh_eager_room(group, posted);
    char *own = call->is_fast ? group->kept : gsh_group_scratch(group);
    for (int member = 0; call->bytes > 0 && member < group->size; member++)
        repack(call, member == me ? own : room + gsh_eager_offset(call, me, member), 1,
               gsh_source_for(call, member), call->source_stride, false);
    gsh_barrier_flat(group, posted);
    for (int member = 0; call->bytes > 0 && member < group->size; member++)
        repack(call, gsh_dest_for(call, member), call->dest_stride,
               member == me
                   ? own
                   : gsh_eager_posted(group, member, posted) + gsh_eager_offset(call, member, me),
               1, true);
    /* Short rows reach GPU memory as messages, even this PE's own. */
    if (!call->is_fast && gsh_remote_may_be_busy())
        gsh_rma_complete_node(call->name);
}

/* Each member gives a row of the matrix, and takes a column. */
static void eager_by_leaders(const struct gsh_call *call)
{
    struct gsh_group *group = call->group;
    size_t row = gsh_all_blocks(call);
    gsh_barrier_assemble(group, (size_t)group->size * row, call->source,
                         (struct gsh_span){(size_t)group->me * row, row}, NULL,
                         (struct gsh_span){0});
    const char *column = gsh_group_scratch(group) + gsh_block_offset(call, group->me);
    for (int member = 0; member < group->size; member++)
        gsh_rma_copy(gsh_dest_for(call, member), column + (size_t)member * row, call->bytes);
}

static inline void eager(const struct gsh_call *call)
{
    if (gsh_call_has(call, GSHMEMI_STRIDED))
        eager_strided(call);
    else if (gsh_is_flat(call))
        gsh_eager_move_flat(call);
    else
        eager_by_leaders(call);
}

const struct gsh_family gsh_alltoall_family = {
    "alltoall",
    .host = {{"eager", eager, .can = can_be_eager, .best = is_small},
             {"direct", gsh_direct_move, .same = GSH_SAME_DEST}},
    .gpu = {&gsh_gpu_ll, &gsh_gpu_direct}};

GSH_DEFINE_COLLECTIVE(alltoall, gsh_alltoall_family)
GSH_DEFINE_COLLECTIVE(alltoalls, gsh_alltoall_family)

/* alltoall and alltoalls. */
#include "coll/algorithms.h"
#include "coll/deliver.h"
#include "rma/strided.h"
#include "rma/transfer.h"

void gsh_alltoall_by_meetings(const struct gsh_call *call)
{
    if (call->pattern == GSHMEMI_ALLTOALLS) {
        gsh_flat_alltoalls(call, call->bytes / call->size, gsh_channel_scratch(call->channel));
        return;
    }
    if (call->channel->shape == GSH_FLAT) {
        gsh_flat_alltoall(call, gsh_rma_copy);
        return;
    }
    size_t members = (size_t)call->group->size, me = (size_t)call->group->me;
    size_t bytes = call->bytes, row = members * bytes;
    /* The whole matrix fits one meeting, so it stays in the scratch memory. */
    gsh_eager_assemble(call, members * row, call->source, (struct gsh_span){me * row, row}, NULL,
                       (struct gsh_span){0});
    for (size_t member = 0; member < members; member++)
        gsh_rma_copy(call->dest + member * bytes,
                     gsh_channel_scratch(call->channel) + member * row + me * bytes, bytes);
}

void gsh_alltoall_directly(const struct gsh_call *call)
{
    const struct gsh_group *group = call->group;
    bool strided = call->pattern == GSHMEMI_ALLTOALLS;
    size_t dest_block = call->bytes * (strided ? (size_t)call->dest_stride : 1);
    size_t source_block = call->bytes * (strided ? (size_t)call->source_stride : 1);
    char *dest = call->dest + (size_t)group->me * dest_block;
    gsh_meet(call);
    if (call->bytes == 0)
        return;
    for (int i = 0, member = group->me; i < group->size; i++) {
        member = gsh_next_member(call, member);
        const char *source = call->source + (size_t)member * source_block;
        if (strided)
            gsh_rma_put_strided(call->name, dest, source,
                                &(struct gsh_strides){call->dest_stride, call->source_stride, 1,
                                                      call->bytes / call->size, call->size},
                                gsh_group_pe(group, member));
        else
            gsh_deliver(call, dest, source, call->bytes, member);
        gsh_announce(call, member);
    }
    gsh_await_blocks(call, gsh_distant_members(call));
    gsh_meet_node(call);
}

/* Chooses the way of a call on the host. */
#include <stdlib.h>

#include "base/error.h"
#include "coll/any/any.h"
#include "coll/any/pieces.h"
#include "coll/direct.h"
#include "coll/families.h"

static void run_in_pieces(const struct gsh_call *call)
{
    struct gsh_stage stage = gsh_stage_of(call->group);
    gsh_barrier(call->group); /* compares the whole calls */
    for (size_t offset = 0; offset < call->bytes;) {
        struct gsh_piece piece = gsh_piece_at(call, offset, stage, NULL);
        gsh_rows_copy(&piece.in);
        gsh_coll_dispatch_slow(gsh_families[call->pattern], &piece.call);
        gsh_rows_copy(&piece.out);
        offset += piece.in.width;
    }
}

/* Pieces are too short for the copy engine, so a buffer on the GPU is copied whole. */
static void run_long(struct gsh_call call)
{
    int me = call.group->me;
    char *dest = call.dest, *own_dest = NULL, *own_source = NULL;
    if (gsh_sends(&call, me) && gsh_is_gpu_memory(call.source)) {
        own_source = gsh_xmalloc(gsh_source_extent(&call));
        gsh_rma_copy(own_source, call.source, gsh_source_extent(&call));
        call.source = own_source;
    }
    if (gsh_receives(&call, me) && gsh_is_gpu_memory(dest))
        call.dest = own_dest = gsh_xmalloc(gsh_dest_extent(&call));

    if (!gsh_is_flat(&call))
        run_in_pieces(&call);
    else if (gsh_call_has(&call, GSHMEMI_REDUCES))
        gsh_any_reduce_flat(&call);
    else
        gsh_any_move_flat(&call);

    if (own_dest)
        gsh_rma_copy(dest, own_dest, gsh_dest_extent(&call));
    free(own_dest);
    free(own_source);
}

struct gsh_mismatch gsh_any_execute(const struct gsh_any *any)
{
    const struct gsh_call *call = &any->call;
    const struct gsh_family *family = gsh_families[call->pattern];
    if (any->has_blocks)
        return gsh_alltoallv(any);
    if (gsh_call_has(call, GSHMEMI_NO_DATA)) {
        gsh_coll_dispatch_slow(family, call);
        return (struct gsh_mismatch){0};
    }
    const struct gsh_algorithm *eager = &family->host[0];
    gsh_call_announce_with(call, 0);
    if (gsh_algorithm_suits(eager, call))
        eager->run(call);
    else if (call->bytes > 0)
        run_long(*call);
    else
        gsh_barrier(call->group);
    return (struct gsh_mismatch){0};
}

int gsh_any_conclude(const char *name, struct gsh_mismatch mismatch)
{
    if (mismatch.expected == mismatch.sent)
        return 0;
    return gsh_error(
        GSHMEM_ERR_INVALID, name,
        "this PE expects %zu bytes from member %d, which sends %zu; that block of dest "
        "is unchanged",
        mismatch.expected, mismatch.member, mismatch.sent);
}

int gsh_any_run(struct gsh_any any)
{
    int status = gsh_any_check_on_host(&any);
    if (status == 0)
        status = gsh_group_claim(any.call.group, any.call.name);
    if (status != 0)
        return status;
    struct gsh_mismatch mismatch = gsh_any_execute(&any);
    gsh_group_release(any.call.group);
    return gsh_any_conclude(any.call.name, mismatch);
}

#include "coll/any/stream.h"

#include "base/error.h"
#include "base/settings.h"
#include "coll/any/any.h"
#include "coll/any/pieces.h"
#include "coll/gpu/command.h"
#include "coll/gpu/teams.h"
#include "rma/stream_pipe.h"

#define BYTES_PER_BLOCK (16 * GSH_KIB)

static struct gsh_stage stage;
/* For alltoallv. Their slots are the stage, so the program's own messages stay apart. */
static struct gsh_pipe_command pipes;
static struct gsh_stream_order order;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t room_for_data(void)
{
    /* Enough for a piece of any collective of the whole job, and for the narrowest pipes. */
    size_t least = gsh_max((size_t)gsh_symmetric.n_pes * GSH_KIB, 64 * GSH_KIB);
    return gsh_round_up(gsh_max(gsh_min(gsh_settings.gpu_stage, GSH_GIB), least), 4 * GSH_KIB);
}

size_t gsh_gpu_stage_bytes(void)
{
    return gsh_stream_pipes_head_bytes() + room_for_data();
}

void gsh_gpu_stage_open(char *memory)
{
    pipes = gsh_stream_pipes_lay_out(memory, room_for_data());
    stage = (struct gsh_stage){pipes.slots, room_for_data()};
}

void gsh_gpu_stage_close(void)
{
    gsh_stream_order_reset(&order);
}

static bool is_fp8(const struct gsh_call *call)
{
    return call->operation && call->operation->widen && call->size == 1;
}

static int copy(struct gsh_stream_call stream, const struct gsh_call *call, struct gsh_rows rows,
                enum gsh_conversion conversion)
{
    struct gsh_stage_command command = {
        rows.dest,       rows.source,
        rows.dest_pitch, rows.source_pitch,
        rows.width,      rows.count,
        conversion,      is_fp8(call) ? call->operation->representation : 0};
    size_t blocks = (rows.width * rows.count + BYTES_PER_BLOCK - 1) / BYTES_PER_BLOCK;
    blocks = gsh_min(blocks, 4 * (size_t)gsh_gpu->info.multiprocessors);
    return blocks == 0 || rows.dest == rows.source
               ? 0
               : gsh_stream_launch(stream, true, GSH_KERNEL_STAGE, (unsigned)blocks,
                                   GSH_GRID_THREADS, &command);
}

/* The GPU has no arithmetic for FP8, so its elements are floats while they are on the stage. */
static const struct gsh_operation *as_floats(const struct gsh_operation *operation)
{
    static const struct gsh_operation *const by_operator[] = {[GSH_max] = &gsh_operation_max_float,
                                                              [GSH_min] = &gsh_operation_min_float,
                                                              [GSH_sum] = &gsh_operation_sum_float,
                                                              [GSH_prod] =
                                                                  &gsh_operation_prod_float,
                                                              [GSH_avg] = &gsh_operation_avg_float};
    return by_operator[operation->op];
}

static int enqueue_pieces(struct gsh_stream_call stream, struct gsh_stream_id id,
                          const struct gsh_call *call)
{
    const struct gsh_operation *as = is_fp8(call) ? as_floats(call->operation) : NULL;
    for (size_t offset = 0; offset < call->bytes;) {
        struct gsh_piece piece = gsh_piece_at(call, offset, stage, as);
        int status = copy(stream, call, piece.in, as ? GSH_WIDEN : GSH_COPY);
        if (status == 0)
            status = gsh_coll_launch(stream, id, &piece.call, true);
        if (status != 0 && offset == 0)
            return status;
        if (status != 0 || copy(stream, call, piece.out, as ? GSH_NARROW : GSH_COPY) != 0)
            gsh_error_end_job(); /* the call is half enqueued */
        offset += piece.in.width;
    }
    return 0;
}

static int enqueue_sync(struct gsh_stream_call stream, struct gsh_stream_id id,
                        const struct gsh_call *call)
{
    struct gsh_call sync = {call->name, GSHMEMI_SYNC, .group = call->group};
    return gsh_coll_launch(stream, id, &sync, true);
}

static int enqueue_alltoallv(struct gsh_stream_call stream, struct gsh_stream_id id,
                             const struct gsh_any *any)
{
    const struct gsh_call *call = &any->call;
    struct gsh_collective_command members = gsh_gpu_command(call);
    struct gsh_alltoallv_command command = {pipes,
                                            {call->dest, (char *)call->source},
                                            {any->blocks.counts[0], any->blocks.counts[1]},
                                            {any->blocks.offsets[0], any->blocks.offsets[1]},
                                            call->size,
                                            members.start,
                                            members.stride,
                                            members.size,
                                            members.me,
                                            members.in_node};
    command.pipes.call = stream.number;
    /* After this sync, every member's stage is free. */
    int status = enqueue_sync(stream, id, call);
    return status != 0 ? status
                       : gsh_stream_launch(stream, false, GSH_KERNEL_ALLTOALLV, pipes.stripes,
                                           GSH_GRID_THREADS, &command);
}

static int check_reach(const char *call, const char *name, const void *address, bool is_used)
{
    struct gsh_place place;
    if (!is_used || !address ||
        (gsh_segments_find(address, 1, &place) && place.segment == GSH_SEGMENT_GPU) ||
        gsh_gpu->memory_at(address) != GSH_PAGEABLE)
        return 0;
    return gsh_error(GSHMEM_ERR_INVALID, call,
                     "the GPU cannot reach %s %p; use GPU or pinned memory, or the host's form",
                     name, address);
}

static int check(const struct gsh_any *any)
{
    const struct gsh_call *call = &any->call;
    int status = gsh_any_check(any), me = call->group->me;
    bool has_data = call->bytes > 0 || any->has_blocks;
    if (status == 0)
        status = check_reach(call->name, "dest", call->dest, has_data && gsh_receives(call, me));
    if (status == 0)
        status = check_reach(call->name, "source", call->source, has_data && gsh_sends(call, me));
    for (int side = 0; side < 2 && status == 0; side++) {
        status = check_reach(call->name, "the counts at", any->blocks.counts[side], true);
        if (status == 0)
            status = check_reach(call->name, "the offsets at", any->blocks.offsets[side], true);
    }
    return status;
}

static bool fits_ll(const struct gsh_call *call)
{
    struct gshmemi_choice choice = gsh_gpu_group_of(call->group).choices[call->pattern];
    return !is_fp8(call) &&
           gshmemi_choose(choice, call->bytes, true, call->group->size, false) == GSHMEMI_LL;
}

int gsh_any_enqueue(struct gsh_stream_call stream, struct gsh_any any)
{
    struct gsh_call *call = &any.call;
    struct gsh_stream_id id = {0};
    int status = any.status != 0 ? any.status : gsh_coll_check_stream(stream, call, &id);
    if (status == 0)
        status = check(&any);
    if (status != 0)
        return status;
    if (!any.has_blocks && call->group->size == 1)
        return copy(stream, call, (struct gsh_rows){call->dest, call->source, 0, 0, call->bytes, 1},
                    GSH_COPY);
    if (!any.has_blocks && call->bytes == 0)
        return enqueue_sync(stream, id, call);
    if (!any.has_blocks && fits_ll(call))
        return gsh_coll_launch(stream, id, call, true);

    gsh_lock(&lock);
    status = gsh_stream_order_enter(&order, NULL, stream, id);
    if (status == 0)
        status =
            any.has_blocks ? enqueue_alltoallv(stream, id, &any) : enqueue_pieces(stream, id, call);
    if (status == 0)
        gsh_stream_order_leave(&order, stream, id);
    gsh_unlock(&lock);
    return status;
}

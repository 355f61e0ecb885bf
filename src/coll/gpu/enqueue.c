/* Collectives on streams: each is one launch of a kernel of the library's. Streams and the
 * program's kernels share a team's flags in the GPU heap; the host has its own. */
#include <gshmem/abi/calls.h>

#include "base/error.h"
#include "coll/families.h"
#include "coll/gpu/command.h"
#include "coll/gpu/teams.h"
#include "team/active_set.h"

static void choose_algorithm(const struct gsh_call *call, const struct gsh_gpu_group *on_gpu,
                             bool on_gpu_memory, struct gsh_collective_command *command)
{
    command->algorithm = gshmemi_choose(on_gpu->choices[call->pattern], call->bytes, on_gpu_memory,
                                        command->size, call->operation && call->operation->widen);
    int rounds = gshmemi_near_rounds(on_gpu->run) + gshmemi_far_rounds(command->size / on_gpu->run);
    command->last_stage = gshmemi_last_stage(command->algorithm, rounds);
    if (GSH_LIKELY(!gsh_settings.debug))
        return;
    const struct gsh_family *family = gsh_families[call->pattern];
    int row = 0;
    while (family->gpu[row]->algorithm != command->algorithm)
        row++;
    bool may_fall_back = command->algorithm == GSHMEMI_MULTICAST;
    gsh_coll_report_use(call, family->name, family->gpu[row]->name, GSH_MOST_ALGORITHMS + row,
                        may_fall_back ? ", if its buffers and its arithmetic allow" : "");
}

/* Also tells the command how its blocks wait. */
static struct gsh_grid plan_launch(const struct gsh_group *group,
                                   const struct gsh_gpu_group *on_gpu,
                                   struct gsh_collective_command *command)
{
    if (group->size == 1) {
        command->psync = NULL;
        /* With one term, a reduction is a copy. */
        if (gshmemi_has(command->pattern, GSHMEMI_REDUCES) &&
            command->pattern != GSHMEMI_EXCLUSIVE_SCAN)
            command->pattern = GSHMEMI_FCOLLECT;
        command->algorithm =
            command->pattern == GSHMEMI_EXCLUSIVE_SCAN ? GSHMEMI_TWO_SHOT : GSHMEMI_DIRECT;
        return gsh_grid_for_whole_gpu(command);
    }
    if (on_gpu->workspace.start && command->algorithm < GSHMEMI_TREE) {
        command->workspace = on_gpu->workspace;
        return command->algorithm == GSHMEMI_LL ? gsh_grid_for_ll(command)
                                                : gsh_grid_for_moves(command, GSHMEMI_MOST_PARTS);
    }
    /* It leaves room for the service kernel, which takes in what comes over the network. */
    struct gsh_grid grid = gsh_grid_for_moves(
        command, gsh_min((size_t)gsh_gpu->info.multiprocessors, GSHMEMI_MOST_PARTS));
    command->queue = grid.blocks > 1 ? on_gpu->queue : NULL;
    grid.blocks = command->queue ? grid.blocks : 1;
    return grid;
}

static int enqueue_comparison(struct gsh_stream_call stream, struct gsh_collective_command command)
{
    command.checked_as = GSHMEMI_PLAIN_FORM(stream.number);
    command.bytes = gshmemi_has(command.pattern, GSHMEMI_UNEQUAL) ? 0 : command.bytes;
    return gsh_stream_launch(stream, true, GSH_KERNEL_COLLECTIVE, 1, GSH_WARP, &command);
}

int gsh_coll_launch(struct gsh_stream_call stream, struct gsh_stream_id id,
                    const struct gsh_call *call, bool on_gpu_memory)
{
    struct gsh_gpu_group on_gpu = gsh_gpu_group_of(call->group);
    struct gsh_collective_command command = gsh_gpu_command(call);
    command.call = stream.number;
    command.run = on_gpu.run;
    command.is_mapped = on_gpu.is_mapped;
    command.team = on_gpu.team;
    command.psync = on_gpu.psync;
    int status = on_gpu.order
                     ? gsh_stream_order_enter(on_gpu.order, &on_gpu.count->launches, stream, id)
                     : 0;
    if (status == 0 && gsh_settings.check)
        status = enqueue_comparison(stream, command);
    if (status != 0)
        return status;

    if (gsh_source_is_displaced(call)) {
        struct gsh_collective_command first = command;
        first.settles_source = true;
        status = gsh_stream_launch(stream, true, GSH_KERNEL_COLLECTIVE, 1,
                                   GSH_MOST_COLLECTIVE_THREADS, &first);
        if (status != 0)
            return status;
        command.source = gsh_dest_for(call, call->group->me);
    }

    struct gsh_grid grid = {1, GSH_WARP};
    if (!gsh_call_has(call, GSHMEMI_NO_DATA)) {
        choose_algorithm(call, &on_gpu, on_gpu_memory, &command);
        grid = plan_launch(call->group, &on_gpu, &command);
    }
    bool reduces = gshmemi_has(command.pattern, GSHMEMI_REDUCES);
    command.count = on_gpu.count;
    status = gsh_stream_launch(stream, true, reduces ? GSH_KERNEL_REDUCE : GSH_KERNEL_COLLECTIVE,
                               grid.blocks, grid.threads, &command);
    if (status == 0 && on_gpu.order)
        gsh_stream_order_leave(on_gpu.order, stream, id);
    return status;
}

int gsh_coll_check_stream(struct gsh_stream_call stream, const struct gsh_call *call,
                          struct gsh_stream_id *id)
{
    int status = call->group == &gsh_no_group ? 0 : gsh_stream_identify(stream, id);
    if (status == 0 && call->group->is_team && call->group->index >= GSHMEMI_GPU_TEAMS)
        return gsh_error(GSHMEM_ERR_NO_MEMORY, call->name,
                         "only %d teams at a time work on the GPU; destroy some and split again",
                         GSHMEMI_GPU_TEAMS);
    return status;
}

int gsh_coll_enqueue(struct gsh_stream_call stream, struct gsh_call call)
{
    if (call.pattern == GSHMEMI_COLLECT && call.group->size == 1)
        call.pattern = GSHMEMI_FCOLLECT; /* no lengths have to be learnt */
    struct gsh_stream_id id = {0};
    int status = gsh_coll_check_stream(stream, &call, &id);
    if (status == 0)
        status = gsh_call_check(&call);
    if (status == 0)
        status = gsh_coll_launch(stream, id, &call, gsh_buffers_are_in_gpu_heap(&call));
    if (gsh_active_set_is_new(call.group))
        gsh_active_set_keep_or_free(call.group);
    return status;
}

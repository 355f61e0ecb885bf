#include "coll/gpu/command.h"

#include "base/error.h"
#include "driver/gpu.h"

/* A warp for the flags, and beside it one for the data. */
enum { LEAST_THREADS = 2 * GSH_WARP, USUAL_THREADS = 256 };
/* A thread has about four 16-byte loads in flight, so a block moves this much in one round trip. */
#define BYTES_PER_BLOCK (16 * GSH_KIB)
enum { LOADS_IN_FLIGHT = 4 };
enum { LL_STORE_BYTES = 8, LL_STORES_PER_BLOCK = 2 * USUAL_THREADS, MOST_LL_BLOCKS = 16 };

struct gsh_collective_command gsh_gpu_command(const struct gsh_call *call)
{
    const struct gsh_group *group = call->group;
    return (struct gsh_collective_command){
        .pattern = call->pattern,
        .root = gsh_call_has(call, GSHMEMI_FROM_ROOT | GSHMEMI_TO_ROOT) ? call->root : -1,
        .dest = call->dest,
        .source = call->source,
        .bytes = call->bytes,
        .dest_pitch = (size_t)call->dest_stride * call->size,
        .source_pitch = (size_t)call->source_stride * call->size,
        .element_bytes = (unsigned)call->size,
        .op = call->operation ? call->operation->op : 0,
        .representation = call->operation ? call->operation->representation : 0,
        .start = gsh_gpu_start_of(group),
        .stride = group->stride,
        .size = group->size,
        .me = group->me,
        .in_node = group->pes != NULL};
}

bool gsh_buffers_are_in_gpu_heap(const struct gsh_call *call)
{
    struct gsh_place dest, source;
    return gsh_segments_find(call->dest, 1, &dest) && dest.segment == GSH_SEGMENT_GPU &&
           gsh_segments_find(call->source, 1, &source) && source.segment == GSH_SEGMENT_GPU;
}

static unsigned bounded(size_t count, size_t least, size_t most)
{
    return (unsigned)gsh_min(gsh_max(count, least), most);
}

/* These blocks wait for data and cannot leave, so all teams' together must not fill the GPU. */
struct gsh_grid gsh_grid_for_ll(const struct gsh_collective_command *command)
{
    size_t units = (command->bytes + LL_STORE_BYTES - 1) / LL_STORE_BYTES;
    size_t stores = units * (size_t)command->size;
    size_t most = bounded((size_t)gsh_gpu->info.multiprocessors / 8, 2, MOST_LL_BLOCKS);
    return (struct gsh_grid){
        bounded(gsh_min(stores / LL_STORES_PER_BLOCK, units / GSH_WARP), 1, most),
        bounded(gsh_round_up(stores, GSH_WARP) + GSH_WARP, LEAST_THREADS, USUAL_THREADS)};
}

/* What this PE moves, to all members together. A thread that has fewer loads to make at once than
 * it could counts as if it made them all. */
static size_t bytes_moved(const struct gsh_collective_command *command)
{
    size_t size = (size_t)command->size, all = gsh_product(command->bytes, size);
    size_t terms = gsh_max(size, LOADS_IN_FLIGHT);
    enum gshmemi_pattern pattern = command->pattern;
    if (gshmemi_has(pattern, GSHMEMI_STRIDED))
        return gsh_product(command->bytes / command->element_bytes,
                           BYTES_PER_BLOCK / USUAL_THREADS);
    /* A thread loads the terms of one pack, and a slice that is not aligned has a pack more. */
    size_t slice = GSHMEMI_SLICE_BYTES(command->bytes, size) + (uintptr_t)command->source % 16;
    if (gshmemi_has(pattern, GSHMEMI_REDUCES))
        return gsh_product(gshmemi_has(pattern, GSHMEMI_SPLITS) ? command->bytes : slice, terms);
    if (gshmemi_has(pattern, GSHMEMI_FROM_ROOT))
        return command->algorithm != GSHMEMI_DIRECT && !gshmemi_has(pattern, GSHMEMI_SPLITS)
                   ? command->bytes
                   : all * (command->me == command->root);
    return gshmemi_has(pattern, GSHMEMI_TO_ROOT) ? command->bytes : all;
}

struct gsh_grid gsh_grid_for_moves(const struct gsh_collective_command *command, size_t most_blocks)
{
    size_t bytes = bytes_moved(command);
    size_t blocks = bytes / BYTES_PER_BLOCK + (bytes % BYTES_PER_BLOCK > 0);
    return (struct gsh_grid){bounded(blocks, 1, most_blocks),
                             blocks > most_blocks ? GSH_MOST_COLLECTIVE_THREADS : USUAL_THREADS};
}

struct gsh_grid gsh_grid_for_whole_gpu(const struct gsh_collective_command *command)
{
    return gsh_grid_for_moves(command, 2 * (size_t)gsh_gpu->info.multiprocessors);
}

bool gsh_gpu_reduce_slice(const struct gsh_call *call)
{
    const struct gsh_group *group = call->group;
    if (!gsh_gpu || call->operation->divide || call->operation->representation >= GSH_longdouble ||
        !gsh_buffers_are_in_gpu_heap(call))
        return false;
    for (int member = 0; member < group->size; member++)
        if (!gsh_symmetric.segments[GSH_SEGMENT_GPU].views[gsh_group_pe(group, member)])
            return false;
    struct gsh_collective_command command = gsh_gpu_command(call);
    command.run = group->size;
    command.is_mapped = true;
    command.algorithm = GSHMEMI_TWO_SHOT;
    command.last_stage = gshmemi_last_stage(GSHMEMI_TWO_SHOT, 0);
    struct gsh_grid grid = gsh_grid_for_whole_gpu(&command);
    void *argument = &command;
    const char *failure = gsh_gpu->run(GSH_KERNEL_REDUCE, grid.blocks, grid.threads, &argument);
    if (failure)
        gsh_error_fatal(call->name, "%s", failure);
    return true;
}

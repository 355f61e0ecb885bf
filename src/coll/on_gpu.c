#include "coll/on_gpu.h"

#include <gshmem/abi/calls.h>

#include "base/error.h"
#include "base/settings.h"
#include "coll/gpu_algorithms.h"
#include "coll/gpu_teams.h"

/* A warp for the flags, and beside it one for the data. */
enum { WARP = 32, LEAST_THREADS = 2 * WARP, USUAL_THREADS = 256 };
/* A thread has about four 16-byte loads in flight, so a block moves this much in one round trip. */
#define BYTES_PER_BLOCK (16 * GSH_KIB)
enum { LOADS_IN_FLIGHT = 4 };
enum { LL_STORE_BYTES = 8, LL_STORES_PER_BLOCK = 2 * USUAL_THREADS, MOST_LL_BLOCKS = 16 };

struct grid {
    unsigned blocks, threads;
};

struct gsh_collective gsh_coll_on_stream(struct gsh_collective collective,
                                         struct gsh_stream_call stream)
{
    collective.stream = stream;
    if (collective.status == 0)
        collective.status = gsh_stream_check(stream);
    if (collective.status == 0 && collective.group->team >= GSHMEMI_GPU_TEAMS)
        collective.status = gsh_error(GSHMEM_ERR_NO_MEMORY, collective.call,
                                      "only %d teams at a time work on the GPU; destroy some and "
                                      "split again",
                                      GSHMEMI_GPU_TEAMS);
    return collective;
}

static bool in_gpu_heap(const void *address)
{
    struct gsh_place place;
    return gsh_segments_find(address, 1, &place) && place.segment == GSH_SEGMENT_GPU;
}

static void name_members(const struct gsh_group *group, struct gsh_collective_command *command)
{
    command->start = group->start;
    command->stride = group->stride;
    command->size = group->size;
    command->me = group->me;
    command->in_node = group->pes != NULL;
}

static void choose_algorithm(const char *call, const struct gsh_gpu_group *on_gpu,
                             struct gsh_collective_command *command)
{
    command->algorithm = gshmemi_choose(
        on_gpu->choices[command->pattern], command->bytes,
        in_gpu_heap(command->dest) && in_gpu_heap(command->source), command->size,
        command->representation == GSH_half || command->representation == GSH_bfloat16);
    int rounds = gshmemi_near_rounds(on_gpu->run) + gshmemi_far_rounds(command->size / on_gpu->run);
    command->last_stage = gshmemi_last_stage(command->algorithm, rounds);
    if (GSH_UNLIKELY(gsh_settings.debug) && command->me == 0) {
        static unsigned told[GSHMEMI_PATTERN_ROOM];
        unsigned bit = 1U << command->algorithm;
        if (!(__atomic_fetch_or(&told[command->pattern], bit, __ATOMIC_RELAXED) & bit))
            gsh_error_debug("%s is the first to use %s=%s%s", call,
                            gsh_gpu_family_name(command->pattern),
                            gsh_gpu_algorithm_name(command->algorithm),
                            command->algorithm == GSHMEMI_MULTICAST
                                ? ", if its buffers and its arithmetic allow"
                                : "");
    }
}

static unsigned bounded(size_t count, size_t least, size_t most)
{
    return (unsigned)gsh_min(gsh_max(count, least), most);
}

/* These blocks wait for data and cannot leave, so all teams' together must not fill the GPU. */
static struct grid grid_for_ll(const struct gsh_collective_command *command)
{
    size_t units = (command->bytes + LL_STORE_BYTES - 1) / LL_STORE_BYTES;
    size_t stores = units * (size_t)command->size;
    size_t most = bounded((size_t)gsh_gpu->info.multiprocessors / 8, 2, MOST_LL_BLOCKS);
    return (struct grid){bounded(gsh_min(stores / LL_STORES_PER_BLOCK, units / WARP), 1, most),
                         bounded(gsh_round_up(stores, WARP) + WARP, LEAST_THREADS, USUAL_THREADS)};
}

/* What this PE moves, to all members together. A thread that has fewer loads to make at once than
 * it could counts as if it made them all. */
static size_t bytes_moved(const struct gsh_collective_command *command)
{
    size_t size = (size_t)command->size, all = gsh_product(command->bytes, size);
    size_t terms = gsh_max(size, LOADS_IN_FLIGHT);
    bool is_root = command->me == command->root;
    switch (command->pattern) {
    case GSHMEMI_BROADCAST:
        return command->algorithm != GSHMEMI_DIRECT ? command->bytes : is_root ? all : 0;
    case GSHMEMI_SCATTER: return is_root ? all : 0;
    case GSHMEMI_GATHER: return command->bytes;
    case GSHMEMI_ALLTOALLS:
        return gsh_product(command->bytes / command->element_bytes,
                           BYTES_PER_BLOCK / USUAL_THREADS);
    /* A thread loads the terms of one pack, and a slice that is not aligned has a pack more. */
    case GSHMEMI_REDUCE:
    case GSHMEMI_INCLUSIVE_SCAN:
    case GSHMEMI_EXCLUSIVE_SCAN:
        return gsh_product(
            GSHMEMI_SLICE_BYTES(command->bytes, size) + (uintptr_t)command->source % 16, terms);
    case GSHMEMI_REDUCE_SCATTER: return gsh_product(command->bytes, terms);
    default: return all;
    }
}

static struct grid grid_for_moves(const struct gsh_collective_command *command, size_t most_blocks)
{
    size_t bytes = bytes_moved(command);
    size_t blocks = bytes / BYTES_PER_BLOCK + (bytes % BYTES_PER_BLOCK > 0);
    return (struct grid){bounded(blocks, 1, most_blocks),
                         blocks > most_blocks ? GSH_MOST_COLLECTIVE_THREADS : USUAL_THREADS};
}

/* For a launch that waits for nobody. */
static struct grid whole_gpu_for(const struct gsh_collective_command *command)
{
    return grid_for_moves(command, 2 * (size_t)gsh_gpu->info.multiprocessors);
}

/* Also tells the command how its blocks wait. */
static struct grid plan_launch(const struct gsh_group *group, const struct gsh_gpu_group *on_gpu,
                               struct gsh_collective_command *command)
{
    if (group->size == 1) {
        command->psync = NULL;
        /* With one term, a reduction is a copy. */
        if (command->pattern >= GSHMEMI_REDUCE && command->pattern != GSHMEMI_EXCLUSIVE_SCAN)
            command->pattern = GSHMEMI_FCOLLECT;
        command->algorithm =
            command->pattern == GSHMEMI_EXCLUSIVE_SCAN ? GSHMEMI_TWO_SHOT : GSHMEMI_DIRECT;
        return whole_gpu_for(command);
    }
    if (on_gpu->workspace.start && command->algorithm < GSHMEMI_TREE) {
        command->workspace = on_gpu->workspace;
        return command->algorithm == GSHMEMI_LL ? grid_for_ll(command)
                                                : grid_for_moves(command, GSHMEMI_MOST_PARTS);
    }
    /* It leaves room for the service kernel, which takes in what comes over the network. */
    struct grid grid =
        grid_for_moves(command, gsh_min((size_t)gsh_gpu->info.multiprocessors, GSHMEMI_MOST_PARTS));
    command->queue = grid.blocks > 1 ? gsh_gpu_group_queue(group) : NULL;
    grid.blocks = command->queue ? grid.blocks : 1;
    return grid;
}

static int enqueue_comparison(struct gsh_stream_call stream, struct gsh_collective_command command)
{
    command.checked_as = GSHMEMI_PLAIN_FORM(stream.number);
    command.bytes = command.pattern == GSHMEMI_COLLECT ? 0 : command.bytes;
    return gsh_stream_launch(stream, true, GSH_KERNEL_COLLECTIVE, 1, WARP, &command);
}

int gsh_coll_enqueue(const struct gsh_collective *collective, struct gsh_collective_command command)
{
    struct gsh_stream_call stream = collective->stream;
    struct gsh_gpu_group on_gpu = gsh_gpu_group_of(collective->group);
    enum gshmemi_pattern pattern = command.pattern;
    command.call = stream.number;
    name_members(collective->group, &command);
    command.run = on_gpu.run;
    command.is_mapped = on_gpu.is_mapped;
    command.team = on_gpu.twin;
    command.psync = on_gpu.psync;
    if (pattern != GSHMEMI_BROADCAST && pattern != GSHMEMI_SCATTER && pattern != GSHMEMI_GATHER)
        command.root = -1;
    int status = gsh_settings.check ? enqueue_comparison(stream, command) : 0;
    if (status != 0)
        return status;

    struct grid grid = {1, WARP};
    if (pattern != GSHMEMI_SYNC && pattern != GSHMEMI_BARRIER) {
        choose_algorithm(stream.name, &on_gpu, &command);
        grid = plan_launch(collective->group, &on_gpu, &command);
    }
    return gsh_stream_launch(
        stream, true, command.pattern >= GSHMEMI_REDUCE ? GSH_KERNEL_REDUCE : GSH_KERNEL_COLLECTIVE,
        grid.blocks, grid.threads, &command);
}

bool gsh_coll_reduce_slice_on_gpu(const struct gsh_collective *collective,
                                  struct gsh_collective_command command)
{
    const struct gsh_group *group = collective->group;
    if (command.representation >= GSH_longdouble || !in_gpu_heap(command.dest) ||
        !in_gpu_heap(command.source))
        return false;
    for (int member = 0; member < group->size; member++)
        if (!gsh_symmetric.segments[GSH_SEGMENT_GPU].views[gsh_group_pe(group, member)])
            return false;
    name_members(group, &command);
    command.run = group->size;
    command.is_mapped = true;
    command.algorithm = GSHMEMI_TWO_SHOT;
    command.last_stage = gshmemi_last_stage(GSHMEMI_TWO_SHOT, 0);
    struct grid grid = whole_gpu_for(&command);
    void *argument = &command;
    const char *failure = gsh_gpu->run(GSH_KERNEL_REDUCE, grid.blocks, grid.threads, &argument);
    if (failure)
        gsh_error_fatal(collective->call, "%s; a kernel may have faulted", failure);
    return true;
}

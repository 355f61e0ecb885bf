#include "coll/on_gpu.h"

#include "base/error.h"
#include "base/settings.h"
#include "coll/small.h"
#include "coll/team.h"
#include "heap/control.h"
#include "heap/gpu_segment.h"
#include "heap/node.h"
#include "rma/kernel_errors.h"

/* A thread for each partner of a round. */
enum { MEETING_THREADS = 32 };

static struct gshmemi_teams *teams;
static int node_bits;
static bool nodes_are_mapped;

static bool is_on_this_node(const struct gsh_group *group)
{
    for (int member = 0; member < group->size; member++)
        if (!gsh_control_of(gsh_group_pe(group, member), 0))
            return false;
    return true;
}

static int own_node_bits(void)
{
    if (gsh_node.size == gsh_symmetric.n_pes)
        return GSHMEMI_ONE_NODE;
    int bits = 0;
    for (; bits < GSHMEMI_MOST_NODE_BITS; bits++) {
        int size = 2 << bits, start = gsh_symmetric.me & -size, rest = gsh_symmetric.n_pes - start;
        if (!is_on_this_node(&(struct gsh_group){
                .start = start, .stride = 1, .size = size < rest ? size : rest}))
            break;
    }
    return bits;
}

void gsh_coll_survey_nodes(const char *call, struct gshmemi_state *state)
{
    bool mapped = true;
    for (int rank = 0; rank < gsh_node.size; rank++)
        mapped &= gsh_gpu_segment_reach(gsh_node.pes[rank]) != GSH_GPU_UNREACHABLE;
    struct gsh_spread answers[] = {gsh_spread_of((uint64_t)own_node_bits()), gsh_spread_of(mapped)};
    struct gsh_collective world = gsh_coll_team(call, GSHMEM_TEAM_WORLD);
    gsh_small_compare(&world, answers, GSH_COUNT_OF(answers));
    teams = state->teams;
    state->node_bits = node_bits = (int)answers[0].least;
    state->world_near_bits = gshmemi_near_bits(0, 1, gsh_symmetric.n_pes, node_bits);
    state->nodes_are_mapped = nodes_are_mapped = answers[1].least;
}

/* Kernels work it out for an active set, and know less than the host. */
static int near_bits_of(const struct gsh_group *group, bool is_team)
{
    if (is_team && (node_bits == GSHMEMI_ONE_NODE || is_on_this_node(group)))
        return GSHMEMI_ONE_NODE;
    return gshmemi_near_bits(group->start, group->stride, group->size, node_bits);
}

struct gshmemi_team *gsh_coll_twin(size_t index)
{
    return &teams->all[index];
}

void gsh_coll_plan_team(const struct gsh_group *group, struct gshmemi_team *twin)
{
    twin->near_bits = near_bits_of(group, true);
    twin->can_exchange = twin->near_bits == GSHMEMI_ONE_NODE && nodes_are_mapped &&
                         group->size <= GSHMEMI_SMALL_MEMBERS && group->team < GSHMEMI_SMALL_TEAMS;
}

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

static void name_members(const struct gsh_group *group, struct gsh_collective_command *command)
{
    command->start = group->start;
    command->stride = group->stride;
    command->size = group->size;
    command->me = group->me;
    command->in_node = group->pes != NULL;
}

static void name_psync(const struct gsh_group *group, struct gsh_collective_command *command)
{
    command->is_team = group->is_team;
    command->near_bits = near_bits_of(group, command->is_team);
    command->psync = command->is_team ? gsh_coll_twin(group->team)->psync
                                      : (long *)gsh_place_view(group->psync, gsh_symmetric.me);
}

/* As the kernels will choose it. */
static enum gshmemi_plan plan_of(const struct gsh_collective_command *command)
{
    if (command->pattern == GSH_BROADCAST)
        return gshmemi_broadcast_plan(command->near_bits, command->bytes);
    bool narrows = command->representation == GSH_half || command->representation == GSH_bfloat16;
    return command->pattern == GSH_REDUCE
               ? gshmemi_reduction_plan(command->size, command->near_bits, narrows)
               : GSHMEMI_DIRECT;
}

int gsh_coll_enqueue(const struct gsh_collective *collective, struct gsh_collective_command command)
{
    struct gsh_stream_call stream = collective->stream;
    enum gsh_pattern pattern = command.pattern;
    enum gsh_gpu_kernel kernel = pattern >= GSH_REDUCE ? GSH_KERNEL_REDUCE : GSH_KERNEL_COLLECTIVE;
    size_t block = command.bytes * (pattern == GSH_ALLTOALLS ? command.count : 1);
    command.call = stream.number;
    name_members(collective->group, &command);
    name_psync(collective->group, &command);
    if (pattern != GSH_BROADCAST && pattern != GSH_SCATTER && pattern != GSH_GATHER)
        command.root = -1;
    if (gsh_settings.check) {
        command.checked_as = GSHMEMI_PLAIN_FORM(stream.number);
        command.checked_bytes = pattern == GSH_COLLECT ? 0 : block;
    }

    int last =
        gshmemi_last_stage(plan_of(&command), gshmemi_rounds(command.size, command.near_bits));
    unsigned blocks = gsh_stream_blocks_for(block);
    if (blocks == 1) {
        command.last_stage = last;
        return gsh_stream_launch(stream, true, kernel, 1,
                                 block ? GSH_GRID_THREADS : MEETING_THREADS, &command);
    }
    int status = 0;
    for (int stage = 0; status == 0 && stage <= last; stage++) {
        command.first_stage = command.last_stage = stage;
        status = gsh_stream_launch(stream, stage == 0, kernel, stage % 2 ? blocks : 1,
                                   stage % 2 ? GSH_GRID_THREADS : MEETING_THREADS, &command);
    }
    return status;
}

static bool in_gpu_heap(const void *address)
{
    struct gsh_place place;
    return gsh_segments_find(address, 1, &place) && place.segment == GSH_SEGMENT_GPU;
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
    command.near_bits = GSHMEMI_ONE_NODE;
    command.first_stage = command.last_stage = 1;
    void *argument = &command;
    const char *failure = gsh_gpu->run(GSH_KERNEL_REDUCE, gsh_stream_blocks_for(command.bytes),
                                       GSH_GRID_THREADS, &argument);
    if (failure)
        gsh_error_fatal(collective->call, "%s; a kernel may have faulted", failure);
    return true;
}

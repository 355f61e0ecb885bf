#include "coll/gpu/teams.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "coll/families.h"
#include "heap/gpu_segment.h"
#include "heap/multicast.h"
#include "heap/node.h"
#include "team/agree.h"
#include "team/topology.h"
#include "transport/remote.h"

/* Workspaces come from two pools. A team's index picks one, so the members have agreed on it with
 * the index; and a split takes the lowest free index, so the large ones are used first. For 8
 * members, a large one holds LL blocks of 16 KiB, and a small one of 320 bytes. */
#define LARGE_WORKSPACE (520 * GSH_KIB)
#define SMALL_WORKSPACE (16 * GSH_KIB)
_Static_assert((int)GSHMEMI_PATTERN_COUNT <= GSHMEMI_PATTERN_ROOM, "a team has a choice for each");
enum { LARGE_TEAMS = GSH_FIRST_SPLIT_TEAM + 16, SMALL_TEAMS = 256, PSYNCS = 1024 };
/* What the library's launches need is kept for each team, and then for each pSync that has come. */
enum { GROUPS = GSHMEMI_GPU_TEAMS + PSYNCS };

/* For the members of all teams that are not evenly spaced. */
enum { LISTED_PES = 1 << 17 };

struct memory {
    struct gshmemi_teams teams;
    int listed_pes[LISTED_PES];
    struct gsh_stage_queue queues[GROUPS];
    struct gsh_launch_count counts[GROUPS];
    _Alignas(256) char large[LARGE_TEAMS][LARGE_WORKSPACE];
    char small[SMALL_TEAMS][SMALL_WORKSPACE];
};

/* The host's copy of what it has told a team's kernels. */
struct plan {
    int run;
    struct gshmemi_workspace workspace;
    struct gshmemi_choice choices[GSHMEMI_PATTERN_ROOM];
};

static struct memory *on_gpu;
static struct plan *plans; /* by index */
static struct gshmemi_choice set_choices[2][GSHMEMI_PATTERN_ROOM];
static int node_run;
static bool nodes_are_mapped;
static bool job_is_mapped; /* then it counts as one node, even if NVLink joins several */

static struct gsh_allocator lists;
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;

static struct gsh_stream_order *orders;
static pthread_mutex_t psync_lock = PTHREAD_MUTEX_INITIALIZER;
static const long *psyncs[PSYNCS];

size_t gsh_gpu_teams_bytes(void)
{
    return sizeof(struct memory);
}

/* The first row that can run a pattern in a group with these properties, and is best. */
static const struct gsh_gpu_algorithm *first_row(const struct gsh_gpu_algorithm *const *rows,
                                                 enum gshmemi_pattern pattern, unsigned properties,
                                                 bool for_any_length)
{
    while (((*rows)->needs | (*rows)->prefers) & ~properties ||
           gshmemi_has(pattern, (*rows)->lacks) || (for_any_length && (*rows)->most_bytes > 0))
        rows++;
    return *rows;
}

/* `ll_bytes` is the data that a slot holds. */
static void choose(struct gshmemi_choice *choices, unsigned properties, size_t ll_bytes)
{
    for (int pattern = 0; pattern < GSHMEMI_PATTERN_COUNT; pattern++) {
        if (gshmemi_has(pattern, GSHMEMI_NO_DATA))
            continue;
        const struct gsh_gpu_algorithm *const *rows = gsh_families[pattern]->gpu;
        const struct gsh_gpu_algorithm *small = first_row(rows, pattern, properties, false);
        const struct gsh_gpu_algorithm *large = first_row(rows, pattern, properties, true);
        const struct gsh_gpu_algorithm *forced = gsh_forced[pattern].gpu;
        size_t most = small->most_bytes;
        if (forced && !(forced->needs & ~properties) && !gshmemi_has(pattern, forced->lacks)) {
            small = forced;
            large = forced->algorithm == GSHMEMI_LL ? large : forced;
            most = (size_t)UINT16_MAX * GSHMEMI_CHOICE_UNIT;
        }
        if (small->algorithm == GSHMEMI_LL)
            most = gsh_min(most, ll_bytes);
        choices[pattern] =
            (struct gshmemi_choice){(uint16_t)(most / GSHMEMI_CHOICE_UNIT),
                                    (uint8_t)small->algorithm, (uint8_t)large->algorithm};
    }
}

/* The greatest divisor of a run that a barrier's schedule can take as one node. */
static int shortened(int run, const struct gsh_group *group)
{
    int divisor = run == group->size ? run : (int)gsh_min((size_t)run, GSHMEMI_LONGEST_RUN);
    while (run % divisor != 0)
        divisor--;
    return divisor;
}

static int aligned_run(const struct gsh_group *group)
{
    return job_is_mapped ? group->size : gsh_topology_aligned_run(group);
}

static int run_of_team(const struct gsh_group *group)
{
    return shortened((int)gshmemi_gcd((unsigned)aligned_run(group), (unsigned)group->size), group);
}

void gsh_gpu_teams_open(const char *call, struct gshmemi_state *state)
{
    enum { NODE, JOB, QUESTIONS };
    bool node = true, job = true;
    for (int pe = 0; pe < gsh_symmetric.n_pes; pe++) {
        bool is_mapped = gsh_gpu_segment_reach(pe) != GSH_GPU_UNREACHABLE;
        node &= is_mapped || !gsh_control_of(pe, 0);
        job &= is_mapped;
    }
    struct gsh_minmax answers[QUESTIONS] = {gsh_minmax_of(node), gsh_minmax_of(job)};
    gsh_world_minmax(call, answers, QUESTIONS);
    state->nodes_are_mapped = nodes_are_mapped = answers[NODE].least;
    job_is_mapped = answers[JOB].least;
    state->node_run = node_run = shortened(aligned_run(gsh_world()), gsh_world());
    state->world_run = run_of_team(gsh_world());

    on_gpu = (struct memory *)state->teams;
    state->node_pes = on_gpu->listed_pes;
    gsh_allocator_open(&lists, 0, LISTED_PES);
    plans = gsh_xcalloc(GSHMEMI_GPU_TEAMS, sizeof *plans);
    orders = gsh_xcalloc(GROUPS, sizeof *orders);
    choose(set_choices[0], 0, 0);
    choose(set_choices[1], GSH_GPU_SPANS_NODES, 0);
    gsh_gpu->copy(on_gpu->teams.set_choices, set_choices, sizeof set_choices);
}

void gsh_gpu_teams_close(void)
{
    gsh_allocator_close(&lists);
    free(plans);
    plans = NULL;
    for (size_t index = 0; index < GROUPS; index++)
        gsh_stream_order_reset(&orders[index]);
    free(orders);
    memset(psyncs, 0, sizeof psyncs);
}

static struct gshmemi_workspace workspace_for(const struct gsh_group *group)
{
    size_t index = group->index, line = _Alignof(struct gshmemi_cell);
    bool is_large = index < LARGE_TEAMS;
    size_t each = (is_large ? LARGE_WORKSPACE : SMALL_WORKSPACE) / (size_t)group->size;
    if (index >= LARGE_TEAMS + SMALL_TEAMS || each < sizeof(struct gshmemi_cell))
        return (struct gshmemi_workspace){0};
    return (struct gshmemi_workspace){
        .start = is_large ? on_gpu->large[index] : on_gpu->small[index - LARGE_TEAMS],
        .slot_bytes = (uint32_t)((each - sizeof(struct gshmemi_cell)) / (2 * line) * line)};
}

const struct gshmemi_multicast *gsh_gpu_team_multicast(const struct gsh_group *group)
{
    bool is_node = group->size == gsh_node.size && gsh_topology_aligned_run(group) == group->size;
    return is_node ? gsh_multicast_record() : NULL;
}

static struct plan plan_for(const struct gsh_group *group)
{
    struct plan plan = {.run = run_of_team(group)};
    if (nodes_are_mapped && plan.run == group->size)
        plan.workspace = workspace_for(group);
    size_t ll_bytes = plan.workspace.slot_bytes / 2; /* the rest is flags */
    choose(plan.choices,
           (plan.run < group->size ? GSH_GPU_SPANS_NODES : 0) |
               (group->size > 2 ? GSH_GPU_SEVERAL_PEERS : 0) |
               (plan.workspace.start ? GSH_GPU_WORKSPACE : 0) |
               (ll_bytes > 0 ? GSH_GPU_LL_SLOTS : 0) |
               (plan.workspace.start && gsh_gpu_team_multicast(group) ? GSH_GPU_MULTICAST : 0),
           ll_bytes);
    return plan;
}

/* By way of the inbox, so that making a team needs no CUDA call. */
static void write_to_gpu(const char *call, void *dest, const void *source, size_t bytes)
{
    char *heap = gsh_symmetric.segments[GSH_SEGMENT_GPU].base;
    struct gsh_place place = {GSH_SEGMENT_GPU, (size_t)((char *)dest - heap)};
    gsh_route route = gsh_route_to(gsh_symmetric.me, GSH_OWN_CONNECTION);
    gsh_remote_put(call, place, source, bytes, route, GSH_BLOCKING);
    gsh_remote_complete(call, route);
}

static int add_list(const char *call, const struct gsh_group *group)
{
    gsh_lock(&lists_lock);
    size_t start = gsh_allocator_take(&lists, (size_t)group->size, 1);
    gsh_unlock(&lists_lock);
    if (start == GSH_NO_OFFSET)
        gsh_error_fatal(call,
                        "with a GPU, a PE's teams of unevenly spaced PEs may have %d members in "
                        "all; destroy some",
                        LISTED_PES);
    write_to_gpu(call, &on_gpu->listed_pes[start], group->pes,
                 (size_t)group->size * sizeof *group->pes);
    return (int)start;
}

static void remove_list(int start)
{
    gsh_lock(&lists_lock);
    gsh_allocator_give_back(&lists, (size_t)start);
    gsh_unlock(&lists_lock);
}

/* Writes a team's copy on the GPU, with its flags reset. A team that has lost its handle is being
 * destroyed, and its kernels have ended. */
static void publish(const char *call, const struct gsh_team *team)
{
    const struct gsh_group *group = team->group;
    uintptr_t handle = (uintptr_t)team->handle;
    if (group->index >= GSHMEMI_GPU_TEAMS)
        return;
    struct plan *plan = &plans[group->index];
    /* Clear it now, since the split that reuses it must make no CUDA call. No store is still on its
     * way to it, as a collective has waited for each. */
    if (!handle && plan->workspace.start)
        gsh_gpu->zero(plan->workspace.start,
                      (size_t)group->size *
                          (sizeof(struct gshmemi_cell) + 2 * (size_t)plan->workspace.slot_bytes));
    if (!handle && orders[group->index].launches > 0)
        gsh_gpu->zero(&on_gpu->counts[group->index], sizeof *on_gpu->counts);
    if (!handle)
        gsh_stream_order_reset(&orders[group->index]);
    if (!handle && group->pes)
        remove_list(group->gpu_list);
    *plan = handle ? plan_for(group) : (struct plan){0};
    if (handle && group->pes)
        team->group->gpu_list = add_list(call, group);
    struct gshmemi_team copy = {.handle = handle,
                                .start = gsh_gpu_start_of(group),
                                .stride = group->stride,
                                .size = group->size,
                                .me = group->me,
                                .in_node = group->pes != NULL,
                                .run = plan->run,
                                .workspace = plan->workspace,
                                .multicast = gsh_gpu_team_multicast(group)};
    memcpy(copy.choices, plan->choices, sizeof copy.choices);
    write_to_gpu(call, &on_gpu->teams.all[group->index], &copy, sizeof copy);
}

void gsh_gpu_teams_publish(const char *call)
{
    static const struct gsh_team_component component = {publish, publish};
    gsh_teams_add_component(call, &component);
}

static long *psync_of_set(const struct gsh_group *group)
{
    return (long *)gsh_place_view(group->psync, gsh_symmetric.me);
}

/* GROUPS if there are too many. A graph may use a pSync's place for ever, so none is given back. */
static size_t index_of_psync(const long *psync)
{
    size_t index = 0;
    gsh_lock(&psync_lock);
    while (index < PSYNCS && psyncs[index] && psyncs[index] != psync)
        index++;
    if (index < PSYNCS)
        psyncs[index] = psync;
    gsh_unlock(&psync_lock);
    return GSHMEMI_GPU_TEAMS + index;
}

struct gsh_gpu_group gsh_gpu_group_of(const struct gsh_group *group)
{
    struct gsh_gpu_group found;
    if (group->is_team) {
        const struct plan *plan = &plans[group->index];
        struct gshmemi_team *copy = &on_gpu->teams.all[group->index];
        found = (struct gsh_gpu_group){.run = plan->run,
                                       .team = copy,
                                       .psync = copy->psync,
                                       .workspace = plan->workspace,
                                       .choices = plan->choices};
    } else {
        /* As kernels work it out, which know less than the host. */
        int run = (int)gshmemi_run_of_set((unsigned)group->start,
                                          (unsigned)gshmemi_bits_below(group->stride),
                                          (unsigned)group->size, (unsigned)node_run);
        found = (struct gsh_gpu_group){
            .run = run, .psync = psync_of_set(group), .choices = set_choices[run < group->size]};
    }
    found.is_mapped = nodes_are_mapped && found.run == group->size;
    size_t index = group->is_team ? group->index : index_of_psync(found.psync);
    if (index < GROUPS) {
        found.queue = &on_gpu->queues[index];
        found.count = &on_gpu->counts[index];
        found.order = &orders[index];
    }
    return found;
}

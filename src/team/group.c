#include "team/group.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/wait.h"
#include "heap/node.h"
#include "team/topology.h"

struct gsh_group gsh_no_group = {.stride = 1};
int gsh_forced_barrier = -1;

int gsh_group_member(const struct gsh_group *group, int pe)
{
    if (group->pes) {
        for (int member = 0; member < group->size; member++)
            if (gsh_group_pe(group, member) == pe)
                return member;
        return -1;
    }
    int distance = pe - group->start, member = distance / group->stride;
    return distance % group->stride == 0 && member >= 0 && member < group->size ? member : -1;
}

struct gsh_group *gsh_group_new(int start, int stride, int size)
{
    size_t most_local = gsh_min((size_t)size, (size_t)gsh_node.size);
    struct gsh_group *group =
        gsh_xcalloc(1, sizeof *group + most_local * sizeof(struct gsh_workspace *));
    *group = (struct gsh_group){.start = start, .stride = stride, .size = size};
    group->me = gsh_group_member(group, gsh_symmetric.me);
    return group;
}

struct gsh_group *gsh_group_of_list(const int *pes, int size)
{
    int stride = size > 1 ? pes[1] - pes[0] : 1, even = 1;
    while (even < size && pes[even] - pes[even - 1] == stride)
        even++;
    if (even == size)
        return gsh_group_new(pes[0], stride, size);
    struct gsh_group *group = gsh_group_new(0, 1, size);
    group->pes = memcpy(gsh_xcalloc((size_t)size, sizeof *pes), pes, (size_t)size * sizeof *pes);
    group->me = gsh_group_member(group, gsh_symmetric.me);
    return group;
}

static enum gsh_barrier_algorithm barrier_for(const struct gsh_group *group)
{
    /* At start-up each PE may count as a node, and a tree sends the fewest messages. */
    if (group->index == GSH_START_UP)
        return GSH_TREE;
    if (gsh_forced_barrier >= 0 && (gsh_forced_barrier != GSH_FLAT || group->nodes == 1))
        return (enum gsh_barrier_algorithm)gsh_forced_barrier;
    return group->nodes == 1 && group->size <= GSH_MOST_FLAT ? GSH_FLAT : GSH_DOUBLING;
}

void gsh_group_connect(struct gsh_group *group, size_t index)
{
    gsh_topology_fill(group);
    group->index = index;
    group->offset = gsh_workspace_offset(index);
    group->own = gsh_control_of(gsh_symmetric.me, group->offset);
    for (int rank = 0; rank < group->ranks; rank++)
        group->local[rank] = gsh_control_of(
            gsh_group_pe(group, gsh_member_at(group, group->node, rank)), group->offset);

    group->barrier = barrier_for(group);
    group->is_fast = group->barrier == GSH_FLAT && !gsh_settings.coll_algorithms &&
                     !gsh_settings.debug && gsh_symmetric.fast_pes > 0;
    size_t slots = gsh_max((size_t)gsh_schedule_slots(group->nodes), 1);
    group->payload_bytes = GSH_PAYLOAD_BYTES / slots / GSH_CACHE_LINE * GSH_CACHE_LINE;
    struct gsh_position position = {group->node, group->nodes, group->rank, group->ranks};
    group->step_count = gsh_schedule(group->barrier, position, NULL);
    group->steps = gsh_xcalloc((size_t)group->step_count + 1, sizeof *group->steps);
    gsh_schedule(group->barrier, position, group->steps);
}

void gsh_group_disconnect(struct gsh_group *group)
{
    /* Release: this PE has read its last slot there. */
    for (int rank = 0; rank < group->ranks; rank++)
        __atomic_fetch_add(&group->local[rank]->departed, 1, __ATOMIC_RELEASE);
    gsh_workspace_release(group->index, group->ranks);
}

void gsh_group_free(struct gsh_group *group)
{
    free(group->pes);
    free(group->node_starts);
    free(group->steps);
    free(group->scratch);
    free(group);
}

char *gsh_group_scratch(struct gsh_group *group)
{
    if (!group->scratch)
        group->scratch = gsh_xmalloc(2 * GSH_PAYLOAD_BYTES + GSH_CACHE_LINE);
    return group->scratch + -(uintptr_t)group->scratch % GSH_CACHE_LINE;
}

int gsh_group_claim(struct gsh_group *group, const char *call)
{
    /* Those calls report their own timeouts. */
    for (struct gsh_wait wait = {0};
         __atomic_load_n(&group->status, __ATOMIC_RELAXED) == GSH_DEFERRED;)
        gsh_wait_pause(&wait);
    if (gsh_group_try_claim(group, call, GSH_IDLE))
        return 0;
    if (__atomic_load_n(&group->status, __ATOMIC_RELAXED) == GSH_PAUSED)
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "a timed sync of this team is unfinished; call gshmem_team_sync_timed or "
                         "shmem_team_sync until it succeeds");
    return gsh_error(GSHMEM_ERR_INVALID, call,
                     "another thread is in a collective on the same team or pSync; give each "
                     "thread its own");
}

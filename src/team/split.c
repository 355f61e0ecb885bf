#include "team/split.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "bootstrap/id_wire.h"
#include "driver/gpu.h"
#include "heap/checks.h"
#include "team/agree.h"
#include "team/barrier.h"
#include "team/context.h"
#include "team/rendezvous.h"

/* Among the PEs of a parent, or the members of a group that has no workspace yet. */
static void agree(const char *call, struct gsh_group *among, struct gsh_minmax *pairs, size_t count)
{
    if (among->own)
        gsh_group_minmax(call, among, GSH_ABOUT_TEAMS, pairs, count);
    else
        gsh_rendezvous_minmax(call, among, pairs, count);
}

/* Claims one index on all who join: each proposes its lowest free one, and all try again from the
 * greatest until they propose the same. Returns 0 on all PEs if there is none. */
static size_t agree_on_index(const char *call, struct gsh_group *among, bool joins)
{
    for (size_t floor = 0;;) {
        size_t mine = joins ? gsh_workspace_claim(GSH_TEAM_POOL, floor) : 0;
        struct gsh_minmax indices =
            joins ? gsh_minmax_of(mine) : (struct gsh_minmax){UINT64_MAX, 0};
        agree(call, among, &indices, 1);
        floor = indices.greatest;
        if (indices.least == floor && floor < gsh_teams.capacity)
            return floor;
        if (joins && mine < gsh_teams.capacity)
            gsh_workspace_release(mine, 0);
        if (floor == gsh_teams.capacity)
            return 0;
    }
}

/* Takes over the group, of which this PE need not be a member. Other PEs may bring other groups,
 * as long as no two overlap. */
static int make_team(const char *call, struct gsh_group *among, bool explain,
                     struct gsh_group *group, struct gsh_new_team team)
{
    size_t index = agree_on_index(call, among, group->me >= 0);
    /* Even a shmem_ call says why, as nothing in its arguments would tell. */
    int status = index > 0 ? 0
                           : gsh_team_refuse(explain || among->me == 0, GSHMEM_ERR_NO_MEMORY, call,
                                             "this job has room for %zu split teams at a time; "
                                             "destroy some",
                                             gsh_teams.capacity - GSH_FIRST_SPLIT_TEAM);
    if (status == 0 && group->me >= 0)
        *team.result =
            gsh_team_add(call, group, index, team.mask ? *team.config : (gshmem_team_config_t){0});
    else
        gsh_group_free(group);
    /* No kernel may signal a member whose GPU is still being told of the team. */
    if (status == 0 && gsh_segment_backed(&gsh_symmetric.segments[GSH_SEGMENT_GPU]) > 0)
        gsh_group_barrier(call, among);
    return status;
}

/* Some members of a parent. */
struct triplet {
    int start, stride, size;
};

static int split(const char *call, struct gsh_group *parent, bool explain, struct triplet part,
                 struct gsh_new_team team)
{
    int *pes = gsh_xcalloc((size_t)part.size, sizeof *pes);
    for (int member = 0; member < part.size; member++)
        pes[member] = gsh_group_pe(parent, part.start + member * part.stride);
    struct gsh_group *group = gsh_group_of_list(pes, part.size);
    free(pes);
    return make_team(call, parent, explain, group, team);
}

static bool is_sound(const char *call, bool explain, struct gsh_new_team team)
{
    if (!explain)
        gsh_error_require(gsh_check_local(call, "the pointer for the new team", team.result));
    if (!team.result)
        return false;
    *team.result = GSHMEM_TEAM_INVALID;
    return team.mask == 0 ||
           (team.mask == GSHMEM_TEAM_NUM_CONTEXTS && team.config && team.config->num_contexts >= 0);
}

/* Finds the parent, and compares the members' arguments. Pointers and configurations may differ, so
 * all must learn of a bad one. `differ` is NULL if the shapes must be the same. */
static int begin_split(const char *call, bool explain, gshmem_team_t handle, bool sound,
                       struct triplet shape, bool *differ, struct gsh_group **parent)
{
    int status = gsh_team_find(call, explain, handle, parent);
    if (status == 0)
        status = gsh_team_mistake(explain, gsh_group_claim(*parent, call));
    if (status != 0)
        return status;
    gsh_group_release(*parent); /* it is idle; each agreement claims it again */

    struct gsh_minmax answers[] = {gsh_minmax_of((uint32_t)shape.start),
                                   gsh_minmax_of((uint32_t)shape.stride),
                                   gsh_minmax_of((uint32_t)shape.size), gsh_minmax_of(sound)};
    agree(call, *parent, answers, GSH_COUNT_OF(answers));
    for (int i = 0; i < 3; i++) {
        if (answers[i].least == answers[i].greatest)
            continue;
        if (differ) {
            *differ = true;
            break;
        }
        gsh_error_warn(call, "the PEs ask for different teams: one passes %d, another %d",
                       (int)answers[i].least, (int)answers[i].greatest);
        return gsh_team_mistake(explain, GSHMEM_ERR_INVALID);
    }
    if (!answers[3].least)
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call,
                               "a PE's pointer for the new team is NULL, its config is NULL or "
                               "negative, or its mask is unknown");
    return 0;
}

static int check_fit(const char *call, bool explain, struct triplet part, int parent_size)
{
    int64_t last = part.start + ((int64_t)part.size - 1) * part.stride;
    if (part.size >= 1 && part.start >= 0 && part.start < parent_size && last >= 0 &&
        last < parent_size && (part.stride != 0 || part.size == 1))
        return 0;
    return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call,
                           "start %d, stride %d and size %d do not fit a team of %d", part.start,
                           part.stride, part.size, parent_size);
}

/* Where the PEs name different parts, each part must be named by all of its members. The PE that
 * finds a mistake says so, and all return a status. */
static int check_parts(const char *call, struct gsh_group *parent, struct triplet mine)
{
    struct triplet *all = gsh_xcalloc((size_t)parent->size, sizeof *all);
    gsh_agreement_begin(call, parent, GSH_ABOUT_TEAMS, 0);
    gsh_barrier_allgather(parent, all, &mine, sizeof mine);
    gsh_group_release(parent);
    int status = check_fit(call, true, mine, parent->size);
    for (int i = 0; status == 0 && i < mine.size; i++) {
        int member = mine.start + i * mine.stride;
        struct triplet its = all[member];
        if (its.start != mine.start || its.size != mine.size ||
            (its.stride != mine.stride && mine.size > 1))
            status = gsh_error(
                GSHMEM_ERR_INVALID, call,
                "the PEs ask for different teams that overlap: this one passes "
                "start %d, stride %d and size %d, but member %d passes %d, %d and %d",
                mine.start, mine.stride, mine.size, member, its.start, its.stride, its.size);
    }
    free(all);
    struct gsh_minmax statuses = gsh_minmax_of((uint64_t)status);
    agree(call, parent, &statuses, 1);
    return (int)statuses.greatest;
}

int gsh_team_split_strided(const char *call, bool explain, gshmem_team_t handle, int start,
                           int stride, int size, struct gsh_new_team team)
{
    struct gsh_group *parent;
    struct triplet part = {start, stride, size};
    bool differ = false;
    int status = begin_split(call, explain, handle, is_sound(call, explain, team), part,
                             explain ? &differ : NULL, &parent);
    if (status == 0)
        status =
            differ ? check_parts(call, parent, part) : check_fit(call, explain, part, parent->size);
    return status != 0 ? status : split(call, parent, explain, part, team);
}

int gsh_team_split_2d(const char *call, bool explain, gshmem_team_t handle, int xrange,
                      struct gsh_new_team x, struct gsh_new_team y)
{
    struct gsh_group *parent;
    bool x_sound = is_sound(call, explain, x), y_sound = is_sound(call, explain, y);
    int status = begin_split(call, explain, handle, x_sound && y_sound,
                             (struct triplet){xrange, 0, 0}, NULL, &parent);
    if (status != 0)
        return status;
    if (xrange < 1)
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "xrange %d is not positive",
                               xrange);
    int size = parent->size, width = size > 0 && size < xrange ? size : xrange;
    int column = parent->me % width, row_start = parent->me - column;
    int row_size = size - row_start < width ? size - row_start : width;
    status = split(call, parent, explain, (struct triplet){row_start, 1, row_size}, x);
    if (status == 0)
        status = split(call, parent, explain,
                       (struct triplet){column, width, (size - column + width - 1) / width}, y);
    if (status != 0) {
        gsh_team_destroy(call, *x.result);
        *x.result = GSHMEM_TEAM_INVALID;
    }
    return status;
}

static int check_list(const char *call, const int *pes, int size)
{
    if (size < 1 || size > gsh_symmetric.n_pes)
        return gsh_error(GSHMEM_ERR_INVALID, call, "a team has 1 to %d PEs, not %d",
                         gsh_symmetric.n_pes, size);
    int status = gsh_check_local(call, "pes", pes);
    bool *listed = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof *listed);
    for (int i = 0; status == 0 && i < size; i++) {
        status = gsh_check_pe(call, pes[i]);
        if (status == 0 && listed[pes[i]])
            status = gsh_error(GSHMEM_ERR_INVALID, call, "PE %d is listed twice", pes[i]);
        else if (status == 0)
            listed[pes[i]] = true;
    }
    if (status == 0 && !listed[gsh_symmetric.me])
        status = gsh_error(GSHMEM_ERR_INVALID, call, "this PE is not listed; only members call");
    free(listed);
    return status;
}

int gsh_team_create(const char *call, const int *pes, int size, struct gsh_new_team team)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    int status = gsh_check_initialized(call);
    if (status == 0 && !is_sound(call, true, team))
        status = gsh_error(GSHMEM_ERR_INVALID, call,
                           "the pointer for the new team is NULL, or the config is not valid");
    if (status == 0)
        status = check_list(call, pes, size);
    if (status != 0)
        return status;
    struct gsh_group *group = gsh_group_of_list(pes, size);
    struct gsh_minmax lists = gsh_minmax_of(gsh_wire_hash(pes, (size_t)size * sizeof *pes));
    gsh_lock(&one_at_a_time);
    agree(call, group, &lists, 1);
    if (lists.least == lists.greatest) {
        status = make_team(call, group, true, group, team);
    } else {
        gsh_group_free(group);
        status = gsh_error(GSHMEM_ERR_INVALID, call,
                           "the members pass different lists; all must list the same PEs in the "
                           "same order, and make their teams in the same order");
    }
    gsh_unlock(&one_at_a_time);
    return status;
}

int gsh_team_create_by_id(const char *call, uint64_t id, int rank, int size,
                          struct gsh_new_team team)
{
    gsh_error_require(gsh_check_initialized(call));
    int *pes = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof *pes);
    gsh_rendezvous_find(call, id, rank, size, pes);
    int status = gsh_team_create(call, pes, size, team);
    free(pes);
    gsh_rendezvous_leave(call, id);
    if (status == 0)
        gsh_group_sync(call, gsh_team_group(call, *team.result));
    return status;
}

void gsh_team_destroy(const char *call, gshmem_team_t handle)
{
    struct gsh_group *group = gsh_team_group(call, handle);
    if (!group)
        return;
    if (group->index < GSH_FIRST_SPLIT_TEAM)
        gsh_error_refuse(call, "a predefined team cannot be destroyed");
    gsh_error_require(gsh_group_claim(group, call));
    gsh_gpu_await(call); /* a kernel or a stream may still have a collective on it to run */
    gsh_contexts_destroy_of(group->index);
    gsh_team_remove(call, &gsh_teams.all[group->index]);
    gsh_rma_complete_all(call);
    gsh_teams.all[group->index].group = NULL;
    gsh_group_disconnect(group);
    gsh_group_free(group);
}

#include "team/split.h"

#include "base/error.h"
#include "driver/gpu.h"
#include "heap/checks.h"
#include "team/agree.h"
#include "team/context.h"

/* Claims one index on all who join: each proposes its lowest free one, and all try again from the
 * greatest until they propose the same. Returns 0 on all of the parent's PEs if there is none. */
static size_t agree_on_index(const char *call, struct gsh_group *parent, bool joins)
{
    for (size_t floor = 0;;) {
        size_t mine = joins ? gsh_workspace_claim(GSH_TEAM_POOL, floor) : 0;
        struct gsh_minmax indices =
            joins ? gsh_minmax_of(mine) : (struct gsh_minmax){UINT64_MAX, 0};
        gsh_group_minmax(call, parent, GSH_ABOUT_TEAMS, &indices, 1);
        floor = indices.greatest;
        if (indices.least == floor && floor < gsh_teams.capacity)
            return floor;
        if (joins && mine < gsh_teams.capacity)
            gsh_workspace_release(mine, 0);
        if (floor == gsh_teams.capacity)
            return 0;
    }
}

/* Each PE names the part of the parent that it belongs to, if any; the parts do not overlap. */
static int split(const char *call, struct gsh_group *parent, bool explain, int start, int stride,
                 int size, struct gsh_new_team team)
{
    struct gsh_group *part = gsh_group_new(parent->pes, parent->start + start * parent->stride,
                                           size > 1 ? stride * parent->stride : 1, size);
    size_t index = agree_on_index(call, parent, part->me >= 0);
    if (index > 0 && part->me >= 0)
        *team.result =
            gsh_team_add(call, part, index, team.mask ? *team.config : (gshmem_team_config_t){0});
    else
        gsh_group_free(part);
    /* Even a shmem_ call says why, as nothing in its arguments would tell. */
    if (index == 0)
        return gsh_team_refuse(explain || parent->me == 0, GSHMEM_ERR_NO_MEMORY, call,
                               "this job has room for %zu split teams at a time; destroy some",
                               gsh_teams.capacity - GSH_FIRST_SPLIT_TEAM);
    /* No kernel may signal a member whose GPU is still being told of the team. */
    if (gsh_segment_backed(&gsh_symmetric.segments[GSH_SEGMENT_GPU]) > 0)
        gsh_group_barrier(call, parent);
    return 0;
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
 * all must learn of a bad one. */
static int begin_split(const char *call, bool explain, gshmem_team_t handle, bool sound,
                       const int shape[3], struct gsh_group **parent)
{
    int status = gsh_team_find(call, explain, handle, parent);
    if (status == 0)
        status = gsh_team_mistake(explain, gsh_group_claim(*parent, call));
    if (status != 0)
        return status;
    gsh_group_release(*parent); /* it is idle; each agreement claims it again */

    struct gsh_minmax answers[] = {gsh_minmax_of((uint32_t)shape[0]),
                                   gsh_minmax_of((uint32_t)shape[1]),
                                   gsh_minmax_of((uint32_t)shape[2]), gsh_minmax_of(sound)};
    gsh_group_minmax(call, *parent, GSH_ABOUT_TEAMS, answers, GSH_COUNT_OF(answers));
    for (int i = 0; i < 3; i++) {
        if (answers[i].least == answers[i].greatest)
            continue;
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

int gsh_team_split_strided(const char *call, bool explain, gshmem_team_t handle, int start,
                           int stride, int size, struct gsh_new_team team)
{
    struct gsh_group *parent;
    int status = begin_split(call, explain, handle, is_sound(call, explain, team),
                             (int[]){start, stride, size}, &parent);
    if (status != 0)
        return status;
    int64_t last = start + ((int64_t)size - 1) * stride;
    if (size < 1 || start < 0 || start >= parent->size || last < 0 || last >= parent->size ||
        (stride == 0 && size > 1))
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call,
                               "start %d, stride %d and size %d do not fit a team of %d", start,
                               stride, size, parent->size);
    return split(call, parent, explain, start, stride, size, team);
}

int gsh_team_split_2d(const char *call, bool explain, gshmem_team_t handle, int xrange,
                      struct gsh_new_team x, struct gsh_new_team y)
{
    struct gsh_group *parent;
    bool x_sound = is_sound(call, explain, x), y_sound = is_sound(call, explain, y);
    int status =
        begin_split(call, explain, handle, x_sound && y_sound, (int[]){xrange, 0, 0}, &parent);
    if (status != 0)
        return status;
    if (xrange < 1)
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "xrange %d is not positive",
                               xrange);
    int size = parent->size, width = size > 0 && size < xrange ? size : xrange;
    int column = parent->me % width, row_start = parent->me - column;
    int row_size = size - row_start < width ? size - row_start : width;
    status = split(call, parent, explain, row_start, 1, row_size, x);
    if (status == 0)
        status =
            split(call, parent, explain, column, width, (size - column + width - 1) / width, y);
    if (status != 0) {
        gsh_team_destroy(call, *x.result);
        *x.result = GSHMEM_TEAM_INVALID;
    }
    return status;
}

void gsh_team_destroy(const char *call, gshmem_team_t handle)
{
    struct gsh_group *group = gsh_team_group(call, handle);
    if (!group)
        return;
    if (group->index < GSH_FIRST_SPLIT_TEAM)
        gsh_error_fatal(call, "a predefined team cannot be destroyed");
    gsh_error_require(gsh_group_claim(group, call));
    gsh_gpu_await(call); /* a kernel or a stream may still have a collective on it to run */
    gsh_contexts_destroy_of(group->index);
    gsh_team_remove(call, &gsh_teams.all[group->index]);
    gsh_rma_complete_all(call);
    gsh_teams.all[group->index].group = NULL;
    gsh_group_disconnect(group);
    gsh_group_free(group);
}

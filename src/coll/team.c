#include "coll/team.h"

#include <stdlib.h>

#include "base/error.h"
#include "coll/call.h"
#include "coll/context.h"
#include "coll/gpu_teams.h"
#include "coll/provider.h"
#include "coll/small.h"
#include "coll/sync.h"
#include "heap/checks.h"
#include "heap/node.h"
#include "rma/order.h"

struct gsh_teams gsh_teams;

static void establish(size_t index, struct gsh_group group, gshmem_team_config_t config)
{
    struct gsh_team *team = &gsh_teams.all[index];
    team->group = group;
    team->group.me = gsh_group_member(&group, gsh_symmetric.me);
    team->group.is_team = true;
    team->group.team = index;
    team->group.channel = gsh_channel_open(&team->group, index);
    team->config = config;
    team->handle = index | (uintptr_t)team->generation << GSHMEMI_TEAM_INDEX_BITS;
    size_t used = __atomic_load_n(&gsh_teams.used, __ATOMIC_RELAXED);
    while (used <= index && !__atomic_compare_exchange_n(&gsh_teams.used, &used, index + 1, true,
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

void gsh_teams_open(const char *call)
{
    size_t capacity = gsh_workspaces_of(GSH_TEAM_POOL).end;
    gsh_teams = (struct gsh_teams){gsh_xcalloc(capacity, sizeof *gsh_teams.all), capacity, 0};
    struct gsh_group world = {.stride = 1, .size = gsh_symmetric.n_pes};
    struct gsh_group node = {.pes = gsh_node.pes, .stride = 1, .size = gsh_node.size};
    establish(GSH_LAST_TEAM, world, (gshmem_team_config_t){0});
    establish(GSH_WORLD_TEAM, world, (gshmem_team_config_t){0});
    establish(GSH_SHARED_TEAM, node, (gshmem_team_config_t){0});
    gsh_provider_adopt(call, gsh_team_group_at(GSH_WORLD_TEAM));
    gsh_provider_adopt(call, gsh_team_group_at(GSH_SHARED_TEAM));
}

void gsh_teams_leave_provider(const char *call)
{
    for (size_t index = 0; index < gsh_teams.used; index++)
        if (gsh_teams.all[index].handle)
            gsh_provider_forget(call, gsh_team_group_at(index));
}

void gsh_teams_close(void)
{
    for (size_t index = 0; index < gsh_teams.used; index++)
        if (gsh_teams.all[index].group.channel)
            gsh_channel_free(gsh_teams.all[index].group.channel);
    free(gsh_teams.all);
    gsh_teams = (struct gsh_teams){0};
}

static bool gpu_heap_is_open(void)
{
    return gsh_segment_backed(&gsh_symmetric.segments[GSH_SEGMENT_GPU]) > 0;
}

/* Complete after a quiet. */
static void publish(const char *call, size_t index)
{
    if (!gpu_heap_is_open() || index >= GSHMEMI_GPU_TEAMS)
        return;
    gsh_gpu_team_publish(call, &gsh_teams.all[index].group, gsh_teams.all[index].handle);
}

void gsh_teams_publish(const char *call)
{
    for (size_t index = 0; index < gsh_teams.used; index++)
        if (gsh_teams.all[index].handle)
            publish(call, index);
}

int gsh_team_explain_bad_handle(const char *call, gshmem_team_t handle)
{
    int status = gsh_check_initialized(call);
    if (status != 0)
        return status;
    if (!handle)
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "the team is SHMEM_TEAM_INVALID; only a team's members may call");
    return gsh_error(GSHMEM_ERR_INVALID, call, "team %p was destroyed, or never made",
                     (void *)handle);
}

struct gsh_collective gsh_coll_last(const char *call)
{
    return (struct gsh_collective){.call = call, .group = &gsh_teams.all[GSH_LAST_TEAM].group};
}

const struct gsh_group *gsh_team_group(const char *call, gshmem_team_t handle)
{
    const struct gsh_team *team = gsh_team_find(handle);
    if (!team)
        gsh_error_require(handle ? gsh_team_explain_bad_handle(call, handle)
                                 : gsh_check_initialized(call));
    return team ? &team->group : NULL;
}

const struct gsh_group *gsh_team_group_at(size_t index)
{
    return &gsh_teams.all[index].group;
}

gshmem_team_t gsh_team_handle_at(size_t index)
{
    return (gshmem_team_t)gsh_teams.all[index].handle;
}

int gsh_team_my_pe(const char *call, gshmem_team_t handle)
{
    const struct gsh_group *group = gsh_team_group(call, handle);
    return group ? group->me : -1;
}

int gsh_team_n_pes(const char *call, gshmem_team_t handle)
{
    const struct gsh_group *group = gsh_team_group(call, handle);
    return group ? group->size : -1;
}

int gsh_team_translate(const char *call, gshmem_team_t from, int pe, gshmem_team_t to)
{
    const struct gsh_group *source = gsh_team_group(call, from), *dest = gsh_team_group(call, to);
    if (!source || !dest || pe < 0 || pe >= source->size)
        return -1;
    return gsh_group_member(dest, gsh_group_pe(source, pe));
}

int gsh_team_get_config(const char *call, bool explain, gshmem_team_t handle, long mask,
                        gshmem_team_config_t *config)
{
    if (!gsh_team_group(call, handle))
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "the team is invalid");
    if (mask & ~GSHMEM_TEAM_NUM_CONTEXTS)
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "the mask %#lx is unknown", mask);
    if (mask && !config)
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "config is NULL");
    if (mask)
        *config = gsh_teams.all[GSH_TEAM_INDEX(handle)].config;
    return 0;
}

/* Claims one index on all who join. Returns 0 on all of the parent's PEs if that cannot be. */
static size_t agree_on_index(const struct gsh_collective *parent, bool joins)
{
    for (size_t floor = 0;;) {
        size_t mine = joins ? gsh_workspace_claim(GSH_TEAM_POOL, floor) : 0;
        struct gsh_spread indices =
            joins ? gsh_spread_of(mine) : (struct gsh_spread){UINT64_MAX, 0};
        gsh_small_compare_teams(parent, &indices, 1);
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
static int split(const struct gsh_collective *parent, bool explain, int start, int stride, int size,
                 struct gsh_team_wish wish)
{
    const struct gsh_group *whole = parent->group;
    struct gsh_group part = {.pes = whole->pes,
                             .start = whole->start + start * whole->stride,
                             .stride = size > 1 ? stride * whole->stride : 1,
                             .size = size};
    bool joins = gsh_group_member(&part, gsh_symmetric.me) >= 0;
    size_t index = agree_on_index(parent, joins);
    /* Even a shmem_ call says why, as nothing in its arguments would tell. */
    if (index == 0)
        return gsh_team_refuse(explain || whole->me == 0, GSHMEM_ERR_NO_MEMORY, parent->call,
                               "this job has room for %zu split teams at a time; destroy some",
                               gsh_teams.capacity - GSH_FIRST_SPLIT_TEAM);
    if (joins) {
        establish(index, part, wish.mask ? *wish.config : (gshmem_team_config_t){0});
        gsh_provider_adopt(parent->call, gsh_team_group_at(index));
        publish(parent->call, index);
        *wish.result = gsh_team_handle_at(index);
    }
    /* No kernel may signal a twin that is still being written. */
    if (gpu_heap_is_open())
        gsh_group_barrier(parent);
    return 0;
}

static bool is_sound(const char *call, struct gsh_team_wish wish)
{
    gsh_error_require(gsh_check_local(call, "the pointer for the new team", wish.result));
    *wish.result = GSHMEM_TEAM_INVALID;
    return wish.mask == 0 ||
           (wish.mask == GSHMEM_TEAM_NUM_CONTEXTS && wish.config && wish.config->num_contexts >= 0);
}

/* Configurations may differ between PEs, so all must learn of a bad one. */
static int begin_split(struct gsh_collective *parent, bool explain, gshmem_team_t handle,
                       bool sound, const int shape[3])
{
    const char *call = parent->call;
    if (!gsh_team_group(call, handle))
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "the parent team is invalid");
    *parent = gsh_coll_team(call, handle);
    struct gsh_spread answers[] = {gsh_spread_of((uint32_t)shape[0]),
                                   gsh_spread_of((uint32_t)shape[1]),
                                   gsh_spread_of((uint32_t)shape[2]), gsh_spread_of(sound)};
    gsh_small_compare_teams(parent, answers, GSH_COUNT_OF(answers));
    for (int i = 0; i < 3; i++)
        if (answers[i].least != answers[i].greatest)
            gsh_error_fatal(call, "the PEs ask for different teams: one passes %d, another %d",
                            (int)answers[i].least, (int)answers[i].greatest);
    if (!answers[3].least)
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call,
                               "a PE's config is NULL or negative, or its mask is unknown");
    return 0;
}

int gsh_team_split_strided(const char *call, bool explain, gshmem_team_t parent, int start,
                           int stride, int size, struct gsh_team_wish wish)
{
    struct gsh_collective all = {.call = call, .group = &gsh_empty_group};
    int status =
        begin_split(&all, explain, parent, is_sound(call, wish), (int[]){start, stride, size});
    if (status != 0)
        return status;
    int64_t last = start + ((int64_t)size - 1) * stride;
    if (size < 1 || start < 0 || start >= all.group->size || last < 0 || last >= all.group->size ||
        (stride == 0 && size > 1))
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call,
                               "start %d, stride %d and size %d do not fit a team of %d", start,
                               stride, size, all.group->size);
    return split(&all, explain, start, stride, size, wish);
}

int gsh_team_split_2d(const char *call, bool explain, gshmem_team_t parent, int xrange,
                      struct gsh_team_wish x, struct gsh_team_wish y)
{
    struct gsh_collective all = {.call = call, .group = &gsh_empty_group};
    bool x_sound = is_sound(call, x), y_sound = is_sound(call, y);
    int status = begin_split(&all, explain, parent, x_sound && y_sound, (int[]){xrange, 0, 0});
    if (status != 0)
        return status;
    if (xrange < 1)
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "xrange %d is not positive",
                               xrange);
    int size = all.group->size, width = size > 0 && size < xrange ? size : xrange;
    int column = all.group->me % width, row_start = all.group->me - column;
    status =
        split(&all, explain, row_start, 1, size - row_start < width ? size - row_start : width, x);
    if (status == 0)
        status = split(&all, explain, column, width, (size - column + width - 1) / width, y);
    if (status != 0) {
        gsh_team_destroy(call, *x.result);
        *x.result = GSHMEM_TEAM_INVALID;
    }
    return status;
}

void gsh_team_destroy(const char *call, gshmem_team_t handle)
{
    size_t index = GSH_TEAM_INDEX(handle);
    if (!gsh_team_group(call, handle))
        return;
    if (index < GSH_FIRST_SPLIT_TEAM)
        gsh_error_fatal(call, "a predefined team cannot be destroyed");
    struct gsh_channel *channel = gsh_teams.all[index].group.channel;
    gsh_error_require(gsh_channel_check_idle(call, channel));
    gsh_gpu_await(call); /* a kernel or a stream may still have a collective on it to run */
    gsh_contexts_destroy_of(index);
    gsh_teams.all[index].handle = 0;
    gsh_teams.all[index].generation++;
    publish(call, index);
    gsh_rma_complete_all(call);
    gsh_provider_forget(call, gsh_team_group_at(index));
    gsh_teams.all[index].group.channel = NULL;
    gsh_channel_close(channel);
}

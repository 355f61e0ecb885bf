#include "team/team.h"

#include <stdlib.h>

#include "base/error.h"
#include "heap/checks.h"
#include "heap/node.h"

struct gsh_teams gsh_teams;

gshmem_team_t gsh_team_add(const char *call, struct gsh_group *group, size_t index,
                           gshmem_team_config_t config)
{
    struct gsh_team *team = &gsh_teams.all[index];
    group->is_team = true;
    gsh_group_connect(group, index);
    team->group = group;
    team->config = config;
    team->handle = (gshmem_team_t)(index | (uintptr_t)team->generation << GSHMEMI_TEAM_INDEX_BITS);
    size_t used = __atomic_load_n(&gsh_teams.used, __ATOMIC_RELAXED);
    while (used <= index && !__atomic_compare_exchange_n(&gsh_teams.used, &used, index + 1, true,
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    for (size_t i = 0; i < gsh_teams.component_count; i++)
        gsh_teams.components[i]->add(call, team);
    return team->handle;
}

void gsh_team_remove(const char *call, struct gsh_team *team)
{
    team->handle = NULL;
    team->generation++;
    for (size_t i = 0; i < gsh_teams.component_count; i++)
        gsh_teams.components[i]->remove(call, team);
}

void gsh_teams_add_component(const char *call, const struct gsh_team_component *component)
{
    gsh_teams.components[gsh_teams.component_count++] = component;
    for (size_t index = 0; index < gsh_teams.used; index++)
        if (gsh_teams.all[index].handle)
            component->add(call, &gsh_teams.all[index]);
}

void gsh_teams_open(const char *call, struct gsh_group *node, struct gsh_group *rail)
{
    size_t capacity = gsh_workspaces_of(GSH_TEAM_POOL).end;
    gsh_teams.all = gsh_xcalloc(capacity, sizeof *gsh_teams.all);
    gsh_teams.capacity = capacity;
    gshmem_team_config_t none = {0};
    gsh_team_add(call, gsh_group_new(0, 1, gsh_symmetric.n_pes), GSH_LAST_TEAM, none);
    gsh_team_add(call, gsh_group_new(0, 1, gsh_symmetric.n_pes), GSH_WORLD_TEAM, none);
    gsh_team_add(call, gsh_group_of_list(gsh_node.pes, gsh_node.size), GSH_SHARED_TEAM, none);
    gsh_team_add(call, node, GSH_NODE_TEAM, none);
    gsh_team_add(call, rail, GSH_RAIL_TEAM, none);
}

void gsh_teams_close(void)
{
    for (size_t index = 0; index < gsh_teams.used; index++)
        if (gsh_teams.all[index].group)
            gsh_group_free(gsh_teams.all[index].group);
    free(gsh_teams.all);
    gsh_teams = (struct gsh_teams){0};
}

struct gsh_group *gsh_team_refuse_handle(const char *call, gshmem_team_t handle)
{
    if (gsh_check_initialized(call) != 0)
        return &gsh_no_group;
    if (!handle)
        gsh_error_report(GSHMEM_ERR_INVALID, call,
                         "the team is SHMEM_TEAM_INVALID; only a team's members may call");
    else
        gsh_error_report(GSHMEM_ERR_INVALID, call, "team %p was destroyed, or never made",
                         (void *)handle);
    return &gsh_no_group;
}

struct gsh_group *gsh_team_group(const char *call, gshmem_team_t handle)
{
    if (!handle) {
        gsh_error_require(gsh_check_initialized(call));
        return NULL;
    }
    struct gsh_group *group = gsh_team_for(call, handle);
    gsh_error_require(group == &gsh_no_group);
    return group;
}

int gsh_team_find(const char *call, bool explain, gshmem_team_t handle, struct gsh_group **group)
{
    int status = gsh_team_mistake(explain, gsh_check_initialized(call));
    if (status != 0)
        return status;
    if (!handle)
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "the team is invalid");
    *group = gsh_team_for(call, handle);
    return gsh_team_mistake(explain, *group == &gsh_no_group ? GSHMEM_ERR_INVALID : 0);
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
    struct gsh_group *group;
    int status = gsh_team_find(call, explain, handle, &group);
    if (status != 0)
        return status;
    if (mask & ~GSHMEM_TEAM_NUM_CONTEXTS)
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "the mask %#lx is unknown", mask);
    if (mask && !config)
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "config is NULL");
    if (mask)
        *config = gsh_teams.all[GSH_TEAM_INDEX(handle)].config;
    return 0;
}

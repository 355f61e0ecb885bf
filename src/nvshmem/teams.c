/* Making teams with NVSHMEM's integer handles and its configuration. */
#include <gshmem/compat/nvshmem_glue.h>

#include "base/error.h"
#include "heap/checks.h"
#include "team/rendezvous.h"
#include "team/split.h"

_Static_assert(GSHMEMI_NV_HANDLE_INDICES == 1 << GSHMEMI_TEAM_INDEX_BITS, "a handle's layout");
_Static_assert(NVSHMEMX_TEAM_SAME_MYPE_NODE == GSH_RAIL_TEAM - 1, "the predefined teams' numbers");

struct new_team {
    gshmem_team_config_t config;
    gshmem_team_t handle;
};

/* NVSHMEM's initialiser leaves a negative number of contexts, which means none. */
static struct gsh_new_team request(struct new_team *made, const nvshmem_team_config_t *config,
                                   long mask, const nvshmem_team_t *result)
{
    *made = (struct new_team){{config && config->num_contexts > 0 ? config->num_contexts : 0},
                              GSHMEM_TEAM_INVALID};
    return (struct gsh_new_team){config ? &made->config : NULL,
                                 mask & ~NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID,
                                 result ? &made->handle : NULL};
}

static void give(const char *call, const struct new_team *made, nvshmem_team_t *result)
{
    uintptr_t handle = (uintptr_t)made->handle, index = handle % GSHMEMI_NV_HANDLE_INDICES;
    uintptr_t packed = handle / GSHMEMI_NV_HANDLE_INDICES * GSHMEMI_NV_INDICES + index;
    if (index >= GSHMEMI_NV_INDICES || packed > INT32_MAX)
        gsh_error_fatal(call, "too many teams for 32-bit handles; use the gshmem_team calls");
    if (result)
        *result = (nvshmem_team_t)packed - 1;
}

int gshmemi_nv_split_strided(const char *call, nvshmem_team_t parent, int start, int stride,
                             int size, const nvshmem_team_config_t *config, long mask,
                             nvshmem_team_t *team)
{
    struct new_team made;
    int status = gsh_team_split_strided(call, true, gshmemi_nv_handle(parent), start, stride, size,
                                        request(&made, config, mask, team));
    give(call, &made, team);
    return gshmemi_nv_status(status);
}

int gshmemi_nv_split_2d(const char *call, nvshmem_team_t parent, int xrange,
                        const nvshmem_team_config_t *x_config, long x_mask, nvshmem_team_t *x_team,
                        const nvshmem_team_config_t *y_config, long y_mask, nvshmem_team_t *y_team)
{
    struct new_team x, y;
    int status = gsh_team_split_2d(call, true, gshmemi_nv_handle(parent), xrange,
                                   request(&x, x_config, x_mask, x_team),
                                   request(&y, y_config, y_mask, y_team));
    give(call, &x, x_team);
    give(call, &y, y_team);
    return gshmemi_nv_status(status);
}

int gshmemi_nv_make_team_id(const char *call, nvshmemx_team_uniqueid_t *id)
{
    gsh_error_require(gsh_check_initialized(call));
    if (!id)
        return gsh_error(NVSHMEMX_ERROR_INVALID_VALUE, call, "the pointer for the id is NULL");
    *id = gsh_rendezvous_new_id();
    return NVSHMEMX_SUCCESS;
}

int gshmemi_nv_team_init(const char *call, nvshmem_team_t *team,
                         const nvshmem_team_config_t *config, long mask, int size, int rank)
{
    if (!config || !team)
        return gsh_error(NVSHMEMX_ERROR_INVALID_VALUE, call, "%s is NULL",
                         team ? "config, which holds the team's id," : "the pointer for the team");
    struct new_team made;
    int status = gsh_team_create_by_id(call, config->uniqueid, rank, size,
                                       request(&made, config, mask, team));
    give(call, &made, team);
    return gshmemi_nv_status(status);
}

void gshmemi_nv_get_config(const char *call, nvshmem_team_t team, nvshmem_team_config_t *config)
{
    gshmem_team_config_t ours;
    if (team == NVSHMEM_TEAM_INVALID)
        return;
    if (!config)
        gsh_error_fatal(call, "config is NULL");
    gsh_error_require(
        gsh_team_get_config(call, true, gshmemi_nv_handle(team), GSHMEM_TEAM_NUM_CONTEXTS, &ours));
    *config = (nvshmem_team_config_t)NVSHMEM_TEAM_CONFIG_INITIALIZER;
    config->num_contexts = ours.num_contexts;
}

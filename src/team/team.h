/* The table of teams. A team has one index on all its members, which places its workspace in the
 * control segment and its copy for kernels in the GPU heap. A handle adds a generation to the
 * index, so a stale one is caught. */
#ifndef GSH_TEAM_TEAM_H
#define GSH_TEAM_TEAM_H

#include "team/group.h"

#define GSH_TEAM_INDEX(handle) ((uintptr_t)(handle) % (1u << GSHMEMI_TEAM_INDEX_BITS))

struct gsh_team {
    gshmem_team_t handle; /* NULL unless it is live */
    struct gsh_group *group;
    gshmem_team_config_t config;
    uint32_t generation;
};

/* A higher layer that keeps something for each team, as UCC and the GPU's collectives do. Both
 * calls are collective over the team, and what they put is complete after the next quiet. */
struct gsh_team_component {
    void (*add)(const char *call, const struct gsh_team *team);
    void (*remove)(const char *call, const struct gsh_team *team);
};

extern GSH_HIDDEN struct gsh_teams {
    struct gsh_team *all; /* untouched beyond `used`, so it costs no memory there */
    size_t capacity, used;
    const struct gsh_team_component *components[2];
    size_t component_count;
} gsh_teams;

/* Makes the predefined teams, and takes over the groups of two. */
void gsh_teams_open(const char *call, struct gsh_group *node, struct gsh_group *rail);
void gsh_teams_close(void);

/* Collective over the job. The component gets the live teams now, and later ones as they come. */
void gsh_teams_add_component(const char *call, const struct gsh_team_component *component);

/* Takes over the group, and connects it to a workspace that its members have claimed. */
gshmem_team_t gsh_team_add(const char *call, struct gsh_group *group, size_t index,
                           gshmem_team_config_t config);
void gsh_team_remove(const char *call, struct gsh_team *team);

struct gsh_group *gsh_team_refuse_handle(const char *call, gshmem_team_t handle);

/* A live team's group. For any other handle, it prints what is wrong and gives gsh_no_group. */
GSH_INLINE struct gsh_group *gsh_team_for(const char *call, gshmem_team_t handle)
{
    size_t index = GSH_TEAM_INDEX(handle);
    if (GSH_LIKELY(handle && index < gsh_teams.capacity && gsh_teams.all[index].handle == handle))
        return gsh_teams.all[index].group;
    return gsh_team_refuse_handle(call, handle);
}

/* The same, but the invalid team gives NULL, and any other bad handle ends the job. */
struct gsh_group *gsh_team_group(const char *call, gshmem_team_t handle);

/* For routines that return a status: 0 and the group, or what gsh_team_refuse or gsh_team_mistake
 * gives. */
int gsh_team_find(const char *call, bool explain, gshmem_team_t handle, struct gsh_group **group);

/* The standard's routines. `explain` is for their gshmem_ names, which print and return every
 * failure. */
int gsh_team_my_pe(const char *call, gshmem_team_t handle);
int gsh_team_n_pes(const char *call, gshmem_team_t handle);
int gsh_team_translate(const char *call, gshmem_team_t from, int pe, gshmem_team_t to);
int gsh_team_get_config(const char *call, bool explain, gshmem_team_t handle, long mask,
                        gshmem_team_config_t *config);

/* For failures that the standard defines: shmem_ calls return them silently. */
#define gsh_team_refuse(explain, status, call, ...)                                                \
    ((explain) ? gsh_error(status, call, __VA_ARGS__) : (status))

/* For the status of a check that has printed any other mistake: shmem_ calls end the job. */
#define gsh_team_mistake(explain, status) ((explain) ? (status) : gsh_error_require(status))

#endif

/* Teams. A team has one index on all its members, which places its workspace in the control segment
 * and its twin for kernels in the GPU heap. A handle adds a generation, so a stale one is caught.
 * A handle that is neither valid nor the invalid constant ends the job. */
#ifndef GSH_COLL_TEAM_H
#define GSH_COLL_TEAM_H

#include "coll/group.h"

#define GSH_TEAM_INDEX(handle) ((uintptr_t)(handle) % (1u << GSHMEMI_TEAM_INDEX_BITS))

struct gsh_team {
    uintptr_t handle; /* 0 unless it is live */
    struct gsh_group group;
    gshmem_team_config_t config;
    uint32_t generation;
};

extern GSH_HIDDEN struct gsh_teams {
    struct gsh_team *all; /* untouched beyond `used`, so it costs no memory there */
    size_t capacity, used;
} gsh_teams;

/* Collective over the job. */
void gsh_teams_open(const char *call);
void gsh_teams_leave_provider(const char *call);
void gsh_teams_close(void);

/* Writes the existing teams to a GPU heap that has just opened. Later ones follow by themselves. */
void gsh_teams_publish(const char *call);

/* NULL unless the handle is that of a live team. */
GSH_INLINE const struct gsh_team *gsh_team_find(gshmem_team_t handle)
{
    size_t index = GSH_TEAM_INDEX(handle);
    return handle && index < gsh_teams.capacity && gsh_teams.all[index].handle == (uintptr_t)handle
               ? &gsh_teams.all[index]
               : NULL;
}

/* Prints what is wrong with it, and returns a status. */
int gsh_team_explain_bad_handle(const char *call, gshmem_team_t handle);

/* Begins a collective on a team. */
GSH_INLINE struct gsh_collective gsh_coll_team(const char *call, gshmem_team_t handle)
{
    const struct gsh_team *team = gsh_team_find(handle);
    return (struct gsh_collective){
        .call = call,
        .status = GSH_LIKELY(team) ? 0 : gsh_team_explain_bad_handle(call, handle),
        .group = team ? &team->group : &gsh_empty_group};
}

/* All PEs, in a workspace of their own, so that finalize cannot pair up with a program's barrier.
 */
struct gsh_collective gsh_coll_last(const char *call);

/* NULL for the invalid team. */
const struct gsh_group *gsh_team_group(const char *call, gshmem_team_t handle);
/* For a live team. */
const struct gsh_group *gsh_team_group_at(size_t index);
gshmem_team_t gsh_team_handle_at(size_t index);

/* The standard's routines. With `explain`, one that returns a failure also prints why. */
int gsh_team_my_pe(const char *call, gshmem_team_t handle);
int gsh_team_n_pes(const char *call, gshmem_team_t handle);
int gsh_team_translate(const char *call, gshmem_team_t from, int pe, gshmem_team_t to);
int gsh_team_get_config(const char *call, bool explain, gshmem_team_t handle, long mask,
                        gshmem_team_config_t *config);

struct gsh_team_wish {
    const gshmem_team_config_t *config;
    long mask;
    gshmem_team_t *result;
};
int gsh_team_split_strided(const char *call, bool explain, gshmem_team_t parent, int start,
                           int stride, int size, struct gsh_team_wish wish);
int gsh_team_split_2d(const char *call, bool explain, gshmem_team_t parent, int xrange,
                      struct gsh_team_wish x, struct gsh_team_wish y);
void gsh_team_destroy(const char *call, gshmem_team_t handle);

/* For failures that the standard defines: shmem_ calls return them silently. */
#define gsh_team_refuse(explain, status, call, ...)                                                \
    ((explain) ? gsh_error(status, call, __VA_ARGS__) : (status))

#endif

/* Making and destroying teams. Each call is collective. */
#ifndef GSH_TEAM_SPLIT_H
#define GSH_TEAM_SPLIT_H

#include "team/team.h"

struct gsh_new_team {
    const gshmem_team_config_t *config;
    long mask;
    gshmem_team_t *result;
};

int gsh_team_split_strided(const char *call, bool explain, gshmem_team_t handle, int start,
                           int stride, int size, struct gsh_new_team team);
int gsh_team_split_2d(const char *call, bool explain, gshmem_team_t handle, int xrange,
                      struct gsh_new_team x, struct gsh_new_team y);
/* Collective over the members alone. They give the list of their PEs, or an id from
 * gsh_rendezvous_new_id. */
int gsh_team_create(const char *call, const int *pes, int size, struct gsh_new_team team);
int gsh_team_create_by_id(const char *call, uint64_t id, int rank, int size,
                          struct gsh_new_team team);
void gsh_team_destroy(const char *call, gshmem_team_t handle);

#endif

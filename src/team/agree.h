/* The library's own small collectives, for start-up, allocation and splits. Each is also a sync,
 * and ends the job if the group is in use. */
#ifndef GSH_TEAM_AGREE_H
#define GSH_TEAM_AGREE_H

#include "team/team.h"

/* The least and greatest of the members' values. */
struct gsh_minmax {
    uint64_t least, greatest;
};

static inline struct gsh_minmax gsh_minmax_of(uint64_t value)
{
    return (struct gsh_minmax){value, value};
}

/* Makes each pair of `out` cover those of both arrays. */
void gsh_minmax_widen(void *out, const void *left, const void *right, size_t count);

static inline struct gsh_group *gsh_world(void)
{
    return gsh_teams.all[GSH_WORLD_TEAM].group;
}

/* Claims the group for an agreement about `count` values, and announces that. With the subject in
 * its signature, a split cannot pair up with an allocation. */
void gsh_agreement_begin(const char *call, struct gsh_group *group, enum gsh_subject subject,
                         size_t count);

/* Widens each of up to 64 pairs to cover all members'. The first is for a call under way. */
void gsh_barrier_minmax(struct gsh_group *group, struct gsh_minmax *pairs, size_t count);
void gsh_group_minmax(const char *call, struct gsh_group *group, enum gsh_subject subject,
                      struct gsh_minmax *pairs, size_t count);
void gsh_world_minmax(const char *call, struct gsh_minmax *pairs, size_t count);

/* Whether all PEs bring the same value. */
bool gsh_world_agrees(const char *call, uint64_t value);

void gsh_group_sync(const char *call, struct gsh_group *group);
/* Completes this PE's transfers first. */
void gsh_group_barrier(const char *call, struct gsh_group *group);

#endif

/* How PEs that share no team yet find each other and agree, with no help from the other PEs. Each
 * PE has a sparse table in its control segment, with an entry for every other. */
#ifndef GSH_TEAM_RENDEZVOUS_H
#define GSH_TEAM_RENDEZVOUS_H

#include "team/agree.h"

enum { GSH_RENDEZVOUS_PAIRS = 3 };

/* As gsh_group_minmax, for a group without a workspace. A PE makes one such call at a time. */
void gsh_rendezvous_minmax(const char *call, const struct gsh_group *group,
                           struct gsh_minmax *pairs, size_t count);

/* For members that know only their ranks and an id, which any PE has made. The second call fills
 * in their PEs, by rank. Once all have returned from it, each must leave before the id is reused.
 * Mistakes end the job. */
uint64_t gsh_rendezvous_new_id(void);
void gsh_rendezvous_find(const char *call, uint64_t id, int rank, int size, int *pes);
void gsh_rendezvous_leave(const char *call, uint64_t id);

#endif

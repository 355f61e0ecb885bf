/* Starting and stopping this layer. */
#ifndef GSH_TEAM_START_UP_H
#define GSH_TEAM_START_UP_H

/* Collective over the job, once messages flow: finds each PE's node, and makes the first teams. */
void gsh_groups_start(const char *call);
void gsh_groups_stop(void);

#endif

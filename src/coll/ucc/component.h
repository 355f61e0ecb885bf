/* UCC's collectives in place of ours, on request: GSHMEM_COLL=ucc. */
#ifndef GSH_COLL_UCC_COMPONENT_H
#define GSH_COLL_UCC_COMPONENT_H

#include "base/wait.h"
#include "coll/call.h"

/* Reads the settings and loads the module, before the network does: the two must share one UCX. */
void gsh_ucc_load(const char *call);

/* Both are collective over the job. In between, a team that UCC serves has `ucc` on all members. */
void gsh_ucc_open(const char *call);
void gsh_ucc_close(const char *call);
/* For a job that has failed. Closing would need the peers. */
void gsh_ucc_abandon(void);

/* Runs a call that has been announced. Returns false, on all members, if UCC will not. */
bool gsh_ucc_run(const struct gsh_call *call);

bool gsh_ucc_syncs(const struct gsh_group *team);
/* As gsh_barrier_within, where gsh_ucc_syncs. */
bool gsh_ucc_sync_within(struct gsh_group *team, struct gsh_wait *timed);

#endif

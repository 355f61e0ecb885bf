/* Bootstrap: learning who is in the job, and exchanging addresses before any transport works.
 * There are two methods: a launcher's PMIx (pmix.c), and a unique id as in NCCL (id_wire.h).
 * A process with neither is a job of one PE.
 * Calls that return a status print its cause. Other failures end the job. */
#ifndef GSH_BOOTSTRAP_BOOTSTRAP_H
#define GSH_BOOTSTRAP_BOOTSTRAP_H

#include "bootstrap/method.h"

/* The PE that a launcher has made this process, before connecting to it; 0 without one. */
int gsh_bootstrap_launched_pe(void);

/* Returns the job that this process is in, and joins the launcher's if it is in none. */
const struct gsh_job *gsh_bootstrap_open(const char *call);

int gsh_bootstrap_make_id(const char *call, gshmem_unique_id_t *id);

/* Collective. These join a job of the caller's making, or fail and change nothing. Until it is
 * left, a PE that dies in it ends this process. */
int gsh_bootstrap_join_by_id(const char *call, const gshmem_unique_id_t *id, int rank, int size);
int gsh_bootstrap_join_by_allgather(const char *call, int rank, int size,
                                    gshmem_allgather_t allgather, void *argument);

/* Leaves the job at finalize. The connection to a launcher stays, for a later init. */
void gsh_bootstrap_leave(void);

/* Tells the job that this process ends in good order. */
void gsh_bootstrap_close(void);

/* Collective. Publishes this PE's bytes, and returns the round to look them up by. */
int gsh_bootstrap_allgather(const char *call, const void *data, size_t bytes);

/* Returns a copy, to be freed, of what a PE published. Any thread may call it. */
void *gsh_bootstrap_lookup(int round, int pe, size_t *bytes);

/* A barrier that needs none of our transports. Launchers can hang if the job is aborted while a
 * PE is in here or in an allgather, so only start-up and shutdown use them. */
void gsh_bootstrap_barrier(const char *call);

/* Tells the other PEs that the job has failed, if that leaves them running. It does not wait. */
void gsh_bootstrap_report_failure(void);

/* Asks for every PE to be ended with the status. It may return. */
void gsh_bootstrap_abort(int status);

#endif

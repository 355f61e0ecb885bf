/* Drives the slow path. One thread per PE serves peers and kernels, so a PE that is computing
 * still answers; a thread that waits in the library does the work itself. */
#ifndef GSH_TRANSPORT_PROGRESS_H
#define GSH_TRANSPORT_PROGRESS_H

#include "transport/worker.h"

/* Both are collective over the job. Closing follows a quiet on all contexts and a barrier. */
void gsh_progress_open(const char *call);
void gsh_progress_close(const char *call);

/* Starts serving the FIFOs and the inbox. */
void gsh_progress_attach_gpu(struct gshmemi_pinned *pinned, const char *call_names);

/* When what the lock's holder has queued goes out. */
enum gsh_departure {
    GSH_AT_ONCE,
    GSH_UNLESS_IN_A_RUN, /* operations that come faster than packets can be sent share packets */
    GSH_WITH_THE_NEXT    /* the caller soon locks again */
};

void gsh_progress_lock(struct gsh_worker *worker);
void gsh_progress_unlock(struct gsh_worker *worker, enum gsh_departure departure);

/* Has every other PE flush its output and exit with the status. Keeps the main lock for ever. */
void gsh_progress_end_job(int status);

#endif

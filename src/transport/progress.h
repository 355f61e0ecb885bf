/* Asynchronous progress: who polls the workers, and when queued messages leave. One thread per PE
 * serves peers and kernels, so that a PE that computes still answers. A thread that waits in the
 * library does that work itself, sooner, and the progress thread stands back meanwhile. */
#ifndef GSH_TRANSPORT_PROGRESS_H
#define GSH_TRANSPORT_PROGRESS_H

#include "transport/network.h"
#include "transport/worker.h"

/* Both are collective over the job. Closing follows a quiet on all contexts and a barrier. */
void gsh_progress_open(const char *call, gsh_gpu_attacher *attach_gpu);
/* With `seal`, other threads may still be in the library. They never get a worker again. */
void gsh_progress_close(const char *call, bool seal);

/* What serves kernels' requests. Each is called with the main worker's lock. */
struct gsh_progress_client {
    bool (*serve)(void);             /* returns whether there was anything to do */
    bool (*idle)(void);              /* nothing that it has begun is incomplete */
    bool (*heard_from_kernel)(void); /* since the last call */
};

/* Starts serving the inbox and the client, until progress is closed. */
void gsh_progress_attach_gpu(struct gshmemi_pinned *pinned,
                             const struct gsh_progress_client *client);

/* For the program's threads. What they have queued leaves when the urgency says, and the progress
 * thread sees to anything that is left behind. */
void gsh_progress_lock(struct gsh_worker *worker);
void gsh_progress_unlock(struct gsh_worker *worker, enum gsh_urgency urgency);

/* Has every other PE flush its output and exit with the status, and keeps the main worker's lock
 * for ever. False if that lock does not come in the time given, or some PE does not answer. */
bool gsh_progress_end_job(int status, uint64_t nanoseconds);

/* For a job that has failed: stops the thread, and then closes without the peers. */
void gsh_progress_stop(void);
void gsh_progress_abandon(void);

#endif

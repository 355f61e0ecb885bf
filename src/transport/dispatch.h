/* Opens and closes the transports, and hands each packet that arrives to the target, if it has
 * requests, or to the origin. Callers hold the worker's lock. */
#ifndef GSH_TRANSPORT_DISPATCH_H
#define GSH_TRANSPORT_DISPATCH_H

#include "transport/network.h"
#include "transport/worker.h"

/* Both are collective over the job. No other thread makes progress meanwhile. */
void gsh_dispatch_open(const char *call, gsh_gpu_attacher *attach_gpu);
void gsh_dispatch_close(const char *call);

/* Checks and consumes bytes that have arrived at a worker. */
void gsh_dispatch_deliver(struct gsh_worker *worker, const void *packet, size_t bytes);

/* Receives, executes and sends what it can. Returns whether that was anything. */
bool gsh_dispatch_move(struct gsh_worker *worker);

/* Closes without the peers. UCX may have been left in the middle of a call, so its workers are
 * never touched again, and keep their descriptors. */
void gsh_dispatch_abandon(void);

#endif

/* Moves a worker's packets, and brings each that arrives to the target or the origin.
 * Callers hold the worker's lock. */
#ifndef GSH_TRANSPORT_DISPATCH_H
#define GSH_TRANSPORT_DISPATCH_H

#include "transport/worker.h"

/* Collective over the job. */
void gsh_dispatch_open(const char *call);
void gsh_dispatch_close(void);

/* Checks and consumes bytes that have arrived at a worker. */
void gsh_dispatch_deliver(void *worker, const void *packet, size_t bytes);

/* Receives, executes and sends what it can. Returns whether that was anything. */
bool gsh_dispatch_move(struct gsh_worker *worker);

/* True if the worker has nothing left to send. */
bool gsh_dispatch_sent_all(const struct gsh_worker *worker);

#endif

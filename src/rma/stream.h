/* One-sided calls on CUDA streams. Each checks its arguments, enqueues its work and
 * returns, so it can be captured in a graph. On a mistake it prints the cause, enqueues nothing and
 * returns a status. The local side may be any memory; it is used when the stream gets there. */
#ifndef GSH_RMA_STREAM_H
#define GSH_RMA_STREAM_H

#include <limits.h>

#include "base/word.h"
#include "commands.h"
#include "gpu/launch.h"
#include "rma/await.h"
#include "rma/strided.h"

/* In place of a PE: its context was bad, and that has been printed. */
#define GSH_REFUSED_PE INT_MIN

int gsh_stream_transfer(struct gsh_stream_call call, enum gshmemi_op direction, void *dest,
                        const void *source, struct gsh_strides strides, int pe);
int gsh_stream_put_signal(struct gsh_stream_call call, void *dest, const void *source, size_t bytes,
                          uint64_t *sig_addr, uint64_t signal, int sig_op, int pe);
int gsh_stream_update(struct gsh_stream_call call, enum gshmemi_op op, void *dest,
                      const void *operand, unsigned width, int pe);
int gsh_stream_quiet(struct gsh_stream_call call);

/* One value is read at once. `status` and a vector of values are read by the kernel. */
int gsh_stream_wait(struct gsh_stream_call call, const struct gsh_wait_set *set);

#endif

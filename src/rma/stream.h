/* One-sided calls on CUDA streams. Each checks its arguments, enqueues its work and
 * returns, so it can be captured in a graph. On a mistake it prints the cause, enqueues nothing and
 * returns a status. The local side may be any memory; it is used when the stream gets there. */
#ifndef GSH_RMA_STREAM_H
#define GSH_RMA_STREAM_H

#include <limits.h>

#include "base/gpu.h"
#include "commands.h"
#include "rma/await.h"
#include "rma/strided.h"
#include "rma/word.h"

struct gsh_stream_call {
    const char *name;
    unsigned number; /* among the kernels' calls */
    struct CUstream_st *stream;
};

/* In place of a PE: its context was bad, and that has been printed. */
#define GSH_REFUSED_PE INT_MIN

/* Whether kernels can run, and whether the stream is one of the attached GPU's. */
int gsh_stream_check_gpu(const char *call);
int gsh_stream_check(struct gsh_stream_call call);

/* The threads of a block that moves data. */
enum { GSH_GRID_THREADS = 256 };

/* A failure after the first launch of a call would leave it half done, and ends the job. */
int gsh_stream_launch(struct gsh_stream_call call, bool is_first, enum gsh_gpu_kernel kernel,
                      unsigned blocks, unsigned threads, void *command);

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

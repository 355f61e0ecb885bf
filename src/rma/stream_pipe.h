/* Send and receive on streams, with the eager protocol of pipe.c. Their pipes lie in the GPU heap,
 * so that data goes from GPU to GPU and graphs replay. A pipe is cut into stripes, each of which
 * one block drives at either end (kernels/run_pipe.cuh). */
#ifndef GSH_RMA_STREAM_PIPE_H
#define GSH_RMA_STREAM_PIPE_H

#include "rma/exchange.h"
#include "rma/stream.h"

size_t gsh_stream_pipes_bytes(void);

/* Takes that much of the GPU heap, at the same offset on all PEs. */
void gsh_stream_pipes_open(char *memory);

/* A put sends, and a get receives. */
int gsh_stream_pipe(struct gsh_stream_call call, enum gshmemi_op direction, void *buffer,
                    size_t bytes, int pe);

int gsh_stream_exchange(struct gsh_stream_call call, GSH_EXCHANGE_PARAMETERS);

/* For a further set of pipes. Their counters come first, and then that much room for slots. */
size_t gsh_stream_pipes_head_bytes(void);
struct gsh_pipe_command gsh_stream_pipes_lay_out(char *memory, size_t room);

#endif

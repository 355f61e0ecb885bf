/* GSHMEM_GPUDIRECT: bulk transfers that hand GPU memory to UCX. Signals, atomics and what kernels
 * post still go through the inbox. Any of these may make CUDA calls. */
#ifndef GSH_TRANSPORT_GPUDIRECT_H
#define GSH_TRANSPORT_GPUDIRECT_H

#include "heap/segments.h"
#include "transport/route.h"

/* Registers a new chunk of the GPU heap, since the progress thread must not when a peer asks. */
void gsh_gpudirect_add_chunk(const char *call, size_t start, size_t end);

/* Between a local buffer on the GPU and a PE's memory. Moves the start of the range, and returns
 * its length: 0 without GPUDirect. It blocks. */
size_t gsh_gpudirect_move(const char *call, bool put, struct gsh_place place, char *local,
                          size_t bytes, gsh_route route);

#endif

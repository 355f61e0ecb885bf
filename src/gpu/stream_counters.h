/* Words in GPU memory on which the blocks of a launch count themselves, so that the last one knows.
 * Each is zero between launches. Launches that can overlap need different ones: a stream keeps its
 * own, and so does each captured launch. CUDA tells of neither's end, so they can run out. */
#ifndef GSH_GPU_STREAM_COUNTERS_H
#define GSH_GPU_STREAM_COUNTERS_H

#include "driver/gpu.h"

enum { GSH_STREAM_COUNTERS = 4096 };

/* That many zeroed words. */
void gsh_stream_counters_open(uint32_t *words);

/* For the next launch on the stream. NULL if none is left. */
uint32_t *gsh_stream_counter(struct CUstream_st *stream);

#endif

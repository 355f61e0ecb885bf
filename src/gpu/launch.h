/* Launching the library's kernels on a stream of the program's. */
#ifndef GSH_GPU_LAUNCH_H
#define GSH_GPU_LAUNCH_H

#include "driver/gpu.h"

struct gsh_stream_call {
    const char *name;
    unsigned number; /* among the kernels' calls */
    struct CUstream_st *stream;
};

/* Whether kernels can run, and whether the stream is one of the attached GPU's. */
int gsh_stream_check_gpu(const char *call);
int gsh_stream_check(struct gsh_stream_call call);
int gsh_stream_identify(struct gsh_stream_call call, struct gsh_stream_id *found);

/* The threads of a block that moves data. */
enum { GSH_GRID_THREADS = 256 };

/* A failure after the first launch of a call would leave it half done, and ends the job. */
int gsh_stream_launch(struct gsh_stream_call call, bool is_first, enum gsh_gpu_kernel kernel,
                      unsigned blocks, unsigned threads, void *command);

/* Zeroed words in GPU memory, on which a launch's blocks count themselves so that the last one can
 * signal. Launches that may overlap need different ones: each stream keeps its own, and so does
 * each captured launch. CUDA tells of neither's end, so they can run out. */
enum { GSH_STREAM_COUNTERS = 4096 };
void gsh_stream_counters_open(uint32_t *words);
/* For the next launch on the stream. NULL if none is left. */
uint32_t *gsh_stream_counter(struct CUstream_st *stream);

#endif

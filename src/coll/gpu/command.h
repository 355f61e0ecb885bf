/* From a call to the argument and the grid of one of the library's kernels. */
#ifndef GSH_COLL_GPU_COMMAND_H
#define GSH_COLL_GPU_COMMAND_H

#include "coll/call.h"

enum { GSH_WARP = 32 };

struct gsh_grid {
    unsigned blocks, threads;
};

/* The call's arguments and members, without an algorithm. */
struct gsh_collective_command gsh_gpu_command(const struct gsh_call *call);

bool gsh_buffers_are_in_gpu_heap(const struct gsh_call *call);

struct gsh_grid gsh_grid_for_ll(const struct gsh_collective_command *command);
struct gsh_grid gsh_grid_for_moves(const struct gsh_collective_command *command,
                                   size_t most_blocks);
/* For a launch that waits for nobody. */
struct gsh_grid gsh_grid_for_whole_gpu(const struct gsh_collective_command *command);

/* For a call on the host: computes this PE's slice of a reduction with a kernel. False if that
 * cannot be: the buffers or the members' heaps are out of the GPU's reach, or it lacks the type. */
bool gsh_gpu_reduce_slice(const struct gsh_call *call);

#endif

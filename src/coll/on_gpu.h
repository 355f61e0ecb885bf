/* Collectives that the library's kernels run. Streams and the program's kernels share a team's
 * flags in the GPU heap; the host has its own. */
#ifndef GSH_COLL_ON_GPU_H
#define GSH_COLL_ON_GPU_H

#include "coll/group.h"

/* Turns a call that is beginning into one for a stream. */
struct gsh_collective gsh_coll_on_stream(struct gsh_collective collective,
                                         struct gsh_stream_call stream);

/* Enqueues a call whose arguments have passed their checks. The group's fields may be left out. */
int gsh_coll_enqueue(const struct gsh_collective *collective,
                     struct gsh_collective_command command);

/* Computes this PE's slice of a reduction with a kernel that waits for nothing. False if that
 * cannot be: the buffers or the members' heaps are out of the GPU's reach, or it lacks the type. */
bool gsh_coll_reduce_slice_on_gpu(const struct gsh_collective *collective,
                                  struct gsh_collective_command command);

#endif

/* Collectives that the library's kernels run. Streams and the program's kernels share a team's
 * pSync in the GPU heap; the host has its own. */
#ifndef GSH_COLL_ON_GPU_H
#define GSH_COLL_ON_GPU_H

#include <gshmem/abi/state.h>

#include "coll/group.h"

/* Collective over the job. Fills in how the PEs lie on their nodes, which decides the algorithms.
 */
void gsh_coll_survey_nodes(const char *call, struct gshmemi_state *state);

/* Where kernels find a team, in GPU memory. */
struct gshmemi_team *gsh_coll_twin(size_t index);

/* Fills in the same for a team's twin. */
void gsh_coll_plan_team(const struct gsh_group *group, struct gshmemi_team *twin);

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

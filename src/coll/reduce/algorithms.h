/* The reductions for large vectors. Each is described in its file. */
#ifndef GSH_COLL_REDUCE_ALGORITHMS_H
#define GSH_COLL_REDUCE_ALGORITHMS_H

#include "coll/call.h"

void gsh_reduce_whole(const struct gsh_call *call);
void gsh_reduce_by_slices(const struct gsh_call *call);
void gsh_reduce_by_ring(const struct gsh_call *call);

#endif

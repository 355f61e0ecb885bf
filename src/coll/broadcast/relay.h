/* Broadcast by relay: the root sends to one member of each other node, and the rest copy from it.
 *   1. Barrier: the source is ready, and every dest is free.
 *   2. The data passes from node to node, with a notification after each put.
 *      tree:  down a binomial tree. For n nodes, log n steps of the whole length.
 *      chain: along a pipeline, in f fragments. n - 1 + f steps of a fragment.
 *   3. A barrier on the node says that its relay has the data. The others copy it in parallel.
 *   4. The relay waits until they have, since its caller may then overwrite the buffer. */
#ifndef GSH_COLL_BROADCAST_RELAY_H
#define GSH_COLL_BROADCAST_RELAY_H

#include "coll/call.h"

void gsh_broadcast_by_tree(const struct gsh_call *call);
void gsh_broadcast_by_chain(const struct gsh_call *call);

/* Enough fragments to keep every link of the chain busy for most of the time. */
static inline size_t gsh_chain_fragment(const struct gsh_call *call)
{
    size_t fragments = 4 * (size_t)call->group->nodes;
    return gsh_max(gsh_round_up(call->bytes / fragments, 4 * GSH_KIB), 128 * GSH_KIB);
}

#endif

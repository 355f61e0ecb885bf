/* Ring allgather across nodes, with one ring on each rail (team/topology.h).
 *   1. Each node has some spans of dest complete. Its member on the rail puts them to the next.
 *   2. In each further step, it passes on what came in the step before, and copies that to the
 *      other members on its node.
 * For n nodes it takes n - 1 steps, and each byte enters a node once. A span has one writer on each
 * PE, and a step begins when the previous node's notification says that its spans are there. */
#ifndef GSH_COLL_RING_H
#define GSH_COLL_RING_H

#include "coll/direct.h"

/* A span of dest that a node has for this PE's rail. With r rails, rail j also carries the blocks
 * of ranks j + r, j + 2r and so on, one in each *turn*. The span is empty after a node's last. */
typedef struct gsh_span gsh_rail_span(const struct gsh_call *call, int node, int turn);

void gsh_ring_allgather(const struct gsh_call *call, gsh_rail_span *span_of, int turns);

/* This PE's neighbour on its rail, at distance 1 or -1. */
static inline int gsh_rail_neighbour(const struct gsh_group *group, int distance)
{
    return gsh_member_at(group, gsh_node_after(group, distance), group->rank);
}

/* The turns that the fullest node needs. */
static inline int gsh_rail_turns(const struct gsh_group *group)
{
    return (group->most_ranks + group->rails - 1) / group->rails;
}

/* The member whose block this PE's rail carries in a turn, or -1. */
static inline int gsh_rail_member(const struct gsh_group *group, int node, int turn)
{
    int rank = group->rank + turn * group->rails;
    return rank < gsh_ranks_on(group, node) ? gsh_member_at(group, node, rank) : -1;
}

/* That member's block. */
gsh_rail_span gsh_rail_block;

#endif

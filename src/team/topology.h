/* How a group's members lie on the nodes. Nodes are numbered in the order of their first members.
 * A member's *rank* is its number on its node, and rank 0 is the node's *leader*. *Rail* j consists
 * of rank j of every node, so there are as many rails as the smallest node has members. Large
 * collectives run one ring on each rail, which spreads the network's work over a node's PEs. */
#ifndef GSH_TEAM_TOPOLOGY_H
#define GSH_TEAM_TOPOLOGY_H

#include "team/group.h"

/* Takes over a table with a number below `nodes` for each PE's node. Without one, all share one. */
void gsh_topology_set_nodes(int *table, int nodes);

void gsh_topology_fill(struct gsh_group *group);

/* The greatest n for which members 0 to n - 1 share a node, and so do the next n, and so on. */
int gsh_topology_aligned_run(const struct gsh_group *group);

int gsh_node_of_member(const struct gsh_group *group, int member);

static inline int gsh_ranks_on(const struct gsh_group *group, int node)
{
    return group->node_starts[node + 1] - group->node_starts[node];
}

static inline int gsh_member_at(const struct gsh_group *group, int node, int rank)
{
    return group->by_node[group->node_starts[node] + rank];
}

/* The node so many places after this PE's, round the ring. The distance may be negative. */
static inline int gsh_node_after(const struct gsh_group *group, int distance)
{
    return (group->node + distance + group->nodes) % group->nodes;
}

#endif

/* How a group's members lie on the nodes. Nodes are numbered in the order of their first members,
 * who lead them. Lane j consists of the j-th member of each node; there are as many lanes as the
 * smallest node has members. Large collectives run one ring in each lane. */
#ifndef GSH_COLL_LAYOUT_H
#define GSH_COLL_LAYOUT_H

#include "coll/group.h"

struct gsh_layout {
    int nodes, lanes;
    int most_local; /* members on the fullest node */
    int node, rank; /* this PE's node, and its number there */
    int *first;     /* for each node and for the end: where its members start in `members` */
    int *members;
};

/* Takes over a table with a number below `nodes` for each PE's node. Without one, all share one. */
void gsh_layout_set_nodes(int *table, int nodes);

struct gsh_layout gsh_layout_of(const struct gsh_group *group);
/* As if each member had a node to itself. */
struct gsh_layout gsh_layout_apart(const struct gsh_group *group);
void gsh_layout_free(struct gsh_layout *layout);

/* The longest run of which each aligned one shares a node; the last may be shorter. */
int gsh_layout_aligned_run(const struct gsh_group *group);

int gsh_layout_node_of(const struct gsh_layout *layout, const struct gsh_group *group, int member);

static inline int gsh_layout_count(const struct gsh_layout *layout, int node)
{
    return layout->first[node + 1] - layout->first[node];
}

static inline int gsh_layout_member(const struct gsh_layout *layout, int node, int rank)
{
    return layout->members[layout->first[node] + rank];
}

/* The node so many places after this PE's on the ring; the distance may be negative. */
static inline int gsh_layout_after(const struct gsh_layout *layout, int distance)
{
    return (layout->node + distance + layout->nodes) % layout->nodes;
}

#endif

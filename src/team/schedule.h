/* The steps that one PE takes in a hierarchical barrier.
 *   1. Fan-in: the members of a node signal up a tree of radix 8, to their leader.
 *   2. The leaders synchronise by recursive doubling, or up and down a binomial tree.
 *   3. Fan-out: the leader writes one slot, which its whole node reads.
 * Each PE holds a payload, which is everybody's combined after the last step. The order of
 * combining is fixed, so all members get the same bits. */
#ifndef GSH_TEAM_SCHEDULE_H
#define GSH_TEAM_SCHEDULE_H

#include <stdbool.h>

enum gsh_barrier_algorithm {
    GSH_FLAT,     /* one node: each writes its slot, and reads all the others' */
    GSH_DOUBLING, /* for n nodes: log n steps, n log n messages */
    GSH_TREE      /* 2 log n steps, 2 n messages */
};

enum gsh_action {
    GSH_SEND,           /* write the payload to this PE's slot on the node, or to a leader */
    GSH_RECEIVE,        /* replace it with the peer's */
    GSH_COMBINE_AFTER,  /* combine it with the peer's, which comes after it */
    GSH_COMBINE_BEFORE, /* or before it */
};

struct gsh_step {
    enum gsh_action action;
    bool local;
    int peer; /* a rank on the node, or another node */
    int slot; /* in the receiver's workspace, between nodes; each has one writer */
};

struct gsh_position {
    int node, nodes;
    int rank, ranks; /* on the node */
};

/* Stores the steps unless `steps` is NULL, and returns their number. */
int gsh_schedule(enum gsh_barrier_algorithm algorithm, struct gsh_position at,
                 struct gsh_step *steps);

/* The rounds between leaders, ceil(log2(nodes)). A leader has a slot for each. */
int gsh_schedule_slots(int nodes);

#endif

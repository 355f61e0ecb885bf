/* The node: the PEs that map each other's memory. They share a machine and a network namespace,
 * and allow P2P; a PE that does not is a node by itself. The lowest PE is the leader. */
#ifndef GSH_HEAP_NODE_H
#define GSH_HEAP_NODE_H

#include "bootstrap/bootstrap.h"

/* What the members must agree on before they can share a file. The smallest offer wins. */
struct gsh_node_sizes {
    size_t heap, control;
};

extern GSH_HIDDEN struct gsh_node {
    int rank, size;
    int *pes;        /* ascending */
    int machine_pes; /* all PEs on this machine, which share its memory */
    int doorbell;    /* a socket that becomes readable when a member wakes this PE */
} gsh_node;

typedef int gsh_node_create(const char *call, struct gsh_node_sizes sizes);

/* Collective over the job. Returns the node's sizes. The leader creates the node's file once it
 * knows the members and the sizes, and every member gets its descriptor. */
struct gsh_node_sizes gsh_node_open(const char *call, const struct gsh_job *job,
                                    struct gsh_node_sizes offer, gsh_node_create *create,
                                    int *file);
void gsh_node_close(void);

/* Collective over the node. Each member sends a descriptor to all others, who find it at
 * received[rank]. Two calls need a barrier between them. */
void gsh_node_exchange_fds(const char *call, int sent, int *received);

/* The same, but only the leader sends. */
void gsh_node_broadcast_fd(const char *call, int *fd);

/* The same for a few senders, through the leader, so that the connections are linear in the node's
 * size. `ranks` ascend. Member ranks[i]'s descriptor arrives at received[i], for the caller to
 * close; the leader finds -1 for its own. */
enum { GSH_NODE_MAX_FDS = 32 };
void gsh_node_allgather_fds(const char *call, const int *ranks, int count, int sent, int *received);

void gsh_node_wake(int pe);
void gsh_node_clear_doorbell(void);

#endif

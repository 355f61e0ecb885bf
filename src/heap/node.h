/* The node: the PEs that map each other's memory. They share a machine and a network namespace,
 * and allow P2P; a PE that does not is a node by itself. The lowest PE is the leader. */
#ifndef GSH_HEAP_NODE_H
#define GSH_HEAP_NODE_H

#include "bootstrap/bootstrap.h"

/* What the members must agree on before they can share a file. */
struct gsh_node_sizes {
    size_t heap, control; /* the smallest offer wins */
    size_t globals;       /* the largest does */
};

extern GSH_HIDDEN struct gsh_node {
    int rank, size;
    int *pes;        /* ascending */
    int machine_pes; /* all PEs on this machine, which share its memory */
    int doorbell;    /* a socket that becomes readable when a member wakes this PE */
} gsh_node;

enum { GSH_NODE_FILES = 2 };
typedef void gsh_node_create(const char *call, struct gsh_node_sizes sizes,
                             int files[GSH_NODE_FILES]);

/* Collective over the job. Returns the node's sizes. The leader creates the node's files once it
 * knows the members and the sizes, and every member gets their descriptors. */
struct gsh_node_sizes gsh_node_open(const char *call, const struct gsh_job *job,
                                    struct gsh_node_sizes offer, gsh_node_create *create,
                                    int files[GSH_NODE_FILES]);
void gsh_node_close(void);

/* Collective over the node. Each member sends a descriptor to all others, who find it at
 * received[rank]. Two calls need a barrier between them. */
void gsh_node_exchange_fds(const char *call, int sent, int *received);

/* The same, but only the leader sends. */
void gsh_node_broadcast_fd(const char *call, int *fd);

void gsh_node_wake(int pe);
void gsh_node_clear_doorbell(void);

#endif

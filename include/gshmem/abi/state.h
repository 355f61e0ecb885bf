/* What a module knows of its job. */
#ifndef GSHMEM_ABI_STATE_H
#define GSHMEM_ABI_STATE_H

#include <gshmem/abi/team.h>
#include <gshmem/abi/transport.h>

/* Set in a peer's heap address when this GPU's atomics do not work there. */
#define GSHMEMI_NO_ATOMICS 1u

/* Copied into each module's constant memory. All zero outside init and finalize. New fields go at
 * the end, and all must fit GSHMEMI_STATE_ROOM. */
struct gshmemi_state {
    uint32_t bytes, features; /* this struct's size in the library, and the library's level */
    char *heap;
    uint64_t heap_bytes;        /* reserved, so that growth changes nothing here */
    const uint64_t *peer_heaps; /* by PE; 0 where it is not mapped */
    const int *node_pes;        /* the lists of the teams that have one */
    struct gshmemi_pinned *pinned;
    struct {
        uintptr_t start;
        uint64_t bytes;
    } host_memory[2]; /* the host heap and the globals */
    int me, n_pes;
    int node_run;         /* each aligned run of this many PEs is on one node */
    int world_run;        /* see schedule.h */
    int nodes_are_mapped; /* every GPU maps the heaps of its whole node */
    uint32_t timeout;     /* in units of 2^20 ns */
    struct gshmemi_teams *teams;
    uint32_t quick_spins; /* how often a wait looks at its word before it serves the inbox too */
};

#endif

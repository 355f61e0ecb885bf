/* The live allocations, with the sizes that the program asked for. They are recorded only under
 * GSHMEM_CHECK. Any thread may look one up, also while another allocates. */
#ifndef GSH_HEAP_BLOCKS_H
#define GSH_HEAP_BLOCKS_H

#include "heap/segments.h"

struct gsh_extent {
    struct gsh_place start;
    size_t bytes;
};

/* For kernels that were compiled with -DGSHMEM_CHECK. False if it is too late for that. */
bool gsh_blocks_record_all(void);
bool gsh_blocks_are_recorded(void);

void gsh_blocks_add(struct gsh_place start, size_t bytes);
void gsh_blocks_remove(struct gsh_place start);
void gsh_blocks_clear(void);

/* Finds the allocation that holds a place in one of the two heaps. */
bool gsh_blocks_find(struct gsh_place place, struct gsh_extent *found);

#endif

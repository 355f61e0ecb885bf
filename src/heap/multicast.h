/* The multicast view of the GPU heap: one NVLink multicast object for the node, as large as the
 * heap's reserved range, to which each PE binds its chunks as the heap grows.
 *
 * The driver blocks a PE until all have added their GPUs, so the PEs must agree that each step
 * has worked everywhere before any takes the next. Steps return NULL or why they failed. */
#ifndef GSH_HEAP_MULTICAST_H
#define GSH_HEAP_MULTICAST_H

#include <gshmem/abi/multicast.h>

#include "heap/allocator.h"

/* The record for kernels, in GPU memory. NULL without multicast. */
const struct gshmemi_multicast *gsh_multicast_record(void);
/* How much of the heap is covered, as in the record. */
size_t gsh_multicast_bytes(void);
/* The multicast address of an offset in the GPU heap, or NULL where that is not covered. */
char *gsh_multicast_view(size_t offset);

/* NULL, or why this node cannot have multicast. */
const char *gsh_multicast_obstacle(void);

/* The steps of opening, in order. Joining is collective over the node. */
const char *gsh_multicast_create(void);
const char *gsh_multicast_join(const char *call);
const char *gsh_multicast_map(void);

/* Binds a new chunk. Then all PEs commit, or all unbind. */
const char *gsh_multicast_bind(struct gsh_range chunk);
void gsh_multicast_commit(struct gshmemi_multicast *record);
/* It does nothing to a chunk that is not bound. */
void gsh_multicast_unbind(struct gsh_range chunk);

/* Undoes whichever steps were taken. */
void gsh_multicast_close(void);

#endif

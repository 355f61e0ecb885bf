/* The GPU heap: chunks of device memory in a reserved range, mapped by each GPU that reaches them.
 * It grows by a two-phase commit. Each PE creates a chunk (prepare) and maps its peers' (import),
 * and all agree after each step; then all commit, or all roll back. Steps return NULL or why not.
 */
#ifndef GSH_HEAP_GPU_SEGMENT_H
#define GSH_HEAP_GPU_SEGMENT_H

#include "driver/gpu.h"

/* Every member of the node has put its GPU in its gsh_pe_info. All PEs pass the same size. */
void gsh_gpu_segment_open(const char *call, size_t reserved);
void gsh_gpu_segment_close(void);

/* Final once the heap has a chunk. Data for a peer that cannot be mapped is staged on the host. */
enum gsh_gpu_reach gsh_gpu_segment_reach(int pe);
/* NULL, or which member of the node this PE stages, and why. */
const char *gsh_gpu_segment_why_staged(void);

const char *gsh_gpu_segment_prepare(size_t backed);
/* Collective over the node. */
const char *gsh_gpu_segment_import(const char *call);
void gsh_gpu_segment_commit(void);
void gsh_gpu_segment_roll_back(void);

#endif

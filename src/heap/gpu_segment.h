/* The GPU heap: chunks of device memory in a reserved range, mapped by each GPU that reaches them.
 * Each PE has chunks at the same offsets, and there may be holes between them. The segment's
 * `backed` is the highest end that a chunk has had.
 *
 * A chunk is added by a two-phase commit. Each PE creates its own (prepare) and maps its peers'
 * (import), and all agree after each step; then all commit, or all roll back. Steps return NULL or
 * why not. */
#ifndef GSH_HEAP_GPU_SEGMENT_H
#define GSH_HEAP_GPU_SEGMENT_H

#include "driver/gpu.h"
#include "heap/allocator.h"

/* Every member of the node has put its GPU in its gsh_pe_info. All PEs pass the same size.
 * `on_fabric` is NULL, or says for each PE of another node whether NVLink reaches it. */
void gsh_gpu_segment_open(const char *call, size_t reserved, const bool *on_fabric);
void gsh_gpu_segment_close(void);

/* Final once the heap has a chunk. Data for a peer that cannot be mapped is staged on the host. */
enum gsh_gpu_reach gsh_gpu_segment_reach(int pe);
/* NULL, or which peer this PE stages that it should have mapped, and why. */
const char *gsh_gpu_segment_why_staged(void);

/* The memory is new, or with a `buffer` adopted from the program. It fills in the handle if there
 * are peers on the fabric. */
const char *gsh_gpu_segment_prepare(struct gsh_range range, void *buffer,
                                    struct gsh_fabric_handle *handle);
/* Collective over the node. `handles` are all PEs', if there are such peers. */
const char *gsh_gpu_segment_import(const char *call, const struct gsh_fabric_handle *handles);
void gsh_gpu_segment_commit(void);
void gsh_gpu_segment_roll_back(void);

/* The first chunk that starts at or after an offset, or an empty one at the end of the range. */
struct gsh_range gsh_gpu_segment_chunk_from(size_t offset);
/* Whether an adopted chunk starts there. */
bool gsh_gpu_segment_is_adopted(size_t offset);
/* The first hole that ends after an offset, from that offset on. */
struct gsh_range gsh_gpu_segment_hole_from(size_t offset);
/* Unmaps a chunk and the peers' twins. The device has it back once all of them have done so. */
void gsh_gpu_segment_release(struct gsh_range chunk);

#endif

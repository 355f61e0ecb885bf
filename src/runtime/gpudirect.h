/* GPUDirect: RDMA cards read and write the GPU heaps. The CPU cannot stand in where a card refuses,
 * so the PEs agree on what is registered everywhere, and try it before they rely on it.
 * These are collective over the job, and may make CUDA calls. */
#ifndef GSH_RUNTIME_GPUDIRECT_H
#define GSH_RUNTIME_GPUDIRECT_H

#include "heap/allocator.h"

/* Before the GPU heap opens. Returns the room in it that GPUDirect needs, which is 0 if it is off.
 */
size_t gsh_gpudirect_open(const char *call);

/* Registers a new chunk. Returns false, with a cause on one PE, if it is not to be used. */
bool gsh_gpudirect_add_chunk(const char *call, struct gsh_range chunk, const char **why);
/* Before free chunks go back to the device. */
void gsh_gpudirect_drop_chunks(const char *call, struct gsh_range within);

/* Makes the trial in the room at that offset, and tells the kernels. They use GPUDirect for every
 * PE that they have not mapped, so all of the node's must be. */
void gsh_gpudirect_start(const char *call, size_t room, bool nodes_are_mapped);

/* NULL if it is on. */
const char *gsh_gpudirect_why_off(void);

#endif

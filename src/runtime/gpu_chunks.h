/* Which chunks the GPU heap has. The driver takes a chunk back only whole, so:
 *   - Small blocks share a chunk of up to 32 MiB, which saves most of them a round of growth.
 *   - A larger block gets chunks of its own, so that its neighbours cannot keep them from going
 * back. Every PE has the same allocator and the same chunks, so all decide alike without a message.
 */
#ifndef GSH_RUNTIME_GPU_CHUNKS_H
#define GSH_RUNTIME_GPU_CHUNKS_H

#include "heap/allocator.h"

/* Collective. Adds one chunk in a hole: of new memory, or of the program's `buffer`. */
bool gsh_gpu_chunks_add(const char *call, struct gsh_range chunk, void *buffer, const char **why);

/* Collective. Fills the holes under a block, on all PEs alike. After a failure some may be filled,
 * and `*why` is as gsh_agree_on_success leaves it. `step` is the chunks' granularity. */
bool gsh_gpu_chunks_cover(const char *call, struct gsh_range block, size_t step, const char **why);

/* Collective. Gives back the chunks inside a free range, which no PE may be using, if they come to
 * more than `threshold` bytes. */
void gsh_gpu_chunks_release(const char *call, struct gsh_range unused, size_t threshold);

#endif

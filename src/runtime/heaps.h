/* The host heap and the GPU heap: an allocator for each, and the memory behind it.
 *
 * A heap grows by two-phase commit:
 *   1. Each PE gets the new memory. For a GPU heap it then maps its node's new chunks too.
 *   2. After each such step, the PEs agree on whether it worked everywhere.
 *   3. All commit, or all roll back.
 * So no PE ever uses an offset that a peer has not backed. The host heap grows by at least a
 * quarter where it can, which keeps these rounds few. The GPU heap also shrinks: see gpu_chunks.h.
 */
#ifndef GSH_RUNTIME_HEAPS_H
#define GSH_RUNTIME_HEAPS_H

#include "heap/allocator.h"
#include "heap/segments.h"

extern GSH_HIDDEN struct gsh_heap {
    struct gsh_allocator allocator;
    size_t end, step; /* it is backed in multiples of `step` */
    size_t untouched; /* host memory from here on is still zero */
} gsh_heaps[GSH_SEGMENT_COUNT];

#define GSH_HEAP_STEP (2 * GSH_MIB)

/* Where a heap ends, given what there is room for and what the library takes at its start. */
size_t gsh_heap_limit(size_t room, size_t own_bytes);

/* The allocator hands out offsets from start up to end. */
void gsh_heap_open(enum gsh_segment_id segment, size_t start, size_t end, size_t step);
void gsh_heaps_close(void);

bool gsh_heap_is_backed(struct gsh_place place, size_t bytes);

/* Collective. Backs a range of a heap, on all PEs or on none. */
bool gsh_heap_grow(const char *call, struct gsh_place place, size_t bytes);

/* Collective. After a range has become free, or a block that could not be backed has left it. */
void gsh_heap_shrink(const char *call, enum gsh_segment_id segment, struct gsh_range unused,
                     bool growth_failed);

/* Programs may probe for the largest size, so only the first refusal is printed. */
void gsh_heap_explain_refusal(const char *call, size_t bytes, const char *why);

#endif

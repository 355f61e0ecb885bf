/* Allocation from the symmetric heaps. It is collective, and the PEs' arguments are compared.
 * A block that does not fit on one PE gives NULL on all. */
#ifndef GSH_RUNTIME_MEMORY_H
#define GSH_RUNTIME_MEMORY_H

#include "heap/segments.h"

/* Where a heap ends, given what there is room for and what the library takes at its start. */
size_t gsh_memory_limit(size_t room, size_t own_bytes);

/* Hands out a segment's offsets from start up to end. */
void gsh_memory_open(enum gsh_segment_id segment, size_t start, size_t end);
void gsh_memory_close(void);

/* Collective. Backs a heap up to an offset, on all PEs or on none. */
bool gsh_memory_grow(const char *call, enum gsh_segment_id segment, size_t end);

/* With `on_gpu` they take the GPU heap if the job has one, attaching it if need be. */
void *gsh_memory_malloc(const char *call, bool on_gpu, size_t bytes);
void *gsh_memory_malloc_with_hints(const char *call, bool on_gpu, size_t bytes, long hints);
void *gsh_memory_calloc(const char *call, bool on_gpu, size_t count, size_t size);
void *gsh_memory_align(const char *call, bool on_gpu, size_t alignment, size_t bytes);
/* A block stays in the heap that it came from. */
void *gsh_memory_realloc(const char *call, bool on_gpu, void *block, size_t bytes);
void gsh_memory_free(const char *call, void *block);

/* Collective: whether a step worked on every PE. If not, the lowest that failed keeps `why`. */
bool gsh_memory_all_succeed(const char *call, const char **why);

#endif

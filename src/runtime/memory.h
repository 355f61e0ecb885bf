/* Allocation from the symmetric heaps. Each PE runs the same deterministic allocator, and the PEs
 * compare their arguments, so a block has one offset everywhere. A block that does not fit on one
 * PE gives NULL on all. */
#ifndef GSH_RUNTIME_MEMORY_H
#define GSH_RUNTIME_MEMORY_H

#include "base/compiler.h"

/* Around any call that changes a heap. The second returns its argument. */
void gsh_memory_enter(const char *call);
void *gsh_memory_leave(void *result);

/* With `on_gpu` they take the GPU heap if the job has one, attaching it if need be. */
void *gsh_memory_allocate(const char *call, bool on_gpu, size_t bytes, size_t alignment,
                          bool zeroed);
void *gsh_memory_malloc(const char *call, bool on_gpu, size_t bytes);
void *gsh_memory_malloc_with_hints(const char *call, bool on_gpu, size_t bytes, long hints);
void *gsh_memory_calloc(const char *call, bool on_gpu, size_t count, size_t size);
void *gsh_memory_align(const char *call, bool on_gpu, size_t alignment, size_t bytes);
/* A block stays in the heap that it came from. */
void *gsh_memory_realloc(const char *call, bool on_gpu, void *block, size_t bytes);
void gsh_memory_free(const char *call, void *block);

void gsh_memory_close(void);

#endif

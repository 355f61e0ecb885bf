/* How much host memory and address space this process can have. */
#ifndef GSH_HEAP_MEMORY_LIMITS_H
#define GSH_HEAP_MEMORY_LIMITS_H

#include "base/compiler.h"

/* The machine's memory and swap. */
size_t gsh_memory_total(void);

/* What the machine and this process's cgroups can still give. */
size_t gsh_memory_available(void);

/* How much memory this process may lock or pin, or SIZE_MAX. */
size_t gsh_memory_lockable(void);

/* Beyond it, ftruncate raises SIGXFSZ. */
size_t gsh_memory_largest_file(void);

/* The size of a file that the resource limits let this process make and map, with as much address
 * space again left for the program. */
size_t gsh_memory_mappable(void);

/* A number from /proc/self/status, such as "Threads:", or 0 if it is not there. */
size_t gsh_memory_process_status(const char *label);

/* Reserves inaccessible addresses, so that the byte at offset `anchor` has the alignment. Returns
 * NULL and sets errno if there is no room. */
char *gsh_memory_reserve(size_t bytes, size_t anchor, size_t alignment);

#endif

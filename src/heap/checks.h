/* The slow path's checks of a call's PEs and addresses. Each returns 0, or prints the cause and
 * returns a status. `name` is the argument's. */
#ifndef GSH_HEAP_CHECKS_H
#define GSH_HEAP_CHECKS_H

#include "heap/segments.h"

int gsh_check_initialized(const char *call);
int gsh_check_pe(const char *call, int pe);
int gsh_check_symmetric(const char *call, const char *name, const void *address, size_t bytes,
                        struct gsh_place *place);
/* As symmetric, but const globals pass too. */
int gsh_check_readable(const char *call, const char *name, const void *address, size_t bytes);
int gsh_check_local(const char *call, const char *name, const void *address);
/* As local. Under GSHMEM_CHECK, one in a heap must also stay within its allocation. */
int gsh_check_buffer(const char *call, const char *name, const void *address, size_t bytes);
/* Under GSHMEM_CHECK, a range in a heap must lie within one live allocation. */
int gsh_check_allocated(const char *call, const char *name, struct gsh_place place, size_t bytes);

#endif

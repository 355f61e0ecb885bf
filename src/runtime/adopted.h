/* Making a program's own GPU buffer symmetric. Its memory is mapped a second time, as a chunk in a
 * hole of the GPU heap, so that peers reach it like any other block. */
#ifndef GSH_RUNTIME_ADOPTED_H
#define GSH_RUNTIME_ADOPTED_H

#include "heap/segments.h"

/* Collective. Returns the new address, or NULL on every PE after one has said why. It is
 * `preferred` if that is an aligned address in a large enough hole. */
void *gsh_adopted_add(const char *call, void *buffer, size_t bytes, const void *preferred);
/* Collective. Returns 0, or a status for an address that the above did not give. */
int gsh_adopted_remove(const char *call, void *block);

#endif

#ifndef GSH_HEAP_GLOBALS_SHARE_H
#define GSH_HEAP_GLOBALS_SHARE_H

#include "heap/globals.h"

/* Moves the ranges onto a memfd, end to end from `offset`, keeping their addresses and contents.
 * At most once in a process. Returns false, with the variables intact, where that is not safe. */
bool gsh_globals_share(const struct gsh_globals *globals, int fd, off_t offset);

#endif

/* Shared mappings survive fork, so a child would write to its parent's globals. Fork handlers give
 * it a private copy instead. posix_spawn, system and vfork run no handlers and need none. */
#ifndef GSH_HEAP_GLOBALS_FORK_H
#define GSH_HEAP_GLOBALS_FORK_H

#include "heap/globals.h"

/* These enclose the move, and forks wait in between. Call resume only if hold succeeded. */
bool gsh_globals_fork_hold(const struct gsh_globals *globals, int fd, off_t offset);
void gsh_globals_fork_resume(bool now_shared);

#endif

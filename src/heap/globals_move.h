/* Decides when the globals move onto a file that peers can map.
 *
 * A move replaces their pages, and whatever holds the old ones is left behind in silence: a thread
 * asleep on a futex, a device or an io_uring that has pinned them, a thread in the middle of a
 * write. So they move only while nothing can hold them:
 *   - as the library is loaded with the program, before any of the executable's own code has run;
 *   - in a child of fork, which has one thread and inherits no pins.
 * Init never moves them. Where they have not moved, peers reach them by messages.
 *
 * A shared mapping survives fork, so fork handlers give the child a copy of its own. posix_spawn,
 * system and vfork run no handlers and need none. */
#ifndef GSH_HEAP_GLOBALS_MOVE_H
#define GSH_HEAP_GLOBALS_MOVE_H

#include "heap/globals_file.h"

/* These enclose a job. Begin returns the file that holds the globals, or NULL and why none does. */
const struct gsh_globals_file *gsh_globals_begin_job(const char **why_private);
void gsh_globals_end_job(void);

#endif

/* Global exit: a two-phase broadcast over a 16-ary tree of the PEs, rooted at PE 0.
 *   1. BEGUN floods the tree from the PE that asks, and each PE flushes its output.
 *   2. FLUSHED is gathered to PE 0.
 *   3. GO comes back down, and each PE exits.
 * It costs about 4 messages for each PE, and 3 or 4 traversals of the tree. No output is lost,
 * although a launcher kills the job when the first PE exits with an error, because none exits
 * before all have flushed. If a PE does not answer in time, the bootstrap aborts the job.
 *
 * Callers hold the main worker's lock, and keep it. */
#ifndef GSH_TRANSPORT_EXIT_H
#define GSH_TRANSPORT_EXIT_H

#include <stdatomic.h>

#include "base/compiler.h"

/* Set once this PE has ended the job, and only runs its exit handlers. Puts are then dropped. */
extern GSH_HIDDEN atomic_bool gsh_exit_drops_puts;

/* Has every other PE exit with the status. False, with a message, if some did not answer. */
bool gsh_exit_tell_all(int status);

/* The same, and this PE exits too. */
_Noreturn void gsh_exit_for_kernel(int status);

/* Does not return if a PE has asked to end the job. */
void gsh_exit_if_requested(void);

#endif

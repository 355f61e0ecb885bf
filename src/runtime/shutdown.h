/* Shutdown: every way in which a PE leaves its job, as one state machine.
 *
 *   OUTSIDE -> STARTING -> RUNNING -> CLOSING -> OUTSIDE             finalize
 *                             |          '-> SEALED -> CLOSED        finalize that frees no memory
 *                             |-> FAILED -> ENDED                    exit with an error status
 *                             |-> ENDED                              global exit
 *                             '-> CLOSED -> OUTSIDE                  abort, which needs no peer
 *
 * Finalize completes this PE's operations, waits in a barrier while it still serves the others, and
 * closes the transports. If other threads may still be in the library, as at exit, it first stops
 * them at the gate (base/wait.h), and leaves the memory in place.
 *
 * An exit with status 0 finalizes in the library's destructor, which follows all of the program's
 * exit handlers and destructors. CUDA may shut down before some of those, so an earlier hook
 * waits until all PEs have left main, and then for the kernels.
 *
 * A PE that cannot count on the others gets a deadline, GSHMEM_EXIT_TIMEOUT: after a global exit,
 * after an exit with an error status, and after an exit in a signal handler, whose thread may hold
 * any lock. When it passes, the watchdog thread ends the job with the program's status. */
#ifndef GSH_RUNTIME_SHUTDOWN_H
#define GSH_RUNTIME_SHUTDOWN_H

#include <stdatomic.h>

#include "base/compiler.h"

enum gsh_state {
    GSH_OUTSIDE,
    GSH_STARTING,
    GSH_RUNNING,
    GSH_CLOSING,
    GSH_SEALED,
    GSH_CLOSED,
    GSH_FAILED,
    GSH_ENDED
};

extern GSH_HIDDEN _Atomic enum gsh_state gsh_state;

/* Then routines that only wait for peers or release something return at once: see `ended` in
 * api/routines.py. */
GSH_INLINE bool gsh_shutdown_has_ended(void)
{
    return GSH_UNLIKELY(atomic_load_explicit(&gsh_state, memory_order_relaxed) == GSH_ENDED);
}

/* A forked child inherits the state and the exit hooks, but is no PE. */
bool gsh_shutdown_is_forked(void);

/* NULL, or why this process can no longer join a job. */
const char *gsh_shutdown_obstacle_to_init(void);

/* Around the first init. */
void gsh_shutdown_begin_init(void);
void gsh_shutdown_end_init(void);

/* Exit handlers run in reverse order, so call this once CUDA has registered its own. */
void gsh_shutdown_precede_cuda(void);

/* False where finalize is to do nothing, because it is over or is left to the exit. */
bool gsh_shutdown_may_finalize(void);

/* Collective. Calls `release` to free the job's memory, unless something may still use it. */
void gsh_shutdown_finalize(const char *call, void (*release)(const char *call));

/* Fails the job, and releases it without the others. No other thread may be in a call. */
void gsh_shutdown_abort(const char *call, void (*release)(const char *call));

/* For a free during exit: returns true once it has done all that is still possible. */
bool gsh_shutdown_stands_in_for_free(const char *call);

_Noreturn void gsh_shutdown_global_exit(int status);

#endif

/* How a PE leaves its job. One that exits with status 0 and no finalize is finalized as it goes. */
#ifndef GSH_RUNTIME_SHUTDOWN_H
#define GSH_RUNTIME_SHUTDOWN_H

#include <stdatomic.h>
#include <unistd.h>

#include "base/compiler.h"

extern GSH_HIDDEN struct gsh_process {
    atomic_int open_inits;
    atomic_bool exiting; /* finalize and free, from later exit handlers, then do nothing */
    pid_t owner;         /* the PE, as opposed to a forked child, which inherits the exit handler */
} gsh_process;

/* Collective. Completes all communication, and closes the transports. */
void gsh_shutdown_disconnect(const char *call);

/* Exit handlers run in reverse order, so call this after starting anything that has its own. */
void gsh_shutdown_watch_exit(void);

_Noreturn void gsh_shutdown_global_exit(int status);

#endif

/* The library's own threads, and any thread's stack. */
#ifndef GSH_BASE_THREAD_H
#define GSH_BASE_THREAD_H

#include <pthread.h>

#include "base/compiler.h"

/* Starts a thread that takes none of the program's signals, or ends the job. */
pthread_t gsh_thread_start(const char *name, void *(*body)(void *), void *argument);
/* For a thread that the job can do without. Returns 0 or an errno. */
int gsh_thread_try_start(const char *name, void *(*body)(void *), void *argument,
                         pthread_t *thread);

/* The calling thread's own stack, which is not a fiber's. Empty until gsh_thread_stack_holds. */
extern GSH_HIDDEN GSH_FAST_TLS struct gsh_stack {
    uintptr_t low, bytes;
} gsh_thread_stack;

bool gsh_thread_stack_holds(const void *address);

/* Whether the caller runs in a signal handler, and if so, whether the signal came during a call to
 * this library, whose state is then half changed. */
enum gsh_interruption { GSH_NOT_INTERRUPTED, GSH_PROGRAM_INTERRUPTED, GSH_LIBRARY_INTERRUPTED };
enum gsh_interruption gsh_thread_interruption(void);

#endif

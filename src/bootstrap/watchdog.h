/* Keeps the waits of start-up from being silent, and from taking the cores that late PEs need. */
#ifndef GSH_BOOTSTRAP_WATCHDOG_H
#define GSH_BOOTSTRAP_WATCHDOG_H

#include <semaphore.h>

#include "base/compiler.h"

/* Sleeps until the semaphore is posted. False if that takes longer than the time given. */
bool gsh_semaphore_await(sem_t *semaphore, uint64_t nanoseconds);

/* Between these, the caller blocks in foreign code, and a thread reports it as a wait for `what`
 * once it outlasts its timeout. One at a time. */
void gsh_watchdog_start(const char *call, const char *what);
void gsh_watchdog_stop(void);

#endif

/* Waits of start-up and shutdown. They sleep, to leave the cores to late PEs, and report themselves
 * after the timeout as those of base/wait.h do. */
#ifndef GSH_BOOTSTRAP_WATCHDOG_H
#define GSH_BOOTSTRAP_WATCHDOG_H

#include <semaphore.h>

#include "base/compiler.h"

/* Sleeps until the semaphore is posted. False if that takes longer than the time given. */
bool gsh_semaphore_await(sem_t *semaphore, uint64_t nanoseconds);

/* Waits for as long as it takes, and calls `report` once, at the timeout. With `progress` it drives
 * the transports meanwhile, as peers need at shutdown. */
void gsh_semaphore_wait(sem_t *semaphore, bool progress, void (*report)(const char *call),
                        const char *call);

/* Between these, the caller may block in another library. After the timeout, a thread reports
 * that as a wait for `what`. One at a time. */
void gsh_watchdog_start(const char *call, const char *what);
void gsh_watchdog_stop(void);

#endif

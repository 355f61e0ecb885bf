/* Time limits for waits that base/wait.h cannot drive: those that sleep on a semaphore, and those
 * that block in another library. A thread, started on first use, keeps the time for the latter. */
#ifndef GSH_BOOTSTRAP_WATCHDOG_H
#define GSH_BOOTSTRAP_WATCHDOG_H

#include <semaphore.h>

#include "base/compiler.h"

/* Sleeps until the semaphore is posted. False if that takes longer than the time given. */
bool gsh_semaphore_await(sem_t *semaphore, uint64_t nanoseconds);
/* The same, but it gives up as other waits do when the job fails. */
bool gsh_semaphore_await_in_job(sem_t *semaphore, uint64_t nanoseconds);

/* Waits for as long as it takes, and calls `report` once, at the timeout. With `progress` it drives
 * the transports meanwhile, as peers need at shutdown. */
void gsh_semaphore_wait(sem_t *semaphore, bool progress, void (*report)(const char *call),
                        const char *call);

struct gsh_watch {
    const char *call, *what;
    uint64_t due;
    struct gsh_watch *next;
};

/* If the timeout passes between these two, that is reported as a wait for `what`. Any thread may
 * use them, and they cost no thread switch. */
void gsh_watchdog_start(struct gsh_watch *watch, const char *call, const char *what);
void gsh_watchdog_stop(struct gsh_watch *watch);

/* Starts the thread if need be, and ends it. No watch may be running at the close. */
void gsh_watchdog_open(void);
void gsh_watchdog_close(void);

/* Has the open thread call `expire` at a time of gsh_wait_now, or with 0 never. There is one such
 * deadline. It takes no lock and no memory, so a signal handler may set it. */
void gsh_watchdog_set_deadline(uint64_t time, void (*expire)(void));

#endif

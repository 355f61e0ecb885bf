#include "bootstrap/watchdog.h"

#include <time.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/wait.h"

static const char *watched_call, *awaited;
static sem_t stopped;
static pthread_t thread;

bool gsh_semaphore_await(sem_t *semaphore, uint64_t nanoseconds)
{
    /* sem_timedwait follows the wall clock, which may be set meanwhile, so it gets short turns. */
    for (uint64_t end = gsh_wait_now() + nanoseconds, now; (now = gsh_wait_now()) < end;) {
        struct timespec wall;
        clock_gettime(CLOCK_REALTIME, &wall);
        uint64_t until = (uint64_t)wall.tv_nsec + gsh_min(end - now, GSH_SECOND);
        wall.tv_sec += (time_t)(until / GSH_SECOND);
        wall.tv_nsec = (long)(until % GSH_SECOND);
        if (sem_timedwait(semaphore, &wall) == 0)
            return true;
    }
    return sem_trywait(semaphore) == 0;
}

void gsh_semaphore_wait(sem_t *semaphore, bool progress, void (*report)(const char *call),
                        const char *call)
{
    struct gsh_wait wait = {0};
    while (progress && sem_trywait(semaphore) != 0)
        if (gsh_wait_pause(&wait))
            report(call);
    for (int turn = 0; !progress && !gsh_semaphore_await(semaphore, gsh_wait_timeout()); turn++)
        if (turn == 0)
            report(call);
}

static void *watch(void *unused)
{
    (void)unused;
    if (!gsh_semaphore_await(&stopped, gsh_wait_timeout()))
        gsh_wait_report(watched_call, "%s", awaited);
    return NULL;
}

void gsh_watchdog_start(const char *call, const char *what)
{
    watched_call = call;
    awaited = what;
    sem_init(&stopped, 0, 0);
    thread = gsh_thread_start("gshmem-watchdog", watch, NULL);
}

void gsh_watchdog_stop(void)
{
    sem_post(&stopped);
    pthread_join(thread, NULL);
    sem_destroy(&stopped);
}

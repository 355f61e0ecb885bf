#include "bootstrap/watchdog.h"

#include <stdio.h>
#include <time.h>

#include "base/guard.h"
#include "base/thread.h"
#include "base/wait.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gsh_watch *watches;
static pthread_t thread;
static sem_t wake;
static atomic_bool running;
static _Atomic uint64_t wakes_at, deadline;
static _Atomic uint64_t timeout; /* a copy, since each init reads the settings anew */
static void (*_Atomic on_deadline)(void);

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

bool gsh_semaphore_await_in_job(sem_t *semaphore, uint64_t nanoseconds)
{
    const uint64_t turn = 100 * GSH_MILLISECOND;
    for (; nanoseconds > turn; nanoseconds -= turn) {
        if (gsh_semaphore_await(semaphore, turn))
            return true;
        gsh_wait_check_job();
    }
    return gsh_semaphore_await(semaphore, nanoseconds);
}

void gsh_semaphore_wait(sem_t *semaphore, bool progress, void (*report)(const char *call),
                        const char *call)
{
    struct gsh_wait wait = {0};
    while (progress && sem_trywait(semaphore) != 0)
        if (gsh_wait_pause(&wait))
            report(call);
    for (int turn = 0; !progress && !gsh_semaphore_await_in_job(semaphore, gsh_wait_timeout());
         turn++)
        if (turn == 0)
            report(call);
}

/* Reports the watches that are due, and returns when to look again. */
static uint64_t check_watches(uint64_t now)
{
    /* No watch that starts from now on is due sooner, so starting one need not wake this thread. */
    uint64_t next = now + timeout;
    /* A signal handler may have interrupted the lock's holder, and the deadline must still work. */
    if (!gsh_try_lock(&lock))
        return now + GSH_MILLISECOND;
    const char *call = NULL;
    char what[128] = ""; /* a copy, since the watch may stop before the report */
    /* A failure has taken the frames that hold them. */
    for (struct gsh_watch *watch = gsh_failure ? NULL : watches; watch; watch = watch->next) {
        if (watch->due <= now) {
            call = watch->call;
            snprintf(what, sizeof what, "%s", watch->what);
            watch->due = UINT64_MAX;
        }
        next = gsh_min(next, watch->due);
    }
    gsh_unlock(&lock);
    if (what[0] && !deadline) /* a deadline ends the job anyway, and with the right status */
        gsh_wait_report(call, "%s", what);
    return next;
}

static void *keep_time(void *unused)
{
    (void)unused;
    while (running) {
        /* While this thread looks, every change has to wake it. */
        wakes_at = UINT64_MAX;
        uint64_t now = gsh_wait_now(), due = deadline;
        if (due && due <= now && atomic_compare_exchange_strong(&deadline, &due, 0))
            on_deadline();
        wakes_at = gsh_min(check_watches(now), due > now ? due : UINT64_MAX);
        gsh_semaphore_await(&wake, wakes_at - now);
    }
    return NULL;
}

static void forget_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    watches = NULL;
    running = false;
    deadline = 0;
}

static void set_up(void)
{
    sem_init(&wake, 0, 0);
    pthread_atfork(NULL, NULL, forget_in_child);
}

void gsh_watchdog_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    timeout = gsh_wait_job_timeout();
    if (!atomic_exchange(&running, true))
        thread = gsh_thread_start("gshmem-watchdog", keep_time, NULL);
}

void gsh_watchdog_close(void)
{
    if (!atomic_exchange(&running, false))
        return;
    sem_post(&wake);
    pthread_join(thread, NULL);
    watches = NULL;
}

void gsh_watchdog_start(struct gsh_watch *watch, const char *call, const char *what)
{
    gsh_watchdog_open();
    uint64_t due = gsh_wait_now() + timeout;
    gsh_lock(&lock);
    *watch = (struct gsh_watch){call, what, due, watches};
    watches = watch;
    gsh_unlock(&lock);
    if (due < wakes_at)
        sem_post(&wake);
}

void gsh_watchdog_stop(struct gsh_watch *watch)
{
    gsh_lock(&lock);
    if (gsh_failure)
        watches = NULL;
    struct gsh_watch **link = &watches;
    while (*link && *link != watch)
        link = &(*link)->next;
    if (*link)
        *link = watch->next;
    gsh_unlock(&lock);
}

void gsh_watchdog_set_deadline(uint64_t time, void (*expire)(void))
{
    on_deadline = expire;
    deadline = time;
    if (time && time < wakes_at)
        sem_post(&wake);
}

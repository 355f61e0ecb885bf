#include "base/guard.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/trace.h"

enum { TEXT_BYTES = 1024, MOST_HELD = 6 };

bool gsh_errors_return;
atomic_int gsh_failure;
GSH_FAST_TLS struct gsh_guard *gsh_guard;

static GSH_FAST_TLS struct {
    pthread_mutex_t *locks[MOST_HELD];
    int count;
} held;
static _Thread_local int latest_status;

static atomic_flag has_failed = ATOMIC_FLAG_INIT;
static char failure_text[TEXT_BYTES];
static void (*_Atomic on_failure)(void);

void gsh_guard_enter(struct gsh_guard *guard, bool has_caller)
{
    guard->trace_depth = gsh_trace_depth;
    guard->has_caller = has_caller;
    gsh_guard = guard;
}

void gsh_guard_leave(void)
{
    gsh_guard = NULL;
}

void gsh_guard_jump(void)
{
    struct gsh_guard *guard = gsh_guard;
    if (!gsh_errors_return || !guard)
        return;
    while (held.count > 0)
        pthread_mutex_unlock(held.locks[--held.count]);
    while (gsh_trace_depth > guard->trace_depth)
        gsh_trace_pop();
    gsh_guard = NULL;
    _longjmp(guard->jump, 1);
}

/* The text is too long for the library's share of static TLS. */
static pthread_key_t text_key;

__attribute__((constructor(101))) static void make_text_key(void)
{
    pthread_key_create(&text_key, free);
}

void gsh_guard_record(int status, const char *text)
{
    latest_status = status;
    char *own = pthread_getspecific(text_key);
    if (!own && (own = malloc(TEXT_BYTES)))
        pthread_setspecific(text_key, own);
    if (own)
        snprintf(own, TEXT_BYTES, "%s", text);
} /* NOLINT(clang-analyzer-unix.Malloc): the key's destructor frees it */

int gsh_guard_status(void)
{
    return latest_status;
}

int gsh_guard_take_status(void)
{
    int status = latest_status;
    latest_status = 0;
    return status;
}

const char *gsh_guard_text(void)
{
    const char *own = pthread_getspecific(text_key);
    return own ? own : "";
}

void gsh_guard_fail(int status, const char *text)
{
    if (atomic_flag_test_and_set(&has_failed)) {
        while (!gsh_failure) /* so that no caller gives up its locks before it is set */
            sched_yield();
        return;
    }
    snprintf(failure_text, sizeof failure_text, "%s", text);
    gsh_failure = status;
    void (*alarm)(void) = on_failure;
    if (alarm)
        alarm();
}

void gsh_guard_set_alarm(void (*alarm)(void))
{
    on_failure = alarm;
}

const char *gsh_guard_failure_text(void)
{
    return failure_text;
}

void gsh_guard_clear_failure(void)
{
    gsh_failure = 0;
    atomic_flag_clear(&has_failed);
}

static bool hold(pthread_mutex_t *mutex, int error)
{
    if (error == 0 && held.count < MOST_HELD)
        held.locks[held.count++] = mutex;
    return error == 0;
}

void gsh_lock(pthread_mutex_t *mutex)
{
    hold(mutex, pthread_mutex_lock(mutex));
}

bool gsh_try_lock(pthread_mutex_t *mutex)
{
    return hold(mutex, pthread_mutex_trylock(mutex));
}

bool gsh_lock_within(pthread_mutex_t *mutex, uint64_t nanoseconds)
{
    const uint64_t second = 1000000000;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    nanoseconds += (uint64_t)until.tv_nsec;
    until.tv_sec += (time_t)(nanoseconds / second);
    until.tv_nsec = (long)(nanoseconds % second);
    return hold(mutex, pthread_mutex_timedlock(mutex, &until));
}

void gsh_unlock(pthread_mutex_t *mutex)
{
    for (int i = held.count - 1; i >= 0; i--) {
        if (held.locks[i] == mutex) {
            held.locks[i] = held.locks[--held.count];
            break;
        }
    }
    pthread_mutex_unlock(mutex);
}

bool gsh_holds_a_lock(void)
{
    return held.count > 0;
}

#include "base/error.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

bool gsh_error_debugs;
static int my_pe = -1;
static void (*_Atomic abort_hook)(int status);
static void (*_Atomic diversion)(void);

void gsh_error_set_pe(int pe)
{
    my_pe = pe;
}

void gsh_error_set_abort(void (*abort_job)(int status))
{
    abort_hook = abort_job;
}

void gsh_error_divert(void (*leave)(void))
{
    diversion = leave;
}

/* A status other than 0 makes it an error, which is also kept for the caller. */
static void say(int status, const char *call, const char *format, va_list arguments)
{
    char who[24] = "", cause[768], text[960], line[1024];
    if (my_pe >= 0)
        snprintf(who, sizeof who, "PE %d: ", my_pe);
    vsnprintf(cause, sizeof cause, format, arguments);
    snprintf(text, sizeof text, "%.100s%s%s", call ? call : "", call ? ": " : "", cause);
    if (status != 0)
        gsh_guard_record(status, text);
    if (status != 0 && gsh_guard && gsh_guard->has_caller)
        return;
    int length = snprintf(line, sizeof line, "gshmem: %s%s\n", who, text);
    /* One write, so that the lines of several PEs do not mix. A failure has nowhere to go. */
    (void)!write(STDERR_FILENO, line, (size_t)length);
}

void gsh_error_report(int status, const char *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(status, call, format, arguments);
    va_end(arguments);
}

void gsh_error_warn(const char *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(0, call, format, arguments);
    va_end(arguments);
}

void gsh_error_debug(const char *format, ...)
{
    if (!gsh_error_debugs)
        return;
    va_list arguments;
    va_start(arguments, format);
    say(0, "debug", format, arguments);
    va_end(arguments);
}

void gsh_error_flush(void)
{
    if (ftrylockfile(stdin) == 0) {
        funlockfile(stdin);
        fflush(NULL);
    } else {
        /* fflush(NULL) would wait for the thread that is reading. This flushes as exit does, and in
         * glibc leaves the streams usable. */
        fcloseall();
    }
}

static volatile sig_atomic_t alarm_status;

static void exit_on_alarm(int signal)
{
    (void)signal;
    _exit(alarm_status);
}

void gsh_error_exit_within(unsigned seconds, int status)
{
    /* The program may handle or block the signal, and the library's threads block it. */
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    alarm_status = status;
    alarm(seconds);
    signal(SIGALRM, SIG_IGN); /* drops one that is pending */
    signal(SIGALRM, exit_on_alarm);
    pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
}

/* The first thread to fail speaks for the process. */
static void be_first_to_fail(void)
{
    static atomic_flag failing = ATOMIC_FLAG_INIT;
    static _Thread_local bool first;
    void (*leave)(void) = diversion;
    if (leave)
        leave();
    while (!first && atomic_flag_test_and_set(&failing))
        pause();
    first = true;
}

static bool can_return(void)
{
    return gsh_errors_return && gsh_guard && !diversion;
}

void gsh_error_give_up(int status, const char *call, const char *format, ...)
{
    if (!can_return())
        be_first_to_fail();
    va_list arguments;
    va_start(arguments, format);
    say(status, call, format, arguments);
    va_end(arguments);
    gsh_error_end_job();
}

void gsh_error_reject(void)
{
    /* Under a lock, the call has begun its work. */
    if (can_return() && gsh_guard->has_caller && gsh_guard_status() && !gsh_holds_a_lock())
        gsh_guard_jump();
    gsh_error_end_job();
}

void gsh_error_share_failure(const char *call)
{
    if (!gsh_guard || gsh_guard->has_caller)
        gsh_error_report(GSHMEM_ERR_ABORTED, call, "the job has failed: %s",
                         gsh_guard_failure_text());
    gsh_error_end_job();
}

void gsh_error_end_job(void)
{
    if (can_return()) {
        if (gsh_guard_status() == 0)
            gsh_guard_record(GSHMEM_ERR_ABORTED, "another PE has found an error");
        gsh_guard_fail(gsh_guard_status(), gsh_guard_text());
        gsh_guard_jump();
    }
    be_first_to_fail();
    /* Flushing can block behind another thread's stream lock, and the launcher may not answer. */
    gsh_error_exit_within(5, EXIT_FAILURE);
    gsh_error_flush();
    void (*abort_job)(int) = abort_hook;
    if (abort_job)
        abort_job(EXIT_FAILURE);
    _exit(EXIT_FAILURE);
}

void gsh_error_job_has_ended(int status, const char *reason)
{
    if (gsh_errors_return) {
        gsh_guard_fail(GSHMEM_ERR_ABORTED, reason);
        return;
    }
    if (status != 0)
        gsh_error_warn(NULL, "%s", reason);
    /* Flushing can block behind another thread's stream lock. */
    gsh_error_exit_within(5, status);
    gsh_error_flush();
    _exit(status);
}

const char *gsh_error_describe(int status)
{
    switch (status) {
    case GSHMEM_SUCCESS: return "success";
    case GSHMEM_ERR_INVALID: return "invalid argument";
    case GSHMEM_ERR_NOT_INITIALIZED: return "the library is not initialized";
    case GSHMEM_ERR_NO_MEMORY: return "out of memory";
    case GSHMEM_ERR_GPU: return "no GPU is attached, or a CUDA call failed";
    case GSHMEM_ERR_TIMEOUT: return "the time ran out";
    case GSHMEM_ERR_START: return "the PEs could not meet";
    case GSHMEM_ERR_ABORTED: return "the job has failed";
    case GSHMEM_ERR_INTERRUPTED: return "the program has interrupted a wait";
    case GSHMEM_IN_PROGRESS: return "the request is not complete yet";
    default: return "unknown status";
    }
}

static void *allocated(void *memory, size_t bytes)
{
    if (memory)
        return memory;
    struct rlimit addresses;
    bool limited = getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY;
    gsh_error_fatal(NULL, "out of memory: cannot allocate %zu bytes for the library%s", bytes,
                    limited ? "; raise ulimit -v" : "");
}

void *gsh_xmalloc(size_t bytes)
{
    return allocated(malloc(gsh_max(bytes, 1)), bytes);
}

void *gsh_xcalloc(size_t count, size_t size)
{
    return allocated(calloc(gsh_max(count, 1), size), count * size);
}

void *gsh_xrealloc(void *old, size_t bytes)
{
    return allocated(realloc(old, gsh_max(bytes, 1)), bytes);
}

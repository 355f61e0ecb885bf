#include "base/wait.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include <gshmem/common.h>

#include "base/error.h"
#include "base/settings.h"

enum {
    SPINS = 256,
    POLLS_PER_YIELD = 32, /* with a progress hook; each costs a system call on some networks */
    QUICK_YIELDS_TO_SPIN = 4,
    SLOW_YIELDS_PER_CHECK = 32,
    FAILED_POLLS_TO_LOOK = 16,
    FAILED_POLLS_TO_YIELD = 512
};
/* In nanoseconds, the most that a failed test takes by itself, and more for each word that it
 * reads. */
#define BARE_POLL 50
#define BARE_WORD 12
#define SLOW_YIELD (2 * GSH_MICROSECOND)
#define SURELY_SLOW_YIELD (20 * GSH_MICROSECOND)
#define HOGGED_YIELD GSH_MILLISECOND
#define LONGEST_HOLD (100 * GSH_MILLISECOND)
#define YIELD_FOR (2 * GSH_MILLISECOND)
#define LONGEST_SLEEP (500 * GSH_MICROSECOND)
#define INTERRUPT_GAP (50 * GSH_MILLISECOND)
#define CENTURY 3.2e9 /* seconds */

atomic_uint gsh_wait_spins = SPINS;
_Thread_local double gsh_wait_own_timeout;

static int (*_Atomic interrupt_check)(void);
static gsh_progress_hook *_Atomic progress_hook;
static void (*_Atomic background_hook)(void);
static void (*_Atomic gate_hook)(bool needs_transport);
static atomic_long threads_at_gate;
static _Thread_local bool has_passed_gate;

/* When another thread wants this core, spinning would only delay it.
 * Counts the quick yields still needed before spinning resumes. */
static atomic_int crowded;

/* If a busy thread shares the core, each yield loses a whole time slice, while a short sleep gets
 * the core back as it ends. So sleeps then replace yields, with exponential backoff. */
static _Atomic uint64_t hogged_until, last_hold;

uint64_t gsh_wait_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * GSH_SECOND + (uint64_t)now.tv_nsec;
}

void gsh_wait_sleep(uint64_t nanoseconds)
{
    struct timespec span = {(time_t)(nanoseconds / GSH_SECOND), (long)(nanoseconds % GSH_SECOND)};
    nanosleep(&span, NULL);
}

static void choose_spins(void)
{
    gsh_wait_spins = progress_hook || crowded || gsh_settings.stats ? 0 : SPINS;
}

static void hold_yields(uint64_t start, uint64_t end)
{
    bool again = start < hogged_until + HOGGED_YIELD;
    last_hold = again ? gsh_min(4 * last_hold, LONGEST_HOLD) : HOGGED_YIELD / 8;
    hogged_until = end + last_hold;
}

/* Since the last call on this thread, by the kernel's count of switches. */
static bool was_switched_out(long *switches)
{
    struct rusage usage = {0};
    if (getrusage(RUSAGE_THREAD, &usage) == 0 && usage.ru_nivcsw == *switches)
        return false;
    *switches = usage.ru_nivcsw;
    return true;
}

bool gsh_wait_core_is_wanted(void)
{
    static _Thread_local long switches;
    sched_yield();
    return was_switched_out(&switches);
}

/* Whether another thread had the core during a yield. On some machines the system call alone is
 * slow, so the kernel's count of switches is asked too, though not each time. */
static bool gave_way(uint64_t took)
{
    static _Thread_local long switches;
    static _Thread_local int unchecked;
    if (took <= SLOW_YIELD || took > SURELY_SLOW_YIELD)
        return took > SLOW_YIELD;
    if (unchecked > 0) {
        unchecked--;
        return true;
    }
    if (!was_switched_out(&switches))
        return false;
    unchecked = SLOW_YIELDS_PER_CHECK;
    return true;
}

void gsh_wait_yield(uint64_t now)
{
    if (now < atomic_load_explicit(&hogged_until, memory_order_relaxed)) {
        gsh_wait_sleep(GSH_MICROSECOND);
        return;
    }
    sched_yield();
    uint64_t took = gsh_wait_now() - now;
    if (took > HOGGED_YIELD)
        hold_yields(now, now + took);
    int before = atomic_load_explicit(&crowded, memory_order_relaxed);
    int after = gave_way(took) ? QUICK_YIELDS_TO_SPIN : before - (before > 0);
    if (after != before) {
        crowded = after;
        choose_spins();
    }
}

int gsh_wait_begin_timed(const char *call, double seconds, struct gsh_wait *wait)
{
    if (!(seconds >= 0))
        return gsh_error(GSHMEM_ERR_INVALID, call, "seconds is %g; use 0 or more", seconds);
    *wait = (struct gsh_wait){
        .limit = 1 + (uint64_t)((seconds < CENTURY ? seconds : CENTURY) * GSH_SECOND)};
    return 0;
}

int gsh_wait_set_own_timeout(const char *call, double seconds)
{
    struct gsh_wait wait;
    int status = gsh_wait_begin_timed(call, seconds, &wait);
    if (status == 0)
        gsh_wait_own_timeout = seconds < CENTURY ? seconds : CENTURY;
    return status;
}

void gsh_wait_set_interrupt_check(int (*check)(void))
{
    interrupt_check = check;
}

void gsh_wait_check_job(void)
{
    static _Thread_local uint64_t last_check;
    gsh_error_check_job(NULL);
    int (*check)(void) = interrupt_check;
    struct gsh_guard *guard = gsh_guard;
    uint64_t now = check && guard && guard->has_caller ? gsh_wait_now() : last_check;
    if (now - last_check < INTERRUPT_GAP)
        return;
    last_check = now;
    gsh_guard = NULL; /* no jump may cross the program's frames */
    int interrupts = check();
    gsh_guard = guard;
    if (interrupts) {
        gsh_error_report(GSHMEM_ERR_INTERRUPTED, NULL, "the program has interrupted a wait");
        gsh_error_end_job();
    }
}

bool gsh_wait_gate_has_seen_others(void)
{
    return threads_at_gate > has_passed_gate;
}

void gsh_wait_set_gate(void (*gate)(bool needs_transport))
{
    gate_hook = gate;
}

void gsh_wait_pass_gate(bool needs_transport)
{
    gsh_error_check_job(NULL);
    if (GSH_UNLIKELY(!has_passed_gate)) {
        has_passed_gate = true;
        threads_at_gate++;
    }
    void (*gate)(bool) = gate_hook;
    if (GSH_UNLIKELY(gate))
        gate(needs_transport);
}

static bool pause_once(struct gsh_wait *wait)
{
    gsh_progress_hook *progress = atomic_load_explicit(&progress_hook, memory_order_acquire);
    if (progress && progress(wait->sleeps  ? GSH_WAIT_SLEEPS
                             : wait->spins ? GSH_WAIT_SPINS
                                           : GSH_WAIT_BEGINS))
        wait->active = 0;
    if (progress && !wait->sleeps && ++wait->spins % POLLS_PER_YIELD != 0 &&
        !atomic_load_explicit(&crowded, memory_order_relaxed))
        return false;

    gsh_wait_pass_gate(false);
    uint64_t now = gsh_wait_now();
    if (!wait->started)
        wait->started = now;
    bool progressed = progress && !wait->active;
    if (!wait->active)
        wait->active = now;
    wait->sleeps = now - wait->active >= YIELD_FOR;
    void (*background)(void) = background_hook;
    if (wait->sleeps && background)
        background();
    if (now - wait->started >= YIELD_FOR)
        gsh_wait_check_job();
    if (wait->sleeps)
        gsh_wait_sleep(gsh_min((now - wait->active) / 32, LONGEST_SLEEP));
    else if (!progressed || crowded)
        gsh_wait_yield(now);

    if (wait->reported || now - wait->started < (wait->limit ? wait->limit : gsh_wait_timeout()))
        return false;
    wait->reported = true;
    return true;
}

bool gsh_wait_pause_long(struct gsh_wait *wait)
{
    if (!gsh_settings.stats)
        return pause_once(wait);
    uint64_t start = gsh_wait_now();
    bool is_overdue = pause_once(wait);
    gsh_stats_add(wait->path, 0, 0, gsh_wait_now() - start);
    return is_overdue;
}

/* A program that tests between pieces of work must keep its core. One that does nothing but test is
 * waiting, perhaps for a PE on the same core. Only the pace of its tests tells the two apart. */
void gsh_wait_poll_failed(size_t words)
{
    static _Thread_local unsigned failures;
    static _Thread_local uint64_t last_look;
    if (++failures % FAILED_POLLS_TO_LOOK != 0)
        return;
    gsh_wait_pass_gate(false);
    uint64_t now = gsh_wait_now();
    bool only_polls = (now - last_look) / FAILED_POLLS_TO_LOOK < BARE_POLL + words * BARE_WORD;
    gsh_progress_hook *progress = atomic_load_explicit(&progress_hook, memory_order_acquire);
    bool progressed = progress && progress(GSH_WAIT_BEGINS);
    bool yields = only_polls && !progressed &&
                  (atomic_load_explicit(&crowded, memory_order_relaxed) ||
                   failures % FAILED_POLLS_TO_YIELD == 0);
    if (yields)
        gsh_wait_yield(gsh_wait_now());
    last_look = progress || yields ? gsh_wait_now() : now;
}

static double seconds_allowed(void)
{
    return gsh_wait_own_timeout > 0 ? gsh_wait_own_timeout : gsh_settings.timeout;
}

uint64_t gsh_wait_job_timeout(void)
{
    return (uint64_t)((gsh_settings.timeout > 0 ? gsh_settings.timeout : 300) * GSH_SECOND);
}

uint64_t gsh_wait_timeout(void)
{
    return gsh_wait_own_timeout > 0 ? (uint64_t)(gsh_wait_own_timeout * GSH_SECOND)
                                    : gsh_wait_job_timeout();
}

uint64_t gsh_wait_exit_timeout(void)
{
    const double year = 3.2e7;
    return (uint64_t)((gsh_settings.exit_timeout > 0 ? gsh_settings.exit_timeout : year) *
                      GSH_SECOND);
}

void gsh_wait_report(const char *call, const char *format, ...)
{
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    if (seconds_allowed() > 0)
        gsh_error_give_up(GSHMEM_ERR_TIMEOUT, call, "waited %g s (%s) for %s", seconds_allowed(),
                          gsh_wait_own_timeout > 0 ? "gshmem_set_timeout" : "GSHMEM_TIMEOUT", what);
    gsh_error_warn(call, "waiting after 5 minutes for %s; set GSHMEM_TIMEOUT to end such a job",
                   what);
}

void gsh_wait_set_progress(gsh_progress_hook *progress)
{
    progress_hook = progress;
    choose_spins();
}

void gsh_wait_set_background_progress(void (*background)(void))
{
    background_hook = background;
}

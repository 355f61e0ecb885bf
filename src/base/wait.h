/* How every host wait passes its time: spin briefly, then yield, then sleep. It stays quick with
 * more PEs than cores, and is never silent for long.
 *
 *     for (struct gsh_wait wait = {0}; !done();)
 *         if (gsh_wait_pause(&wait))
 *             gsh_wait_report(call, "PE %d to arrive", pe);
 */
#ifndef GSH_BASE_WAIT_H
#define GSH_BASE_WAIT_H

#include <stdatomic.h>

#include "base/stats.h"

#define GSH_MICROSECOND 1000ull
#define GSH_MILLISECOND 1000000ull
#define GSH_SECOND 1000000000ull

struct gsh_wait {
    unsigned spins;
    enum gsh_path path;       /* what GSHMEM_STATS books the time to */
    uint64_t started, active; /* when spinning ended, and when the progress hook last found work */
    uint64_t limit;           /* nanoseconds, in place of the usual timeout; or 0 */
    bool sleeps, reported;
};

/* How many times a wait spins first: 0 with a progress hook, or on a shared core. */
extern GSH_HIDDEN atomic_uint gsh_wait_spins;

/* For the timed calls: begins a wait whose timeout is `seconds`. Returns 0, or prints the cause
 * and returns a status. */
int gsh_wait_begin_timed(const char *call, double seconds, struct gsh_wait *wait);

/* Monotonic nanoseconds. */
uint64_t gsh_wait_now(void);

void gsh_wait_sleep(uint64_t nanoseconds);

/* Lets other threads have the core. */
void gsh_wait_yield(uint64_t now);

/* Yields too, and returns whether this thread has had to give way since its last such call. */
bool gsh_wait_core_is_wanted(void);

/* Idles for some tens of cycles. Looking less often lets the writer finish with the cache line. */
GSH_INLINE void gsh_wait_relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb" ::: "memory"); /* yield does nothing on cores without SMT */
#endif
}

bool gsh_wait_pause_long(struct gsh_wait *wait);

/* Returns true once, when the wait has outlasted its timeout. */
GSH_INLINE bool gsh_wait_pause(struct gsh_wait *wait)
{
    if (GSH_UNLIKELY(wait->spins >= atomic_load_explicit(&gsh_wait_spins, memory_order_relaxed)))
        return gsh_wait_pause_long(wait);
    wait->spins++;
    gsh_wait_relax();
    return false;
}

/* For a test of that many words that failed, and returns to a program that may be looping on it. */
void gsh_wait_poll_failed(size_t words);

/* This thread's timeout in place of GSHMEM_TIMEOUT, or 0. */
extern GSH_HIDDEN _Thread_local double gsh_wait_own_timeout;
int gsh_wait_set_own_timeout(const char *call, double seconds);

/* Where errors return, a lasting wait asks this now and then whether to give up. NULL for none. */
void gsh_wait_set_interrupt_check(int (*check)(void));
/* For a wait that does not pause here: gives up if the job has failed, or the program wants it. */
void gsh_wait_check_job(void);

/* Nanoseconds until a wait is reported: one of this thread's, and one of kernels or other threads.
 */
uint64_t gsh_wait_timeout(void);
uint64_t gsh_wait_job_timeout(void);

/* Nanoseconds for one step of ending a job early. */
uint64_t gsh_wait_exit_timeout(void);

/* Says what has been waited for. Under GSHMEM_TIMEOUT, ends the job. */
void gsh_wait_report(const char *call, const char *format, ...) GSH_PRINTF(2);

enum gsh_wait_phase {
    GSH_WAIT_BEGINS, /* the thread may come from the program */
    GSH_WAIT_SPINS,
    GSH_WAIT_SLEEPS /* it has waited so long that it sleeps between calls */
};

/* Work for waiting threads to do. It returns whether there was any. */
typedef bool gsh_progress_hook(enum gsh_wait_phase phase);

/* NULL for none. */
void gsh_wait_set_progress(gsh_progress_hook *progress);

/* Shutdown's hold on threads that are in the library. Waits and polls pass the gate now and then,
 * and the slow path before it takes a worker's lock. The gate need not return. */
void gsh_wait_set_gate(void (*gate)(bool needs_transport));
void gsh_wait_pass_gate(bool needs_transport);
/* Whether a thread other than the caller has ever passed it. */
bool gsh_wait_gate_has_seen_others(void);

/* Progress that is not urgent: only long waits call it, between their sleeps. NULL for none. */
void gsh_wait_set_background_progress(void (*background)(void));

#endif

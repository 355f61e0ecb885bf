/* Errors that return, for a program that has called gshmem_return_errors.
 *
 * Code deep in the library gives up by calling a function that does not return. So each gshmem_
 * routine then runs under a *guard*, to which such a function jumps back. There are two outcomes:
 *   - A *mistake* was found before the call did anything, and the job goes on.
 *   - A *failure* may have left any state half changed. From then on every wait gives up and every
 *     call is refused, until gshmem_abort has discarded that state.
 * The library's threads run under guards too, and end at a failure. */
#ifndef GSH_BASE_GUARD_H
#define GSH_BASE_GUARD_H

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>

#include "base/compiler.h"

struct gsh_guard {
    jmp_buf jump;
    unsigned trace_depth;
    bool has_caller; /* to whom an error goes; otherwise it is printed */
};

extern GSH_HIDDEN bool gsh_errors_return;
extern GSH_HIDDEN atomic_int gsh_failure; /* a status, or 0 */
extern GSH_HIDDEN GSH_FAST_TLS struct gsh_guard *gsh_guard;

GSH_INLINE bool gsh_guard_is_due(void)
{
    return GSH_UNLIKELY(gsh_errors_return) && !gsh_guard;
}

/* Before _setjmp. A jump leaves the guard by itself. */
void gsh_guard_enter(struct gsh_guard *guard, bool has_caller);
void gsh_guard_leave(void);

/* Releases this thread's locks, and jumps. Returns if errors are not to return on this thread. */
void gsh_guard_jump(void);

/* This thread's latest error. Its status is 0 once it has been taken; the text stays. */
void gsh_guard_record(int status, const char *text);
int gsh_guard_status(void);
int gsh_guard_take_status(void);
const char *gsh_guard_text(void);

/* Only a job's first failure counts. It calls `alarm`, on any thread and perhaps under a lock. */
void gsh_guard_fail(int status, const char *text);
void gsh_guard_set_alarm(void (*alarm)(void));
const char *gsh_guard_failure_text(void);
void gsh_guard_clear_failure(void);

/* Mutexes that a jump releases. */
void gsh_lock(pthread_mutex_t *mutex);
bool gsh_try_lock(pthread_mutex_t *mutex);
bool gsh_lock_within(pthread_mutex_t *mutex, uint64_t nanoseconds);
void gsh_unlock(pthread_mutex_t *mutex);
bool gsh_holds_a_lock(void);

#endif

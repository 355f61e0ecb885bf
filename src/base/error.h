/* Messages to the user: one line on stderr, with the PE, the call as the user spelled it, the
 * cause and the remedy. An error is printed once, where it arises. `call` may be NULL.
 * Where errors return (guard.h), the line goes to the caller instead. */
#ifndef GSH_BASE_ERROR_H
#define GSH_BASE_ERROR_H

#include <gshmem/common.h>

#include "base/guard.h"

void gsh_error_set_pe(int pe);

/* Sets what asks the launcher to end the other PEs. Without it, this PE's exit has to. */
void gsh_error_set_abort(void (*abort_job)(int status));

/* For a process on its way out: from now on a fatal error only calls this, which does not return.
 */
void gsh_error_divert(void (*leave)(void));

/* Flushes the program's streams, for a process that is about to end. */
void gsh_error_flush(void);

/* The last resort of a process that is about to end: _exit after this long, whatever blocks. */
void gsh_error_exit_within(unsigned seconds, int status);

void gsh_error_warn(const char *call, const char *format, ...) GSH_PRINTF(2);

/* Prints only under SHMEM_DEBUG. Reading the settings sets the flag. */
extern GSH_HIDDEN bool gsh_error_debugs;
void gsh_error_debug(const char *format, ...) GSH_PRINTF(1);

/* Prints and gives back the status, for calls that return one. */
#define gsh_error(status, call, ...) (gsh_error_report(status, call, __VA_ARGS__), (status))
void gsh_error_report(int status, const char *call, const char *format, ...) GSH_PRINTF(3);

/* Prints, and ends the job. */
#define gsh_error_fatal(...) gsh_error_give_up(GSHMEM_ERR_ABORTED, __VA_ARGS__)
_Noreturn void gsh_error_give_up(int status, const char *call, const char *format, ...)
    GSH_PRINTF(3);
/* The same for a mistake, found before the call has done anything. */
#define gsh_error_refuse(...)                                                                      \
    (gsh_error_report(GSHMEM_ERR_INVALID, __VA_ARGS__), gsh_error_reject())

/* Ends the job for an error that has been printed. */
_Noreturn void gsh_error_end_job(void);
/* The same for a mistake. */
_Noreturn void gsh_error_reject(void);

/* For a thread that hears it from outside. Ends the process, unless errors are to return. */
void gsh_error_job_has_ended(int status, const char *reason);

static inline int gsh_error_require(int status)
{
    if (GSH_UNLIKELY(status != 0))
        gsh_error_reject();
    return 0;
}

/* Gives up if the job has failed. */
_Noreturn void gsh_error_share_failure(const char *call);

static inline void gsh_error_check_job(const char *call)
{
    if (GSH_UNLIKELY(gsh_failure))
        gsh_error_share_failure(call);
}

const char *gsh_error_describe(int status);

/* For the library's own records. They end the job when memory runs out. */
void *gsh_xmalloc(size_t bytes) __attribute__((returns_nonnull));
void *gsh_xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *gsh_xrealloc(void *old, size_t bytes) __attribute__((returns_nonnull));

#endif

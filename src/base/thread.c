#include "base/thread.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "base/error.h"

struct start {
    void *(*body)(void *);
    void *argument;
};

static void *run_guarded(void *given)
{
    struct start start = *(struct start *)given;
    free(given);
    struct gsh_guard guard;
    gsh_guard_enter(&guard, false);
    if (_setjmp(guard.jump) != 0)
        return NULL;
    void *result = start.body(start.argument);
    gsh_guard_leave();
    return result;
}

int gsh_thread_try_start(const char *name, void *(*body)(void *), void *argument, pthread_t *thread)
{
    struct start *start = gsh_xmalloc(sizeof *start);
    *start = (struct start){body, argument};
    sigset_t blocked, saved;
    sigfillset(&blocked);
    /* A fault of its own must still reach the program's handler. */
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    int error = pthread_create(thread, NULL, run_guarded, start);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (error == 0)
        pthread_setname_np(*thread, name);
    else
        free(start);
    return error;
}

pthread_t gsh_thread_start(const char *name, void *(*body)(void *), void *argument)
{
    pthread_t thread;
    int error = gsh_thread_try_start(name, body, argument, &thread);
    if (error != 0)
        gsh_error_fatal(NULL, "cannot start the thread %s: %s; check ulimit -u and ulimit -v", name,
                        strerror(error));
    return thread;
}

GSH_FAST_TLS struct gsh_stack gsh_thread_stack;

bool gsh_thread_stack_holds(const void *address)
{
    pthread_attr_t attributes;
    if (gsh_thread_stack.bytes == 0 && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *start = NULL;
        size_t bytes = 0;
        pthread_attr_getstack(&attributes, &start, &bytes);
        pthread_attr_destroy(&attributes);
        /* Under ulimit -s unlimited the range spans terabytes, whose far end mmap also uses. */
        gsh_thread_stack.bytes = gsh_min(bytes, 16 * GSH_GIB);
        gsh_thread_stack.low = (uintptr_t)start + bytes - gsh_thread_stack.bytes;
    }
    return (uintptr_t)address - gsh_thread_stack.low < gsh_thread_stack.bytes;
}

/* The linker's bounds of this library's code. */
extern GSH_HIDDEN const char __ehdr_start[], __etext[];

static _Unwind_Reason_Code inspect_frame(struct _Unwind_Context *frame, void *argument)
{
    enum gsh_interruption *found = argument;
    int was_signalled = 0;
    uintptr_t code = _Unwind_GetIPInfo(frame, &was_signalled);
    if (was_signalled)
        *found = GSH_PROGRAM_INTERRUPTED;
    if (*found == GSH_NOT_INTERRUPTED || code < (uintptr_t)__ehdr_start ||
        code >= (uintptr_t)__etext)
        return _URC_NO_REASON;
    *found = GSH_LIBRARY_INTERRUPTED;
    return _URC_END_OF_STACK;
}

/* Walking the stack costs the calls themselves nothing, unlike a flag that each would set. */
enum gsh_interruption gsh_thread_interruption(void)
{
    enum gsh_interruption found = GSH_NOT_INTERRUPTED;
    _Unwind_Backtrace(inspect_frame, &found);
    return found;
}

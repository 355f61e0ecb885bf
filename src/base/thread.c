#include "base/thread.h"

#include <signal.h>
#include <string.h>

#include "base/error.h"

pthread_t gsh_thread_start(const char *name, void *(*body)(void *), void *argument)
{
    sigset_t blocked, saved;
    sigfillset(&blocked);
    /* A fault of its own must still reach the program's handler. */
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (error != 0)
        gsh_error_fatal(NULL, "cannot start the thread %s: %s; check ulimit -u and ulimit -v", name,
                        strerror(error));
    pthread_setname_np(thread, name);
    return thread;
}

bool gsh_thread_stack_holds(const void *address)
{
    static _Thread_local uintptr_t low, high;
    pthread_attr_t attributes;
    if (high == 0 && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *start = NULL;
        size_t bytes = 0;
        pthread_attr_getstack(&attributes, &start, &bytes);
        pthread_attr_destroy(&attributes);
        low = (uintptr_t)start;
        high = low + bytes;
    }
    /* Below this frame the range may hold other mappings, and a fiber has a stack of its own. */
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    return low <= frame && frame <= (uintptr_t)address && (uintptr_t)address < high;
}

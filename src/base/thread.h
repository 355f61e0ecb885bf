/* The library's own threads. */
#ifndef GSH_BASE_THREAD_H
#define GSH_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread that takes none of the program's signals, or ends the job. */
pthread_t gsh_thread_start(const char *name, void *(*body)(void *), void *argument);

/* True for an address in the frames of the calling thread's callers. */
bool gsh_thread_stack_holds(const void *address);

#endif

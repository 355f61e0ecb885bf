/* A program that links gshmem and never calls init. Its status is 0 if its globals behave, and it
 * prints whether they have moved. */
#include <pthread.h>
#include <shmem.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mappings.h"

static volatile int generation = 1;

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
/* Like an allocator that is linked into the executable, this keeps its state among the globals, and
 * from its first call holds a lock across each fork. */
void *__libc_malloc(size_t bytes); /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
static volatile int malloc_is_locked;

static void lock_malloc(void)
{
    malloc_is_locked = 1;
}

static void unlock_malloc(void)
{
    if (!malloc_is_locked)
        abort();
    malloc_is_locked = 0;
}

void *malloc(size_t size)
{
    static int calls;
    if (malloc_is_locked ||
        (calls++ == 0 && pthread_atfork(lock_malloc, unlock_malloc, unlock_malloc)))
        abort();
    return __libc_malloc(size);
}
#endif

static int fork_down_to(int last)
{
    for (int mine = 1; mine < last; mine++) {
        const pid_t child = fork();
        int status = 1;
        if (child != 0)
            return waitpid(child, &status, 0) != child || status != 0 || generation != mine;
        generation++;
    }
    return generation != last;
}

int main(void)
{
    int initialized = 1;
    shmem_query_initialized(&initialized);
    puts(sum_over_gshmem_files("Size:") > 0 ? "moved" : "private");
    return initialized || fflush(stdout) != 0 || fork_down_to(3);
}

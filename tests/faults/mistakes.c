/* Mistakes in setup and memory calls. CMakeLists.txt has the line that each must bring. */
#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(free_from_malloc)
{
    static void *block;
    block = malloc(8);
    shmem_free(block);
}

TEST(launcher_is_killed)
{
    static int never;
    alarm(60);
    shmem_barrier_all();
    if (shmem_my_pe() == 0)
        kill(getppid(), SIGKILL);
    shmem_int_wait_until(&never, SHMEM_CMP_EQ, 1);
}

TEST(free_on_stack)
{
    long on_stack;
    shmem_free(&on_stack);
}

TEST(resize_inside_block)
{
    shmem_realloc((char *)shmem_malloc(100) + 24, 200);
}

TEST(resize_freed_block)
{
    void *block = shmem_malloc(100);
    shmem_free(block);
    shmem_realloc(block, 200);
}

TEST(alignment_and_size_swapped)
{
    shmem_align(1000, 64);
}

TEST(malloc_after_finalize)
{
    shmem_finalize();
    shmem_malloc(8);
}

TEST(free_after_finalize)
{
    void *block = shmem_malloc(8);
    shmem_finalize();
    shmem_free(block);
}

TEST(hints_and_size_swapped)
{
    CHECK(shmem_malloc_with_hints(SHMEM_MALLOC_ATOMICS_REMOTE, 4096) != NULL);
}

TEST(negative_size)
{
    CHECK(shmem_malloc((size_t)-8) == NULL);
}

TEST(bad_thread_level)
{
    int provided = -1;
    CHECK(shmem_init_thread(99, &provided) != 0);
    CHECK_EQ(provided, -1);
}

/* The child's finalize is harmless, its init is refused, and the job goes on. */
TEST(init_in_child)
{
    pid_t child = fork();
    if (child == 0) {
        shmem_finalize();
        shmem_init();
        _exit(0);
    }
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 1);
}

TEST(sizes_differ)
{
    shmem_malloc(me == n_pes - 1 ? 64 : 8);
}

TEST(alignments_differ)
{
    shmem_align(me == 0 ? 64 : 128, 8);
}

TEST(free_meets_malloc)
{
    void *block = shmem_malloc(8);
    if (me == 0)
        shmem_malloc(8);
    else
        shmem_free(block);
}

static void *allocate(void *unused)
{
    (void)unused;
    return shmem_malloc(8);
}

/* PE 1 stays away, so that the first call cannot return. */
TEST(threads_allocate_at_once)
{
    pthread_t thread;
    if (me > 0)
        pause();
    CHECK_EQ(pthread_create(&thread, NULL, allocate, NULL), 0);
    allocate(NULL);
}

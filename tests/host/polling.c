/* When a failed test gives up the core. This thread's clock is a stand-in, so the pace of its
 * tests is exact. */
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>

#include "support.h"

static _Thread_local long fake_nanoseconds, yields;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!fake_nanoseconds)
        return (int)syscall(SYS_clock_gettime, clock, time);
    *time = (struct timespec){fake_nanoseconds / 1000000000, fake_nanoseconds % 1000000000};
    return 0;
}

int sched_yield(void)
{
    yields++;
    return (int)syscall(SYS_sched_yield);
}

enum { WORDS = 16 };
enum way { ONE, ALL, ANY, SOME, SIGNAL, LOCK, WAYS };

static long words[WORDS], lock;
static uint64_t signal_word;

static bool test_once(enum way way)
{
    size_t indices[WORDS];
    switch (way) {
    case ONE: return shmem_long_test(words, SHMEM_CMP_NE, 0);
    case ALL: return shmem_long_test_all(words, WORDS, NULL, SHMEM_CMP_NE, 0);
    case ANY: return shmem_long_test_any(words, WORDS, NULL, SHMEM_CMP_NE, 0) != SIZE_MAX;
    case SOME: return shmem_long_test_some(words, WORDS, indices, NULL, SHMEM_CMP_NE, 0);
    case SIGNAL: return shmem_signal_fetch(&signal_word);
    default: return shmem_test_lock(&lock) == 0;
    }
}

static long yields_at_pace(enum way way, long nanoseconds)
{
    yields = 0;
    for (int i = 0; i < 4096; i++) {
        fake_nanoseconds += nanoseconds;
        CHECK(!test_once(way));
    }
    return yields;
}

TEST(tests_between_work_keep_the_core_and_a_bare_loop_yields_it)
{
    shmem_set_lock(&lock);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    fake_nanoseconds = (now.tv_sec + 1) * 1000000000;
    for (enum way way = 0; way < WAYS; way++) {
        CASE("way %d", way);
        CHECK_EQ(yields_at_pace(way, 1000), 0);
        CHECK_EQ(yields_at_pace(way, way == ANY || way == SOME ? 300 : 100), 0);
        CHECK(yields_at_pace(way, 25) > 0);
    }
    fake_nanoseconds = 0;
    shmem_clear_lock(&lock);
}

/* mlockall commits what the program uses, and not what gshmem has reserved. */
static void start(void);
#define HARNESS_INIT() start()
#include "support.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "mappings.h"

#define MIBS(count) ((size_t)(count)*MIB)

static void lock_all(void)
{
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
        SKIP("ulimit -l does not allow mlockall");
}

static void start(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    SKIP("mlockall would commit the sanitizer's shadow memory");
#endif
    /* So that a fault in the library cannot take the machine's memory. */
    const struct rlimit addresses = {MIBS(3072), MIBS(3072)};
    CHECK_EQ(setrlimit(RLIMIT_AS, &addresses), 0);
    if (getenv("TEST_LOCK_FIRST"))
        lock_all();
    shmem_init();
}

TEST(only_what_is_in_use_is_committed)
{
    char *block = shmem_malloc(MIBS(10));
    lock_all();
    /* A range is unmapped for the moment in which it becomes a huge page. */
    for (int tries = 0; smaps_sum("Rss:", "", block, 1) < MIBS(10); usleep(10000))
        CHECK(++tries < 500);
    CHECK(sum_over_gshmem_files("Rss:") <= n_pes * MIBS(10 + 8));
    if (getenv("SHMEM_SYMMETRIC_SIZE"))
        CHECK(sum_over_gshmem_files("Size:") <= n_pes * MIBS(16 + 42));

    char *more = shmem_malloc(MIBS(6));
    shmem_char_p(&more[MIBS(6) - 1], 1, next);
    shmem_team_sync(split(SHMEM_TEAM_WORLD, 0, 1, n_pes));
    shmem_barrier_all();
    CHECK_EQ(more[MIBS(6) - 1], 1);
}

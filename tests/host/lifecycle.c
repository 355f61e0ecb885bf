/* Starting and ending. Several tests end the job, so CMakeLists.txt runs each by name. */
static void start(void);
#define HARNESS_INIT() start()
#include "support.h"

#include <sys/wait.h>

static int is_initialized(void)
{
    int initialized = -1;
    shmem_query_initialized(&initialized);
    return initialized != 0;
}

static void start(void)
{
    CHECK_EQ(is_initialized(), 0);
    const char *absent = getenv("TEST_ABSENT_PE"), *rank = getenv("PMIX_RANK");
    if (absent && rank && strcmp(absent, rank) == 0)
        pause();
    if (getenv("TEST_START_PES"))
        start_pes(0);
    else
        shmem_init();
    CHECK_EQ(is_initialized(), 1);
}

static void check_communication(int round)
{
    static int global, sum;
    int *heap = shmem_malloc(sizeof *heap);
    shmem_team_t team = split(SHMEM_TEAM_WORLD, n_pes - 1, -1, n_pes);
    CHECK_EQ(shmem_my_pe(), me);
    CHECK_EQ(shmem_int_atomic_fetch_inc(&global, next), round);
    shmem_int_p(heap, round + 1, next);
    shmem_barrier_all();
    CHECK_EQ(shmem_int_sum_reduce(team, &sum, heap, 1), 0);
    CHECK_EQ(sum, n_pes * (round + 1));
    CHECK_EQ(shmem_ptr(&global, next) != NULL, is_mapped(next));
}

static int open_descriptors(void)
{
    int count = 0;
    struct stat file;
    for (int fd = 0; fd < 1024; fd++)
        count += fstat(fd, &file) == 0;
    return count;
}

TEST(init_is_counted_and_can_be_repeated)
{
    static int delivered;
    int provided = -1, descriptors = 0;
    int *block = shmem_calloc(1, sizeof *block);
    shmem_init();
    CHECK_EQ(shmem_init_thread(SHMEM_THREAD_SERIALIZED, &provided), 0);
    CHECK(provided >= SHMEM_THREAD_SERIALIZED);
    shmem_finalize();
    shmem_int_p(block, 5, next);
    shmem_finalize();
    CHECK_EQ(is_initialized(), 1);
    CHECK_EQ(*block, 5);

    for (int round = 0; round < 4; round++) {
        check_communication(round);
        shmem_int_p(&delivered, round + 1, next);
        shmem_finalize();
        CHECK_EQ(is_initialized(), 0);
        CHECK_EQ(delivered, round + 1);
        if (round > 1)
            CHECK_EQ(open_descriptors(), descriptors);
        descriptors = open_descriptors();
        shmem_init();
        CHECK_EQ(is_initialized(), 1);
    }
}

TEST(exit_without_finalize)
{
    static int word = 7;
    /* PE 0 may be gone by now, but what it has must still be there for the others. */
    for (int i = 0; i < 100 * me; i++)
        CHECK_EQ(shmem_int_g(&word, 0), 7);
    exit(0);
}

static bool leaves_ucx_open;

/* A child and a global exit leave without closing UCX, whose memory then looks leaked. */
int __lsan_is_turned_off(void)
{
    return leaves_ucx_open;
}

TEST(a_child_that_exits_leaves_the_job_alone)
{
    (void)fflush(stdout);
    const pid_t child = fork();
    leaves_ucx_open = child == 0;
    if (child == 0)
        exit(0);
    int status = -1;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    shmem_barrier_all();
    CHECK_EQ(shmem_int_g(&me, next), next);
}

static void exit_globally(int status)
{
    leaves_ucx_open = true;
    if (me == n_pes - 1) {
        (void)printf("last words without a newline");
        shmem_global_exit(status);
    }
    shmem_barrier_all();
    CHECK(!"the barrier was passed");
}

TEST(global_exit_0)
{
    exit_globally(0);
}

TEST(global_exit_7)
{
    exit_globally(7);
}

TEST(one_pe_fails_by_itself)
{
    if (me == n_pes - 1)
        exit(3);
    shmem_barrier_all();
    CHECK(!"the barrier was passed");
}

TEST(one_pe_misses_a_barrier)
{
    if (me == n_pes - 1)
        pause();
}

/* For settings.sh, which passes the number of bytes that the size should stand for. */
TEST(the_heap_has_its_set_size)
{
    const char *text = getenv("TEST_HEAP_BYTES");
    CHECK(text != NULL);
    const size_t bytes = strtoull(text, NULL, 10);
    char *block = shmem_malloc(bytes);
    CHECK_EQ(block != NULL, bytes > 0);
    if (block) {
        shmem_char_p(block + bytes - 1, 1, next);
        shmem_barrier_all();
        CHECK_EQ(block[bytes - 1], 1);
    }
}

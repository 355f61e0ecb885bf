/* Mistakes in collectives. Collectives.cmake has the lines that each must print. */
#include <gshmem.h>
#include <math.h>
#include <pthread.h>

#include "support.h"

enum { LONG = 100000 };

static long dest[8 * LONG], source[8 * LONG], psyncs[2][SHMEM_SYNC_SIZE];
#define WORLD SHMEM_TEAM_WORLD

/* The last PE makes the second call, and the others the first. */
#define DIFFER(name, usual, odd)                                                                   \
    TEST(name)                                                                                     \
    {                                                                                              \
        shmem_barrier(0, 0, n_pes, psyncs[0]);                                                     \
        if (me < n_pes - 1)                                                                        \
            (void)(usual);                                                                         \
        else                                                                                       \
            (void)(odd);                                                                           \
    }

/* clang-format off */
DIFFER(kinds, shmem_barrier_all(), shmem_long_broadcast(WORLD, dest, source, 2, 0))
DIFFER(counts, shmem_long_sum_reduce(WORLD, dest, source, 1), shmem_long_sum_reduce(WORLD, dest, source, LONG))
DIFFER(operations, shmem_long_sum_reduce(WORLD, dest, source, 1), shmem_long_max_reduce(WORLD, dest, source, 1))
DIFFER(types, shmem_long_sum_reduce(WORLD, dest, source, 1), shmem_double_sum_reduce(WORLD, (double *)dest, (double *)source, 1))
DIFFER(roots, shmem_long_broadcast(WORLD, dest, source, 1, 0), shmem_long_broadcast(WORLD, dest, source, 1, me))
DIFFER(long_dests, shmem_long_fcollect(WORLD, dest, source, LONG), shmem_long_fcollect(WORLD, dest + 1, source, LONG))
DIFFER(short_dests, shmem_long_fcollect(WORLD, dest, source, 1), shmem_long_fcollect(WORLD, dest + 1, source, 1))
DIFFER(allocation, shmem_barrier_all(), shmem_malloc(8))
DIFFER(set_counts, shmem_fcollect64(dest, source, 1, 0, 0, n_pes, psyncs[0]), shmem_fcollect64(dest, source, 2, 0, 0, n_pes, psyncs[0]))
DIFFER(finalize, shmem_barrier_all(), (shmem_finalize(), exit(0)))
DIFFER(groups, shmem_long_sum_reduce(WORLD, dest, source, 3), shmem_barrier(0, 0, n_pes, psyncs[0]))
/* clang-format on */

TEST(two_are_absent)
{
    if (me % 2)
        sleep(30);
    shmem_long_broadcast(WORLD, dest, source, 2, 0);
}

TEST(dirty_psync)
{
    for (int i = 0; me == 0 && i < SHMEM_SYNC_SIZE; i++)
        psyncs[0][i] = -1;
    shmem_barrier_all();
    if (me > 0)
        sleep(30);
    shmem_barrier(0, 0, n_pes, psyncs[0]);
}

TEST(collect_overruns_dest)
{
    shmem_long_collect(WORLD, shmem_malloc(sizeof(long)), source, 1);
}

#define REFUSED(call) CHECK_EQ(call, GSHMEM_ERR_INVALID)

TEST(bad_arguments_return_a_status_and_change_nothing)
{
    long on_stack[8], *heap = shmem_malloc(8);
    REFUSED(gshmem_long_scatter(WORLD, dest, source, 1, n_pes));
    REFUSED(gshmem_long_gather(WORLD, dest, source, 1, -1));
    REFUSED(gshmem_long_broadcast(WORLD, dest, source, 1, 999));
    REFUSED(gshmem_long_broadcast(WORLD, dest + 1, dest, 2, 0));
    REFUSED(gshmem_long_gather(WORLD, NULL, source, 1, 0));
    REFUSED(gshmem_long_fcollect(WORLD, dest, NULL, 1));
    REFUSED(gshmem_long_collect(WORLD, on_stack, source, 1));
    REFUSED(gshmem_long_alltoall(WORLD, dest, source, SIZE_MAX / 8));
    REFUSED(gshmem_long_alltoalls(WORLD, dest, source, 0, 1, 1));
    REFUSED(gshmem_long_alltoalls(WORLD, dest, source, PTRDIFF_MAX, 1, 2));
    REFUSED(gshmem_long_alltoalls(WORLD, dest, dest, 1, 1, 1));
    REFUSED(gshmem_long_sum_reduce(WORLD, dest + 1, dest, 2));
    REFUSED(gshmem_long_sum_reduce_scatter(WORLD, dest, dest, 1));
    REFUSED(gshmem_long_sum_reduce_scatter(WORLD, dest, heap, (size_t)1 << 40));
    REFUSED(gshmem_long_avg_reduce(SHMEM_TEAM_INVALID, dest, source, 1));
    REFUSED(gshmem_team_sync((shmem_team_t)0x12345));
    REFUSED(gshmem_team_sync_timed(WORLD, -1));
    REFUSED(gshmem_team_sync_timed(WORLD, NAN));
    for (size_t i = 0; i < COUNT(on_stack); i++)
        CHECK_EQ(dest[i], 0);
    source[0] = 1;
    CHECK_EQ(gshmem_long_sum_reduce(WORLD, dest, source, 1), 0);
    CHECK_EQ(dest[0], n_pes);
}

static int go;

static void *sync_world(void *unused)
{
    CHECK_EQ(gshmem_team_sync(WORLD), 0);
    return unused;
}

TEST(a_team_runs_one_collective_at_a_time)
{
    pthread_t thread;
    if (me > 0) {
        shmem_int_wait_until(&go, SHMEM_CMP_EQ, 1);
        sync_world(NULL);
        return;
    }
    CHECK_EQ(gshmem_team_sync_timed(WORLD, 0), GSHMEM_ERR_TIMEOUT);
    REFUSED(gshmem_long_sum_reduce(WORLD, dest, source, 1));
    CHECK_EQ(pthread_create(&thread, NULL, sync_world, NULL), 0);
    /* The second refusal tells of the thread, once it has started. */
    for (int i = 0; i < 3; i++, usleep(100000))
        REFUSED(gshmem_long_sum_reduce(WORLD, dest, source, 1));
    for (int pe = 1; pe < n_pes; pe++)
        shmem_int_p(&go, 1, pe);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

enum { RACES = 100 };
static pthread_barrier_t starting_line;

/* The other PEs stay away until the loser calls them, so two winners would wait for ever. */
static void *race_into_world(void *count_of_wins)
{
    for (int race = 1; race <= RACES; race++) {
        pthread_barrier_wait(&starting_line);
        int status = gshmem_team_sync(WORLD);
        CHECK(status == 0 || status == GSHMEM_ERR_INVALID);
        *(int *)count_of_wins += status == 0;
        for (int pe = 1; status != 0 && pe < n_pes; pe++)
            shmem_int_atomic_set(&go, -race, pe);
    }
    return NULL;
}

TEST(of_two_threads_that_race_into_a_team_one_is_refused)
{
    int wins[2] = {0};
    pthread_t thread;
    for (int race = 1; me > 0 && race <= RACES; race++) {
        shmem_int_wait_until(&go, SHMEM_CMP_EQ, -race);
        sync_world(NULL);
    }
    if (me > 0)
        return;
    CHECK_EQ(pthread_barrier_init(&starting_line, NULL, 2), 0);
    CHECK_EQ(pthread_create(&thread, NULL, race_into_world, &wins[1]), 0);
    race_into_world(&wins[0]);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    CHECK_EQ(wins[0] + wins[1], RACES);
}

TEST(teams_run_out_clearly_and_come_back)
{
    static shmem_team_t teams[1 << 16];
    int count = 0, status = 0;
    for (; status == 0 && count < (int)(sizeof teams / sizeof(shmem_team_t)); count++)
        status = gshmem_team_split_strided(WORLD, 0, 1, n_pes, NULL, 0, &teams[count]);
    CHECK_EQ(status, GSHMEM_ERR_NO_MEMORY);
    CHECK(count > 10000 && teams[count - 1] == SHMEM_TEAM_INVALID);
    shmem_barrier(0, 0, n_pes, psyncs[0]);
    shmem_team_destroy(teams[count / 2]);
    CHECK_EQ(shmem_team_sync(split(WORLD, 0, 1, n_pes)), 0);
}

/* More than the library keeps workspaces for. */
TEST(any_number_of_psyncs_work)
{
    static long many[1200][SHMEM_SYNC_SIZE], work[SHMEM_REDUCE_MIN_WRKDATA_SIZE],
        zeros[COUNT(*many)];
    for (long i = 0; i < 1200 + 600; i++) {
        source[0] = i + me;
        shmem_long_max_to_all(&dest[i], source, 1, 0, 0, n_pes, work,
                              many[i < 1200 ? i : 1199 - i % 2]);
        CHECK_EQ(dest[i], i + n_pes - 1);
    }
    shmem_barrier_all();
    for (size_t i = 0; i < COUNT(many); i++)
        CHECK_BYTES(many[i], zeros, sizeof zeros);
}

/* Each test makes one mistake. CMakeLists.txt has the line that must end the job. */
static void start(void);
#define HARNESS_INIT() start()
#include "support.h"

static long global[4], psync[SHMEM_SYNC_SIZE];
static uint64_t signal_word;

static void start(void)
{
    if (getenv("TEST_BEFORE_INIT"))
        shmem_long_put(global, global, 1, 0);
    shmem_init();
}

/* Only the last PE errs; the others wait in the barrier that follows each test. */
#define MISTAKE(name, ...)                                                                         \
    TEST(name)                                                                                     \
    {                                                                                              \
        long on_stack[4] = {0}, *heap = shmem_malloc(sizeof on_stack);                             \
        CHECK(heap != NULL);                                                                       \
        if (me == n_pes - 1)                                                                       \
            (void)(__VA_ARGS__);                                                                   \
    }

static shmem_team_t destroyed_team(void)
{
    shmem_team_t team = split(SHMEM_TEAM_WORLD, 0, 1, n_pes);
    shmem_team_destroy(team);
    return team;
}

/* clang-format off */
MISTAKE(pe_too_large, shmem_long_put(global, on_stack, 1, n_pes))
MISTAKE(pe_negative, shmem_long_g(heap, -1))
MISTAKE(pe_of_atomic, shmem_long_atomic_add(heap, 1, 1 << 20))
MISTAKE(pe_outside_team, shmem_ctx_long_p(backward_ctx(), heap, 1, n_pes))
MISTAKE(dest_on_stack, shmem_long_put(on_stack, global, 1, 0))
MISTAKE(source_from_malloc, shmem_getmem(on_stack, malloc(8), 8, 0))
MISTAKE(dest_constant, shmem_putmem((char *)"constant", on_stack, 8, 0))
MISTAKE(beyond_the_heap, shmem_long_get(on_stack, heap, (size_t)1 << 40, 0))
MISTAKE(count_overflows, shmem_long_put(heap, on_stack, SIZE_MAX / 8 + 2, 0))
MISTAKE(stride_beyond_the_heap, shmem_long_iput(heap, on_stack, (ptrdiff_t)1 << 40, 1, 2, 0))
MISTAKE(null_dest, shmem_long_put(NULL, on_stack, 1, 0))
MISTAKE(null_source, shmem_long_put(heap, NULL, 1, 0))
MISTAKE(null_local_dest, shmem_long_get(NULL, heap, 1, 0))
MISTAKE(null_fetch, shmem_long_atomic_fetch_nbi(NULL, heap, 0))
MISTAKE(null_ivar, shmem_long_wait_until(NULL, SHMEM_CMP_EQ, 0))
MISTAKE(misaligned_atomic, shmem_long_atomic_inc((long *)((char *)heap + 4), 0))
MISTAKE(signal_on_stack, shmem_putmem_signal(heap, global, 8, (uint64_t *)on_stack, 1, SHMEM_SIGNAL_SET, 0))
MISTAKE(bad_signal_operation, shmem_putmem_signal(heap, global, 8, &signal_word, 1, 99, 0))
MISTAKE(lock_cleared_twice, (shmem_set_lock(heap), shmem_clear_lock(heap), shmem_clear_lock(heap)))
MISTAKE(bad_comparison, shmem_long_wait_until(heap, 99, 0))
MISTAKE(invalid_ctx, shmem_ctx_long_p(SHMEM_CTX_INVALID, heap, 1, 0))
MISTAKE(lock_on_stack, shmem_set_lock(on_stack))
MISTAKE(bad_root, shmem_long_broadcast(SHMEM_TEAM_WORLD, global, heap, 1, n_pes))
MISTAKE(bad_active_set, shmem_barrier(0, 0, n_pes + 1, psync))
MISTAKE(psync_on_stack, shmem_barrier(0, 0, n_pes, on_stack))
MISTAKE(reduce_to_stack, shmem_long_sum_reduce(SHMEM_TEAM_WORLD, on_stack, heap, 1))
MISTAKE(split_of_destroyed_team, split(destroyed_team(), 0, 1, 1))
MISTAKE(null_new_ctx, shmem_ctx_create(0, NULL))
MISTAKE(team_destroyed, shmem_long_sum_reduce(destroyed_team(), global, heap, 1))
MISTAKE(free_of_global, shmem_free(global))
MISTAKE(free_inside_block, shmem_free(heap + 1))
MISTAKE(free_twice, shmem_free(heap), shmem_free(heap))
MISTAKE(after_finalize, shmem_finalize(), shmem_long_p(global, 1, 0))
/* clang-format on */

TEST(sizes_differ)
{
    shmem_malloc(me == n_pes - 1 ? 4096 : 1024);
}

TEST(alltoall_in_place)
{
    shmem_long_alltoall(SHMEM_TEAM_WORLD, global, global, 1);
}

/* Only GSHMEM_CHECK finds these. */
MISTAKE(put_past_its_block, shmem_long_put(heap + 2, on_stack, 3, 0))
MISTAKE(strides_past_their_block, shmem_long_iget(on_stack, heap, 1, 2, 3, 0))
MISTAKE(local_side_past_its_block, shmem_long_get(heap + 1, global, 4, 0))
MISTAKE(put_after_free, (shmem_free(heap), shmem_long_p(heap, 1, 0)))
MISTAKE(atomic_after_free, (shmem_free(heap), shmem_long_atomic_inc(heap, 0)))
MISTAKE(wait_after_free, (shmem_free(heap), shmem_long_wait_until(heap, SHMEM_CMP_GE, 0)))

/* The one mistake that only gets a warning. */
TEST(alltoall_overlaps)
{
    CHECK_EQ(shmem_long_alltoall(SHMEM_TEAM_WORLD, global + 1, global, 1), 0);
}

TEST(freed_blocks_differ)
{
    void *first = shmem_malloc(8), *second = shmem_malloc(8);
    shmem_free(me == n_pes - 1 ? first : second);
}

/* Freed GPU memory goes back to the device, and the holes that it leaves work when filled again. */
#define HARNESS_INIT() gshmem_init()
#include "driver.h"

#define MIB ((long)1 << 20)
/* What may stay: a chunk that small blocks share, at each end of a range. */
#define SLACK (64 * MIB)
#define STRIDE (6 * MIB) /* less than any chunk but the last of a hole */

static long available(void)
{
    size_t bytes, total;
    CU(cuMemGetInfo, &bytes, &total);
    return (long)bytes;
}

/* Writes a word at each stride of the next PE's block, and the last. */
static void mark(char *block, long bytes, int value)
{
    CHECK(block);
    for (long at = 0; at < bytes; at += STRIDE)
        gshmem_int_p((int *)(block + at), value, next);
    gshmem_int_p((int *)(block + bytes) - 1, value, next);
    gshmem_barrier_all();
}

static void check_marks(const char *block, long bytes, int value)
{
    for (long at = 0; at < bytes; at += STRIDE)
        CHECK_EQ(int_at((const int *)(block + at)), value);
    CHECK_EQ(int_at((const int *)(block + bytes) - 1), value);
}

TEST(freed_memory_returns)
{
    long before = available();
    void *block = gshmem_malloc(512 * MIB);
    CHECK(block && available() <= before - 500 * MIB);
    gshmem_free(block);
    CHECK_EQ(available(), before);
}

TEST(nothing_returns)
{
    void *block = gshmem_malloc(128 * MIB);
    long during = available();
    gshmem_free(block);
    CHECK_EQ(available(), during);
}

TEST(a_block_between_others_returns)
{
    long before = available();
    char *below = gshmem_malloc(1000), *block = gshmem_malloc(400 * MIB + 1000);
    char *above = gshmem_malloc(4096);
    CHECK(below < block && block < above);
    mark(below, 1000, 1);
    mark(above, 4096, 2);
    gshmem_free(block);
    CHECK(available() >= before - SLACK);
    check_marks(below, 1000, 1);
    check_marks(above, 4096, 2);
    gshmem_free(below);
    gshmem_free(above);
}

TEST(a_smaller_block_returns_the_rest)
{
    long before = available();
    char *block = gshmem_malloc(400 * MIB);
    mark(block, 20 * MIB, 3);
    block = gshmem_realloc(block, 20 * MIB);
    CHECK(available() >= before - SLACK);
    char *obstacle = gshmem_malloc(MIB);
    block = gshmem_realloc(block, 100 * MIB);
    check_marks(block, 20 * MIB, 3);
    gshmem_free(obstacle);
    gshmem_free(block);
    CHECK(available() >= before - SLACK);
}

TEST(small_blocks_do_not_churn)
{
    gshmem_free(gshmem_malloc(16 * MIB));
    long between = available();
    void *block = gshmem_malloc(16 * MIB);
    CHECK_EQ(available(), between);
    gshmem_free(block);
    CHECK_EQ(available(), between);
}

/* Large enough for multicast, which needs the new chunks bound. */
static void check_sum(char *block, long bytes)
{
    enum { COUNT = 1 << 14 };
    int *source = (int *)(block + bytes / 2), *dest = source + COUNT;
    CU(cuMemsetD32, (CUdeviceptr)source, me + 1, COUNT);
    CHECK_EQ(gshmem_int_sum_reduce_on_stream(GSHMEM_TEAM_WORLD, dest, source, COUNT, NULL), 0);
    CHECK_EQ(2 * int_at(dest + COUNT - 1), n_pes * (n_pes + 1));
}

TEST(holes_are_filled_again)
{
    enum { SLOTS = 5, STEPS = 18 };
    static const long sizes[] = {MIB / 2, 3 * MIB + 512, 31 * MIB, 34 * MIB + 4096, 70 * MIB};
    char *blocks[SLOTS] = {0};
    long bytes[SLOTS], before = available();
    unsigned seed = 1;
    for (int step = 0; step < STEPS; step++) {
        int slot = rand_r(&seed) % SLOTS;
        CASE("step %d", step);
        if (blocks[slot])
            check_marks(blocks[slot], bytes[slot], slot);
        gshmem_free(blocks[slot]);
        bytes[slot] = sizes[rand_r(&seed) % 5];
        blocks[slot] = gshmem_malloc(bytes[slot]);
        if (step % 3 == 0)
            check_sum(blocks[slot], bytes[slot]);
        gshmem_barrier_all();
        mark(blocks[slot], bytes[slot], slot);
    }
    for (int slot = 0; slot < SLOTS; slot++)
        gshmem_free(blocks[slot]);
    CHECK(available() >= before - SLACK);
}

TEST(a_refused_block_keeps_nothing)
{
    CUdeviceptr hoard;
    if (me == 1)
        CU(cuMemAlloc, &hoard, 130 * MIB);
    long before = available();
    CHECK(!gshmem_malloc(200 * MIB));
    CHECK_EQ(available(), before);
}

/* The heap's first chunk and the first block's two are bound, and then the driver fails once. */
TEST(a_hole_that_cannot_be_bound_is_refused)
{
    gshmem_free(gshmem_malloc(50 * MIB));
    CHECK(!gshmem_malloc(50 * MIB));
    char *block = gshmem_malloc(50 * MIB);
    CHECK(gshmem_multicast_ptr(GSHMEM_TEAM_WORLD, block + 49 * MIB));
    check_sum(block, 50 * MIB);
}

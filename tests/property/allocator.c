/* The allocator against a model that knows, for each byte, whether it is taken. */
#include "heap/allocator.h"
#include "base/error.h"
#include "harness.h"
#include "random.h"

#define START 200
#define END 20000
#define MOST_BLOCKS 300

/* What the allocator needs of the library. */
void *gsh_xmalloc(size_t bytes)
{
    void *block = malloc(bytes);
    CHECK(block != NULL);
    return block;
}

void gsh_error_give_up(int status, const char *call, const char *format, ...)
{
    (void)status, (void)call;
    harness_fail(__FILE__, __LINE__, format, "");
}

/* The twin gets the same calls, as another PE's would. */
static struct gsh_allocator allocator, twin;
static char taken[END];
static struct block {
    size_t offset, bytes;
} blocks[MOST_BLOCKS];
static size_t block_count, refusals, growths;

static bool is_free(size_t offset, size_t bytes)
{
    return offset >= START && offset <= END && bytes <= END - offset &&
           !memchr(taken + offset, 1, bytes);
}

static void take(size_t bytes, size_t alignment)
{
    size_t offset = gsh_allocator_take(&allocator, bytes, alignment);
    CHECK_EQ(gsh_allocator_take(&twin, bytes, alignment), offset);
    if (offset == GSH_NO_OFFSET) {
        for (size_t place = 0; place < END; place += alignment)
            CHECK(!is_free(place, bytes));
        refusals++;
        return;
    }
    CHECK_EQ(offset % alignment, 0);
    CHECK(is_free(offset, bytes));
    memset(taken + offset, 1, bytes);
    blocks[block_count++] = (struct block){offset, bytes};
}

static void resize(struct block *block, size_t bytes)
{
    memset(taken + block->offset, 0, block->bytes);
    bool fits = is_free(block->offset, bytes);
    CHECK_EQ(gsh_allocator_resize(&allocator, block->offset, bytes), fits);
    CHECK_EQ(gsh_allocator_resize(&twin, block->offset, bytes), fits);
    growths += fits && bytes > block->bytes;
    block->bytes = fits ? bytes : block->bytes;
    memset(taken + block->offset, 1, block->bytes);
}

static void give_back(struct block *block)
{
    CHECK_EQ(gsh_allocator_size(&allocator, block->offset), block->bytes);
    if (block->bytes > 1)
        CHECK_EQ(gsh_allocator_size(&allocator, block->offset + 1), 0);
    gsh_allocator_give_back(&allocator, block->offset);
    gsh_allocator_give_back(&twin, block->offset);
    CHECK_EQ(gsh_allocator_size(&allocator, block->offset), 0);
    memset(taken + block->offset, 0, block->bytes);
    *block = blocks[--block_count];
}

static void run(long seed)
{
    uint64_t random = seed;
    gsh_allocator_open(&allocator, START, END);
    gsh_allocator_open(&twin, START, END);
    for (int step = 0; step < 20000; step++) {
        CASE("GSHMEM_TEST_SEED=%ld, step %d", seed, step);
        /* The heap fills and drains in turn. */
        size_t lot = random_below(&random, 10), takes = step / 1000 % 2 ? 3 : 6;
        size_t bytes = random_size(&random, seed % 2 ? 4000 : 200);
        if (random_below(&random, 200) == 0)
            bytes = SIZE_MAX - random_below(&random, END);
        struct block *block = &blocks[random_below(&random, block_count)];
        if (block_count == 0 || (lot < takes && block_count < MOST_BLOCKS))
            take(bytes, (size_t)1 << random_below(&random, 12));
        else if (lot < 8)
            give_back(block);
        else
            resize(block, bytes);
    }
    while (block_count > 0)
        give_back(&blocks[random_below(&random, block_count)]);
    take(END - START, 1);
    CHECK_EQ(block_count, 1);
    give_back(&blocks[0]);
    gsh_allocator_close(&allocator);
    gsh_allocator_close(&twin);
}

TEST(random_calls_match_the_model)
{
    for (long i = 0; i < 4 * campaign_scale(); i++)
        run(first_seed() + i);
    CHECK(refusals > 100 && growths > 100);
}

/* Filled symmetric memory gets huge pages, and sparse memory stays sparse. */
#include "support.h"

#include <sys/wait.h>

#include "holders.h"
#include "mappings.h"

#define HUGE ((size_t)2 * MIB)
#define FILLED (6 * HUGE)
#define SPARSE (128 * HUGE)
enum { MADVISE_COLLAPSE = 25 };

static char array[SPARSE + FILLED + HUGE];

static bool are_on(void)
{
    return !getenv("GSHMEM_HUGE_PAGES");
}

static size_t huge_bytes(const char *start, size_t bytes)
{
    return smaps_sum("ShmemPmdMapped:", "memfd:gshmem-", start, bytes);
}

static void require_kernel_support(void)
{
    char modes[64] = "[never]";
    FILE *file = fopen("/sys/kernel/mm/transparent_hugepage/enabled", "re");
    CHECK(!file || (fgets(modes, sizeof modes, file) && fclose(file) == 0));
    if (strstr(modes, "[never]") || getpagesize() != 4 * KIB ||
        madvise(NULL, 0, MADVISE_COLLAPSE) != 0)
        SKIP("the kernel cannot collapse pages");
}

static size_t resident_pages(char *start, size_t bytes)
{
    static unsigned char resident[SPARSE / 4096];
    size_t count = 0;
    CHECK_EQ(mincore(start, bytes, resident), 0);
    for (size_t i = 0; i < bytes / 4096; i++)
        count += resident[i] & 1;
    return count;
}

/* Waits for as long as it takes, adding to a word in each range all the while: none may be lost. */
static void await_huge_pages(char *start, size_t bytes)
{
    long rounds = 0;
    for (size_t at = 0; at < bytes; at += HUGE)
        *(long *)(start + at) = 0;
    for (; are_on() ? huge_bytes(start, bytes) < bytes : rounds < 100; rounds++, usleep(1000))
        for (size_t at = 0; at < bytes; at += HUGE)
            ++*(volatile long *)(start + at);
    for (size_t at = 0; at < bytes; at += HUGE)
        CHECK_EQ(*(long *)(start + at), rounds);
}

/* The sparse part comes first, so the library has looked at it before it collapses the rest. */
static void check_memory(char *memory)
{
    char *sparse = memory + -(uintptr_t)memory % HUGE, *filled = sparse + SPARSE;
    for (size_t at = 0; at < SPARSE; at += HUGE)
        sparse[at] = 1;
    memset(sparse, 1, HUGE / 2);
    memset(filled, me + 1, FILLED);
    await_huge_pages(filled, FILLED);
    CHECK_EQ(huge_bytes(filled, FILLED), are_on() ? FILLED : 0);
    const size_t touched = SPARSE / HUGE + HUGE / 2 / 4096 - 1;
    CHECK_EQ(resident_pages(sparse, SPARSE), touched);

    shmem_barrier_all();
    const char *theirs = shmem_ptr(filled, next);
    /* A global array is aligned otherwise on each PE, so the ends of its filled part differ. */
    for (size_t at = HUGE + 9; at < FILLED - HUGE; at += HUGE / 2)
        CHECK_EQ(theirs[at], next + 1);
    CHECK(are_on() ? huge_bytes(theirs, FILLED) >= FILLED - 2 * HUGE : !huge_bytes(theirs, FILLED));
    shmem_barrier_all();
}

TEST(the_heap_gets_them_where_it_is_filled)
{
    require_kernel_support();
    check_memory(shmem_malloc(sizeof array));
}

TEST(a_global_array_gets_them_where_it_is_filled)
{
    check_memory(array);
}

TEST(a_child_gets_its_copy_of_a_huge_page)
{
    const pid_t child = fork();
    if (child == 0)
        _Exit(array[SPARSE + HUGE + 99 - (uintptr_t)array % HUGE]);
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(WEXITSTATUS(status), me + 1);
}

TEST(a_pinned_page_stays_where_it_is)
{
    struct pin pin = {0};
    char *block = shmem_align(HUGE, 2 * HUGE);
    if (!pin_open(&pin, block))
        SKIP("io_uring is not allowed");
    memset(block, 'o', 2 * HUGE);
    /* smaps counts for the whole heap, which has had FILLED bytes of them so far. */
    while (are_on() && huge_bytes(block, HUGE) < FILLED + HUGE)
        usleep(1000);
    block[0] = 'n';
    CHECK_EQ(pin_read(&pin), 'n');
}

/* random_updates [MiB]: random updates of a PE's own table, in the heap and in a global array, as a
 * ratio to malloc memory that has asked for huge pages. It shows what the TLB costs. Each table is
 * timed right after it is filled, and then in rounds that take turns. */
#define _GNU_SOURCE
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define MIB ((size_t)1 << 20)
#define HUGE_PAGE (2 * MIB)
#define MOST_BYTES (512 * MIB)
enum { MALLOC, HEAP, GLOBAL, KINDS };
enum { ROUNDS = 5 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "random_updates: PE %d: %s\n", shmem_my_pe(), what);
        shmem_global_exit(1);
    }
}

/* Nanoseconds for each update. `words` is a power of two. */
static double time_updates(uint64_t *table, size_t words)
{
    static uint64_t random = 1;
    const size_t updates = words / 8;
    uint64_t state = random;
    shmem_barrier_all();
    const double start = now();
    for (size_t i = 0; i < updates; i++) {
        state = state * 6364136223846793005U + 1;
        table[(state >> 30) & (words - 1)]++;
    }
    random = state;
    return (now() - start) / (double)updates * 1e9;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    static uint64_t global[MOST_BYTES / sizeof(uint64_t)];
    static const char *const names[KINDS] = {"malloc", "heap", "global"};
    shmem_init();
    const size_t bytes = argc > 1 ? strtoul(argv[1], NULL, 10) * MIB : MOST_BYTES;
    const size_t words = bytes / sizeof *global;
    require(bytes >= HUGE_PAGE && bytes <= MOST_BYTES && (bytes & (bytes - 1)) == 0,
            "give the table's size in MiB: a power of two from 2 to 512");
    uint64_t *tables[KINDS] = {aligned_alloc(HUGE_PAGE, bytes), shmem_malloc(bytes), global};
    require(tables[MALLOC] && tables[HEAP], "out of memory");
    madvise(tables[MALLOC], bytes, MADV_HUGEPAGE);

    double fill[KINDS], first[KINDS], later[KINDS][ROUNDS];
    for (int kind = 0; kind < KINDS; kind++) {
        const double start = now();
        for (size_t i = 0; i < words; i++)
            tables[kind][i] = 1;
        fill[kind] = now() - start;
        first[kind] = time_updates(tables[kind], words);
    }
    for (int round = 0; round < ROUNDS; round++)
        for (int kind = 0; kind < KINDS; kind++)
            later[kind][round] = time_updates(tables[kind], words);

    for (int kind = 0; kind < KINDS; kind++) {
        uint64_t sum = 0;
        for (size_t i = 0; i < words; i++)
            sum += tables[kind][i];
        require(sum == words + (ROUNDS + 1) * (words / 8), "an update is missing");
        qsort(later[kind], ROUNDS, sizeof(double), by_value);
        const double median = later[kind][ROUNDS / 2];
        if (shmem_my_pe() == 0)
            printf("%-6s fill %.2f s; an update %.1f ns at first, then %.1f ns: %.2f of malloc's\n",
                   names[kind], fill[kind], first[kind], median,
                   median / later[MALLOC][ROUNDS / 2]);
    }
    free(tables[MALLOC]);
    shmem_finalize();
    return 0;
}

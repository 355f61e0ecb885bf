/* Rows that are whole applications in small: a histogram and an index gather, as in the bale suite,
 * and a bucket sort, as in ISx. Every PE runs them, on `bytes` of keys or table of its own. */
#include <stdint.h>
#include <string.h>

#include "bench.h"

/* A PE's i-th random number in this sample. Checks work out every PE's. */
static uint64_t drawn(int pe, size_t i)
{
    uint64_t bits = ((uint64_t)pattern(pe, i) + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9U;
    return (bits ^ bits >> 32) >> 1;
}

static int owner_of(uint64_t number)
{
    return (int)((number >> 32) % (unsigned)pes);
}

static size_t index_of(const struct cell *cell, uint64_t number)
{
    return (uint32_t)number % (uint32_t)elements(cell);
}

static void run_histogram(const struct cell *cell, long iterations)
{
    for (long round = 0; round < iterations; round++) {
        for (size_t i = 0; i < elements(cell); i++) {
            uint64_t number = drawn(me, i);
            shmem_long_atomic_add(&cell->memory.dest[index_of(cell, number)], 1, owner_of(number));
        }
        shmem_barrier_all();
    }
}

static bool check_histogram(const struct cell *cell, long iterations)
{
    long *table = cell->memory.dest;
    for (int pe = 0; pe < pes; pe++)
        for (size_t i = 0; i < elements(cell); i++)
            if (owner_of(drawn(pe, i)) == me)
                table[index_of(cell, drawn(pe, i))] -= iterations;
    bool right = true;
    for (size_t i = 0; i < elements(cell); i++)
        right &= table[i] == 0;
    return right;
}

static void run_index_gather(const struct cell *cell, long iterations)
{
    for (long round = 0; round < iterations; round++) {
        for (size_t i = 0; i < elements(cell); i++) {
            uint64_t number = drawn(me, i);
            shmem_long_get_nbi(&cell->memory.dest[i], &cell->memory.source[index_of(cell, number)],
                               1, owner_of(number));
        }
        shmem_barrier_all();
    }
}

static bool check_index_gather(const struct cell *cell, long iterations)
{
    (void)iterations;
    bool right = true;
    for (size_t i = 0; i < elements(cell); i++)
        right &=
            cell->memory.dest[i] == pattern(owner_of(drawn(me, i)), index_of(cell, drawn(me, i)));
    return right;
}

/* Keys lie below the count of all PEs' keys, and each PE gets an equal range. Its dest has room for
 * all keys, so no draw can overflow it. */
static long key_of(const struct cell *cell, int pe, size_t i)
{
    return (long)(owner_of(drawn(pe, i)) * elements(cell) + index_of(cell, drawn(pe, i)));
}

static long *sorted_counts(const struct cell *cell)
{
    return (long *)cell->memory.work[0];
}

/* Orders this PE's keys by owner, and gives where each owner's end. */
static void fill_buckets(const struct cell *cell, size_t *ends)
{
    size_t count = elements(cell);
    memset(ends, 0, (size_t)pes * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        if (owner_of(drawn(me, i)) < last_pe)
            ends[owner_of(drawn(me, i)) + 1]++;
    for (int pe = 1; pe < pes; pe++)
        ends[pe] += ends[pe - 1];
    for (size_t i = 0; i < count; i++)
        cell->memory.source[ends[owner_of(drawn(me, i))]++] = key_of(cell, me, i);
}

static void run_sort(const struct cell *cell, long iterations)
{
    size_t ends[MOST_PES];
    long *received = cell->memory.words, *keys = cell->memory.dest;
    for (long round = 0; round < iterations; round++) {
        fill_buckets(cell, ends);
        for (int ahead = 1; ahead <= pes; ahead++) {
            int pe = (me + ahead) % pes;
            size_t start = pe > 0 ? ends[pe - 1] : 0, count = ends[pe] - start;
            long at = shmem_long_atomic_fetch_add(received, (long)count, pe);
            shmem_long_put(keys + at, cell->memory.source + start, count, pe);
        }
        shmem_barrier_all();
        memset(sorted_counts(cell), 0, cell->bytes);
        for (long i = 0; i < *received; i++)
            sorted_counts(cell)[keys[i] - me * (long)elements(cell)]++;
        *received = 0;
        shmem_barrier_all();
    }
}

static bool check_sort(const struct cell *cell, long iterations)
{
    (void)iterations;
    memcpy(cell->memory.dest, sorted_counts(cell), cell->bytes);
    return check_histogram(cell, 1);
}

const struct row application_rows[] = {
    {"histogram", 64 * KIB, 64 * KIB, ALL_PES, run_histogram, check_histogram},
    {"index_gather", 64 * KIB, 64 * KIB, ALL_PES, run_index_gather, check_index_gather},
    {"sort", MIB, MIB, ALL_PES | PER_PE, run_sort, check_sort},
    {0}};

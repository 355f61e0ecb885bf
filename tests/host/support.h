/* What the host tests share. */
#ifndef GSH_TESTS_HOST_SUPPORT_H
#define GSH_TESTS_HOST_SUPPORT_H

#include "harness.h"

#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { KIB = 1024, MIB = 1024 * 1024 };

static inline bool allows_p2p(void)
{
    const char *p2p = getenv("GSHMEM_P2P");
    return !p2p || strcmp(p2p, "0") != 0;
}

/* Whether loads and stores should reach pe: it has this PE's host name, and both allow it.
 * The first call is collective. */
static inline bool is_mapped(int pe)
{
    static char mine[64], hosts[256][sizeof mine];
    static bool known;
    if (!known) {
        CHECK(n_pes <= (int)COUNT(hosts));
        CHECK(!allows_p2p() || gethostname(mine, sizeof mine) == 0);
        shmem_fcollectmem(SHMEM_TEAM_WORLD, hosts, mine, sizeof mine);
        known = true;
    }
    return pe == me || (mine[0] && strcmp(hosts[pe], mine) == 0);
}

/* Symmetric scratch memory of both kinds. A program may choose its size. */
#ifndef PLACE_BYTES
#define PLACE_BYTES 4096
#endif
enum { IN_GLOBALS, IN_HEAP, PLACES };

/* The first call for the heap is collective. */
static inline char *place(int kind)
{
    static char global[PLACE_BYTES] __attribute__((aligned(64)));
    static char *heap;
    if (kind == IN_GLOBALS)
        return global;
    if (!heap)
        heap = (char *)shmem_align(64, PLACE_BYTES);
    CHECK(heap != NULL);
    return heap;
}

/* Scrambles two numbers, so that data from the wrong PE or offset does not pass for the right. */
static inline uint64_t scramble(uint64_t seed, uint64_t index)
{
    uint64_t bits = (seed * 0x632be59bd9b4e019U + index + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9U;
    return bits ^ bits >> 32;
}

enum { BLANK = 0xee, GUARD_BYTES = 64, PATTERN_PERIOD = 1021 };

/* Writes bytes [from, from + count) of an endless pattern. Its period is prime. */
static inline void fill_pattern(void *memory, int seed, size_t from, size_t count)
{
    unsigned char *bytes = (unsigned char *)memory;
    for (size_t i = 0; i < count && i < PATTERN_PERIOD; i++)
        bytes[i] = (unsigned char)scramble((uint64_t)seed, (from + i) % PATTERN_PERIOD);
    for (size_t done = PATTERN_PERIOD; done < count; done *= 2)
        memcpy(bytes + done, bytes, count - done < done ? count - done : done);
}

/* The offset of the first difference, or -1. */
static inline long first_difference(const void *actual, const void *expected, size_t bytes)
{
    if (memcmp(actual, expected, bytes) == 0)
        return -1;
    long at = 0;
    while ((size_t)at < bytes && ((const char *)actual)[at] == ((const char *)expected)[at])
        at++;
    return at;
}

#define CHECK_BYTES(actual, expected, bytes) CHECK_EQ(first_difference(actual, expected, bytes), -1)

static inline void check_pattern(const void *memory, int seed, size_t from, size_t count)
{
    void *expected = calloc(count + 1, 1);
    CHECK(expected != NULL);
    fill_pattern(expected, seed, from, count);
    CHECK_BYTES(memory, expected, count);
    free(expected);
}

static inline void check_blank(const char *memory, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CHECK((unsigned char)memory[i] == BLANK);
}

static inline void blank_with_guards(char *memory, size_t count)
{
    memset(memory - GUARD_BYTES, BLANK, count + (size_t)2 * GUARD_BYTES);
}

static inline void check_guards(const char *memory, size_t count)
{
    check_blank(memory - GUARD_BYTES, GUARD_BYTES);
    check_blank(memory + count, GUARD_BYTES);
}

/* SHMEM_TEAM_INVALID on PEs outside the new team. */
static inline shmem_team_t split(shmem_team_t parent, int start, int stride, int size)
{
    shmem_team_t team = SHMEM_TEAM_WORLD;
    CHECK_EQ(shmem_team_split_strided(parent, start, stride, size, NULL, 0, &team), 0);
    return team;
}

/* A context that numbers the PEs backwards, which exposes a routine that ignores its team. */
static inline shmem_ctx_t backward_ctx(void)
{
    static bool made;
    static shmem_ctx_t ctx;
    if (!made)
        CHECK_EQ(shmem_team_create_ctx(split(SHMEM_TEAM_WORLD, n_pes - 1, -1, n_pes), 0, &ctx), 0);
    made = true;
    return ctx;
}

static inline int backward(int pe)
{
    return n_pes - 1 - pe;
}

/* The memory behind the fullest memfd that this process has open. */
static inline long long memfd_bytes(void)
{
    long long most = 0;
    for (int fd = 0; fd < 256; fd++) {
        struct stat file;
        if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink == 0 &&
            file.st_blocks * 512LL > most)
            most = file.st_blocks * 512LL;
    }
    return most;
}

#endif

/* gshmem-bench: what its rows share. Everything here is OpenSHMEM 1.4 unless a HAS_ macro guards
 * it, so that any oshcc builds the program. */
#ifndef BENCH_H
#define BENCH_H

#include <shmem.h>
#include <stdbool.h>
#include <stddef.h>

/* Active sets are measured on purpose. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define SPECIFICATION (SHMEM_MAJOR_VERSION * 100 + SHMEM_MINOR_VERSION)
/* Open MPI 5 declares teams and signals, but its calls fail as not implemented. */
#if SPECIFICATION >= 105 && !defined(OSHMEM_MAJOR_VERSION)
#define HAS_TEAMS_AND_SIGNALS 1
#endif

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define PAGE (4 * KIB)
#define MOST_BYTES (64 * MIB)
#define MOST_PES 1024
/* Longer than a cache line, since CPUs fetch lines in pairs. */
#define LINE_WORDS 16
#define SYNC_WORDS ((SHMEM_SYNC_SIZE + LINE_WORDS - 1) / LINE_WORDS * LINE_WORDS)

/* The symmetric objects of one kind of memory. Buffers start on a page. */
struct memory {
    long *source, *dest;
    long *words; /* a page of zeros at the start of each sample */
    long *syncs; /* pes + 1 pSyncs of SYNC_WORDS */
    double *work[2];
};

/* One row at one size in one kind of memory. */
struct cell {
    const struct row *row;
    char variant[16]; /* "heap", "global", or "heap+16" where dest is skewed by 16 bytes */
    struct memory memory;
    size_t bytes, skew;
    long iterations;
};

enum row_flags {
    ON_GLOBALS = 1,  /* also with globals */
    ALL_PES = 2,     /* every PE runs it; otherwise PE 0 alone, against the last PE */
    BOTH_ENDS = 4,   /* PE 0 and the last PE run it */
    PER_PE = 8,      /* the buffers hold `bytes` for each PE */
    STRIDED = 16,    /* the buffers hold twice that */
    WINDOWED = 32,   /* the buffers hold window(bytes) messages */
    MAPPED = 64,     /* only in a job of two PEs that reach each other's heap by pointer */
    SKEWED = 128,    /* at several alignments of dest */
    DOUBLES = 256,   /* source holds the pattern as doubles */
    ONE_SOURCE = 512 /* every PE's source holds PE 0's pattern */
};

struct row {
    const char *name;
    size_t least_bytes, most_bytes;
    unsigned flags;
    /* The timed part: that many operations, complete on return. */
    void (*run)(const struct cell *cell, long iterations);
    /* Called on every PE after a barrier: whether this PE sees the right result. */
    bool (*check)(const struct cell *cell, long iterations);
};

/* Each ends with a row without a name. */
extern const struct row transfer_rows[], word_rows[], collective_rows[], beyond_rows[],
    application_rows[], raw_rows[];

extern int me, pes, last_pe;
extern long salt; /* changes with each sample, so that an earlier result cannot pass */

/* What element i of that PE's source holds. Never 0, and sums of it are exact as doubles. */
static inline long pattern(int pe, size_t i)
{
    return 1 + (long)i * 4099 + salt * MOST_PES + pe;
}

/* Whether data[0], data[stride], ... are `count` elements of pe's pattern from `first` on. */
bool holds_pattern(const long *data, size_t stride, int pe, size_t first, size_t count);
/* Whether data holds the sums over PEs 0 to last of `count` elements from `first` on. */
bool holds_sums(const double *data, int last, size_t first, size_t count);

static inline size_t elements(const struct cell *cell)
{
    return cell->bytes / sizeof(long);
}

/* Non-blocking transfers between two quiets. */
static inline size_t window(size_t bytes)
{
    return bytes <= 4 * KIB ? 64 : bytes < 256 * KIB ? 256 * KIB / bytes : 1;
}

/* Loops over single words cycle through a page. */
#define SLOTS (PAGE / sizeof(long))

static inline size_t at_most(long iterations, size_t limit)
{
    return (size_t)iterations < limit ? (size_t)iterations : limit;
}

bool check_copied(const struct cell *cell, long iterations);
bool check_counted(const struct cell *cell, long iterations);
bool check_round_trips(const struct cell *cell, long iterations);
bool check_reduced(const struct cell *cell, long iterations);

/* The sum of what a loop of atomics fetched. */
extern unsigned long fetched_sum;

#endif

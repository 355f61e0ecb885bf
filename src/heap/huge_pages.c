#include "heap/huge_pages.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/thread.h"
#include "base/wait.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define SMALL_PAGE (4 * GSH_KIB)
#define LEAST_BYTES (8 * GSH_MIB) /* the TLB covers about that much with small pages */
#define SHORTEST_PAUSE (2 * GSH_MILLISECOND)
#define LONGEST_PAUSE (500 * GSH_MILLISECOND)
/* Over ten times what mincore takes, so that watching a vast sparse heap costs little. */
#define PAUSE_PER_RANGE (40 * GSH_MICROSECOND)

enum {
    SMALL_PAGES = GSH_HUGE_PAGE / SMALL_PAGE,
    NEARLY_FULL = SMALL_PAGES - SMALL_PAGES / 8,
    TRIES = 4 /* a range may be busy for a moment, or pinned for good */
};

/* The whole huge pages in a segment. */
static struct watch {
    char *base;
    int fd;
    unsigned char *tries; /* for each range; TRIES once it needs no more */
    atomic_size_t ranges; /* in use. Storing it publishes the fields above. */
    size_t settled;       /* ranges that need no more tries */
    blkcnt_t blocks_seen; /* of the file, at the last scan; 0 forces another */
    size_t ranges_seen;
} watches[GSH_SEGMENT_GPU];

static enum { NOT_STARTED, RUNNING, UNAVAILABLE } state;
static pthread_t thread;
static sem_t wake;
static atomic_bool stopping;

static bool is_nearly_full(char *range)
{
    unsigned char resident[SMALL_PAGES];
    if (mincore(range, GSH_HUGE_PAGE, resident) != 0)
        return false;
    int count = 0;
    for (int i = 0; i < SMALL_PAGES; i++)
        count += resident[i] & 1;
    return count >= NEARLY_FULL;
}

/* Returns how many ranges it looked at in vain. */
static size_t scan(struct watch *watch)
{
    struct stat file;
    size_t ranges = watch->ranges, in_vain = 0;
    if (ranges == watch->settled || fstat(watch->fd, &file) != 0 ||
        (file.st_blocks == watch->blocks_seen && ranges == watch->ranges_seen))
        return 0;
    watch->blocks_seen = file.st_blocks;
    watch->ranges_seen = ranges;
    for (size_t i = 0; i < ranges && !stopping; i++) {
        char *range = watch->base + i * GSH_HUGE_PAGE;
        if (watch->tries[i] == TRIES)
            continue;
        if (is_nearly_full(range)) {
            bool collapsed = madvise(range, GSH_HUGE_PAGE, MADV_COLLAPSE) == 0;
            watch->tries[i] = collapsed ? TRIES : watch->tries[i] + 1;
            if (watch->tries[i] == TRIES) {
                watch->settled++;
                continue;
            }
            watch->blocks_seen = 0;
        }
        in_vain++;
    }
    return in_vain;
}

/* True if it was woken. */
static bool sleep_for(uint64_t nanoseconds)
{
    uint64_t end = gsh_wait_now() + nanoseconds;
    struct timespec deadline = {(time_t)(end / GSH_SECOND), (long)(end % GSH_SECOND)};
    return sem_clockwait(&wake, CLOCK_MONOTONIC, &deadline) == 0;
}

static void *collapse_while_filled(void *unused)
{
    for (uint64_t pause = SHORTEST_PAUSE; !stopping;) {
        size_t in_vain = 0, unsettled = 0;
        for (struct watch *watch = watches; watch < watches + GSH_COUNT_OF(watches); watch++) {
            size_t settled = watch->settled;
            in_vain += scan(watch);
            unsettled += watch->ranges - watch->settled;
            if (watch->settled > settled)
                pause = SHORTEST_PAUSE;
        }
        bool woken =
            unsettled > 0 ? sleep_for(gsh_max(pause, in_vain * PAUSE_PER_RANGE)) : !sem_wait(&wake);
        /* So a fill is noticed within an eighth of the quiet time before it. */
        pause = woken ? SHORTEST_PAUSE : gsh_min(pause + pause / 8, LONGEST_PAUSE);
    }
    return unused;
}

/* MADV_COLLAPSE would override an administrator who has turned huge pages off. */
static bool kernel_allows(void)
{
    char modes[64] = "";
    FILE *file = fopen("/sys/kernel/mm/transparent_hugepage/enabled", "re");
    if (!file)
        return false;
    bool enabled = fgets(modes, sizeof modes, file) && !strstr(modes, "[never]");
    fclose(file);
    /* With no length, madvise only checks that it knows the advice. */
    return enabled && getpagesize() == SMALL_PAGE && madvise(NULL, 0, MADV_COLLAPSE) == 0;
}

static bool start(void)
{
    return gsh_settings.huge_pages && kernel_allows() && sem_init(&wake, 0, 0) == 0 &&
           gsh_thread_try_start("gshmem-huge", collapse_while_filled, NULL, &thread) == 0;
}

void gsh_huge_pages_watch(enum gsh_segment_id segment, int fd, size_t bytes)
{
    if (bytes < LEAST_BYTES)
        return;
    if (state == NOT_STARTED)
        state = start() ? RUNNING : UNAVAILABLE;
    const struct gsh_segment *memory = &gsh_symmetric.segments[segment];
    struct watch *watch = &watches[segment];
    size_t skipped = -(uintptr_t)memory->base % GSH_HUGE_PAGE;
    size_t ranges = (bytes - skipped) / GSH_HUGE_PAGE;
    if (state != RUNNING || ranges <= watch->ranges)
        return;
    if (!watch->tries) {
        watch->base = memory->base + skipped;
        watch->fd = fd;
        watch->tries = gsh_xcalloc(memory->reserved / GSH_HUGE_PAGE, 1);
    }
    watch->ranges = ranges;
    sem_post(&wake);
}

void gsh_huge_pages_stop(void)
{
    if (state == RUNNING) {
        stopping = true;
        sem_post(&wake);
        pthread_join(thread, NULL);
        sem_destroy(&wake);
    }
    for (size_t i = 0; i < GSH_COUNT_OF(watches); i++)
        free(watches[i].tries);
    memset(watches, 0, sizeof watches);
    stopping = false;
    state = NOT_STARTED;
}

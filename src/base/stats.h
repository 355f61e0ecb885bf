/* What GSHMEM_STATS prints: how much went along each path, and how long callers waited for it. */
#ifndef GSH_BASE_STATS_H
#define GSH_BASE_STATS_H

#include "base/settings.h"

enum gsh_path {
    GSH_PATH_NONE, /* waits for other PEs' flags, locks and collectives */
    GSH_PATH_MAPPED,
    GSH_PATH_COPY_ENGINE,
    GSH_PATH_MAILBOX,
    GSH_PATH_MESSAGES,
    GSH_PATH_BULK,
    GSH_PATH_KERNEL_FIFOS,
    GSH_PATH_COUNT
};

void gsh_stats_add(enum gsh_path path, uint64_t operations, uint64_t bytes, uint64_t nanoseconds);

static inline void gsh_stats_count(enum gsh_path path, size_t bytes)
{
    if (GSH_UNLIKELY(gsh_settings.stats))
        gsh_stats_add(path, 1, bytes, 0);
}

/* Prints the figures, if they were asked for, and clears them. */
void gsh_stats_report(int pe);

#endif

#include "base/stats.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>

static struct {
    _Atomic uint64_t operations, bytes, nanoseconds;
} totals[GSH_PATH_COUNT];

void gsh_stats_add(enum gsh_path path, uint64_t operations, uint64_t bytes, uint64_t nanoseconds)
{
    totals[path].operations += operations;
    totals[path].bytes += bytes;
    totals[path].nanoseconds += nanoseconds;
}

void gsh_stats_report(int pe)
{
    static const char *const names[GSH_PATH_COUNT] = {
        [GSH_PATH_NONE] = "waits and collectives",  [GSH_PATH_MAPPED] = "loads and stores",
        [GSH_PATH_COPY_ENGINE] = "GPU copy engine", [GSH_PATH_MAILBOX] = "messages on the node",
        [GSH_PATH_MESSAGES] = "network messages",   [GSH_PATH_BULK] = "network put and get",
        [GSH_PATH_KERNEL_FIFOS] = "out of kernels"};
    if (!gsh_settings.stats)
        return;
    char text[128 * (GSH_PATH_COUNT + 1)];
    int length = snprintf(text, sizeof text, "gshmem: PE %d: %-21s %14s %18s %12s\n", pe, "path",
                          "operations", "bytes", "waited, ms");
    for (int row = 1; row <= GSH_PATH_COUNT; row++) {
        int path = row % GSH_PATH_COUNT;
        uint64_t operations = atomic_exchange(&totals[path].operations, 0);
        uint64_t bytes = atomic_exchange(&totals[path].bytes, 0);
        double waited = (double)atomic_exchange(&totals[path].nanoseconds, 0) / 1e6;
        char counts[64] = "";
        if (path != GSH_PATH_NONE)
            snprintf(counts, sizeof counts, "%14" PRIu64 " %18" PRIu64, operations, bytes);
        length += snprintf(text + length, sizeof text - (size_t)length,
                           "gshmem: PE %d: %-21s %33s %12.3f\n", pe, names[path], counts, waited);
    }
    /* One write, so that the tables of several PEs do not mix. */
    (void)!write(STDERR_FILENO, text, (size_t)length);
}

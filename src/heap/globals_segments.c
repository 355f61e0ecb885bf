#include "heap/globals_segments.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/wait.h"
#include "heap/control.h"
#include "heap/globals_move.h"
#include "heap/huge_pages.h"
#include "heap/memory_limits.h"
#include "heap/node.h"

static struct gsh_segment *const segments = &gsh_symmetric.segments[GSH_SEGMENT_GLOBALS];

static struct gsh_globals globals;
static const struct gsh_globals_file *file;
static const char *why_private;
static char *views; /* a slot for each member of the node; NULL if this PE maps none */
static size_t slot_bytes;

static const char *reserve_views(void)
{
    if (gsh_settings.map_globals == GSH_MODE_OFF)
        return "GSHMEM_MAP_GLOBALS is off";
    slot_bytes = gsh_huge_pages_stride(GSH_HUGE_PAGE + globals.span);
    size_t bytes = slot_bytes * (size_t)gsh_node.size;
    views = bytes <= gsh_memory_mappable() ? gsh_memory_reserve(bytes, 0, GSH_HUGE_PAGE) : NULL;
    return views ? NULL : "ulimit -v leaves no room to map the other PEs'";
}

void gsh_globals_segments_open(void)
{
    gsh_globals_find(&globals);
    file = gsh_globals_begin_job(&why_private);
    for (int i = 0; i < globals.count; i++) {
        segments[i].base = segments[i].views[gsh_symmetric.me] = globals.ranges[i].base;
        segments[i].reserved = segments[i].backed = globals.ranges[i].bytes;
        if (file)
            gsh_huge_pages_watch(GSH_SEGMENT_GLOBALS + i, file->fd, globals.ranges[i].bytes);
    }
    if (gsh_node.size == 1)
        why_private = NULL;
    else if (file)
        why_private = reserve_views();
    if (why_private)
        gsh_error_debug("globals are reached by messages: %s", why_private);

    struct gsh_pe_info *info = gsh_pe_info_of(gsh_symmetric.me);
    info->shares_globals = views != NULL;
    info->globals_offset = file ? file->offset : 0;
}

static void map_peer(const char *call, int rank, int fd)
{
    int pe = gsh_node.pes[rank];
    size_t offset = gsh_pe_info_of(pe)->globals_offset;
    char *view = mmap(views + (size_t)rank * slot_bytes + offset, globals.span,
                      PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, (off_t)offset);
    if (view == MAP_FAILED)
        gsh_error_fatal(call, "cannot map the globals of PE %d: %s; set GSHMEM_MAP_GLOBALS=off", pe,
                        strerror(errno));
    madvise(view, globals.span, MADV_DONTDUMP); /* they belong in that PE's core file */
    for (int i = 0; i < globals.count; i++)
        segments[i].views[pe] = view + (globals.ranges[i].base - globals.ranges[0].base);
}

/* The leader must have ended one batch before it is asked for the next. Its count of batches stands
 * in for the barrier that gsh_node_allgather_fds needs. */
static void map_batch(const char *call, int batch, const int *ranks, int count)
{
    int *ended = &gsh_pe_info_of(gsh_node.pes[0])->globals_batches;
    for (struct gsh_wait wait = {0}; __atomic_load_n(ended, __ATOMIC_RELAXED) < batch;)
        if (gsh_wait_pause(&wait))
            gsh_wait_report(call, "PE %d to pass on the node's globals", gsh_node.pes[0]);
    int fds[GSH_NODE_MAX_FDS];
    gsh_node_allgather_fds(call, ranks, count, views ? file->fd : -1, fds);
    if (gsh_node.rank == 0)
        __atomic_store_n(ended, batch + 1, __ATOMIC_RELAXED);
    for (int i = 0; i < count; i++) {
        if (views && ranks[i] != gsh_node.rank)
            map_peer(call, ranks[i], fds[i]);
        if (fds[i] >= 0)
            close(fds[i]);
    }
}

void gsh_globals_segments_map_peers(const char *call)
{
    for (int i = 0; gsh_symmetric.globals_differ && i < globals.count; i++)
        __atomic_store_n(&segments[i].backed, 0, __ATOMIC_RELAXED);
    if (gsh_symmetric.globals_differ)
        return;
    /* In batches, so that a large node needs no more descriptors than a small one. */
    int ranks[GSH_NODE_MAX_FDS];
    for (int rank = 0, batch = 0, count = 0; rank < gsh_node.size; rank++) {
        if (gsh_pe_info_of(gsh_node.pes[rank])->shares_globals)
            ranks[count++] = rank;
        if (count == GSH_NODE_MAX_FDS || (count > 0 && rank == gsh_node.size - 1)) {
            map_batch(call, batch++, ranks, count);
            count = 0;
        }
    }
}

const char *gsh_globals_segments_why_private(void)
{
    return why_private;
}

void gsh_globals_segments_close(void)
{
    if (views)
        munmap(views, slot_bytes * (size_t)gsh_node.size);
    views = NULL;
    gsh_globals_end_job();
}

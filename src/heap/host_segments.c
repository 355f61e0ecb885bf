#include "heap/host_segments.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/settings.h"
#include "heap/globals_segments.h"
#include "heap/huge_pages.h"
#include "heap/memory_limits.h"

#define STEP GSH_HUGE_PAGE
#define LARGEST_CONTROL (4 * GSH_GIB)
#define CONTROL_ALWAYS_USED (2 * STEP)
/* Freed memory up to this size stays in core files, so that most calls need no madvise. */
#define DUMP_SLACK (64 * GSH_MIB)

static struct gsh_segment *const heap = &gsh_symmetric.segments[GSH_SEGMENT_HOST];
static struct gsh_segment *const control = &gsh_symmetric.segments[GSH_SEGMENT_CONTROL];

static struct {
    int fd;
    char *start;
    size_t slot_bytes, control_offset;
    size_t dumped; /* of this PE's heap */
    atomic_bool control_used[LARGEST_CONTROL / STEP];
} slots;

static struct gsh_node_sizes offer_sizes(const struct gsh_job *job)
{
    size_t heap_bytes = gsh_round_up(gsh_memory_total() / (size_t)job->local_count, GSH_GIB);
    size_t control_bytes = LARGEST_CONTROL;
    /* A program that sets the size wants little reserved. It keeps room for the pipes, the stages
     * and 400 teams, whose workspaces are five times as large in a job of several nodes. */
    if (gsh_settings.symmetric_size < heap_bytes) {
        heap_bytes = gsh_round_up(gsh_settings.symmetric_size, STEP);
        bool one_node = gsh_settings.p2p && job->local_count == job->n_pes;
        size_t least = (one_node ? 38 : 182) * GSH_MIB + (size_t)job->n_pes * 128 * GSH_KIB;
        control_bytes = gsh_min(control_bytes, gsh_max(heap_bytes, least));
    }
    size_t share = gsh_memory_mappable() / (gsh_settings.p2p ? (size_t)job->local_count : 1);
    struct gsh_node_sizes offer;
    offer.control = gsh_max(gsh_min(control_bytes, share / 16) / STEP * STEP, 4 * STEP);
    share -= gsh_min(share, offer.control + STEP);
    offer.heap = gsh_max(gsh_min(heap_bytes, share) / STEP * STEP, STEP);
    return offer;
}

static int create_file(const char *call, struct gsh_node_sizes sizes)
{
    size_t mappable = gsh_memory_mappable();
    size_t bytes = gsh_huge_pages_stride(sizes.heap + sizes.control) * (size_t)gsh_node.size;
    if (bytes > gsh_min(mappable + mappable / 8, gsh_memory_largest_file()))
        gsh_error_fatal(call, "the node's heaps need %zu MiB; raise ulimit -f and ulimit -v",
                        bytes / GSH_MIB);
    int fd = memfd_create("gshmem-heaps", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)bytes) != 0)
        gsh_error_fatal(call, "cannot create %zu bytes of shared memory: %s%s", bytes,
                        strerror(errno), errno == EMFILE ? "; raise ulimit -n" : "");
    return fd;
}

static void map_slots(const char *call, struct gsh_node_sizes sizes)
{
    slots.slot_bytes = gsh_huge_pages_stride(sizes.heap + sizes.control);
    slots.control_offset = sizes.heap;
    size_t bytes = slots.slot_bytes * (size_t)gsh_node.size, alignment = STEP;
    size_t mappable = gsh_memory_mappable();
    while (alignment < gsh_min(sizes.heap, GSH_GIB) && bytes + 2 * alignment <= mappable)
        alignment *= 2;
    slots.start = gsh_memory_reserve(bytes, (size_t)gsh_node.rank * slots.slot_bytes, alignment);
    if (!slots.start ||
        mmap(slots.start, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, slots.fd, 0) == MAP_FAILED)
        gsh_error_fatal(call, "cannot map %zu MiB for the node's heaps: %s", bytes / GSH_MIB,
                        errno == EAGAIN ? "after mlockall, that is more than ulimit -l; raise it, "
                                          "or set a small SHMEM_SYMMETRIC_SIZE"
                                        : "out of addresses; raise ulimit -v");
    madvise(slots.start, bytes, MADV_DONTDUMP);

    for (int rank = 0; rank < gsh_node.size; rank++) {
        heap->views[gsh_node.pes[rank]] = slots.start + (size_t)rank * slots.slot_bytes;
        control->views[gsh_node.pes[rank]] = heap->views[gsh_node.pes[rank]] + sizes.heap;
    }
    heap->base = heap->views[gsh_symmetric.me];
    heap->reserved = sizes.heap;
    heap->alignment = alignment;
    control->base = control->views[gsh_symmetric.me];
    control->reserved = control->backed = sizes.control;
}

void gsh_host_segments_open(const char *call, const struct gsh_job *job)
{
    memset(&slots, 0, sizeof slots);
    map_slots(call, gsh_node_open(call, job, offer_sizes(job), create_file, &slots.fd));
    gsh_host_segments_use_control(0, CONTROL_ALWAYS_USED);
    gsh_globals_segments_open();
    gsh_segments_sort();
}

static const char *allow_access(size_t offset, size_t bytes)
{
    for (int rank = 0; rank < gsh_node.size; rank++)
        if (mprotect(slots.start + (size_t)rank * slots.slot_bytes + offset, bytes,
                     PROT_READ | PROT_WRITE) != 0)
            return "the process has too many mappings; raise vm.max_map_count";
    return NULL;
}

const char *gsh_host_segments_grow_heap(size_t bytes)
{
    struct stat file = {0};
    fstat(slots.fd, &file);
    size_t touched_per_pe = (size_t)file.st_blocks * 512 / (size_t)gsh_node.size;
    size_t wanted = (bytes - gsh_min(bytes, touched_per_pe)) * (size_t)gsh_node.machine_pes;
    if (wanted > gsh_memory_available())
        return "the machine has too little free memory";
    return allow_access(heap->backed, bytes - heap->backed);
}

void gsh_host_segments_set_heap_top(size_t top)
{
    if (top <= slots.dumped && slots.dumped - top <= DUMP_SLACK)
        return;
    size_t end = gsh_round_up(top, STEP);
    if (end > slots.dumped)
        madvise(heap->base + slots.dumped, end - slots.dumped, MADV_DODUMP);
    else
        madvise(heap->base + end, slots.dumped - end, MADV_DONTDUMP);
    slots.dumped = end;
    gsh_huge_pages_watch(GSH_SEGMENT_HOST, slots.fd, end);
}

/* Two threads may open the same range at once, which does no harm. */
void gsh_host_segments_use_control(size_t offset, size_t bytes)
{
    size_t first = offset / STEP, end = gsh_round_up(offset + bytes, STEP) / STEP;
    while (first < end && slots.control_used[first])
        first++;
    if (first == end)
        return;
    const char *failure = allow_access(slots.control_offset + first * STEP, (end - first) * STEP);
    if (failure)
        gsh_error_fatal(NULL, "cannot use more shared memory: %s", failure);
    while (first < end)
        slots.control_used[first++] = true;
}

void gsh_host_segments_close(void)
{
    gsh_huge_pages_stop();
    gsh_globals_segments_close();
    if (!gsh_symmetric.outlives_job)
        munmap(slots.start, slots.slot_bytes * (size_t)gsh_node.size);
    close(slots.fd);
    gsh_node_close();
}

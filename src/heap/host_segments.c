#include "heap/host_segments.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/settings.h"
#include "heap/control.h"
#include "heap/globals_share.h"
#include "heap/memory_limits.h"

#define STEP (2 * GSH_MIB)

enum { HEAPS_FILE, GLOBALS_FILE };

static int heap_fd = -1;
static char *heaps;
static size_t heaps_bytes;

/* Globals move once, and stay where they are through finalize and a later init, perhaps of another
 * job. They are then mapped between the PEs that still have them in one file. */
static struct {
    struct gsh_globals layout;
    pid_t process; /* that has tried to move them; a child of fork has private ones again */
    char *views;   /* of the whole file */
    uint64_t file;
    size_t offset;
} globals;

static struct gsh_node_sizes offer_sizes(const struct gsh_job *job)
{
    struct gsh_node_sizes offer = {0};
    if (globals.process != getpid()) {
        globals.file = 0;
        gsh_globals_find(&globals.layout);
    }
    for (int i = 0; i < globals.layout.count; i++)
        offer.globals += globals.layout.ranges[i].bytes;

    size_t share = gsh_memory_mappable() / (gsh_settings.p2p ? (size_t)job->local_count : 1);
    offer.control = gsh_max(gsh_min(4 * GSH_GIB, share / 16) / STEP * STEP, 4 * STEP);
    share -= gsh_min(share, offer.control + STEP);
    offer.heap = gsh_round_up(gsh_memory_total() / (size_t)job->local_count, GSH_GIB);
    offer.heap = gsh_max(gsh_min(offer.heap, share) / STEP * STEP, STEP);
    return offer;
}

static int create_file(const char *call, const char *name, size_t bytes)
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)bytes) != 0)
        gsh_error_fatal(call, "cannot create %zu bytes of shared memory: %s%s", bytes,
                        strerror(errno), errno == EMFILE ? "; raise ulimit -n" : "");
    return fd;
}

/* An odd multiple of 2 MiB. Were the PEs' copies of an object a power of two apart, AMD's
 * first-level cache would confuse them and evict one for the other. */
static size_t slot_size(struct gsh_node_sizes sizes)
{
    return (sizes.heap + sizes.control) | STEP;
}

static void create_files(const char *call, struct gsh_node_sizes sizes, int files[GSH_NODE_FILES])
{
    size_t mappable = gsh_memory_mappable();
    size_t bytes = slot_size(sizes) * (size_t)gsh_node.size;
    size_t globals_bytes = sizes.globals * (size_t)gsh_node.size;
    if (bytes > gsh_min(mappable + mappable / 8, gsh_memory_largest_file()))
        gsh_error_fatal(call, "the node's heaps need %zu MiB; raise ulimit -f and ulimit -v",
                        bytes / GSH_MIB);
    files[HEAPS_FILE] = create_file(call, "gshmem-heaps", bytes);
    files[GLOBALS_FILE] =
        create_file(call, "gshmem-globals", globals_bytes <= mappable ? globals_bytes : 0);
}

/* Maps a file so that the byte at offset `anchor` is aligned. Returns NULL if there is no room. */
static char *map_file(int fd, size_t bytes, size_t anchor, size_t alignment)
{
    char *room = mmap(NULL, bytes + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    char *start = room + (-((uintptr_t)room + anchor) & (alignment - 1));
    if (mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(room, bytes + alignment);
        return NULL;
    }
    munmap(room, (size_t)(start - room));
    munmap(start + bytes, alignment - (size_t)(start - room));
    /* Dumping a sparse file would allocate all of it. */
    madvise(start, bytes, MADV_DONTDUMP);
    return start;
}

static void map_heaps(const char *call, struct gsh_node_sizes sizes)
{
    size_t slot = slot_size(sizes), alignment = sizes.heap % GSH_GIB == 0 ? GSH_GIB : STEP;
    if (gsh_memory_mappable() < heaps_bytes + alignment)
        alignment = STEP;
    heaps = map_file(heap_fd, heaps_bytes, (size_t)gsh_node.rank * slot, alignment);
    if (!heaps)
        gsh_error_fatal(call, "cannot map %zu MiB for the node's heaps: %s; raise ulimit -v",
                        heaps_bytes / GSH_MIB, strerror(errno));

    struct gsh_segment *heap = &gsh_symmetric.segments[GSH_SEGMENT_HOST];
    struct gsh_segment *control = &gsh_symmetric.segments[GSH_SEGMENT_CONTROL];
    for (int rank = 0; rank < gsh_node.size; rank++) {
        heap->views[gsh_node.pes[rank]] = heaps + (size_t)rank * slot;
        control->views[gsh_node.pes[rank]] = heaps + (size_t)rank * slot + sizes.heap;
    }
    heap->base = heap->views[gsh_symmetric.me];
    heap->reserved = sizes.heap;
    heap->alignment = alignment;
    control->base = control->views[gsh_symmetric.me];
    control->reserved = control->backed = sizes.control;
}

static void share_globals(int fd, size_t slot_bytes)
{
    struct stat file;
    size_t bytes = slot_bytes * (size_t)gsh_node.size;
    if (fstat(fd, &file) != 0 || (size_t)file.st_size != bytes || bytes > gsh_memory_mappable())
        return;
    globals.views = map_file(fd, bytes, 0, (size_t)getpagesize());
    globals.offset = slot_bytes * (size_t)gsh_node.rank;
    if (globals.views && gsh_globals_share(&globals.layout, fd, (off_t)globals.offset))
        globals.file = file.st_ino;
}

void gsh_host_segments_open(const char *call, const struct gsh_job *job)
{
    int files[GSH_NODE_FILES];
    struct gsh_node_sizes sizes = gsh_node_open(call, job, offer_sizes(job), create_files, files);
    heaps_bytes = slot_size(sizes) * (size_t)gsh_node.size;
    heap_fd = files[HEAPS_FILE];
    map_heaps(call, sizes);
    if (gsh_node.size > 1 && globals.process != getpid()) {
        globals.process = getpid();
        share_globals(files[GLOBALS_FILE], sizes.globals);
    }
    close(files[GLOBALS_FILE]);

    gsh_pe_info_of(gsh_symmetric.me)->globals_file = globals.file;
    gsh_pe_info_of(gsh_symmetric.me)->globals_offset = globals.offset;
    for (int i = 0; i < globals.layout.count; i++) {
        struct gsh_segment *segment = &gsh_symmetric.segments[GSH_SEGMENT_GLOBALS + i];
        segment->base = segment->views[gsh_symmetric.me] = globals.layout.ranges[i].base;
        segment->reserved = segment->backed = globals.layout.ranges[i].bytes;
    }
    gsh_segments_sort();
}

uint64_t gsh_host_segments_globals_fingerprint(void)
{
    uint64_t fingerprint = 0;
    for (int i = 0; i < globals.layout.count; i++)
        fingerprint = fingerprint * 1000003 + globals.layout.ranges[i].bytes;
    return fingerprint;
}

void gsh_host_segments_view_globals(bool same_layout)
{
    if (gsh_node.size > 1 && !globals.file)
        gsh_error_debug("globals cannot be shared, and take the slow path");
    gsh_symmetric.globals_differ = !same_layout;
    size_t offset = 0;
    for (int i = 0; i < globals.layout.count; i++) {
        struct gsh_segment *segment = &gsh_symmetric.segments[GSH_SEGMENT_GLOBALS + i];
        if (!same_layout)
            __atomic_store_n(&segment->backed, 0, __ATOMIC_RELAXED);
        for (int rank = 0; rank < gsh_node.size; rank++) {
            int pe = gsh_node.pes[rank];
            const struct gsh_pe_info *peer = gsh_pe_info_of(pe);
            if (rank != gsh_node.rank && globals.file && peer->globals_file == globals.file)
                segment->views[pe] = globals.views + peer->globals_offset + offset;
        }
        offset += segment->reserved;
    }
}

const char *gsh_host_segments_check_room(size_t bytes)
{
    struct stat file = {0};
    fstat(heap_fd, &file);
    size_t touched_per_pe = (size_t)file.st_blocks * 512 / (size_t)gsh_node.size;
    size_t wanted = (bytes - gsh_min(bytes, touched_per_pe)) * (size_t)gsh_node.machine_pes;
    return wanted <= gsh_memory_available() ? NULL : "the machine has too little free memory";
}

void gsh_host_segments_close(void)
{
    munmap(heaps, heaps_bytes);
    close(heap_fd);
    gsh_node_close();
}

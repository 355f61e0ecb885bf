#include "heap/gpu_segment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "heap/control.h"
#include "heap/node.h"

static struct gsh_segment *const heap = &gsh_symmetric.segments[GSH_SEGMENT_GPU];

static enum gsh_gpu_reach *reach_of; /* by PE */
/* Those whose heaps this PE may map: the members of its node by rank, and then the fabric's. */
static int *peers, peer_count;
static size_t range_bytes; /* of each view */
static struct chunk {
    size_t start, end;
    bool is_adopted;
} * chunks; /* in the order of their offsets */
static size_t chunk_count;
static char why_staged[400];

/* The chunk between prepare and commit, and by PE, whether its twin has been mapped. */
static struct chunk new_chunk;
static bool *is_mapped;
static int new_fd = -1;

static void stage(int pe, const char *why, const char *remedy)
{
    if (!*why_staged)
        snprintf(why_staged, sizeof why_staged,
                 "the GPU heap of PE %d cannot be mapped (%s), so data goes slowly through host "
                 "memory%s",
                 pe, why, remedy);
    if (heap->views[pe])
        gsh_gpu->unreserve(heap->views[pe], range_bytes);
    heap->views[pe] = NULL;
    reach_of[pe] = GSH_GPU_UNREACHABLE;
    if (gsh_control_of(pe, 0))
        gsh_pe_info_of(gsh_symmetric.me)->stages_a_member = true;
}

const char *gsh_gpu_segment_why_staged(void)
{
    return *why_staged ? why_staged : NULL;
}

void gsh_gpu_segment_open(const char *call, size_t reserved, const bool *on_fabric)
{
    reach_of = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof *reach_of);
    is_mapped = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof *is_mapped);
    range_bytes = heap->reserved = reserved;
    heap->alignment = gsh_gpu->granularity;
    peers = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof *peers);
    peer_count = gsh_node.size;
    memcpy(peers, gsh_node.pes, (size_t)peer_count * sizeof *peers);
    for (int pe = 0; on_fabric && pe < gsh_symmetric.n_pes; pe++)
        if (on_fabric[pe])
            peers[peer_count++] = pe;
    for (int i = 0; i < peer_count; i++) {
        int pe = peers[i];
        reach_of[pe] =
            i < gsh_node.size ? gsh_gpu->reach(gsh_pe_info_of(pe)->gpu_uuid) : GSH_GPU_ATOMICS;
        if (reach_of[pe] == GSH_GPU_UNREACHABLE) {
            stage(pe, "the two GPUs have no peer access", "");
            continue;
        }
        const char *failure = gsh_gpu->reserve(reserved, heap->alignment, &heap->views[pe]);
        if (failure)
            gsh_error_fatal(call,
                            "cannot reserve %zu MiB of addresses for a GPU heap: %s; raise "
                            "ulimit -v or set SHMEM_SYMMETRIC_SIZE",
                            reserved / GSH_MIB, failure);
    }
    heap->base = heap->views[gsh_symmetric.me];
}

enum gsh_gpu_reach gsh_gpu_segment_reach(int pe)
{
    return reach_of ? reach_of[pe] : GSH_GPU_UNREACHABLE;
}

static const char *map(gsh_gpu_chunk chunk, int pe)
{
    const char *failure = gsh_gpu->map_chunk(chunk, heap->views[pe] + new_chunk.start,
                                             new_chunk.end - new_chunk.start);
    gsh_gpu->release_chunk(chunk);
    is_mapped[pe] = !failure;
    return failure;
}

const char *gsh_gpu_segment_prepare(struct gsh_range range, void *buffer,
                                    struct gsh_fabric_handle *handle)
{
    gsh_gpu_chunk chunk;
    new_chunk = (struct chunk){range.start, range.end, buffer != NULL};
    memset(is_mapped, 0, (size_t)gsh_symmetric.n_pes * sizeof *is_mapped);
    const char *failure = gsh_gpu->create_chunk(range.end - range.start, buffer, &chunk,
                                                gsh_node.size > 1 ? &new_fd : NULL,
                                                peer_count > gsh_node.size ? handle : NULL);
    return failure ? failure : map(chunk, gsh_symmetric.me);
}

const char *gsh_gpu_segment_import(const char *call, const struct gsh_fabric_handle *handles)
{
    const char *failure = NULL;
    int *fds = gsh_xcalloc((size_t)gsh_node.size, sizeof *fds);
    gsh_node_exchange_fds(call, new_fd, fds);
    for (int i = 0; i < peer_count; i++) {
        if (i == gsh_node.rank)
            continue;
        int pe = peers[i];
        bool is_near = i < gsh_node.size;
        if (!failure && heap->views[pe]) {
            gsh_gpu_chunk chunk;
            failure = is_near ? gsh_gpu->import_chunk(fds[i], &chunk)
                              : gsh_gpu->import_far_chunk(&handles[pe], &chunk);
            failure = failure ? failure : map(chunk, pe);
            /* Only at the first chunk: later, kernels may be using the view, so growth fails. */
            if (failure && heap->backed == 0) {
                stage(pe, failure,
                      is_near ? "; if a cgroup or a container closes that GPU to this PE, open "
                                "it, as srun --gres-flags=allow-task-sharing does"
                              : "; do both nodes have the same IMEX domain and channel?");
                failure = NULL;
            }
        }
        if (is_near)
            close(fds[i]);
    }
    free(fds);
    return failure;
}

static void close_new_fd(void)
{
    if (new_fd >= 0)
        close(new_fd);
    new_fd = -1;
}

static size_t index_from(size_t offset)
{
    size_t index = chunk_count;
    while (index > 0 && chunks[index - 1].start >= offset)
        index--;
    return index;
}

void gsh_gpu_segment_commit(void)
{
    close_new_fd();
    size_t index = index_from(new_chunk.start);
    chunks = gsh_xrealloc(chunks, (chunk_count + 1) * sizeof *chunks);
    memmove(&chunks[index + 1], &chunks[index], (chunk_count++ - index) * sizeof *chunks);
    chunks[index] = new_chunk;
    __atomic_store_n(&heap->backed, gsh_max(heap->backed, new_chunk.end), __ATOMIC_RELEASE);
}

static void unmap(struct gsh_range chunk, bool is_committed)
{
    for (int i = 0; i < peer_count; i++) {
        int pe = peers[i];
        if (heap->views[pe] && (is_committed || is_mapped[pe]))
            gsh_gpu->unmap_chunk(heap->views[pe] + chunk.start, chunk.end - chunk.start);
    }
}

void gsh_gpu_segment_roll_back(void)
{
    close_new_fd();
    unmap((struct gsh_range){new_chunk.start, new_chunk.end}, false);
}

struct gsh_range gsh_gpu_segment_chunk_from(size_t offset)
{
    size_t index = index_from(offset);
    return index < chunk_count ? (struct gsh_range){chunks[index].start, chunks[index].end}
                               : (struct gsh_range){range_bytes, range_bytes};
}

bool gsh_gpu_segment_is_adopted(size_t offset)
{
    size_t index = index_from(offset);
    return index < chunk_count && chunks[index].start == offset && chunks[index].is_adopted;
}

struct gsh_range gsh_gpu_segment_hole_from(size_t offset)
{
    size_t index = index_from(offset);
    if (index > 0)
        offset = gsh_max(offset, chunks[index - 1].end);
    for (; index < chunk_count && chunks[index].start == offset; index++)
        offset = chunks[index].end;
    return (struct gsh_range){offset, index < chunk_count ? chunks[index].start : range_bytes};
}

void gsh_gpu_segment_release(struct gsh_range chunk)
{
    size_t index = index_from(chunk.start);
    unmap(chunk, true);
    memmove(&chunks[index], &chunks[index + 1], (--chunk_count - index) * sizeof *chunks);
}

void gsh_gpu_segment_close(void)
{
    bool unmaps = !gsh_symmetric.outlives_job;
    while (unmaps && chunk_count > 0)
        gsh_gpu_segment_release(gsh_gpu_segment_chunk_from(chunks[chunk_count - 1].start));
    chunk_count = 0;
    for (int i = 0; unmaps && i < peer_count; i++)
        if (heap->views[peers[i]])
            gsh_gpu->unreserve(heap->views[peers[i]], range_bytes);
    free(peers);
    free(chunks);
    free(is_mapped);
    free(reach_of);
    chunks = NULL;
    reach_of = NULL;
    *why_staged = '\0';
}

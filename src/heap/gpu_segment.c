#include "heap/gpu_segment.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "heap/control.h"
#include "heap/node.h"

struct mapping {
    char *address;
    size_t bytes;
};

static struct gsh_segment *const heap = &gsh_symmetric.segments[GSH_SEGMENT_GPU];

static enum gsh_gpu_reach *reach_of; /* by PE */
static size_t range_bytes;           /* of each view */
static struct mapping *mappings;
static size_t mapping_count, committed_count;
static char why_staged[400];

/* The chunk between prepare and commit. */
static size_t new_bytes;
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
    gsh_pe_info_of(gsh_symmetric.me)->stages_a_member = true;
}

const char *gsh_gpu_segment_why_staged(void)
{
    return *why_staged ? why_staged : NULL;
}

void gsh_gpu_segment_open(const char *call, size_t reserved)
{
    reach_of = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof *reach_of);
    range_bytes = heap->reserved = reserved;
    heap->alignment = gsh_gpu->granularity;
    for (int rank = 0; rank < gsh_node.size; rank++) {
        int pe = gsh_node.pes[rank];
        reach_of[pe] = gsh_gpu->reach(gsh_pe_info_of(pe)->gpu_uuid);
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
    char *address = heap->views[pe] + heap->backed;
    const char *failure = gsh_gpu->map_chunk(chunk, address, new_bytes);
    gsh_gpu->release_chunk(chunk);
    if (!failure) {
        mappings = gsh_xrealloc(mappings, (mapping_count + 1) * sizeof *mappings);
        mappings[mapping_count++] = (struct mapping){address, new_bytes};
    }
    return failure;
}

const char *gsh_gpu_segment_prepare(size_t backed)
{
    gsh_gpu_chunk chunk;
    new_bytes = backed - heap->backed;
    const char *failure =
        gsh_gpu->create_chunk(new_bytes, &chunk, gsh_node.size > 1 ? &new_fd : NULL);
    return failure ? failure : map(chunk, gsh_symmetric.me);
}

const char *gsh_gpu_segment_import(const char *call)
{
    const char *failure = NULL;
    int *fds = gsh_xcalloc((size_t)gsh_node.size, sizeof *fds);
    gsh_node_exchange_fds(call, new_fd, fds);
    for (int rank = 0; rank < gsh_node.size; rank++) {
        if (rank == gsh_node.rank)
            continue;
        int pe = gsh_node.pes[rank];
        if (!failure && heap->views[pe]) {
            gsh_gpu_chunk chunk;
            failure = gsh_gpu->import_chunk(fds[rank], &chunk);
            failure = failure ? failure : map(chunk, pe);
            /* Only at the first chunk: later, kernels may be using the view, so growth fails. */
            if (failure && heap->backed == 0) {
                stage(pe, failure,
                      "; if a cgroup or a container closes that GPU to this PE, open it, as srun "
                      "--gres-flags=allow-task-sharing does");
                failure = NULL;
            }
        }
        close(fds[rank]);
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

void gsh_gpu_segment_commit(void)
{
    close_new_fd();
    committed_count = mapping_count;
    __atomic_store_n(&heap->backed, heap->backed + new_bytes, __ATOMIC_RELEASE);
}

void gsh_gpu_segment_roll_back(void)
{
    close_new_fd();
    for (; mapping_count > committed_count; mapping_count--)
        gsh_gpu->unmap_chunk(mappings[mapping_count - 1].address,
                             mappings[mapping_count - 1].bytes);
}

void gsh_gpu_segment_close(void)
{
    committed_count = 0;
    gsh_gpu_segment_roll_back();
    for (int rank = 0; rank < gsh_node.size; rank++)
        if (heap->views[gsh_node.pes[rank]])
            gsh_gpu->unreserve(heap->views[gsh_node.pes[rank]], range_bytes);
    free(mappings);
    free(reach_of);
    mappings = NULL;
    reach_of = NULL;
    *why_staged = '\0';
}

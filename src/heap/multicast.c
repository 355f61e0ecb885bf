#include "heap/multicast.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/settings.h"
#include "driver/gpu.h"
#include "heap/control.h"
#include "heap/node.h"

static const struct gsh_segment *const heap = &gsh_symmetric.segments[GSH_SEGMENT_GPU];

static struct {
    gsh_gpu_chunk object;
    int fd; /* the leader's, until it has been shared */
    size_t size;
    char *view;
    bool mapped;
    struct gsh_range *bound; /* each chunk is unbound by itself */
    size_t chunks;
    size_t covered; /* grows under other threads */
    struct gshmemi_multicast *record;
} multicast = {.fd = -1};

const struct gshmemi_multicast *gsh_multicast_record(void)
{
    return multicast.record;
}

size_t gsh_multicast_bytes(void)
{
    return __atomic_load_n(&multicast.covered, __ATOMIC_RELAXED);
}

char *gsh_multicast_view(size_t offset)
{
    return offset < gsh_multicast_bytes() ? multicast.view + offset : NULL;
}

static bool share_a_gpu(int pe, int other)
{
    return memcmp(gsh_pe_info_of(pe)->gpu_uuid, gsh_pe_info_of(other)->gpu_uuid,
                  sizeof gsh_pe_info_of(pe)->gpu_uuid) == 0;
}

/* All members read the same facts, so they get the same answer without a message. */
const char *gsh_multicast_obstacle(void)
{
    if (gsh_settings.multicast == GSH_MULTICAST_OFF)
        return "GSHMEM_MULTICAST is off";
    if (gsh_node.size == 1)
        return "the node has one PE";
    for (int rank = 0; rank < gsh_node.size; rank++) {
        const struct gsh_pe_info *member = gsh_pe_info_of(gsh_node.pes[rank]);
        if (!member->gpu_has_multicast)
            return "a GPU of the node lacks it";
        if (member->stages_a_member)
            return "a GPU of the node cannot map another";
        for (int earlier = 0; earlier < rank; earlier++)
            if (share_a_gpu(gsh_node.pes[rank], gsh_node.pes[earlier]))
                return "PEs share a GPU";
    }
    return NULL;
}

const char *gsh_multicast_create(void)
{
    size_t granularity;
    const char *failure = gsh_gpu->multicast->granularity(gsh_node.size, &granularity);
    if (failure)
        return failure;
    multicast.size = gsh_round_up(heap->reserved, granularity);
    failure = gsh_gpu->reserve(multicast.size, granularity, &multicast.view);
    if (failure || gsh_node.rank != 0)
        return failure;
    return gsh_gpu->multicast->create(gsh_node.size, multicast.size, &multicast.object,
                                      &multicast.fd);
}

static void close_fd(void)
{
    if (multicast.fd >= 0)
        close(multicast.fd);
    multicast.fd = -1;
}

const char *gsh_multicast_join(const char *call)
{
    gsh_node_broadcast_fd(call, &multicast.fd);
    const char *failure =
        gsh_node.rank == 0 ? NULL : gsh_gpu->import_chunk(multicast.fd, &multicast.object);
    close_fd();
    return failure ? failure : gsh_gpu->multicast->join(multicast.object);
}

const char *gsh_multicast_map(void)
{
    const char *failure = gsh_gpu->map_chunk(multicast.object, multicast.view, multicast.size);
    multicast.mapped = !failure;
    return failure;
}

const char *gsh_multicast_bind(struct gsh_range chunk)
{
    const char *failure = gsh_gpu->multicast->bind(
        multicast.object, chunk.start, heap->base + chunk.start, chunk.end - chunk.start);
    if (!failure) {
        multicast.bound = gsh_xrealloc(multicast.bound, (multicast.chunks + 1) * sizeof chunk);
        multicast.bound[multicast.chunks++] = chunk;
    }
    return failure;
}

void gsh_multicast_commit(struct gshmemi_multicast *record)
{
    if (!multicast.record) {
        struct gshmemi_multicast empty = {
            .heap = multicast.view, .sums_floats = gsh_settings.multicast == GSH_MULTICAST_FLOAT};
        gsh_gpu->copy(record, &empty, sizeof empty);
        multicast.record = record;
    }
    gsh_gpu->write_word(&record->bytes, heap->backed); /* kernels may be reading it */
    __atomic_store_n(&multicast.covered, heap->backed, __ATOMIC_RELAXED);
}

void gsh_multicast_unbind(struct gsh_range chunk)
{
    for (size_t i = multicast.chunks; i-- > 0;) {
        if (multicast.bound[i].start == chunk.start) {
            gsh_gpu->multicast->unbind(multicast.object, chunk.start, chunk.end - chunk.start);
            multicast.bound[i] = multicast.bound[--multicast.chunks];
            return;
        }
    }
}

void gsh_multicast_close(void)
{
    while (multicast.chunks > 0)
        gsh_multicast_unbind(multicast.bound[multicast.chunks - 1]);
    close_fd();
    if (multicast.mapped)
        gsh_gpu->unmap_chunk(multicast.view, multicast.size);
    if (multicast.view)
        gsh_gpu->unreserve(multicast.view, multicast.size);
    if (multicast.object)
        gsh_gpu->release_chunk(multicast.object);
    free(multicast.bound);
    multicast = (__typeof__(multicast)){.fd = -1};
}

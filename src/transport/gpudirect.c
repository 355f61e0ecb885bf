#include "transport/gpudirect.h"

#include "base/settings.h"
#include "driver/gpu.h"
#include "transport/keys.h"
#include "transport/network.h"
#include "transport/progress.h"
#include "transport/remote.h"

/* UCX acts on the current CUDA context, and call_in_context passes no argument. */
static _Thread_local struct gsh_key *registering;
static _Thread_local struct move {
    const char *call;
    bool put;
    struct gsh_place place;
    char *local;
    size_t bytes;
    gsh_route route;
} moving;

static void *register_chunk(void)
{
    return gsh_network->register_memory(registering, true);
}

void gsh_gpudirect_add_chunk(const char *call, size_t start, size_t end)
{
    if (!gsh_settings.gpudirect || !gsh_network)
        return;
    char *base = gsh_symmetric.segments[GSH_SEGMENT_GPU].base;
    struct gsh_region *region = gsh_xmalloc(sizeof *region);
    *region = (struct gsh_region){
        .segment = GSH_SEGMENT_GPU,
        .key = {.start = start, .end = end, .address = (uintptr_t)base + start}};
    registering = &region->key;
    region->handle = gsh_gpu->call_in_context(register_chunk);
    if (region->key.packed_bytes == 0)
        gsh_error_fatal(call, "UCX cannot register the GPU heap; load nvidia-peermem or use a "
                              "driver with dma-buf, or unset GSHMEM_GPUDIRECT");
    gsh_progress_lock(GSH_MAIN_WORKER);
    region->next = gsh_own_regions;
    gsh_own_regions = region;
    gsh_progress_unlock(GSH_MAIN_WORKER, GSH_URGENT);
}

static void *move_directly(void)
{
    moving.bytes = gsh_remote_move_gpu_buffer(moving.call, moving.put, moving.place, moving.local,
                                              moving.bytes, moving.route);
    return NULL;
}

size_t gsh_gpudirect_move(const char *call, bool put, struct gsh_place place, char *local,
                          size_t bytes, gsh_route route)
{
    if (!gsh_settings.gpudirect || !gsh_network)
        return 0;
    moving = (struct move){call, put, place, local, bytes, route};
    gsh_gpu->call_in_context(move_directly);
    /* The network card's writes are not ordered with kernels that are already running. */
    if (!put && moving.bytes > 0)
        gsh_gpu->flush_network_writes();
    return moving.bytes;
}

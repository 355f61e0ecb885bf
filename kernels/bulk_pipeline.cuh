/* A grid's copy from global to global memory by bulk copies: a software pipeline in shared memory.
 * Block i takes tiles i, i + blocks, ..., and its first thread does this for each:
 *   1. Wait for the tile's load, and begin its store.
 *   2. Wait until the store before has read its buffer, and begin the load that reuses it.
 * So 24 KiB of loads are in flight for each block, at the price of one warp and no registers. */
#ifndef GSH_KERNELS_BULK_PIPELINE_CUH
#define GSH_KERNELS_BULK_PIPELINE_CUH

#include <gshmem/device/arch/bulk_copy.cuh>

#include "commands.h"

GSHMEMI_BEGIN

/* All three are multiples of 16. */
GSHMEMI_INLINE void pipe_tiles(char *to, const char *from, size_t bytes)
{
    constexpr unsigned stages = 4, tile_bytes = GSH_BULK_BYTES / stages;
    __shared__ __align__(128) char buffers[stages][tile_bytes];
    __shared__ uint64_t mbarriers[stages];
    auto start = [&](unsigned tile) {
        return ((size_t)tile * gridDim.x + blockIdx.x) * tile_bytes;
    };
    auto length = [&](unsigned tile) {
        return (unsigned)min(bytes - start(tile), (size_t)tile_bytes);
    };
    auto load = [&](unsigned tile) {
        if (start(tile) < bytes)
            begin_bulk_load(buffers[tile % stages], from + start(tile), length(tile),
                            &mbarriers[tile % stages]);
    };

    for (uint64_t &mbarrier : mbarriers)
        init_mbarrier(&mbarrier);
    fence_async_proxy();
    for (unsigned tile = 0; tile < stages - 1; tile++)
        load(tile);
    for (unsigned tile = 0; start(tile) < bytes; tile++) {
        while (!try_await_bulk_load(&mbarriers[tile % stages], tile / stages))
            continue;
        begin_bulk_store(to + start(tile), buffers[tile % stages], length(tile));
        await_earlier_bulk_sources();
        load(tile + stages - 1);
    }
    await_bulk_stores();
}

/* By blocks of one warp, for addresses that are aligned alike and at least 16 bytes. */
GSHMEMI_INLINE void copy_through_shared(char *to, const char *from, size_t bytes)
{
    unsigned head = -(unsigned)(uintptr_t)to % 16;
    size_t body = (bytes - head) / 16 * 16;
    size_t ragged = threadIdx.x < head ? threadIdx.x : threadIdx.x + body;
    if (blockIdx.x == 0 && ragged < bytes)
        to[ragged] = from[ragged];
    if (threadIdx.x == 0)
        pipe_tiles(to + head, from + head, body);
}

GSHMEMI_END

#endif

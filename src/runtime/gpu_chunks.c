#include "runtime/gpu_chunks.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/settings.h"
#include "heap/gpu_segment.h"
#include "heap/segments.h"
#include "runtime/agreement.h"
#include "runtime/fabric.h"
#include "runtime/gpudirect.h"
#include "runtime/multicast.h"

#define LEAST_SHARED (8 * GSH_MIB)
#define MOST_SHARED (32 * GSH_MIB)

/* Each chunk takes a round of growth. With fewer, a block that shrinks would keep more memory. */
enum { MOST_CHUNKS_OF_A_BLOCK = 8 };

bool gsh_gpu_chunks_add(const char *call, struct gsh_range chunk, void *buffer, const char **why)
{
    struct gsh_fabric_handle own = {0};
    *why = gsh_gpu_segment_prepare(chunk, buffer, &own);
    bool done = gsh_agree_on_success(call, why);
    if (done) {
        struct gsh_fabric_handle *all = gsh_fabric_exchange(call, &own);
        *why = gsh_gpu_segment_import(call, all);
        free(all);
        done = gsh_agree_on_success(call, why);
    }
    if (!done || !gsh_gpudirect_add_chunk(call, chunk, why)) {
        gsh_gpu_segment_roll_back();
        return false;
    }
    gsh_gpu_segment_commit();
    if (gsh_multicast_extend(call, chunk, why))
        return true;
    gsh_gpudirect_drop_chunks(call, chunk);
    gsh_gpu_segment_release(chunk);
    return false;
}

/* Adds one chunk at the start of a hole. */
static bool fill(const char *call, struct gsh_range hole, struct gsh_range block, size_t step,
                 const char **why)
{
    size_t start = hole.start, backed = gsh_symmetric.segments[GSH_SEGMENT_GPU].backed;
    size_t needed = gsh_min(gsh_round_up(block.end, step), hole.end);
    if (backed > 0 && needed - start > gsh_max(MOST_SHARED, step)) {
        size_t bytes = gsh_max((block.end - block.start) / MOST_CHUNKS_OF_A_BLOCK, MOST_SHARED);
        size_t end = gsh_min(gsh_round_up(start + bytes, step), block.end / step * step);
        return gsh_gpu_chunks_add(call, (struct gsh_range){start, gsh_min(end, hole.end)}, NULL,
                                  why);
    }
    size_t bytes = gsh_min(gsh_max(backed / 4, LEAST_SHARED), MOST_SHARED);
    size_t ample = gsh_min(gsh_round_up(start + bytes, step), hole.end);
    return (ample > needed &&
            gsh_gpu_chunks_add(call, (struct gsh_range){start, ample}, NULL, why)) ||
           gsh_gpu_chunks_add(call, (struct gsh_range){start, needed}, NULL, why);
}

bool gsh_gpu_chunks_cover(const char *call, struct gsh_range block, size_t step, const char **why)
{
    for (struct gsh_range hole = {block.start / step * step, 0};
         (hole = gsh_gpu_segment_hole_from(hole.start)).start < block.end;)
        if (!fill(call, hole, block, step, why))
            return false;
    return true;
}

static bool find_chunk(struct gsh_range within, struct gsh_range *chunk)
{
    *chunk = gsh_gpu_segment_chunk_from(within.start);
    return chunk->start < chunk->end && chunk->end <= within.end;
}

void gsh_gpu_chunks_release(const char *call, struct gsh_range unused, size_t threshold)
{
    size_t bytes = 0;
    struct gsh_range chunk;
    for (struct gsh_range rest = unused; find_chunk(rest, &chunk); rest.start = chunk.end)
        bytes += chunk.end - chunk.start;
    if (bytes <= threshold)
        return;
    gsh_gpudirect_drop_chunks(call, unused);
    while (find_chunk(unused, &chunk)) {
        gsh_multicast_unbind(chunk);
        gsh_gpu_segment_release(chunk);
    }
    gsh_sync_world(call); /* this PE's memory is free only once no peer maps it */
    gsh_error_debug("the GPU heap has given back %zu MiB", bytes / GSH_MIB);
}

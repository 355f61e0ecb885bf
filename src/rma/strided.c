#include "rma/strided.h"

#include "base/error.h"
#include "base/stats.h"
#include "heap/checks.h"
#include "rma/staging.h"
#include "rma/transfer.h"

enum { INBOX_ROWS = 16 };

/* The bytes from the lowest block to the end of the highest, or SIZE_MAX. */
static size_t extent(const struct gsh_strides *strides, ptrdiff_t stride)
{
    size_t elements = gsh_product(gsh_magnitude(stride), strides->blocks - 1);
    if (__builtin_add_overflow(elements, strides->block, &elements))
        return SIZE_MAX;
    return gsh_product(elements, strides->size);
}

/* Both sides are mapped here. False for what the copy engine cannot take or might tear, and for
 * what the inbox does as well without a CUDA call. */
static bool copy_mapped(struct gsh_rows rows, struct gsh_place remote, bool local_on_gpu)
{
    if (!local_on_gpu && remote.segment != GSH_SEGMENT_GPU) {
        gsh_stats_count(GSH_PATH_MAPPED, rows.count * rows.width);
        gsh_rows_copy(&rows);
        return true;
    }
    if (rows.count == 1 || rows.dest_pitch < (ptrdiff_t)rows.width ||
        rows.source_pitch < (ptrdiff_t)rows.width ||
        (!local_on_gpu && rows.count <= INBOX_ROWS &&
         rows.count * rows.width <= GSHMEMI_PIECE_BYTES))
        return false;
    gsh_stats_count(GSH_PATH_COPY_ENGINE, rows.count * rows.width);
    gsh_gpu->copy_rows(rows.dest, (size_t)rows.dest_pitch, rows.source, (size_t)rows.source_pitch,
                       rows.width, rows.count);
    return true;
}

int gsh_check_rows(const char *call, bool put, void *dest, const void *source,
                   struct gsh_strides strides, struct gsh_rows *rows)
{
    if (strides.blocks > 1 && gsh_magnitude(strides.dest) < strides.block)
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "the destination stride %td makes blocks overlap; use at least %zu",
                         strides.dest, strides.block);
    if (!dest || !source)
        return gsh_check_local(call, dest ? "source" : "dest", NULL);
    if (extent(&strides, strides.dest) > PTRDIFF_MAX ||
        extent(&strides, strides.source) > PTRDIFF_MAX)
        return gsh_error(GSHMEM_ERR_INVALID, call, "the length overflows; is it negative?");

    ptrdiff_t size = strides.blocks > 1 ? (ptrdiff_t)strides.size : 0;
    *rows = (struct gsh_rows){dest,
                              source,
                              strides.dest * size,
                              strides.source * size,
                              strides.block * strides.size,
                              strides.blocks};
    ptrdiff_t stride = put ? strides.dest : strides.source;
    size_t bytes = extent(&strides, stride);
    const char *low = (put ? rows->dest : rows->source) - (stride < 0 ? bytes - rows->width : 0);
    struct gsh_place place;
    int status = put ? gsh_check_symmetric(call, "dest", low, bytes, &place)
                     : gsh_check_readable(call, "source", low, bytes);
    stride = put ? strides.source : strides.dest;
    bytes = extent(&strides, stride);
    low = (put ? rows->source : rows->dest) - (stride < 0 ? bytes - rows->width : 0);
    return status != 0 ? status : gsh_check_buffer(call, put ? "source" : "dest", low, bytes);
}

/* For GPU memory in a shape that the copy engine cannot take at once. */
static void move_each_row(const char *call, bool put, struct gsh_place place, struct gsh_rows rows,
                          gsh_route route)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)rows.count; i++) {
        if (put)
            gsh_rma_write(call, place, rows.source + i * rows.source_pitch, rows.width, route,
                          GSH_BLOCKING);
        else
            gsh_rma_read(call, rows.dest + i * rows.dest_pitch, place, rows.width, route,
                         GSH_BLOCKING);
        place.offset += (size_t)(put ? rows.dest_pitch : rows.source_pitch);
    }
}

static void move_rows(const char *call, bool put, void *dest, const void *source,
                      struct gsh_strides strides, gsh_route route)
{
    struct gsh_rows rows = {0};
    struct gsh_place place;
    gsh_error_require(gsh_check_pe(call, gsh_route_pe(route)));
    if (strides.block == 0 || strides.blocks == 0)
        return;
    gsh_error_require(gsh_check_rows(call, put, dest, source, strides, &rows));
    bool local_on_gpu = gsh_is_gpu_memory(put ? source : dest);
    if (!gsh_segments_find(put ? dest : source, rows.width, &place)) { /* a constant */
        for (ptrdiff_t i = 0; i < (ptrdiff_t)rows.count; i++)
            (local_on_gpu ? gsh_rma_copy_any : gsh_copy)(
                rows.dest + i * rows.dest_pitch, rows.source + i * rows.source_pitch, rows.width);
        return;
    }

    char *view = gsh_place_view(place, gsh_route_pe(route));
    struct gsh_rows mapped = rows;
    if (put)
        mapped.dest = view;
    else
        mapped.source = view;
    if (view && copy_mapped(mapped, place, local_on_gpu))
        return;
    bool is_narrow = rows.width <= GSHMEMI_PIECE_BYTES;
    if (!local_on_gpu && (is_narrow || !view))
        gsh_remote_rows(call, put, place, rows, route);
    else if (!view && is_narrow &&
             (put ? rows.source_pitch : rows.dest_pitch) >= (ptrdiff_t)rows.width)
        gsh_staging_rows(call, put, place, rows, route);
    else
        move_each_row(call, put, place, rows, route);
}

/* The fast path, for a mapped PE and strides that are plainly right. */
GSH_INLINE bool copy_if_plain(bool put, char *dest, const char *source, struct gsh_strides strides,
                              gsh_route route)
{
    /* Below this, no product of three can overflow. */
    enum { PLAIN_BITS = 21 };
    size_t dest_stride = (size_t)strides.dest, source_stride = (size_t)strides.source;
    if ((dest_stride | source_stride | strides.block | (strides.blocks - 1)) >> PLAIN_BITS ||
        dest_stride < strides.block || !gsh_is_surely_host(put ? source : dest))
        return false;
    char *view;
    size_t elements = (put ? dest_stride : source_stride) * (strides.blocks - 1) + strides.block;
    if (!gsh_segments_reach(put ? dest : source, elements * strides.size, gsh_route_pe(route),
                            &view))
        return false;
    ptrdiff_t size = (ptrdiff_t)strides.size;
    gsh_rows_copy(&(struct gsh_rows){put ? view : dest, put ? source : view, strides.dest * size,
                                     strides.source * size, strides.block * strides.size,
                                     strides.blocks});
    return true;
}

void gsh_rma_put_strided(const char *call, void *dest, const void *source,
                         const struct gsh_strides *strides, gsh_route route)
{
    if (!copy_if_plain(true, dest, source, *strides, route))
        move_rows(call, true, dest, source, *strides, route);
}

void gsh_rma_get_strided(const char *call, void *dest, const void *source,
                         const struct gsh_strides *strides, gsh_route route)
{
    if (!copy_if_plain(false, dest, source, *strides, route))
        move_rows(call, false, dest, source, *strides, route);
}

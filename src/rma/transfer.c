#include "rma/transfer.h"

#include "base/error.h"
#include "base/stats.h"
#include "base/wait.h"
#include "heap/checks.h"
#include "heap/control.h"
#include "rma/staging.h"
#include "transport/network.h"

/* Up to here the inbox is as quick as the copy engine, and it never blocks behind a kernel. */
#define INBOX_BYTES GSHMEMI_PIECE_BYTES

static void copy_by_engine(void *dest, const void *source, size_t bytes)
{
    uint64_t start = gsh_settings.stats ? gsh_wait_now() : 0;
    gsh_gpu->copy(dest, source, bytes);
    if (start)
        gsh_stats_add(GSH_PATH_COPY_ENGINE, 1, bytes, gsh_wait_now() - start);
}

void gsh_rma_copy_any(void *dest, const void *source, size_t bytes)
{
    if (gsh_is_gpu_memory(dest) || gsh_is_gpu_memory(source))
        copy_by_engine(dest, source, bytes);
    else
        gsh_copy(dest, source, bytes);
}

static void write_from_host(const char *call, struct gsh_place dest, const void *source,
                            size_t bytes, gsh_route route, enum gsh_urgency urgency)
{
    char *view = gsh_place_view(dest, gsh_route_pe(route));
    if (view && dest.segment != GSH_SEGMENT_GPU) {
        gsh_stats_count(GSH_PATH_MAPPED, bytes);
        gsh_copy_to_symmetric(view, source, bytes);
    } else if (view && bytes > INBOX_BYTES) {
        copy_by_engine(view, source, bytes);
    } else {
        gsh_remote_put(call, dest, source, bytes, route, urgency);
    }
}

static void read_to_host(const char *call, void *dest, struct gsh_place source, size_t bytes,
                         gsh_route route, enum gsh_urgency urgency)
{
    char *view = gsh_place_view(source, gsh_route_pe(route));
    if (view && source.segment != GSH_SEGMENT_GPU) {
        gsh_stats_count(GSH_PATH_MAPPED, bytes);
        if (gsh_is_word(source.offset, bytes))
            memcpy(dest, &(uint64_t){gsh_word_load(view, bytes)}, bytes);
        else
            gsh_copy(dest, view, bytes);
    } else if (view && bytes > INBOX_BYTES) {
        copy_by_engine(dest, view, bytes);
    } else {
        gsh_remote_get(call, dest, source, bytes, route, urgency);
    }
}

/* A card has only the GPU heap registered. It would not be asked for a PE of this node. */
static bool suits_gpudirect(struct gsh_place place, const char *local, size_t bytes, int pe)
{
    struct gsh_place own;
    return place.segment == GSH_SEGMENT_GPU && gsh_network_can_reach(place, bytes) &&
           !gsh_control_of(pe, 0) && gsh_segments_find(local, bytes, &own) &&
           gsh_network_can_reach(own, bytes);
}

/* Between a local buffer on the GPU and a PE's memory. */
static void move_gpu_buffer(const char *call, bool put, struct gsh_place place, char *local,
                            size_t bytes, gsh_route route, enum gsh_urgency urgency)
{
    uint64_t word;
    char *view = gsh_place_view(place, gsh_route_pe(route));
    /* The copy engine may tear a word, which may be a flag. */
    if (gsh_is_word(place.offset, bytes) && put) {
        gsh_gpu->copy(&word, local, bytes);
        write_from_host(call, place, &word, bytes, route, GSH_BLOCKING);
    } else if (gsh_is_word(place.offset, bytes)) {
        read_to_host(call, &word, place, bytes, route, GSH_BLOCKING);
        gsh_gpu->copy(local, &word, bytes);
    } else if (!view && suits_gpudirect(place, local, bytes, gsh_route_pe(route))) {
        gsh_remote_move_gpu_buffer(call, put, place, local, bytes, route, urgency);
    } else if (!view && put) {
        gsh_staging_put(call, place, local, bytes, route);
    } else if (!view) {
        gsh_staging_get(call, local, place, bytes, route);
    } else if (view != local) {
        copy_by_engine(put ? view : local, put ? local : view, bytes);
    }
}

void gsh_rma_write(const char *call, struct gsh_place dest, const void *source, size_t bytes,
                   gsh_route route, enum gsh_urgency urgency)
{
    if (bytes == 0)
        return;
    if (gsh_is_gpu_memory(source))
        move_gpu_buffer(call, true, dest, (char *)source, bytes, route, urgency);
    else
        write_from_host(call, dest, source, bytes, route, urgency);
}

void gsh_rma_read(const char *call, void *dest, struct gsh_place source, size_t bytes,
                  gsh_route route, enum gsh_urgency urgency)
{
    if (bytes == 0)
        return;
    if (gsh_is_gpu_memory(dest))
        move_gpu_buffer(call, false, source, dest, bytes, route, urgency);
    else
        read_to_host(call, dest, source, bytes, route, urgency);
}

void gsh_rma_put_slow(const char *call, void *dest, const void *source, size_t bytes,
                      gsh_route route, enum gsh_urgency urgency)
{
    struct gsh_place place;
    gsh_error_require(gsh_check_pe(call, gsh_route_pe(route)));
    if (bytes == 0)
        return;
    gsh_error_require(gsh_check_symmetric(call, "dest", dest, bytes, &place));
    gsh_error_require(gsh_check_buffer(call, "source", source, bytes));
    gsh_rma_write(call, place, source, bytes, route, urgency);
}

void gsh_rma_get_slow(const char *call, void *dest, const void *source, size_t bytes,
                      gsh_route route, enum gsh_urgency urgency)
{
    struct gsh_place place;
    gsh_error_require(gsh_check_pe(call, gsh_route_pe(route)));
    if (bytes == 0)
        return;
    gsh_error_require(gsh_check_readable(call, "source", source, bytes));
    gsh_error_require(gsh_check_buffer(call, "dest", dest, bytes));
    if (gsh_segments_find(source, bytes, &place))
        gsh_rma_read(call, dest, place, bytes, route, urgency);
    else
        gsh_rma_copy(dest, source, bytes); /* a constant */
}

void gsh_rma_p_slow(void *dest, uint64_t bits, gsh_route route, size_t size, const char *call)
{
    gsh_rma_put_slow(call, dest, &bits, size, route, GSH_BLOCKING);
}

uint64_t gsh_rma_g_slow(const void *source, gsh_route route, size_t size, const char *call)
{
    uint64_t bits = 0;
    gsh_rma_get_slow(call, &bits, source, size, route, GSH_BLOCKING);
    return bits;
}

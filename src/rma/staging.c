#include "rma/staging.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/error.h"
#include "driver/gpu.h"

#define STEP (512 * GSH_KIB)

static char *pinned; /* two steps */
static atomic_flag pinned_in_use = ATOMIC_FLAG_INIT;

void gsh_staging_open(void)
{
    pinned = gsh_gpu->pin(2 * STEP);
}

void gsh_staging_close(void)
{
    gsh_gpu->unpin(pinned);
}

/* A second thread makes do with pageable memory, rather than wait for the first. */
static char *take_buffer(size_t bytes)
{
    return atomic_flag_test_and_set(&pinned_in_use) ? gsh_xmalloc(gsh_min(bytes, 2 * STEP))
                                                    : pinned;
}

static void give_back(char *buffer)
{
    if (buffer == pinned)
        atomic_flag_clear(&pinned_in_use);
    else
        free(buffer);
}

static struct gsh_place moved_by(struct gsh_place place, size_t bytes)
{
    return (struct gsh_place){place.segment, place.offset + bytes};
}

void gsh_staging_put(const char *call, struct gsh_place dest, const char *source, size_t bytes,
                     gsh_route route)
{
    char *buffer = take_buffer(bytes);
    for (size_t done = 0; done < bytes; done += STEP) {
        size_t step = gsh_min(bytes - done, STEP);
        char *half = buffer + done % (2 * STEP);
        gsh_gpu->copy(half, source + done, step);
        if (done > 0)
            gsh_remote_complete(call, route);
        gsh_remote_put(call, moved_by(dest, done), half, step, route,
                       done + step < bytes ? GSH_NONBLOCKING : GSH_BLOCKING);
    }
    give_back(buffer);
}

void gsh_staging_get(const char *call, char *dest, struct gsh_place source, size_t bytes,
                     gsh_route route)
{
    char *buffer = take_buffer(bytes);
    gsh_remote_get(call, buffer, source, gsh_min(bytes, STEP), route, GSH_BLOCKING);
    for (size_t done = 0, next = STEP; done < bytes; done = next, next += STEP) {
        if (next < bytes)
            gsh_remote_get(call, buffer + next % (2 * STEP), moved_by(source, next),
                           gsh_min(bytes - next, STEP), route, GSH_NONBLOCKING);
        gsh_gpu->copy(dest + done, buffer + done % (2 * STEP), gsh_min(bytes - done, STEP));
        if (next < bytes)
            gsh_remote_complete(call, route);
    }
    give_back(buffer);
}

void gsh_staging_rows(const char *call, bool put, struct gsh_place place, struct gsh_rows rows,
                      gsh_route route)
{
    char *buffer = take_buffer(rows.count * rows.width);
    size_t width = rows.width, most = 2 * STEP / width;
    for (size_t done = 0; done < rows.count; done += most) {
        struct gsh_rows packed = rows;
        packed.count = gsh_min(rows.count - done, most);
        if (put) {
            gsh_gpu->copy_rows(buffer, width, rows.source + done * (size_t)rows.source_pitch,
                               (size_t)rows.source_pitch, width, packed.count);
            packed.source = buffer;
            packed.source_pitch = (ptrdiff_t)width;
        } else {
            packed.dest = buffer;
            packed.dest_pitch = (ptrdiff_t)width;
        }
        size_t far_pitch = (size_t)(put ? rows.dest_pitch : rows.source_pitch);
        gsh_remote_rows(call, put, moved_by(place, done * far_pitch), packed, route);
        if (!put)
            gsh_gpu->copy_rows(rows.dest + done * (size_t)rows.dest_pitch, (size_t)rows.dest_pitch,
                               buffer, width, width, packed.count);
    }
    give_back(buffer);
}

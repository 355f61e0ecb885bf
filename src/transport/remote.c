#include "transport/remote.h"

#include <stdlib.h>

#include "base/wait.h"
#include "heap/control.h"
#include "heap/node.h"
#include "transport/exit.h"
#include "transport/keys.h"
#include "transport/origin.h"
#include "transport/progress.h"

/* From here on, the network's own put and get beat two copies. */
#define BULK_BYTES (128 * GSH_KIB)

static struct gsh_worker *lock(gsh_route route)
{
    struct gsh_worker *worker = gsh_worker_of(gsh_route_connection(route));
    gsh_progress_lock(worker);
    return worker;
}

/* The functions from here to the first public one are called with the worker's lock. */

static void pause_for(const char *call, struct gsh_wait *wait, gsh_route route)
{
    if (wait->path == GSH_PATH_NONE)
        wait->path = gsh_control_of(gsh_route_pe(route), 0) ? GSH_PATH_MAILBOX : GSH_PATH_MESSAGES;
    gsh_progress_unlock(gsh_worker_of(gsh_route_connection(route)), GSH_URGENT);
    if (gsh_wait_pause(wait))
        gsh_wait_report(call, "PE %d to answer", gsh_route_pe(route));
    lock(route);
}

static void await(const char *call, struct gsh_mark mark)
{
    struct gsh_wait wait = {.path = mark.transfers && !mark.bytes ? GSH_PATH_BULK : GSH_PATH_NONE};
    while (!gsh_origin_reached(mark))
        pause_for(call, &wait, gsh_route_to(mark.pe, mark.connection));
}

static void await_room(const char *call, gsh_route route)
{
    for (struct gsh_wait wait = {0}; !gsh_origin_has_room(route);)
        pause_for(call, &wait, route);
}

static struct gsh_mark request(const char *call, gsh_route route, struct gsh_message message,
                               void *result)
{
    await_room(call, route);
    return gsh_origin_request(route, message, NULL, false, result);
}

/* May return NULL. */
static const struct gsh_region *rkey_at(const char *call, struct gsh_place place, gsh_route route)
{
    struct gsh_worker *worker = gsh_worker_of(gsh_route_connection(route));
    struct gsh_endpoint *endpoint = gsh_worker_endpoint(worker, gsh_route_pe(route));
    const struct gsh_region *known = gsh_regions_find(endpoint->rkeys, place);
    /* Versions of UCX understand each other's messages, but not each other's rkeys. */
    if (known || endpoint->other_version[0])
        return known;
    struct gsh_key key;
    await(call, request(call, route, gsh_message_at(GSH_OP_KEY, place, sizeof key), &key));
    return gsh_keys_unpack(endpoint, place, &key);
}

/* Moves the start of a range by RMA. Returns its length, or 0 if messages must do. */
static size_t move_bulk(const char *call, struct gsh_transfer transfer, struct gsh_place place,
                        gsh_route route, enum gsh_urgency urgency)
{
    transfer.remote_on_gpu = place.segment == GSH_SEGMENT_GPU;
    if (transfer.bytes < BULK_BYTES || gsh_control_of(gsh_route_pe(route), 0) ||
        place.segment == GSH_SEGMENT_CONTROL || (transfer.remote_on_gpu && !gsh_settings.gpudirect))
        return 0;
    const struct gsh_region *region = rkey_at(call, place, route);
    if (!region || !region->handle)
        return 0;
    transfer.rkey = region->handle;
    transfer.remote = region->key.address + place.offset - region->key.start;
    transfer.bytes = gsh_min(transfer.bytes, region->key.end - place.offset);

    /* RMA is not ordered with messages, so it starts after those that it must not overtake. */
    await(call, urgency == GSH_NONBLOCKING ? gsh_origin_confirm_fenced(route)
                                           : gsh_origin_confirm(route));
    await_room(call, route);
    struct gsh_mark mark = gsh_origin_transfer(route, &transfer);
    if (urgency != GSH_NONBLOCKING)
        await(call, mark);
    return transfer.bytes;
}

static void finish(const char *call, struct gsh_worker *worker, struct gsh_mark mark,
                   bool has_result, enum gsh_urgency urgency)
{
    bool waits = has_result && (urgency == GSH_BLOCKING || urgency == GSH_URGENT);
    if (waits)
        await(call, mark);
    gsh_progress_unlock(worker, waits ? GSH_URGENT : urgency);
}

static void move(const char *call, bool put, struct gsh_place place, char *local, size_t bytes,
                 gsh_route route, enum gsh_urgency urgency)
{
    if (put && gsh_exit_drops_puts)
        return;
    struct gsh_mark mark = {0};
    struct gsh_worker *worker = lock(route);
    for (size_t step; bytes > 0; bytes -= step, local += step, place.offset += step) {
        struct gsh_transfer whole = {.put = put, .local = local, .bytes = bytes};
        step = move_bulk(call, whole, place, route, urgency);
        if (step > 0)
            continue;
        step = gsh_min(bytes, GSHMEMI_PIECE_BYTES);
        struct gsh_message piece =
            gsh_message_at(put ? GSHMEMI_OP_PUT : GSHMEMI_OP_GET, place, step);
        piece.unordered = true;
        await_room(call, route);
        if (put)
            gsh_origin_request(route, piece, local, urgency == GSH_NONBLOCKING, NULL);
        else
            mark = gsh_origin_request(route, piece, NULL, false, local);
    }
    finish(call, worker, mark, mark.bytes > 0, urgency);
}

void gsh_remote_put(const char *call, struct gsh_place dest, const void *source, size_t bytes,
                    gsh_route route, enum gsh_urgency urgency)
{
    move(call, true, dest, (char *)source, bytes, route, urgency);
}

void gsh_remote_get(const char *call, void *dest, struct gsh_place source, size_t bytes,
                    gsh_route route, enum gsh_urgency urgency)
{
    move(call, false, source, dest, bytes, route, urgency);
}

size_t gsh_remote_move_gpu_buffer(const char *call, bool put, struct gsh_place place, char *local,
                                  size_t bytes, gsh_route route)
{
    size_t done = 0, step = 1;
    struct gsh_worker *worker = lock(route);
    for (; step > 0; done += step, place.offset += step) {
        struct gsh_transfer rest = {
            .put = put, .local_on_gpu = true, .local = local + done, .bytes = bytes - done};
        step = move_bulk(call, rest, place, route, GSH_BLOCKING);
    }
    gsh_progress_unlock(worker, GSH_URGENT);
    return done;
}

static void move_each_row(const char *call, bool put, struct gsh_place place, struct gsh_rows rows,
                          gsh_route route)
{
    char *local = put ? (char *)rows.source : rows.dest;
    for (size_t i = 0; i < rows.count; i++) {
        move(call, put, place, local + (ptrdiff_t)i * (put ? rows.source_pitch : rows.dest_pitch),
             rows.width, route, GSH_MORE_FOLLOWS);
        place.offset += (size_t)(put ? rows.dest_pitch : rows.source_pitch);
    }
    if (put)
        gsh_progress_unlock(lock(route), GSH_BLOCKING);
    else
        gsh_remote_complete(call, route);
}

void gsh_remote_rows(const char *call, bool put, struct gsh_place place, struct gsh_rows rows,
                     gsh_route route)
{
    if (put && gsh_exit_drops_puts)
        return;
    /* The inbox takes no rows. They still share packets. */
    if (rows.count == 1 || rows.width > GSHMEMI_PIECE_BYTES || place.segment == GSH_SEGMENT_GPU) {
        move_each_row(call, put, place, rows, route);
        return;
    }
    struct gsh_mark mark = {0};
    struct gsh_worker *worker = lock(route);
    for (size_t done = 0, most = GSHMEMI_PIECE_BYTES / rows.width; done < rows.count;
         done += most) {
        struct gsh_rows piece = rows;
        piece.count = gsh_min(rows.count - done, most);
        if (put)
            piece.source += (ptrdiff_t)done * rows.source_pitch;
        else
            piece.dest += (ptrdiff_t)done * rows.dest_pitch;
        await_room(call, route);
        mark = gsh_origin_request_rows(route, put, place, &piece);
        place.offset += most * (size_t)(put ? rows.dest_pitch : rows.source_pitch);
    }
    finish(call, worker, mark, !put, GSH_BLOCKING);
}

void gsh_remote_word(const char *call, struct gsh_place place, struct gsh_word_op action,
                     void *result, gsh_route route, enum gsh_urgency urgency)
{
    if (!result && gsh_exit_drops_puts)
        return;
    struct gsh_worker *worker = lock(route);
    struct gsh_mark mark = request(call, route, gsh_message_for(action, place), result);
    finish(call, worker, mark, result != NULL, urgency);
}

void gsh_remote_notify(struct gsh_place dest, const void *payload, size_t bytes,
                       struct gsh_place flag, struct gsh_word_op action, int pe)
{
    const char *call = "a collective or a send", *data = payload;
    struct gsh_worker *worker = lock(pe);
    for (size_t step; bytes > 0; bytes -= step, data += step, dest.offset += step) {
        step = gsh_min(bytes, GSHMEMI_PIECE_BYTES);
        await_room(call, pe);
        gsh_origin_notify(pe, gsh_message_at(GSHMEMI_OP_PUT, dest, step), data);
    }
    await(call, gsh_origin_transfers(pe));
    await_room(call, pe);
    gsh_origin_notify(pe, gsh_message_for(action, flag), NULL);
    gsh_progress_unlock(worker, GSH_URGENT);
}

void gsh_remote_send(void)
{
    gsh_progress_unlock(lock(0), GSH_URGENT);
}

void gsh_remote_complete(const char *call, gsh_route route)
{
    if (gsh_origin_busy_routes(gsh_route_connection(route)) == 0)
        return;
    struct gsh_worker *worker = lock(route);
    await(call, gsh_origin_confirm(route));
    gsh_progress_unlock(worker, GSH_URGENT);
}

void gsh_remote_flush(const char *call, unsigned connection)
{
    if (gsh_origin_busy_routes(connection) == 0)
        return;
    /* Marks, so that other threads' later operations cannot keep this one waiting. */
    struct gsh_worker *worker = lock(gsh_route_to(0, connection));
    int count = gsh_origin_busy_routes(connection);
    struct gsh_mark *marks = gsh_xmalloc((size_t)count * sizeof *marks);
    gsh_origin_confirm_all(connection, marks);
    for (int i = 0; i < count; i++)
        await(call, marks[i]);
    gsh_progress_unlock(worker, GSH_URGENT);
    free(marks);
}

void gsh_remote_flush_node(const char *call)
{
    for (int rank = 0; rank < gsh_node.size && gsh_origin_can_be_overtaken(GSH_DEFAULT_CONNECTION);
         rank++)
        gsh_remote_complete(call, gsh_node.pes[rank]);
}

/* Messages keep their order, so a fence among them is free. It must wait only where a later store
 * could overtake a message to this node, or anything an RMA transfer. */
void gsh_remote_fence(const char *call, unsigned connection)
{
    if (gsh_origin_busy_routes(connection) == 0)
        return;
    gsh_origin_note_fence(connection);
    if (gsh_origin_can_be_overtaken(connection))
        gsh_remote_flush(call, connection);
}

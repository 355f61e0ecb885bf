#include "transport/remote.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/stats.h"
#include "base/wait.h"
#include "heap/control.h"
#include "heap/node.h"
#include "rma/proxy.h"
#include "transport/connections.h"
#include "transport/origin.h"
#include "transport/progress.h"
#include "transport/ucx/network.h"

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
        wait->path = gsh_origin_path(route);
    gsh_progress_unlock(gsh_worker_of(gsh_route_connection(route)), GSH_AT_ONCE);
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
                               const void *payload, void *result)
{
    await_room(call, route);
    return gsh_origin_request(route, message, payload, result);
}

static const struct gsh_rkey *rkey_at(const char *call, struct gsh_place place, gsh_route route)
{
    const struct gsh_rkey *rkey = gsh_rkeys_find(gsh_origin_rkeys(route), place);
    if (rkey)
        return rkey;
    struct gsh_key key;
    await(call, request(call, route, gsh_message_at(GSH_OP_KEY, place, sizeof key), NULL, &key));
    int pe = gsh_route_pe(route);
    struct gsh_endpoint *endpoint =
        gsh_worker_endpoint(gsh_worker_of(gsh_route_connection(route)), pe);
    return gsh_rkeys_add(gsh_origin_rkeys(route), endpoint, pe, place, &key);
}

/* Moves the start of a range in one transfer. Returns its length, or 0 if messages must do. */
static size_t move_bulk(const char *call, struct gsh_network_transfer transfer,
                        struct gsh_place place, gsh_route route, enum gsh_urgency urgency)
{
    transfer.remote_on_gpu = place.segment == GSH_SEGMENT_GPU;
    if (transfer.bytes < BULK_BYTES || gsh_control_of(gsh_route_pe(route), 0) ||
        place.segment == GSH_SEGMENT_CONTROL || (transfer.remote_on_gpu && !gsh_settings.gpudirect))
        return 0;
    const struct gsh_rkey *rkey = rkey_at(call, place, route);
    if (!rkey->key)
        return 0;
    transfer.key = rkey->key;
    transfer.remote = rkey->address + place.offset - rkey->start;
    transfer.bytes = gsh_min(transfer.bytes, rkey->end - place.offset);

    /* It goes beside the messages, so it starts after those that it must not overtake. */
    await(call, urgency == GSH_NONBLOCKING ? gsh_origin_confirm_fenced(route)
                                           : gsh_origin_confirm(route));
    await_room(call, route);
    struct gsh_mark mark = gsh_origin_transfer(route, &transfer);
    if (urgency != GSH_NONBLOCKING)
        await(call, mark);
    return transfer.bytes;
}

static enum gsh_departure departure_for(enum gsh_urgency urgency)
{
    if (urgency == GSH_URGENT)
        return GSH_AT_ONCE;
    return urgency == GSH_MORE_FOLLOWS ? GSH_WITH_THE_NEXT : GSH_UNLESS_IN_A_RUN;
}

static void finish(const char *call, struct gsh_worker *worker, struct gsh_mark mark,
                   bool has_result, enum gsh_urgency urgency)
{
    bool waits = has_result && (urgency == GSH_BLOCKING || urgency == GSH_URGENT);
    if (waits)
        await(call, mark);
    gsh_progress_unlock(worker, waits ? GSH_AT_ONCE : departure_for(urgency));
}

static void move(const char *call, bool put, struct gsh_place place, char *local, size_t bytes,
                 gsh_route route, enum gsh_urgency urgency)
{
    struct gsh_mark mark = {0};
    struct gsh_worker *worker = lock(route);
    for (size_t step; bytes > 0; bytes -= step, local += step, place.offset += step) {
        struct gsh_network_transfer whole = {.put = put, .local = local, .bytes = bytes};
        step = move_bulk(call, whole, place, route, urgency);
        if (step > 0)
            continue;
        step = gsh_min(bytes, GSHMEMI_PIECE_BYTES);
        struct gsh_message piece =
            gsh_message_at(put ? GSHMEMI_OP_PUT : GSHMEMI_OP_GET, place, step);
        piece.unordered = true;
        if (put)
            request(call, route, piece, local, NULL);
        else
            mark = request(call, route, piece, NULL, local);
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
        struct gsh_network_transfer rest = {
            .put = put, .local_on_gpu = true, .local = local + done, .bytes = bytes - done};
        step = move_bulk(call, rest, place, route, GSH_BLOCKING);
    }
    gsh_progress_unlock(worker, GSH_AT_ONCE);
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
        gsh_progress_unlock(lock(route), GSH_UNLESS_IN_A_RUN);
    else
        gsh_remote_complete(call, route);
}

void gsh_remote_rows(const char *call, bool put, struct gsh_place place, struct gsh_rows rows,
                     gsh_route route)
{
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
    struct gsh_worker *worker = lock(route);
    struct gsh_mark mark = request(call, route, gsh_message_for_word(place, action), NULL, result);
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
    gsh_origin_notify(pe, gsh_message_for_word(flag, action), NULL);
    gsh_progress_unlock(worker, GSH_AT_ONCE);
}

void gsh_remote_send(void)
{
    gsh_progress_lock(GSH_MAIN_WORKER);
    gsh_progress_unlock(GSH_MAIN_WORKER, GSH_AT_ONCE);
}

void gsh_remote_complete(const char *call, gsh_route route)
{
    if (gsh_origin_busy_routes(gsh_route_connection(route)) == 0)
        return;
    struct gsh_worker *worker = lock(route);
    await(call, gsh_origin_confirm(route));
    gsh_progress_unlock(worker, GSH_AT_ONCE);
}

static void complete_kernels(const char *call)
{
    if (!gsh_proxy_in_use())
        return;
    gsh_progress_lock(GSH_MAIN_WORKER);
    struct gsh_proxy_mark mark = gsh_proxy_mark();
    for (struct gsh_wait wait = {.path = GSH_PATH_KERNEL_FIFOS}; !gsh_proxy_reached(&mark);) {
        gsh_progress_unlock(GSH_MAIN_WORKER, GSH_AT_ONCE);
        if (gsh_wait_pause(&wait))
            gsh_wait_report(call, "the operations of this PE's kernels to complete");
        gsh_progress_lock(GSH_MAIN_WORKER);
    }
    gsh_progress_unlock(GSH_MAIN_WORKER, GSH_AT_ONCE);
}

static void complete_routes(const char *call, unsigned connection)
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
    gsh_progress_unlock(worker, GSH_AT_ONCE);
    free(marks);
}

void gsh_remote_complete_connection(const char *call, unsigned connection)
{
    complete_kernels(call);
    complete_routes(call, connection);
}

void gsh_remote_complete_all(const char *call)
{
    gsh_remote_complete_connection(call, GSH_DEFAULT_CONNECTION);
}

void gsh_remote_complete_contexts(const char *call)
{
    complete_kernels(call);
    for (unsigned connection = 0, end = gsh_connections_ever_used(); connection < end; connection++)
        complete_routes(call, connection);
}

void gsh_remote_complete_node(const char *call)
{
    complete_kernels(call);
    for (int rank = 0; rank < gsh_node.size && gsh_origin_can_be_overtaken(GSH_DEFAULT_CONNECTION);
         rank++)
        gsh_remote_complete(call, gsh_node.pes[rank]);
}

/* Messages keep their order. A store can overtake one to this node, and anything can overtake a
 * bulk transfer. */
void gsh_remote_fence(const char *call, unsigned connection)
{
    complete_kernels(call);
    if (gsh_origin_busy_routes(connection) == 0)
        return;
    gsh_origin_note_fence(connection);
    if (gsh_origin_can_be_overtaken(connection))
        complete_routes(call, connection);
}

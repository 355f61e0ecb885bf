#include "transport/remote.h"

#include <stdlib.h>

#include "base/wait.h"
#include "heap/control.h"
#include "transport/exit.h"
#include "transport/origin.h"
#include "transport/progress.h"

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
    struct gsh_wait wait = {.path = mark.operations && !mark.bytes ? GSH_PATH_BULK : GSH_PATH_NONE};
    while (!gsh_origin_reached(mark))
        pause_for(call, &wait, gsh_route_to(mark.pe, mark.connection));
}

static void await_room(const char *call, gsh_route route)
{
    for (struct gsh_wait wait = {0}; !gsh_origin_has_room(route);)
        pause_for(call, &wait, route);
}

/* The marks from here on tell when the local buffer is free or filled. */
static const struct gsh_mark at_once;

static struct gsh_mark begin_rma(const char *call, const struct gsh_rma *rma, gsh_route route,
                                 unsigned manner)
{
    await_room(call, route);
    struct gsh_mark mark = gsh_origin_rma(route, rma, manner);
    bool is_copied =
        rma->action.op == GSHMEMI_OP_PUT && !rma->local_on_gpu && rma->bytes <= GSH_COPIED_BYTES;
    return is_copied || !rma->local ? at_once : mark;
}

static struct gsh_mark begin_move(const char *call, bool put, struct gsh_place place, char *local,
                                  size_t bytes, gsh_route route, unsigned manner)
{
    enum gshmemi_op op = put ? GSHMEMI_OP_PUT : GSHMEMI_OP_GET;
    struct gsh_rma whole = {.action.op = op, .place = place, .local = local, .bytes = bytes};
    if (bytes > 0 && gsh_origin_prefers_rma(route, &whole, manner))
        return begin_rma(call, &whole, route, manner);
    struct gsh_mark mark = at_once;
    for (size_t step; bytes > 0; bytes -= step, local += step, place.offset += step) {
        step = gsh_min(bytes, GSHMEMI_PIECE_BYTES);
        struct gsh_message piece = gsh_message_at(op, place, step);
        piece.unordered = !(manner & GSH_NOTIFIES);
        await_room(call, route);
        if (put)
            gsh_origin_request(route, piece, local, manner, NULL);
        else
            mark = gsh_origin_request(route, piece, NULL, manner, local);
    }
    return mark;
}

static struct gsh_mark begin_word(const char *call, struct gsh_place place,
                                  struct gsh_word_op action, void *result, gsh_route route,
                                  unsigned manner)
{
    await_room(call, route);
    struct gsh_mark mark = gsh_origin_word(route, place, action, result, manner, false);
    return result ? mark : at_once;
}

static unsigned manner_of(enum gsh_urgency urgency)
{
    return urgency == GSH_NONBLOCKING ? GSH_LENDS : 0;
}

static void finish(const char *call, struct gsh_worker *worker, struct gsh_mark mark,
                   enum gsh_urgency urgency)
{
    bool waits =
        (mark.bytes || mark.operations) && urgency != GSH_NONBLOCKING && urgency != GSH_OVERLAPPED;
    if (waits)
        await(call, mark);
    gsh_progress_unlock(worker, waits ? GSH_URGENT : urgency);
}

static void move(const char *call, bool put, struct gsh_place place, char *local, size_t bytes,
                 gsh_route route, enum gsh_urgency urgency)
{
    if (put && gsh_exit_drops_puts)
        return;
    struct gsh_worker *worker = lock(route);
    struct gsh_mark mark = begin_move(call, put, place, local, bytes, route, manner_of(urgency));
    finish(call, worker, !put && urgency == GSH_MORE_FOLLOWS ? at_once : mark, urgency);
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

void gsh_remote_move_gpu_buffer(const char *call, bool put, struct gsh_place place, char *local,
                                size_t bytes, gsh_route route, enum gsh_urgency urgency)
{
    if (put && gsh_exit_drops_puts)
        return;
    struct gsh_rma rma = {{.op = put ? GSHMEMI_OP_PUT : GSHMEMI_OP_GET}, place, local, bytes, true};
    struct gsh_worker *worker = lock(route);
    finish(call, worker, begin_rma(call, &rma, route, manner_of(urgency)), urgency);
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
    finish(call, worker, put ? at_once : mark, GSH_BLOCKING);
}

void gsh_remote_word(const char *call, struct gsh_place place, struct gsh_word_op action,
                     void *result, gsh_route route, enum gsh_urgency urgency)
{
    if (!result && gsh_exit_drops_puts)
        return;
    struct gsh_worker *worker = lock(route);
    unsigned manner = urgency == GSH_URGENT ? GSH_FOLLOWS_ALL : 0;
    finish(call, worker, begin_word(call, place, action, result, route, manner), urgency);
}

static void put_then_update(const char *call, struct gsh_place dest, const void *source,
                            size_t bytes, struct gsh_place flag, struct gsh_word_op action,
                            gsh_route route, unsigned manner)
{
    struct gsh_worker *worker = lock(route);
    struct gsh_mark mark = begin_move(call, true, dest, (char *)source, bytes, route, manner);
    begin_word(call, flag, action, NULL, route, (manner & GSH_NOTIFIES) | GSH_FOLLOWS_ALL);
    finish(call, worker, manner & GSH_LENDS ? at_once : mark, GSH_URGENT);
}

void gsh_remote_put_signal(const char *call, struct gsh_place dest, const void *source,
                           size_t bytes, struct gsh_place flag, struct gsh_word_op action,
                           gsh_route route, enum gsh_urgency urgency)
{
    if (!gsh_exit_drops_puts)
        put_then_update(call, dest, source, bytes, flag, action, route, manner_of(urgency));
}

void gsh_remote_notify(struct gsh_place dest, const void *payload, size_t bytes,
                       struct gsh_place flag, struct gsh_word_op action, int pe)
{
    put_then_update("a collective or a send", dest, payload, bytes, flag, action, pe, GSH_NOTIFIES);
}

void gsh_remote_release(const char *call, int pe)
{
    struct gsh_worker *worker = lock(pe);
    finish(call, worker, gsh_origin_release(pe), GSH_URGENT);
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

static void flush(const char *call, unsigned connection, bool only_mapped)
{
    /* Marks, so that other threads' later operations cannot keep this one waiting. */
    struct gsh_worker *worker = lock(gsh_route_to(0, connection));
    struct gsh_mark *marks =
        gsh_xmalloc((size_t)gsh_origin_busy_routes(connection) * sizeof *marks);
    int count = gsh_origin_confirm_all(connection, only_mapped, marks);
    gsh_origin_advance(worker);
    for (int i = 0; i < count; i++)
        await(call, marks[i]);
    gsh_progress_unlock(worker, GSH_URGENT);
    free(marks);
}

void gsh_remote_flush(const char *call, unsigned connection)
{
    if (gsh_origin_busy_routes(connection) > 0)
        flush(call, connection, false);
}

void gsh_remote_flush_mapped(const char *call, unsigned connection)
{
    if (gsh_origin_can_be_overtaken(connection))
        flush(call, connection, true);
}

/* Each route keeps the order by itself, so a fence waits only where a later store could overtake.
 */
void gsh_remote_fence(const char *call, unsigned connection)
{
    if (gsh_origin_busy_routes(connection) == 0)
        return;
    gsh_origin_note_fence(connection);
    gsh_remote_flush_mapped(call, connection);
}

void gsh_remote_set_batching(unsigned connection, bool begins)
{
    struct gsh_worker *worker = lock(gsh_route_to(0, connection));
    worker->batching_contexts += begins ? 1 : -1;
    gsh_progress_unlock(worker, GSH_URGENT);
}

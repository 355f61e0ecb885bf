/* What the layers above use: operations on memory that this CPU has not mapped, from any thread.
 * They go as messages or by RMA (origin.h). Arguments are valid, and local buffers are host memory.
 */
#ifndef GSH_TRANSPORT_REMOTE_H
#define GSH_TRANSPORT_REMOTE_H

#include "base/rows.h"
#include "base/word.h"
#include "heap/segments.h"
#include "transport/route.h"

void gsh_remote_put(const char *call, struct gsh_place dest, const void *source, size_t bytes,
                    gsh_route route, enum gsh_urgency urgency);
void gsh_remote_get(const char *call, void *dest, struct gsh_place source, size_t bytes,
                    gsh_route route, enum gsh_urgency urgency);
/* The first of the far rows is at the place. It blocks. */
void gsh_remote_rows(const char *call, bool put, struct gsh_place place, struct gsh_rows rows,
                     gsh_route route);
/* `result` may be NULL. An urgent one follows all earlier operations of its route. */
void gsh_remote_word(const char *call, struct gsh_place place, struct gsh_word_op action,
                     void *result, gsh_route route, enum gsh_urgency urgency);

/* A put, and an update of a word that never overtakes it. */
void gsh_remote_put_signal(const char *call, struct gsh_place dest, const void *source,
                           size_t bytes, struct gsh_place flag, struct gsh_word_op action,
                           gsh_route route, enum gsh_urgency urgency);

/* Between two GPU heaps, for ranges that gsh_gpudirect_covers. */
void gsh_remote_move_gpu_buffer(const char *call, bool put, struct gsh_place place, char *local,
                                size_t bytes, gsh_route route, enum gsh_urgency urgency);

/* For collectives and sends: a payload, then an operation on a word. They follow all earlier
 * puts of the default context to that PE. No quiet waits for them, as their receiver does. */
void gsh_remote_notify(struct gsh_place dest, const void *payload, size_t bytes,
                       struct gsh_place flag, struct gsh_word_op action, int pe);

/* False as long as this PE has needed neither messages nor kernels' FIFOs: then there is nothing to
 * complete or to order. */
GSH_INLINE bool gsh_remote_may_be_busy(void)
{
    return __atomic_load_n(atomic_load_explicit(&gsh_slow_path_used, memory_order_relaxed),
                           __ATOMIC_RELAXED);
}

/* Waits until the sources of the overlapped puts to that PE are free. */
void gsh_remote_release(const char *call, int pe);

/* Sends what the default context has held back. */
void gsh_remote_send(void);

/* These wait until the host's operations so far are complete: along one route, on one connection,
 * or on that to the PEs whose memory is mapped here. rma/order.h also covers the kernels'. */
void gsh_remote_complete(const char *call, gsh_route route);
void gsh_remote_flush(const char *call, unsigned connection);
void gsh_remote_flush_mapped(const char *call, unsigned connection);

/* Keeps the connection's later operations behind its earlier ones, for each PE. */
void gsh_remote_fence(const char *call, unsigned connection);

/* While any context of the connection's worker is in a batch, its short operations wait for full
 * packets. */
void gsh_remote_set_batching(unsigned connection, bool begins);

#endif

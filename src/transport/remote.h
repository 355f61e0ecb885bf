/* What the layers above use: operations on memory that this CPU has not mapped, from any thread.
 * Short ones are messages that the memory's owner executes, in order along each route; long ones
 * over the network are RMA. Arguments are valid, and local buffers are host memory. */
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
/* `result` may be NULL. */
void gsh_remote_word(const char *call, struct gsh_place place, struct gsh_word_op action,
                     void *result, gsh_route route, enum gsh_urgency urgency);

/* For GPUDirect, with `local` in GPU memory: moves as much of the range as the network can take by
 * itself, and returns that length. It blocks. */
size_t gsh_remote_move_gpu_buffer(const char *call, bool put, struct gsh_place place, char *local,
                                  size_t bytes, gsh_route route);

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

/* Sends what the default context has held back. */
void gsh_remote_send(void);

/* These wait until the host's operations so far are complete: along one route, on one connection,
 * or on the default one to this node. rma/order.h also covers the kernels'. */
void gsh_remote_complete(const char *call, gsh_route route);
void gsh_remote_flush(const char *call, unsigned connection);
void gsh_remote_flush_node(const char *call);

/* Keeps the connection's later operations behind its earlier ones, for each PE. */
void gsh_remote_fence(const char *call, unsigned connection);

#endif

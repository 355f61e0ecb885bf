/* Runs a group's collectives in the order in which the host enqueued them, on whichever streams and
 * in whichever graphs. They share the group's flags, and the members pair them up by that order.
 *
 *   1. While all go to one stream, that orders them, and the host only counts them. So does the
 *      GPU: the last block of each launch adds 1 to a word.
 *   2. When a second stream or a capture comes, the first stream may be gone, or have later work.
 *      So a stream of our own waits for the word to reach the host's count, and records an event.
 *   3. From then on, as in NCCL, each launch waits for that event, and records it again.
 *
 * In a graph, the wait and the record are external event nodes, which take their place in the order
 * when the graph is launched. They order nothing within the graph, so the launches of one capture
 * are also chained by an ordinary event, which becomes an edge. */
#ifndef GSH_GPU_STREAM_ORDER_H
#define GSH_GPU_STREAM_ORDER_H

#include "gpu/launch.h"

/* How many captures may be adding to one group's collectives at the same time. */
enum { GSH_OPEN_CAPTURES = 4 };

/* Starts as zeros. The program's own order of a group's calls keeps threads apart here. */
struct gsh_stream_order {
    unsigned long long stream;
    uint64_t launches;
    struct CUevent_st *latest; /* NULL in step 1 */
    struct gsh_capture_order {
        unsigned long long id;
        struct CUevent_st *latest;
    } captures[GSH_OPEN_CAPTURES]; /* the one used last comes first */
};

/* Before a launch. `finished` is the GPU's word, or NULL to begin with step 3. Returns 0, or prints
 * why not and returns a status. */
int gsh_stream_order_enter(struct gsh_stream_order *order, const uint32_t *finished,
                           struct gsh_stream_call call, struct gsh_stream_id stream);
/* After it has been enqueued. */
void gsh_stream_order_leave(struct gsh_stream_order *order, struct gsh_stream_call call,
                            struct gsh_stream_id stream);

/* Back to step 1, once the GPU has finished all launches and has zeroed its word. */
void gsh_stream_order_reset(struct gsh_stream_order *order);

#endif

/* Reductions of n members on one node, which read each other's sources in place.
 *
 * whole, a one-shot allreduce:
 *   1. Barrier: every source is ready.
 *   2. Each member loads all of every source, and combines them in rank order into its own dest.
 *   3. Barrier: nobody reads a source any more.
 * Each reads bytes * (n - 1) from the others, and writes to none. dest must not be source.
 *
 * slices, a two-shot allreduce: a reduce-scatter, then an allgather.
 *   1. Barrier: every source is ready, and every dest is free.
 *   2. Member i loads slice i of every source, and combines them in rank order.
 *   3. It stores that result into every dest. A reduce_scatter keeps it instead.
 *   4. Barrier: every dest is complete.
 * Each reads and writes bytes * (n - 1) / n remotely. In place is safe, since only member i touches
 * slice i. Steps 2 and 3 alternate in chunks, so that the result is still in the cache. */
#include "coll/gpu/command.h"
#include "coll/operands.h"
#include "coll/reduce/algorithms.h"

/* Combines a span of the sources into `dest`. With `shared`, also on the other members. */
static void reduce_span(const struct gsh_call *call, struct gsh_span span, char *dest, bool shared)
{
    struct gsh_operands operands = gsh_operands_open(call, span.bytes / call->size, true);
    for (size_t done = 0, step = operands.chunk * call->size; done < span.bytes; done += step) {
        struct gsh_span chunk = {span.offset + done, gsh_min(step, span.bytes - done)};
        gsh_operands_reduce_to(&operands, NULL, chunk.offset, chunk.bytes / call->size,
                               dest + done);
        if (shared)
            gsh_put_to_node(call, chunk);
    }
    gsh_operands_close(&operands);
}

void gsh_reduce_whole(const struct gsh_call *call)
{
    gsh_barrier(call->group);
    reduce_span(call, (struct gsh_span){0, call->bytes}, call->dest, false);
    gsh_barrier_node(call->group);
}

void gsh_reduce_by_slices(const struct gsh_call *call)
{
    struct gsh_group *group = call->group;
    gsh_barrier(group);
    if (call->bytes > 0 && gsh_call_has(call, GSHMEMI_SPLITS)) {
        struct gsh_span block = {gsh_block_offset(call, group->me), call->bytes};
        reduce_span(call, block, call->dest, false);
    } else if (call->bytes > 0 && !gsh_gpu_reduce_slice(call)) {
        struct gsh_span slice = gsh_slice(call->bytes, group->me, group->size);
        reduce_span(call, slice, call->dest + slice.offset, true);
    }
    gsh_barrier_node(group);
}

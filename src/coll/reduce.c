/* reduce and reduce_scatter, in meetings or on one node. */
#include "coll/algorithms.h"
#include "coll/operands.h"
#include "rma/transfer.h"

/* Where this PE's result lies in the vector that the members combine. */
static struct gsh_span wanted_span(const struct gsh_call *call)
{
    bool scatters = call->pattern == GSHMEMI_REDUCE_SCATTER;
    return (struct gsh_span){scatters ? gsh_call_offset(call, call->group->me) : 0, call->bytes};
}

static void reduce_in_one_meeting(const struct gsh_call *call, size_t start, size_t bytes)
{
    const struct gsh_operation *operation = call->operation;
    struct gsh_channel *channel = call->channel;
    char *wide = gsh_channel_scratch(channel), *stored = wide + GSH_SHARE_BYTES;
    size_t count = bytes / call->size, wide_size = gsh_wide_size(call);
    bool flat = channel->shape == GSH_FLAT;
    if (operation->widen) {
        gsh_rma_copy(stored, call->source + start, bytes);
        operation->widen(wide, stored, count);
        if (flat)
            gsh_flat_post(call, count * wide_size, wide, count * wide_size, gsh_copy_small);
    } else if (flat) {
        gsh_flat_post(call, bytes, call->source + start, bytes, gsh_rma_copy);
    } else {
        gsh_rma_copy(wide, call->source + start, bytes);
    }
    if (flat)
        gsh_meet_flat(call, count * wide_size);
    else
        gsh_meet_with(
            call, &(struct gsh_share){wide, count * wide_size, true, operation->combine, count});

    struct gsh_span wanted = wanted_span(call);
    size_t from = gsh_max(wanted.offset, start);
    size_t to = gsh_min(wanted.offset + wanted.bytes, start + bytes);
    if (from >= to)
        return;
    size_t skipped = (from - start) / call->size * wide_size, kept = (to - from) / call->size;
    const char *total =
        flat ? gsh_flat_combine(call, call->group->size, count * wide_size, skipped, kept, wide)
             : wide + skipped;
    gsh_rma_copy(call->dest + (from - wanted.offset),
                 gsh_finish(call, total, kept, wide + skipped * !flat, stored), to - from);
}

void gsh_reduce_by_meetings(const struct gsh_call *call)
{
    size_t total =
        call->pattern == GSHMEMI_REDUCE ? call->bytes : gsh_call_offset(call, call->group->size);
    size_t step = call->channel->share_bytes / (call->operation->widen ? 2 : 1), start = 0;
    do
        reduce_in_one_meeting(call, start, gsh_min(step, total - start));
    while ((start += step) < total);
}

/* Combines a span of the sources into `dest`. With `shared`, also on the other members. */
static void reduce_span(const struct gsh_call *call, struct gsh_span span, char *dest, bool shared)
{
    struct gsh_operands operands = gsh_operands_open(call, span.bytes / call->size, true);
    for (size_t done = 0, step = operands.block * call->size; done < span.bytes; done += step) {
        struct gsh_span block = {span.offset + done, gsh_min(step, span.bytes - done)};
        gsh_operands_reduce_to(&operands, NULL, block.offset, block.bytes / call->size,
                               dest + done);
        if (shared)
            gsh_deliver_to_node(call, block);
    }
    gsh_operands_close(&operands);
}

void gsh_reduce_whole(const struct gsh_call *call)
{
    gsh_meet(call);
    if (call->bytes > 0)
        reduce_span(call, wanted_span(call), call->dest, false);
    gsh_meet_node(call);
}

/* Only this PE touches its slice of any buffer, so dest may be source. */
void gsh_reduce_by_slices(const struct gsh_call *call)
{
    gsh_meet(call);
    if (call->bytes > 0 && call->pattern == GSHMEMI_REDUCE_SCATTER) {
        reduce_span(call, wanted_span(call), call->dest, false);
    } else if (call->bytes > 0 && !gsh_slice_on_gpu(call)) {
        struct gsh_span slice = gsh_slice(call->bytes, call->group->me, call->group->size);
        reduce_span(call, slice, call->dest + slice.offset, true);
    }
    gsh_meet_node(call);
}

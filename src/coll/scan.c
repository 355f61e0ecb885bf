/* Scans. Both algorithms add in the members' order, so they give the same bits. */
#include <stdlib.h>

#include "base/error.h"
#include "coll/algorithms.h"
#include "coll/operands.h"
#include "rma/order.h"
#include "rma/transfer.h"

/* Each PE gets the sources before its own, and adds them up. */
void gsh_scan_by_meetings(const struct gsh_call *call)
{
    const struct gsh_operation *operation = call->operation;
    size_t bytes = call->bytes, count = bytes / call->size, wide = count * gsh_wide_size(call);
    size_t me = (size_t)call->group->me, terms = me + (call->pattern == GSHMEMI_INCLUSIVE_SCAN);
    if (!operation->widen && gsh_flat_can_post(call, bytes)) {
        char *scratch = gsh_channel_scratch(call->channel);
        gsh_rma_copy(call->dest, gsh_flat_scan(call, count, scratch, gsh_rma_copy), bytes);
        return;
    }
    char *total = gsh_xcalloc(2 * wide + terms * bytes + 1, 1), *widened = total + wide;
    char *sources = widened + wide;
    gsh_eager_assemble(call, gsh_call_offset(call, call->group->size), call->source,
                       (struct gsh_span){me * bytes, bytes}, sources,
                       (struct gsh_span){0, terms * bytes});
    for (size_t member = 0; member < terms; member++) {
        const char *term = sources + member * bytes;
        if (operation->widen) {
            operation->widen(widened, term, count);
            term = widened;
        }
        if (member == 0)
            memcpy(total, term, wide);
        else
            operation->combine(total, total, term, count);
    }
    gsh_rma_copy(call->dest, gsh_finish(call, total, count, NULL, widened), bytes);
    free(total);
}

static void scan_block(const struct gsh_operands *operands, size_t offset, size_t count)
{
    const struct gsh_call *call = operands->call;
    size_t bytes = count * gsh_wide_size(call);
    char *before = memset(operands->spare, 0, bytes), *after = operands->total;
    for (int member = 0; member < call->group->size; member++) {
        const char *term = gsh_operand(operands, member, offset, count, operands->term);
        if (member == 0)
            memcpy(after, term, bytes);
        else
            call->operation->combine(after, before, term, count);
        const char *result = call->pattern == GSHMEMI_INCLUSIVE_SCAN ? after : before;
        gsh_deliver(call, call->dest + offset,
                    gsh_finish(call, result, count, NULL, operands->stored), count * call->size,
                    member);
        char *reusable = before;
        before = after;
        after = reusable;
    }
}

/* Each PE computes one slice for all. Only it touches that slice, so dest may be source. */
void gsh_scan_by_slices(const struct gsh_call *call)
{
    struct gsh_span slice = gsh_slice(call->bytes, call->group->me, call->group->size);
    gsh_meet(call);
    if (slice.bytes > 0 && !gsh_slice_on_gpu(call)) {
        struct gsh_operands operands =
            gsh_operands_open(call, slice.bytes / call->size, call->channel->layout.nodes == 1);
        for (size_t done = 0, step = operands.block * call->size; done < slice.bytes; done += step)
            scan_block(&operands, slice.offset + done,
                       gsh_min(step, slice.bytes - done) / call->size);
        gsh_operands_close(&operands);
    }
    gsh_rma_complete_all(call->name);
    gsh_meet(call);
}

/* inscan and exscan. All algorithms add in the members' order, so they give the same bits. */
#include <stdlib.h>

#include "base/error.h"
#include "coll/eager.h"
#include "coll/engine.h"
#include "coll/gpu/command.h"
#include "rma/order.h"

static inline bool is_small(const struct gsh_call *call)
{
    size_t total = gsh_all_blocks(call);
    return gsh_spans_nodes(call) ? total <= (size_t)call->group->size * 16 + GSH_PAYLOAD_BYTES
                                 : gsh_eager_wins(call, total, call->bytes, 0, 0);
}

/* An eager allgather gives this PE the first `terms` sources, and it adds them up. */
static void eager_by_leaders(const struct gsh_call *call, size_t terms)
{
    const struct gsh_operation *operation = call->operation;
    size_t bytes = call->bytes, count = call->count, wide = gsh_wide_extent(call);
    char *total = gsh_xcalloc(2 * wide + terms * bytes + 1, 1), *widened = total + wide;
    char *sources = widened + wide;
    gsh_barrier_assemble(call->group, gsh_all_blocks(call), call->source,
                         (struct gsh_span){gsh_block_offset(call, call->group->me), bytes}, sources,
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
    gsh_rma_copy(call->dest, gsh_operation_finish(operation, 1, total, count, NULL, widened),
                 bytes);
    free(total);
}

static inline void eager(const struct gsh_call *call)
{
    int terms = call->group->me + (call->pattern == GSHMEMI_INCLUSIVE_SCAN);
    if (gsh_eager_can_post(call, gsh_wide_extent(call)))
        gsh_eager_fold_flat(call, terms);
    else
        eager_by_leaders(call, (size_t)terms);
}

static void scan_chunk(const struct gsh_operands *operands, size_t offset, size_t count)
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
        result = gsh_operation_finish(call->operation, 1, result, count, NULL, operands->stored);
        gsh_member_put(call->group, call->dest + offset, result, count * call->size, member);
        char *reusable = before;
        before = after;
        after = reusable;
    }
}

/* A two-shot scan. Between two barriers, member i loads slice i of each source in turn, and stores
 * the running sum into that member's dest. Only it touches that slice, so dest may be source. */
__attribute__((noinline)) static void by_slices(const struct gsh_call *call)
{
    struct gsh_span slice = gsh_slice(call->bytes, call->group->me, call->group->size);
    gsh_barrier(call->group);
    if (slice.bytes > 0 && !gsh_gpu_reduce_slice(call)) {
        struct gsh_operands operands =
            gsh_operands_open(call, slice.bytes / call->size, call->group->nodes == 1);
        for (size_t done = 0, step = operands.chunk * call->size; done < slice.bytes; done += step)
            scan_chunk(&operands, slice.offset + done,
                       gsh_min(step, slice.bytes - done) / call->size);
        gsh_operands_close(&operands);
    }
    gsh_rma_complete_all(call->name);
    gsh_barrier(call->group);
}

const struct gsh_family gsh_scan_family = {
    "scan",
    .host = {{"eager", eager, .best = is_small}, {"slices", by_slices, .same = GSH_SAME_BUFFERS}},
    .gpu = {&gsh_gpu_ll, &gsh_gpu_two_shot}};

GSH_DEFINE_COLLECTIVE(inscan, gsh_scan_family)
GSH_DEFINE_COLLECTIVE(exscan, gsh_scan_family)

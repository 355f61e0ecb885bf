#include "coll/operands.h"

#include <stdlib.h>

#include "base/error.h"
#include "coll/on_gpu.h"
#include "rma/transfer.h"

#define MAPPED_BLOCK (8 * GSH_KIB)
#define DISTANT_BLOCK GSH_MIB /* large enough to hide a round trip */

static bool cpu_reaches(const void *address)
{
    char *view;
    return gsh_segments_reach(address, 1, gsh_symmetric.me, &view);
}

struct gsh_operands gsh_operands_open(const struct gsh_call *call, size_t count, bool mapped)
{
    mapped = mapped && cpu_reaches(call->source) && cpu_reaches(call->dest);
    size_t block = gsh_min((mapped ? MAPPED_BLOCK : DISTANT_BLOCK) / gsh_wide_size(call), count);
    size_t bytes = gsh_round_up(block * gsh_wide_size(call), GSH_CACHE_LINE);
    char *memory = mapped ? NULL : gsh_xmalloc(4 * bytes + GSH_CACHE_LINE);
    _Static_assert(4 * MAPPED_BLOCK <= GSH_SHARE_BYTES, "mapped blocks fit the scratch memory");
    char *start =
        mapped ? gsh_channel_scratch(call->channel) : memory + -(uintptr_t)memory % GSH_CACHE_LINE;
    return (struct gsh_operands){
        call, block, start, start + bytes, start + 2 * bytes, start + 3 * bytes, memory};
}

void gsh_operands_close(struct gsh_operands *operands)
{
    free(operands->memory);
}

const char *gsh_operand(const struct gsh_operands *operands, int member, size_t offset,
                        size_t count, char *buffer)
{
    const struct gsh_call *call = operands->call;
    char *stored;
    if (!gsh_segments_reach(call->source + offset, count * call->size,
                            gsh_group_pe(call->group, member), &stored)) {
        stored = call->operation->widen ? operands->stored : buffer;
        gsh_fetch(call, stored, call->source + offset, count * call->size, member);
    }
    if (!call->operation->widen)
        return stored;
    call->operation->widen(buffer, stored, count);
    return buffer;
}

const char *gsh_operands_reduce_node(const struct gsh_operands *operands, const char *first,
                                     size_t offset, size_t count, char *out)
{
    const struct gsh_call *call = operands->call;
    const struct gsh_layout *layout = &call->channel->layout;
    const char *result = first;
    for (int rank = 0, ranks = call->channel->ranks; rank < ranks; rank++) {
        const char *term = gsh_operand(operands, gsh_layout_member(layout, layout->node, rank),
                                       offset, count, result ? operands->term : operands->total);
        char *sum = rank + 1 < ranks ? operands->total : out;
        if (result)
            call->operation->combine(sum, result, term, count);
        result = result ? sum : term;
    }
    return result;
}

const char *gsh_finish(const struct gsh_call *call, const char *total, size_t count, char *spare,
                       char *stored)
{
    const struct gsh_operation *operation = call->operation;
    if (operation->divide) {
        char *quotient = operation->narrow ? spare : stored;
        operation->divide(quotient, total, count, call->group->size);
        total = quotient;
    }
    if (!operation->narrow)
        return total;
    operation->narrow(stored, total, count);
    return stored;
}

void gsh_operands_reduce_to(const struct gsh_operands *operands, const char *first, size_t offset,
                            size_t count, char *dest)
{
    const struct gsh_call *call = operands->call;
    bool in_reach = cpu_reaches(dest);
    const char *total =
        gsh_operands_reduce_node(operands, first, offset, count,
                                 in_reach && !call->operation->widen ? dest : operands->total);
    gsh_rma_copy(
        dest, gsh_finish(call, total, count, operands->spare, in_reach ? dest : operands->stored),
        count * call->size);
}

bool gsh_slice_on_gpu(const struct gsh_call *call)
{
    if (!gsh_gpu || call->operation->divide)
        return false;
    return gsh_coll_reduce_slice_on_gpu(
        &(struct gsh_collective){.call = call->name, .group = call->group},
        (struct gsh_collective_command){.pattern = call->pattern,
                                        .dest = call->dest,
                                        .source = call->source,
                                        .bytes = call->bytes,
                                        .element_bytes = (unsigned)call->size,
                                        .op = call->operation->op,
                                        .representation = call->operation->representation});
}

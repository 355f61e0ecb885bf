#include "coll/operands.h"

#include <stdlib.h>

#include "base/error.h"

#define MAPPED_CHUNK (8 * GSH_KIB)
#define DISTANT_CHUNK GSH_MIB /* large enough to hide a round trip */

static bool cpu_reaches(const void *address)
{
    char *view;
    return gsh_segments_reach(address, 1, gsh_symmetric.me, &view);
}

struct gsh_operands gsh_operands_open(const struct gsh_call *call, size_t count, bool mapped)
{
    mapped = call->is_fast || (mapped && cpu_reaches(call->source) && cpu_reaches(call->dest));
    size_t chunk = gsh_min((mapped ? MAPPED_CHUNK : DISTANT_CHUNK) / gsh_wide_size(call), count);
    size_t bytes = gsh_round_up(chunk * gsh_wide_size(call), GSH_CACHE_LINE);
    char *memory = mapped ? NULL : gsh_xmalloc(4 * bytes + GSH_CACHE_LINE);
    _Static_assert(4 * MAPPED_CHUNK <= GSH_PAYLOAD_BYTES, "mapped chunks fit the scratch memory");
    char *start =
        mapped ? gsh_group_scratch(call->group) : memory + -(uintptr_t)memory % GSH_CACHE_LINE;
    return (struct gsh_operands){
        call, chunk, start, start + bytes, start + 2 * bytes, start + 3 * bytes, memory};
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
        gsh_member_get(call->group, stored, call->source + offset, count * call->size, member);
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
    const struct gsh_group *group = call->group;
    const char *result = first;
    for (int rank = 0, ranks = group->ranks; rank < ranks; rank++) {
        const char *term = gsh_operand(operands, gsh_member_at(group, group->node, rank), offset,
                                       count, result ? operands->term : operands->total);
        char *sum = rank + 1 < ranks ? operands->total : out;
        if (result)
            call->operation->combine(sum, result, term, count);
        result = result ? sum : term;
    }
    return result;
}

void gsh_operands_reduce_to(const struct gsh_operands *operands, const char *first, size_t offset,
                            size_t count, char *dest)
{
    const struct gsh_call *call = operands->call;
    bool in_reach = call->is_fast || cpu_reaches(dest);
    const char *total =
        gsh_operands_reduce_node(operands, first, offset, count,
                                 in_reach && !call->operation->widen ? dest : operands->total);
    total = gsh_operation_finish(call->operation, call->group->size, total, count, operands->spare,
                                 in_reach ? dest : operands->stored);
    gsh_rma_copy(dest, total, count * call->size);
}

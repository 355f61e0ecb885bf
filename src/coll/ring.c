#include "coll/ring.h"

void gsh_ring_allgather(const struct gsh_call *call, gsh_rail_span *span_of, int turns)
{
    const struct gsh_group *group = call->group;
    int next = gsh_rail_neighbour(group, 1), previous = gsh_rail_neighbour(group, -1);
    for (int step = 0; step < group->nodes; step++) {
        int node = gsh_node_after(group, -step);
        gsh_await_count(group, GSH_BLOCKS_ARRIVED, (uint64_t)step, previous);
        for (int turn = 0; step + 1 < group->nodes && turn < turns; turn++) {
            struct gsh_span span = span_of(call, node, turn);
            char *block = call->dest + span.offset;
            gsh_member_send(group, block, block, span.bytes, next);
        }
        if (step + 1 < group->nodes)
            gsh_notify(group, next, GSH_BLOCKS_ARRIVED, (uint64_t)step + 1);
        for (int turn = 0; step > 0 && turn < turns; turn++)
            gsh_put_to_node(call, span_of(call, node, turn));
    }
    gsh_reset_count(group, GSH_BLOCKS_ARRIVED);
    gsh_member_release(group, next);
}

struct gsh_span gsh_rail_block(const struct gsh_call *call, int node, int turn)
{
    int member = gsh_rail_member(call->group, node, turn);
    if (member < 0)
        return (struct gsh_span){0};
    return (struct gsh_span){gsh_block_offset(call, member), gsh_block_bytes(call, member)};
}

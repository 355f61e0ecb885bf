#include "coll/broadcast/relay.h"

#include "coll/direct.h"

struct relay {
    const struct gsh_call *call;
    int root_node, distance; /* of this node, counted from the root's */
    const char *data;        /* where this node's relay has it */
};

static int relay_at(const struct relay *relay, int distance)
{
    const struct gsh_group *group = relay->call->group;
    return distance == 0 ? relay->call->root
                         : gsh_member_at(group, (relay->root_node + distance) % group->nodes, 0);
}

/* `number` counts the fragments from 1. */
static void pass_on(const struct relay *relay, int distance, size_t offset, size_t bytes,
                    uint64_t number)
{
    const struct gsh_call *call = relay->call;
    int member = relay_at(relay, distance);
    gsh_member_send(call->group, call->dest + offset, relay->data + offset, bytes, member);
    gsh_notify(call->group, member, GSH_BLOCKS_ARRIVED, number);
}

static void down_tree(const struct relay *relay)
{
    const struct gsh_group *group = relay->call->group;
    int step = 1;
    while (step <= relay->distance)
        step *= 2;
    if (relay->distance > 0)
        gsh_await_count(group, GSH_BLOCKS_ARRIVED, 1, relay_at(relay, relay->distance - step / 2));
    for (int child = step; relay->distance + child < group->nodes; child *= 2)
        pass_on(relay, relay->distance + child, 0, relay->call->bytes, 1);
    for (int child = step; relay->distance + child < group->nodes; child *= 2)
        gsh_member_release(group, relay_at(relay, relay->distance + child));
}

static void down_chain(const struct relay *relay)
{
    const struct gsh_group *group = relay->call->group;
    size_t bytes = relay->call->bytes, fragment = gsh_chain_fragment(relay->call);
    for (size_t offset = 0; offset < bytes; offset += fragment) {
        if (relay->distance > 0)
            gsh_await_count(group, GSH_BLOCKS_ARRIVED, offset / fragment + 1,
                            relay_at(relay, relay->distance - 1));
        if (relay->distance + 1 < group->nodes)
            pass_on(relay, relay->distance + 1, offset, gsh_min(fragment, bytes - offset),
                    offset / fragment + 1);
    }
    if (relay->distance + 1 < group->nodes)
        gsh_member_release(group, relay_at(relay, relay->distance + 1));
}

static void broadcast(const struct gsh_call *call, void (*across_nodes)(const struct relay *))
{
    struct gsh_group *group = call->group;
    struct relay relay = {.call = call, .data = call->source};
    if (group->nodes > 1) {
        relay.root_node = gsh_node_of_member(group, call->root);
        relay.distance = gsh_node_after(group, -relay.root_node);
        relay.data = relay.distance == 0 ? call->source : call->dest;
    }
    int holder = relay_at(&relay, relay.distance);
    gsh_barrier(group);
    if (group->nodes > 1 && group->me == holder) {
        across_nodes(&relay);
        gsh_reset_count(group, GSH_BLOCKS_ARRIVED);
    }
    if (relay.distance > 0)
        gsh_barrier_node(group);
    if (gsh_receives(call, group->me))
        gsh_member_get(group, call->dest, relay.data, call->bytes, holder);
    gsh_barrier_root(group, holder);
}

void gsh_broadcast_by_tree(const struct gsh_call *call)
{
    broadcast(call, down_tree);
}

void gsh_broadcast_by_chain(const struct gsh_call *call)
{
    broadcast(call, down_chain);
}

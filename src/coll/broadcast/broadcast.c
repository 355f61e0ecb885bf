/* broadcast. A team's root gets the data too; an active set's does not. */
#include "coll/broadcast/relay.h"
#include "coll/eager.h"
#include "coll/engine.h"

static inline bool is_small(const struct gsh_call *call)
{
    size_t rounds = gsh_spans_nodes(call) ? (size_t)gsh_schedule_slots(call->group->nodes) : 0;
    return gsh_eager_wins(call, call->bytes, call->bytes, rounds, rounds * call->bytes) &&
           (gsh_is_flat(call) || call->bytes <= call->group->payload_bytes);
}

static inline bool tree_beats_chain(const struct gsh_call *call)
{
    if (!gsh_spans_nodes(call) || call->group->nodes == 2)
        return true;
    size_t rounds = (size_t)gsh_schedule_slots(call->group->nodes);
    size_t fragment = gsh_chain_fragment(call);
    size_t steps = (size_t)call->group->nodes - 1 + call->bytes / fragment;
    return rounds * (GSH_MESSAGE_BYTES + call->bytes) <= steps * (GSH_MESSAGE_BYTES + fragment);
}

/* On the GPU, the root writes a copy to each member only while that is little. */
static const struct gsh_gpu_algorithm tree = {"tree", GSHMEMI_TREE, .needs = GSH_GPU_SPANS_NODES,
                                              .most_bytes = 8 * GSH_KIB},
                                      direct = {"direct", GSHMEMI_DIRECT,
                                                .most_bytes = 16 * GSH_KIB},
                                      two_shot = {"two_shot", GSHMEMI_TWO_SHOT,
                                                  .needs = GSH_GPU_WORKSPACE,
                                                  .prefers = GSH_GPU_SEVERAL_PEERS},
                                      scatter_allgather = {"scatter_allgather",
                                                           .algorithm = GSHMEMI_SCATTER_ALLGATHER};

const struct gsh_family gsh_broadcast_family = {
    "broadcast",
    .host = {{"eager", gsh_eager_move, .best = is_small},
             {"tree", gsh_broadcast_by_tree, .same = GSH_SAME_BUFFERS, .best = tree_beats_chain},
             {"chain", gsh_broadcast_by_chain, .same = GSH_SAME_BUFFERS}},
    .gpu = {&gsh_gpu_ll, &tree, &direct, &gsh_gpu_multicast, &two_shot, &scatter_allgather}};

GSH_DEFINE_COLLECTIVE(broadcast, gsh_broadcast_family)

/* reduce, which is an allreduce, and reduce_scatter. */
#include "coll/eager.h"
#include "coll/engine.h"
#include "coll/reduce/algorithms.h"

/* A ring goes round once to reduce and scatter, and once more to gather. */
static inline bool is_small(const struct gsh_call *call)
{
    size_t nodes = (size_t)call->group->nodes, laps = gsh_call_has(call, GSHMEMI_SPLITS) ? 1 : 2;
    size_t bytes = gsh_wide_extent(call);
    return gsh_eager_wins(call, bytes, bytes, laps * (nodes - 1),
                          laps * (bytes - bytes / nodes) / (size_t)call->group->rails);
}

/* The barrier's steps combine a part of the vector, and this PE keeps what it wants of that. */
static void reduce_in_barrier(const struct gsh_call *call, size_t start, size_t bytes)
{
    const struct gsh_operation *operation = call->operation;
    char *wide = gsh_group_scratch(call->group), *stored = wide + GSH_PAYLOAD_BYTES;
    size_t count = bytes / call->size, wide_size = gsh_wide_size(call);
    gsh_rma_copy(operation->widen ? stored : wide, call->source + start, bytes);
    if (operation->widen)
        operation->widen(wide, stored, count);
    gsh_barrier_reduce(call->group, (struct gsh_payload){wide, count * wide_size, true,
                                                         operation->combine, count});

    size_t wanted = (size_t)(gsh_source_for(call, call->group->me) - call->source);
    size_t from = gsh_max(wanted, start), to = gsh_min(wanted + call->bytes, start + bytes);
    if (from >= to)
        return;
    char *total = wide + (from - start) / call->size * wide_size;
    gsh_rma_copy(call->dest + (from - wanted),
                 gsh_operation_finish(operation, call->group->size, total, (to - from) / call->size,
                                      total, stored),
                 to - from);
}

static inline void eager(const struct gsh_call *call)
{
    if (gsh_eager_can_post(call, gsh_wide_extent(call))) {
        gsh_eager_fold_flat(call, call->group->size);
        return;
    }
    size_t total = gsh_source_extent(call), start = 0;
    size_t step = call->group->payload_bytes / gsh_wide_size(call) * call->size;
    do
        reduce_in_barrier(call, start, gsh_min(step, total - start));
    while ((start += step) < total);
}

static inline bool is_on_one_node(const struct gsh_call *call)
{
    return !gsh_spans_nodes(call);
}

/* Each member would write its dest while the others still read its source. */
static inline bool can_read_all_sources(const struct gsh_call *call)
{
    return is_on_one_node(call) && !gsh_call_has(call, GSHMEMI_SPLITS) && call->bytes > 0 &&
           call->dest != call->source &&
           (call->is_fast || (!gsh_is_gpu_memory(call->dest) && !gsh_is_gpu_memory(call->source)));
}

static inline bool is_too_short_to_slice(const struct gsh_call *call)
{
    return gsh_product(call->bytes, (size_t)call->group->size - 1) <= 16 * GSH_KIB;
}

static const struct gsh_gpu_algorithm knomial = {
    "knomial", GSHMEMI_KNOMIAL, .needs = GSH_GPU_SPANS_NODES, .lacks = GSHMEMI_SPLITS};

const struct gsh_family gsh_reduce_family = {
    "reduce",
    .host = {{"eager", eager, .best = is_small},
             {"whole", gsh_reduce_whole, GSH_SAME_BUFFERS, can_read_all_sources,
              is_too_short_to_slice},
             {"slices", gsh_reduce_by_slices, GSH_SAME_BUFFERS, .can = is_on_one_node},
             {"ring", gsh_reduce_by_ring, GSH_SAME_BUFFERS, .can = gsh_spans_nodes}},
    .gpu = {&gsh_gpu_ll, &knomial, &gsh_gpu_multicast, &gsh_gpu_two_shot}};

GSH_DEFINE_COLLECTIVE(allreduce, gsh_reduce_family)
GSH_DEFINE_COLLECTIVE(reduce_scatter, gsh_reduce_family)

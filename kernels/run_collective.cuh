/* The kernels behind collectives on streams, and behind the host's reductions of GPU memory. */
#ifndef GSH_KERNELS_RUN_COLLECTIVE_CUH
#define GSH_KERNELS_RUN_COLLECTIVE_CUH

#include <gshmem/device/coll/reduce.cuh>
#include <gshmem/device/rma/order.cuh>

#include "any_accumulator.cuh"
#include "block_flags.cuh"
#include "stage_queue.cuh"

GSHMEMI_BEGIN

GSHMEMI_INLINE void begin_launch(const gsh_collective_command &given)
{
    if (threadIdx.x == 0) {
        launch().command = given;
        launch().part = blockIdx.x;
        launch().is_last = !given.queue;
        if (given.count && blockIdx.x == 0)
            claim_team(launch_handle::open());
        if (given.workspace.start)
            take_part(given);
    }
    __syncthreads();
}

/* The last block to finish lets the group's next collective start, which may be on another stream.
 * The fences pair with that launch, so it finds the group's flags as this one has left them. */
GSHMEMI_INLINE void end_launch()
{
    __syncthreads();
    gsh_launch_count *count = command().count;
    if (threadIdx.x != 0 || !count)
        return;
    if (gridDim.x > 1) {
        __threadfence();
        if (atomicInc(&count->blocks, gridDim.x - 1) != gridDim.x - 1)
            return;
    }
    free_team(launch_handle::open());
    __threadfence();
    atomicAdd(&count->launches, 1);
}

/* Waits as this block must from an even stage on. Returns the stage of its next move, or -1. */
GSHMEMI_OUTLINE int next_move(int stage)
{
    if (any_grid::has_workspace())
        return (stage == 0 ? enter_as_part() : finish_part()) ? 1 : -1;
    if (command().queue)
        return next_in_queue(stage);
    launch_arguments call;
    if (command().psync)
        take_stage(any_grid{}, call, command().algorithm, stage);
    else if (stage > 0 && !call.open().are_in_gpu_heap())
        quiet<block_scope>(command().call, GSHMEM_CTX_DEFAULT);
    return stage < command().last_stage ? stage + 1 : -1;
}

template <bool AreMapped, class Arguments, class Move>
GSHMEMI_INLINE void run_rounds(grid_callers<AreMapped>, Arguments &, gshmemi_algorithm, Move move)
{
#pragma unroll 1
    for (int stage = 0; (stage = next_move(stage)) >= 0; stage++)
        move(stage / 2);
}

template <bool AreMapped, class Arguments, class Move>
GSHMEMI_INLINE void run_move(grid_callers<AreMapped> callers, Arguments &call,
                             gshmemi_algorithm algorithm, Move move)
{
    run_rounds(callers, call, algorithm, [&](int) { move(); });
}

/* The block that has waited for the end of the first round takes a second one alone. */
GSHMEMI_INLINE void collect_by_grid()
{
    size_t outcome = concatenate(any_grid{}, launch_arguments{});
    __syncthreads();
    if (launch().is_last)
        finish_collect(callers_of<block_scope>(launch_handle{}),
                       {command().dest, command().source, command().bytes, no_root}, outcome);
}

/* Sums and averages share their code. */
template <class T>
struct float_sum : accumulator<T, op_avg> {
    static GSHMEMI_INLINE bool averages() { return command().op == GSH_avg; }
    static GSHMEMI_INLINE bool has_multimem_form() { return !averages(); }
};

template <class Accumulator>
GSHMEMI_INLINE bool sum_as()
{
    launch_arguments call;
    if (!is_aligned(command().source, Accumulator::width()))
        return false;
    combine(grid_callers<true>{}, call, Accumulator{});
    return true;
}

/* The commonest reductions have code of their own, because choosing the arithmetic for each term
 * would take as long as a hop. Returns whether this is one of them. */
GSHMEMI_INLINE bool sum_quickly()
{
    bool sums = command().op == GSH_sum;
    if (!command().is_mapped || !launch_arguments::open().are_in_gpu_heap() ||
        !(sums || command().op == GSH_avg))
        return false;
    switch (command().representation) {
    case GSH_float: return sum_as<float_sum<float>>();
    case GSH_double: return sum_as<float_sum<double>>();
    case GSH_half: return sum_as<float_sum<gshmem_half_t>>();
    case GSH_bfloat16: return sum_as<float_sum<gshmem_bfloat16_t>>();
    case GSH_w32: return sums && sum_as<accumulator<uint32_t, op_sum>>();
    case GSH_w64: return sums && sum_as<accumulator<uint64_t, op_sum>>();
    default: return false;
    }
}

GSHMEMI_END

/* Two of the largest blocks fit a multiprocessor, which holds a thread to 64 registers. */
#define GSH_COLLECTIVE_KERNEL                                                                      \
    extern "C" __global__ __launch_bounds__(GSH_MOST_COLLECTIVE_THREADS, 2)

GSH_COLLECTIVE_KERNEL void gshmemi_collective(gsh_collective_command given)
{
    using namespace gshmemi;
    begin_launch(given);
    if (given.checked_as)
        compare_calls<block_scope>(launch_handle::open(), given.checked_as, given.bytes,
                                   given.root);
    else if (given.settles_source)
        settle_source<block_scope>(launch_handle::open(), launch_arguments::open());
    else if (gshmemi_has(given.pattern, GSHMEMI_NO_DATA))
        call_to_take_rounds<block_scope, false>(launch_handle{}, whole_pass,
                                                given.pattern == GSHMEMI_BARRIER);
    else if (gshmemi_has(given.pattern, GSHMEMI_UNEQUAL))
        collect_by_grid();
    else if (gshmemi_has(given.pattern, GSHMEMI_STRIDED))
        transpose(any_grid{}, launch_arguments{},
                  {given.dest_pitch, given.source_pitch, given.element_bytes});
    else
        deliver(any_grid{}, launch_arguments{});
    end_launch();
}

GSH_COLLECTIVE_KERNEL void gshmemi_reduce(gsh_collective_command given)
{
    using namespace gshmemi;
    begin_launch(given);
    launch_arguments call;
    if (!sum_quickly())
        combine(any_grid{}, call, any_accumulator{});
    end_launch();
}

#endif

/* The rows of collectives on floats, over all PEs: on a stream, and by one block of a kernel that
 * repeats the call. A row's bytes are what one PE gives to each other. */
#ifndef BENCH_GPU_COLLECTIVE_ROWS_CUH
#define BENCH_GPU_COLLECTIVE_ROWS_CUH

#include <string>

#include "rows.cuh"

enum class kind { allreduce, broadcast, fcollect, alltoall, barrier };

enum { MOST_FLOATS_BY_BLOCK = 1 << 18 };

template <kind Which>
static __global__ void repeat_by_block(float *to, const float *from, size_t count, int repeats)
{
    for (int i = 0; i < repeats; i++) {
        if constexpr (Which == kind::allreduce)
            nvshmemx_float_sum_reduce_block(NVSHMEM_TEAM_WORLD, to, from, count);
        else if constexpr (Which == kind::broadcast)
            nvshmemx_float_broadcast_block(NVSHMEM_TEAM_WORLD, to, from, count, 0);
        else if constexpr (Which == kind::fcollect)
            nvshmemx_float_fcollect_block(NVSHMEM_TEAM_WORLD, to, from, count);
        else if constexpr (Which == kind::alltoall)
            nvshmemx_float_alltoall_block(NVSHMEM_TEAM_WORLD, to, from, count);
        else
            nvshmemx_barrier_all_block();
    }
}

static void enqueue(kind which, size_t count)
{
    const nvshmem_team_t team = NVSHMEM_TEAM_WORLD;
    switch (which) {
    case kind::allreduce:
        nvshmemx_float_sum_reduce_on_stream(team, dest, source, count, stream);
        break;
    case kind::broadcast:
        nvshmemx_float_broadcast_on_stream(team, dest, source, count, 0, stream);
        break;
    case kind::fcollect:
        nvshmemx_float_fcollect_on_stream(team, dest, source, count, stream);
        break;
    case kind::alltoall:
        nvshmemx_float_alltoall_on_stream(team, dest, source, count, stream);
        break;
    case kind::barrier: nvshmemx_barrier_all_on_stream(stream); break;
    }
}

static float result_of(kind which, size_t count, size_t index)
{
    switch (which) {
    case kind::allreduce: return sum_of_patterns(pes, index);
    case kind::fcollect: return pattern((int)(index / count), index % count);
    case kind::alltoall: return pattern((int)(index / count), me * count + index % count);
    default: return pattern(0, index);
    }
}

/* What the busiest link carries, in rows' bytes. These are the factors of NCCL's tests, so that bus
 * bandwidths can be set beside theirs and beside the link's own. */
static double bus_factor(kind which)
{
    return which == kind::allreduce   ? 2.0 * (pes - 1) / pes
           : which == kind::broadcast ? pes > 1
                                      : pes - 1;
}

template <kind Which>
static void collective_row(const std::string &row, bool by_block, size_t count)
{
    if (!is_wanted(row.c_str()))
        return;
    const size_t results = Which == kind::fcollect || Which == kind::alltoall ? count * pes : count;
    clear_dest(results);
    const double time = measure(callers::all, [=](int repeats) {
        if (by_block)
            repeat_by_block<Which>
                <<<1, is_simulated() ? 64 : 512, 0, stream>>>(dest, source, count, repeats);
        for (int i = 0; i < repeats && !by_block; i++)
            enqueue(Which, count);
    });
    const bool is_right =
        dest_holds(row.c_str(), results, [=](size_t i) { return result_of(Which, count, i); });
    const size_t bytes = count * sizeof(float);
    finish_row(row.c_str(), bytes, is_right, time, 0, bus_factor(Which) * (double)bytes);
    nvshmem_barrier_all();
}

template <kind Which>
static void sweep(const std::string &name, const std::vector<size_t> &counts)
{
    for (size_t count : counts)
        collective_row<Which>(name + "_on_stream", false, count);
    for (size_t count : counts)
        if (count <= MOST_FLOATS_BY_BLOCK)
            collective_row<Which>(name + "_block", true, count);
}

/* The simulator's lengths lie on both sides of where algorithms change: near 32 KiB and 1 MiB. */
static void run_collective_rows()
{
    sweep<kind::allreduce>(
        "allreduce", counts_up_to(most, 1, true, {1, 3, 35, 1025, 4096, 8193, 50001, 262147}));
    sweep<kind::broadcast>("broadcast", counts_up_to(most, 3, true, {1, 1023, 8193}));
    sweep<kind::fcollect>("fcollect", counts_up_to(most / pes, 3, true, {1, 1023, 8193}));
    sweep<kind::alltoall>("alltoall", counts_up_to(most / pes, 3, true, {1, 1023, 8193}));
    sweep<kind::barrier>("barrier", {0});
}

#endif

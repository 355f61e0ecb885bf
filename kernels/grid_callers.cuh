/* A launch of the library's collective kernels, as the callers of gshmem/device/coll/callers.cuh.
 */
#ifndef GSH_KERNELS_GRID_CALLERS_CUH
#define GSH_KERNELS_GRID_CALLERS_CUH

#include <gshmem/device/coll/callers.cuh>

#include "commands.h"

GSHMEMI_BEGIN

/* In shared memory, where every function finds it without holding a register. */
struct launch_state {
    gsh_collective_command command;
    uint64_t epoch;
    unsigned long long left_parts; /* a bit for each that the last block still has to do */
    unsigned part;
    bool is_last; /* this block waits for the end of the whole call */
};

GSHMEMI_INLINE launch_state &launch()
{
    __shared__ launch_state shared;
    return shared;
}

GSHMEMI_INLINE const gsh_collective_command &command()
{
    return launch().command;
}

struct launch_handle {
    static GSHMEMI_INLINE group open()
    {
        const gsh_collective_command &all = command();
        return {all.call, all.start,        all.stride,          all.size,  all.me,
                all.run,  all.in_node != 0, all.team != nullptr, all.psync, all.team};
    }
};

struct launch_arguments {
    static GSHMEMI_INLINE operands open()
    {
        const gsh_collective_command &all = command();
        return {all.pattern, all.dest, all.source, all.bytes, all.root};
    }
};

/* The whole grid, with this block in the place of its part. Neighbouring crews are in different
 * blocks, so that a few tasks spread over many multiprocessors. */
struct part_scope {
    static constexpr unsigned lanes = 32;
    using crew = warp_scope;
    static GSHMEMI_INLINE unsigned rank() { return launch().part * blockDim.x + threadIdx.x; }
    static GSHMEMI_INLINE bool leads() { return rank() == 0; }
    static GSHMEMI_INLINE unsigned size() { return gridDim.x * blockDim.x; }
    static GSHMEMI_INLINE unsigned crew_index()
    {
        return threadIdx.x / 32 * gridDim.x + launch().part;
    }
    static GSHMEMI_INLINE unsigned crews() { return size() / 32; }
};

template <bool AreMapped>
struct grid_callers {
    using scope = block_scope;
    using movers = part_scope;
    static constexpr int in_flight = 8;
    static constexpr bool are_mapped = AreMapped, is_grid = true;
    launch_handle handle;

    static GSHMEMI_INLINE unsigned part() { return launch().part; }
    static GSHMEMI_INLINE unsigned parts() { return gridDim.x; }
    static GSHMEMI_INLINE group members() { return launch_handle::open(); }
    static GSHMEMI_INLINE bool has_workspace() { return command().workspace.start != nullptr; }
    static GSHMEMI_INLINE workspace space()
    {
        return {command().workspace.start, command().workspace.slot_bytes, launch().epoch};
    }
    static GSHMEMI_INLINE gshmemi_algorithm choose(const operands &, bool = false)
    {
        return command().algorithm;
    }
    static GSHMEMI_INLINE void end_epoch() {}
    /* The start and the end of a kernel order the views. */
    static GSHMEMI_INLINE void order_views() {}
};

using any_grid = grid_callers<false>;

/* Blocks that wait for a peer could fill the GPU, and keep out a kernel that the peer is waiting
 * for. So all but one of them end: after a second if some of their own grid have found no room, and
 * otherwise after eight. That one then moves everything, which takes little time beside the wait.
 */
template <class AllStarted>
GSHMEMI_INLINE bool should_leave(uint32_t since, AllStarted all_started)
{
    constexpr uint32_t second = 1024; /* in the units of coarse_time */
    uint32_t waited = coarse_time() - since;
    return waited > second && (waited > 8 * second || !all_started());
}

GSHMEMI_END

#endif

/* How a grid runs a collective of a team that has a workspace: in one launch, with flags from block
 * to block.
 *   1. Each block takes a ticket. That gives it the epoch, and a part in the order of starting.
 *   2. The first part sends the headers, and every block waits for the other members' headers.
 *   3. Each block moves its part, raises that part's done flag on the other members, and ends.
 *   4. The last part also waits for all done flags of the other members.
 * A block waits only for the other members to have started, which their first blocks tell. The last
 * block also waits for their work, but by then it keeps no block of its own grid from starting. So
 * a call ends however few blocks are resident. A block that gives up in step 2 leaves its part to
 * the last one. LL takes only step 1 from here. */
#ifndef GSH_KERNELS_BLOCK_FLAGS_CUH
#define GSH_KERNELS_BLOCK_FLAGS_CUH

#include "grid_callers.cuh"

GSHMEMI_BEGIN

/* Step 1, by one thread. The last block to start knows that all have the epoch, and ends it. */
GSHMEMI_INLINE void take_part(const gsh_collective_command &given)
{
    auto *epochs = (unsigned long long *)&given.team->epochs;
    constexpr unsigned one_epoch = 1u << GSHMEMI_EPOCH_SHIFT;
    unsigned long long ticket = atomicAdd(epochs, 1);
    unsigned part = (unsigned)ticket % one_epoch;
    require(part < gridDim.x, given.call, GSHMEMI_TEAM_IN_USE);
    launch().epoch = ticket / one_epoch + 1;
    launch().part = part;
    launch().is_last = part == gridDim.x - 1;
    launch().left_parts = 0;
    if (part == gridDim.x - 1)
        atomicAdd(epochs, one_epoch - gridDim.x);
}

/* Where a block tells the last one whether it stays: twice the epoch, plus 1 if it has left. */
GSHMEMI_INLINE uint64_t *decision_of(unsigned part)
{
    return &any_grid::space().cell(command().me)->done[part];
}

/* Step 2. Returns whether this block stays. */
GSHMEMI_INLINE bool enter_as_part()
{
    operands what = launch_arguments::open();
    send_headers<false>(any_grid{}, what.bytes);
    uint32_t started = coarse_time();
    auto all_started = [] {
        return load_relaxed(&command().team->epochs, 8) >> GSHMEMI_EPOCH_SHIFT == launch().epoch;
    };
    /* A block that starts in the place of one that has left does not wait all over again. */
    bool stays = await_headers<false>(any_grid{}, common_length(what), [=] {
        return !launch().is_last && (should_leave(started, all_started) ||
                                     load_relaxed(decision_of(0), 8) == 2 * launch().epoch + 1);
    });
    stays = __syncthreads_and(stays);
    if (threadIdx.x == 0 && !launch().is_last)
        store_relaxed(decision_of(launch().part), 2 * launch().epoch + !stays, 8);
    return stays;
}

/* Steps 3 and 4. Returns whether this block has taken over another part. */
GSHMEMI_INLINE bool finish_part()
{
    send_done_flags(any_grid{}, !launch_arguments::open().are_in_gpu_heap());
    if (!launch().is_last)
        return false;
    /* The others have started, and have their headers or leave, so this wait is short. */
    if (launch().part == gridDim.x - 1 && threadIdx.x < gridDim.x - 1) {
        uint64_t decision;
        while ((decision = load_relaxed(decision_of(threadIdx.x), 8)) / 2 != launch().epoch)
            continue;
        if (decision % 2)
            atomicOr(&launch().left_parts, 1ull << threadIdx.x);
    }
    __syncthreads();
    unsigned long long left = launch().left_parts;
    if (left == 0) {
        await_done_flags<32>(any_grid{});
        return false;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        launch().part = __ffsll((long long)left) - 1;
        launch().left_parts = left & (left - 1);
    }
    __syncthreads();
    return true;
}

GSHMEMI_END

#endif

/* How a grid runs a collective on a pSync in one launch: as a work queue.
 *   1. The first block to start takes the first stage that waits, and then opens the move after it.
 *   2. Any block claims a part of the open move, and does it.
 *   3. The block that finishes a move's last part takes the next stage that waits, and so on.
 * No part belongs to a block before that has claimed it, and whoever opens a move claims until none
 * is left. So a call ends however few blocks are resident, and an idle block may end at any time.
 */
#ifndef GSH_KERNELS_STAGE_QUEUE_CUH
#define GSH_KERNELS_STAGE_QUEUE_CUH

#include "grid_callers.cuh"

GSHMEMI_BEGIN

/* `claims` holds the stage of the open move above a count of the attempts to claim a part. */
constexpr unsigned claim_bits = 16, no_claim = 0;

GSHMEMI_INLINE bool names_a_part(unsigned claim)
{
    return claim >> claim_bits != 0 && claim % (1u << claim_bits) < gridDim.x;
}

/* By one thread. The counts come back to 0 by themselves. */
GSHMEMI_INLINE bool is_last_of_grid(uint32_t *count)
{
    /* Release and acquire: the last block sees what all others have done. */
    __threadfence();
    bool is_last = atomicInc(count, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
    return is_last;
}

GSHMEMI_INLINE unsigned claim_part(gsh_stage_queue *queue)
{
    for (uint32_t started = coarse_time();; __nanosleep(64)) {
        unsigned claim = load_relaxed(&queue->claims);
        if (names_a_part(claim) && names_a_part(claim = atomicAdd(&queue->claims, 1))) {
            __threadfence(); /* acquire: pairs with the opening of the move */
            return claim;
        }
        /* A block that starts in the place of one that has left does not wait all over again. */
        if ((int)(claim >> claim_bits) + 1 == command().last_stage ||
            load_relaxed(&queue->ended) != 0 ||
            should_leave(started, [=] { return load_relaxed(&queue->started) == 0; }))
            return no_claim;
    }
}

/* `stage` is 0, or follows the move of which this block has done a part. Returns the stage of the
 * part that it is to do next, or -1. */
GSHMEMI_INLINE int next_in_queue(int stage)
{
    gsh_stage_queue *queue = command().queue;
    __syncthreads();
    bool waits = threadIdx.x == 0 && (stage == 0 ? atomicInc(&queue->started, gridDim.x - 1) == 0
                                                 : is_last_of_grid(&queue->finished));
    if (__syncthreads_or(waits)) {
        launch_arguments call;
        take_stage(any_grid{}, call, command().algorithm, stage);
    }
    unsigned claim = no_claim;
    if (threadIdx.x == 0) {
        launch().is_last = waits && stage == command().last_stage;
        if (waits && stage < command().last_stage) {
            __threadfence(); /* release: passes on what the members' flags have told */
            atomicExch(&queue->claims, (unsigned)(stage + 1) << claim_bits);
        }
        claim = claim_part(queue);
        launch().part = claim % (1u << claim_bits);
        if (claim == no_claim && is_last_of_grid(&queue->ended))
            queue->claims = 0;
    }
    claim = (unsigned)block_scope::share(claim);
    return claim == no_claim ? -1 : (int)(claim >> claim_bits);
}

GSHMEMI_END

#endif

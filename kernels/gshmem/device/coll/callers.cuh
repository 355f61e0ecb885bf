/* Who runs a collective on this PE, and how its stages follow each other.
 *
 * The algorithms are written for any `Callers`: here one thread, warp or block of a program's
 * kernel, and in the library's own kernels a grid. Callers have:
 *   scope          the threads that can synchronise
 *   movers         all threads that move data
 *   part, parts    which share of the work this scope has
 *   in_flight      how many 16-byte loads a thread has registers for
 *   are_mapped     whether the buffers are known to be in the heaps of mapped GPUs
 *   is_grid        whether this is a kernel of the library's
 *   members        the group
 *   has_workspace  whether the team has one; `space` gives it, with this call's epoch
 *   choose         the algorithm that the host's table gives for the operands
 *   end_epoch      ends a call that used the workspace
 *   order_views    orders plain accesses with those through the multicast view */
#ifndef GSHMEM_DEVICE_COLL_CALLERS_CUH
#define GSHMEM_DEVICE_COLL_CALLERS_CUH

#include <gshmem/device/arch/multimem.cuh>
#include <gshmem/device/coll/barrier.cuh>
#include <gshmem/device/coll/operands.cuh>
#include <gshmem/device/coll/workspace.cuh>

GSHMEMI_BEGIN

template <class Scope, class Handle>
struct kernel_callers {
    using scope = Scope;
    using movers = Scope;
    static constexpr int in_flight = 4;
    static constexpr bool are_mapped = p2p_only, is_grid = false;
    Handle handle;

    static GSHMEMI_INLINE unsigned part() { return 0; }
    static GSHMEMI_INLINE unsigned parts() { return 1; }

    GSHMEMI_INLINE group members() const { return handle.open(); }
    GSHMEMI_INLINE bool has_workspace() const
    {
        return members().is_team && members().team->workspace.start;
    }
    GSHMEMI_INLINE workspace space() const
    {
        const gshmemi_team *team = members().team;
        return {team->workspace.start, team->workspace.slot_bytes,
                (team->epochs >> GSHMEMI_EPOCH_SHIFT) + 1};
    }

    GSHMEMI_INLINE gshmemi_algorithm choose(const operands &what, bool narrows = false) const
    {
        group all = members();
        const gshmemi_choice *choices =
            all.is_team ? all.team->choices : state().teams->set_choices[!all.is_on_one_node()];
        return gshmemi_choose(choices[what.pattern], what.bytes, what.are_in_gpu_heap(), all.size,
                              narrows);
    }

    /* The epoch is kept in GPU memory, so that a graph can replay a call. */
    GSHMEMI_INLINE void end_epoch() const
    {
        Scope::sync();
        if (Scope::leads())
            members().team->epochs += 1u << GSHMEMI_EPOCH_SHIFT;
        Scope::sync();
    }

    /* Before and after a call in which any member may reach the buffers by multicast. */
    static GSHMEMI_INLINE void order_views() { fence_alias(); }
};

template <class Scope, class Handle>
GSHMEMI_INLINE kernel_callers<Scope, Handle> callers_of(Handle handle)
{
    return {handle};
}

GSHMEMI_INLINE bool moves_once(gshmemi_algorithm algorithm)
{
    return algorithm < GSHMEMI_TREE;
}

/* The length that the members compare. */
GSHMEMI_INLINE size_t common_length(const operands &what)
{
    return what.pattern == GSHMEMI_COLLECT ? any_length : what.bytes;
}

template <class Callers>
GSHMEMI_OUTLINE void enter_workspace(Callers callers, size_t bytes, bool lengths_differ)
{
    GSHMEMI_KEEP_LIMIT(enter_workspace<Callers>);
    Callers::scope::sync();
    send_headers<false>(callers, bytes);
    await_headers<false>(callers, lengths_differ ? any_length : bytes);
    Callers::scope::sync();
}

template <class Callers>
GSHMEMI_OUTLINE void leave_workspace(Callers callers, bool drains)
{
    GSHMEMI_KEEP_LIMIT(leave_workspace<Callers>);
    send_done_flags(callers, drains);
    await_done_flags<1>(callers);
    callers.end_epoch();
}

/* Without a workspace, the members of a collect fetch each other's lengths from the pSync. The top
 * bit says that the source may reach into dest, and then the next word has its distance. */
constexpr uint64_t has_distance = 1ull << 63;

template <class Scope>
GSHMEMI_INLINE void publish_length(const group &members, size_t bytes, int64_t distance)
{
    Scope::sync();
    uint64_t word = bytes | (bytes > 0 && distance > -(int64_t)bytes ? has_distance : 0);
#pragma unroll 1
    for (int i = Scope::leads() ? 0 : 2; i < 2; i++, word = (uint64_t)distance)
        fetch_bits(members.call, GSHMEMI_OP_SWAP, &members.psync[GSHMEMI_SYNC_COUNT + i], 8, word,
                   0, state().me);
    Scope::sync();
}

/* One of the stages that wait, on the pSync. */
template <class Callers, class Arguments>
GSHMEMI_INLINE void take_stage(Callers callers, Arguments &call, gshmemi_algorithm algorithm,
                               int stage)
{
    using Scope = typename Callers::scope;
    if (call.open().pattern == GSHMEMI_COLLECT && stage == 0)
        publish_length<Scope>(callers.members(), call.open().bytes, call.open().distance());
    int number = moves_once(algorithm) ? -1 : stage / 2 - (algorithm != GSHMEMI_KNOMIAL);
    int which = number < 0 ? whole_pass : in_first_pass(number, rounds_of(callers.members()));
    /* A call would keep a second copy of an active set's handle, beside the operands. */
    if (sizeof callers.handle > sizeof(int) && !(moves_once(algorithm) && stage > 0))
        take_rounds<Scope, true>(callers.handle, which, stage > 0);
    else
        call_to_take_rounds<Scope, true>(callers.handle, which, stage > 0);
    if (call.open().pattern == GSHMEMI_COLLECT && stage > 0)
        publish_length<Scope>(callers.members(), 0, 0);
}

/* These two alternate between waiting for the members and moving data, as abi/schedule.h
 * describes. The library's kernels overload them for their grids. */

/* For the algorithms that move once. Only the handle outlives the move, which leaves that the
 * other registers. */
template <class Callers, class Arguments, class Move>
GSHMEMI_INLINE void run_move(Callers callers, Arguments &call, gshmemi_algorithm algorithm,
                             Move move)
{
    bool drains = !call.open().are_in_gpu_heap(), multicasts = algorithm == GSHMEMI_MULTICAST;
    if (multicasts)
        callers.order_views();
    if (callers.has_workspace())
        enter_workspace(callers, call.open().bytes, common_length(call.open()) == any_length);
    else
        take_stage(callers, call, GSHMEMI_DIRECT, 0);
    move();
    if (callers.has_workspace())
        leave_workspace(callers, drains);
    else
        take_stage(callers, call, GSHMEMI_DIRECT, 2);
    if (multicasts)
        callers.order_views();
}

/* For the others. It calls move(number). */
template <class Callers, class Arguments, class Move>
GSHMEMI_INLINE void run_rounds(Callers callers, Arguments &call, gshmemi_algorithm algorithm,
                               Move move)
{
#pragma unroll 1
    for (int stage = 0;; stage += 2) {
        take_stage(callers, call, algorithm, stage);
        if (stage == gshmemi_last_stage(algorithm, rounds_of(callers.members())))
            return;
        move(stage / 2);
    }
}

GSHMEMI_END

#endif

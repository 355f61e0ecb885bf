/* Collect, an allgather of blocks whose lengths differ, and sources that lie within dest.
 *   1. Each member's length, and its source's distance from dest, travel with the first barrier.
 *   2. Each works out where its block goes, and puts it to all members (direct.cuh).
 *   3. Barrier: every dest is complete.
 * If any source is displaced (abi/collectives.h), all members see that in step 2, and put nothing.
 * Each then moves its source to its own block, and they take the steps again. */
#ifndef GSHMEM_DEVICE_COLL_COLLECT_CUH
#define GSHMEM_DEVICE_COLL_COLLECT_CUH

#include <gshmem/device/coll/callers.cuh>
#include <gshmem/device/coll/direct.cuh>
#include <gshmem/device/rma/order.cuh>

GSHMEMI_BEGIN

/* A memmove within this PE, in steps that do not overlap. Returns `to`. */
template <class Scope>
GSHMEMI_OUTLINE const char *move_within(unsigned call, char *to, const char *from, size_t bytes)
{
    size_t step = to < from ? from - to : to - from;
    Scope::sync();
#pragma unroll 1
    for (size_t done = 0; step > 0 && done < bytes; done += step) {
        size_t part = min(step, bytes - done), at = to < from ? done : bytes - done - part;
        forward<Scope>(call, to + at, from + at, part, state().me);
        quiet<Scope>(call, GSHMEM_CTX_DEFAULT);
    }
    return to;
}

/* Before an fcollect, whose members each know where their blocks go. Returns the source to use. */
template <class Scope>
GSHMEMI_INLINE const char *settle_source(const group &members, const operands &what)
{
    size_t offset = (unsigned)members.me * what.bytes, all = (unsigned)members.size * what.bytes;
    if (gshmemi_displacement(what.distance(), what.bytes, offset) >= all)
        return what.source;
    return move_within<Scope>(members.call, what.dest + offset, what.source, what.bytes);
}

/* With the offset of this member's block: some source is displaced, so nothing has been put. */
constexpr size_t must_repeat = 1ull << 63;

template <class Callers, class Arguments>
GSHMEMI_INLINE size_t place_own_block(Callers callers, Arguments &call)
{
    using Scope = typename Callers::scope;
    size_t offset = 0, total = 0, nearest = ~(size_t)0;
#pragma unroll 1
    for (int member = 0; Scope::leads() && member < callers.members().size; member++) {
        auto fetch = [&](int word) {
            group members = callers.members();
            return fetch_bits(members.call, GSHMEMI_OP_LOAD,
                              &members.psync[GSHMEMI_SYNC_COUNT + word], 8, 0, 0,
                              members.pe(member));
        };
        size_t bytes;
        int64_t distance;
        if (member == callers.members().me) {
            bytes = call.open().bytes, distance = call.open().distance(), offset = total;
        } else if (callers.has_workspace()) {
            workspace space = callers.space();
            bytes = length_in(*space.header(member));
            distance = (int64_t)space.cell(member)->sources[space.epoch % 2];
        } else {
            bytes = fetch(0);
            distance = (int64_t)(bytes & has_distance ? fetch(1) : 1ull << 63); /* far away */
            bytes &= ~has_distance;
        }
        nearest = min(nearest, gshmemi_displacement(distance, bytes, total));
        total += bytes;
    }
    return Scope::share(offset | (nearest < total ? must_repeat : 0));
}

/* Returns 0, or for callers that have moved a part, perhaps what place_own_block has found. */
template <class Callers, class Arguments>
GSHMEMI_OUTLINE size_t concatenate(Callers callers, Arguments call)
{
    using Scope = typename Callers::scope;
    size_t outcome = 0;
    if (callers.has_workspace())
        offer_source(callers, (uint64_t)call.open().distance());
    run_move(callers, call, GSHMEMI_DIRECT, [&] {
        size_t place = place_own_block(callers, call);
        operands what = call.open();
        if (Scope::leads() && what.bytes > 0)
            check_range(callers.members().call, GSHMEMI_ARG_DEST, what.dest,
                        (place & ~must_repeat) + what.bytes);
        if (place & must_repeat)
            outcome = place;
        else
            put_blocks(callers, call, all_blocks, place);
    });
    return outcome;
}

/* The second round, if the first has asked for one. The callers are one scope. */
template <class Callers>
GSHMEMI_INLINE void finish_collect(Callers callers, arguments<GSHMEMI_COLLECT> call, size_t outcome)
{
    if (outcome == 0)
        return;
    call.source = move_within<typename Callers::scope>(
        callers.members().call, call.dest + (outcome & ~must_repeat), call.source, call.bytes);
    concatenate(callers, call);
}

GSHMEMI_END

#endif

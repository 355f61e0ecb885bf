/* Two-shot: a reduce-scatter, then an allgather, with no barrier between them.
 *   1. Barrier: every source is ready.
 *   2. Member i loads slice i of every source, and combines the terms in the members' order.
 *   3. It stores the result into every dest.
 *   4. Barrier: every dest is complete.
 * It costs two barriers and one round trip for the loads. Each member reads and writes bytes * (n -
 * 1) / n remotely. In place is safe, since only member i touches slice i.
 *
 * A scan stores each partial result on its way. A reduce-scatter keeps its result. A broadcast has
 * one term, and its root has no slice, so that each byte leaves the root once. */
#ifndef GSHMEM_DEVICE_COLL_TWO_SHOT_CUH
#define GSHMEM_DEVICE_COLL_TWO_SHOT_CUH

#include <gshmem/device/coll/fold.cuh>
#include <gshmem/device/coll/slices.cuh>
#include <gshmem/device/coll/workspace.cuh>
#include <gshmem/device/rma/copy.cuh>

GSHMEMI_BEGIN

GSHMEMI_INLINE operands slice_of(operands what, size_t begin, size_t end)
{
    what.dest += begin, what.source += begin, what.bytes = end - begin;
    return what;
}

/* What this member does of a reduction. */
GSHMEMI_INLINE fold two_shot_fold(const group &members, operands what, bool averages)
{
    bool keeps = what.pattern == GSHMEMI_REDUCE_SCATTER;
    if (keeps) {
        what.source = what.source_for(members.me);
    } else {
        slices cut = slices_of(what.bytes, members.size);
        what = slice_of(what, cut.at(members.me), cut.at(members.me + 1));
    }
    return {members,
            what,
            0,
            1,
            members.size,
            keeps ? 1 : members.size,
            averages ? members.size : 1,
            !members.is_on_one_node()};
}

template <class Crew>
GSHMEMI_OUTLINE void copy_tile(char *to, const char *from, unsigned bytes)
{
    GSHMEMI_KEEP_LIMIT(copy_tile<Crew>);
    copy<Crew>(to, from, bytes);
    Crew::sync();
}

/* What a member other than the root does of a broadcast. A crew fetches a tile into this member's
 * dest with one round trip, and passes it on from there. */
template <class Callers, class Arguments>
GSHMEMI_INLINE void relay_slice(Callers callers, Arguments &call)
{
    using Movers = typename Callers::movers;
    constexpr size_t tile_bytes = 2048;
    int ahead = 0;
#pragma unroll 1
    for (unsigned tile = Movers::crew_index();;) {
        group members = callers.members();
        operands what = call.open();
        slices cut = slices_of(what.bytes, members.size - 1);
        int index = members.me - (members.me > what.root), member = members.after_me(ahead);
        size_t at = cut.at(index) + tile * tile_bytes, end = cut.at(index + 1);
        workspace space = callers.space();
        uint64_t offset = space.cell(what.root)->sources[space.epoch % 2];
        if (at >= end || offset == 0)
            return;
        const char *from = ahead == 0
                               ? mapped_view(state().heap + offset + at, members.pe(what.root))
                               : what.dest + at;
        if (++ahead == members.size)
            ahead = 0, tile += Movers::crews();
        if (member != what.root)
            copy_tile<typename Movers::crew>(mapped_view(what.dest + at, members.pe(member)), from,
                                             (unsigned)min(end - at, tile_bytes));
    }
}

GSHMEMI_END

#endif

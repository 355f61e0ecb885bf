/* Two-shot: a reduce-scatter, then an allgather, with no barrier between them.
 *   1. Barrier: every source is ready.
 *   2. Member i loads slice i of every source, and combines the terms in rank order.
 *   3. It stores the result into every dest.
 *   4. Barrier: every dest is complete.
 * It costs two hops, one read and two fences, and each member reads and writes bytes * (n - 1) / n
 * remotely. In place is safe, since only member i touches slice i.
 *
 * A scan stores each partial result on its way. A reduce-scatter keeps its result. A broadcast has
 * one term, and its root has no slice, so that each byte leaves the root once. */
#ifndef GSHMEM_DEVICE_COLL_TWO_SHOT_CUH
#define GSHMEM_DEVICE_COLL_TWO_SHOT_CUH

#include <gshmem/device/coll/fold.cuh>
#include <gshmem/device/coll/slices.cuh>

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

/* What a member other than the root does of a broadcast. */
template <class Callers, class Arguments>
GSHMEMI_OUTLINE void relay_slice(Callers callers, Arguments call)
{
    group members = callers.members();
    operands what = call.open();
    what.pattern = GSHMEMI_BROADCAST;
    slices cut = slices_of(what.bytes, members.size - 1);
    int index = members.me - (members.me > what.root);
    fold_mapped<typename Callers::movers, Callers::in_flight>(
        {members, slice_of(what, cut.at(index), cut.at(index + 1)), what.root, 0, 1, members.size,
         1, false},
        accumulator<uint32_t, op_or>{});
}

GSHMEMI_END

#endif

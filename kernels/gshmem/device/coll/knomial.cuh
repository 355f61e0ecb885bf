/* The algorithms of groups that span nodes, or have no workspace. They move data along the k-nomial
 * pattern of the barrier's rounds (abi/schedule.h), so a PE has a logarithmic number of partners,
 * and a round's flags say that its data has arrived. *Near* rounds stay within a node, and *far*
 * ones follow a rail. A *move* is the transfer between two waits. The first pass goes from the node
 * outwards, and the second back.
 *
 * - Tree broadcast: one pass, in which whoever has the data passes all of it on.
 * - Scatter-allgather: the first pass hands out the root's slices, and the second gathers them.
 * - K-nomial allreduce: the first pass is a reduce-scatter, and the second the same allgather.
 *
 * The last two send about twice the buffer from each node, spread over its rails. */
#ifndef GSHMEM_DEVICE_COLL_KNOMIAL_CUH
#define GSHMEM_DEVICE_COLL_KNOMIAL_CUH

#include <gshmem/device/coll/two_shot.cuh>
#include <gshmem/device/rma/transfer.cuh>

GSHMEMI_BEGIN

/* The slices of `count` members from `first` on, for a partner. They may wrap round. */
struct parcel {
    int partner, first, count;
};

/* In a broadcast's first pass, for the partner `ahead` places on. Only the root's run takes the
 * near rounds, and only members that have the data send. */
GSHMEMI_INLINE parcel scattered_parcel(const group &members, const sync_round &now, int root,
                                       int ahead)
{
    const group &level = now.level;
    placement mine = placement_of(members, members.me), roots = placement_of(members, root);
    int behind = level.before_me(now.is_far ? roots.own_run : roots.position);
    bool has_data = (now.is_far || mine.own_run == roots.own_run) &&
                    (behind & ((now.distance() << now.radix_bits) - 1)) == 0;
    int partner = level.after_me(ahead);
    return {partner, partner, has_data ? min(now.distance(), level.size - behind - ahead) : 0};
}

/* In the second pass. Each member has its own slice and those before it, up to the round's
 * distance; it sends each partner those that the partner lacks. */
GSHMEMI_INLINE parcel gathered_parcel(const sync_round &now, int ahead)
{
    const group &level = now.level;
    int count = min(now.distance(), level.size - ahead);
    return {level.after_me(ahead), level.before_me(count - 1), count};
}

/* A move of a broadcast, or of an allreduce's second pass. With `whole`, nothing is sliced. */
template <class Callers, class Arguments>
GSHMEMI_INLINE void pass_slices_on(Callers callers, Arguments &call, int number, bool whole)
{
    /* Each partner has two tasks, for the slices before and after the wrap. */
#pragma unroll 1
    for (int task = 2;; task++) {
        group members = callers.members();
        operands what = call.open();
        int rounds = rounds_of(members);
        sync_round now = round_of(members, in_first_pass(opaque(number), rounds));
        if (task / 2 > now.partners())
            return;
        int ahead = task / 2 << now.distance_bits, size = now.level.size;
        parcel sent = what.from_root() && number < rounds
                          ? scattered_parcel(members, now, what.root, ahead)
                          : gathered_parcel(now, ahead);
        int pe = now.level.pe(sent.partner), last = sent.first + sent.count;
        slices cut = slices_of(members, now, what.bytes);
        size_t begin = cut.at(task % 2 ? 0 : sent.first);
        size_t end = cut.at(task % 2 ? max(last - size, 0) : min(last, size));
        if (whole)
            begin = 0, end = task % 2 ? 0 : what.bytes;
        bool is_root = what.from_root() && members.me == what.root;
        if (sent.count > 0 && begin < end && !(what.from_root() && pe == members.pe(what.root)))
            forward<typename Callers::movers>(members.call, what.dest + begin,
                                              (is_root ? what.source : what.dest) + begin,
                                              end - begin, pe);
    }
}

/* A move of an allreduce's first pass. A member answers for its own slice and those after it, up to
 * the round's distance, and fetches what its partners have of them. In the last round that is one
 * slice, which it also writes to the partners, and so begins the second pass.
 *
 * One fold covers the slices from `ahead` on that are adjacent and have equally many terms. `next`
 * is set to where the next fold begins, or to 0. */
GSHMEMI_INLINE fold knomial_fold(const group &members, operands what, int number, int ahead,
                                 bool averages, bool narrows, int &next)
{
    bool is_last = number == rounds_of(members) - 1;
    sync_round now = round_of(members, number);
    const group &level = now.level;
    /* The slices before `shorter` have one more term than the rest. */
    int distance = now.distance(), shorter = now.span() & (distance - 1);
    int member = level.after_me(ahead);
    int count = min((ahead < shorter ? shorter : distance) - ahead, level.size - member);
    int terms = (now.span() >> now.distance_bits) + (ahead < shorter);
    next = ahead + count < distance ? ahead + count : 0;
    if (number > 0)
        what.source = what.dest;
    slices cut = slices_of(members, now, what.bytes);
    /* A sum of 16-bit floats could overflow on its way, where their mean does not. */
    bool divides = averages && (narrows ? number == 0 : is_last);
    return {level,
            slice_of(what, cut.at(member), cut.at(member + count)),
            level.before_me((terms - 1) * distance),
            distance,
            terms,
            is_last ? now.span() : 1,
            divides ? members.size : 1,
            now.is_far};
}

GSHMEMI_END

#endif

/* Direct exchange: between two barriers, each member puts its blocks straight into the receivers'
 * dests. Every byte crosses one link once, and nothing is read from a peer. */
#ifndef GSHMEM_DEVICE_COLL_DIRECT_CUH
#define GSHMEM_DEVICE_COLL_DIRECT_CUH

#include <gshmem/device/coll/operands.cuh>
#include <gshmem/device/rma/transfer.cuh>

GSHMEMI_BEGIN

/* Where others pass a broadcast on, the root still fills its own dest. */
enum blocks_to_put { all_blocks, own_block };

/* A task is a tile for a receiver. Neighbouring warps take different receivers, so all links are
 * busy at once, and short blocks for many members keep a whole grid at work. A tile is a piece of
 * the slow path, for members that are not mapped. In a collect, `offset` is where the block
 * goes in dest. Otherwise it is how much of each block has been sent already. */
template <class Callers, class Arguments>
GSHMEMI_INLINE void put_blocks(Callers callers, Arguments &call, blocks_to_put which,
                               size_t offset = 0)
{
    using Movers = typename Callers::movers;
#pragma unroll 1
    for (unsigned task = Movers::crew_index();; task += Movers::crews()) {
        group members = callers.members();
        operands what = call.open();
        unsigned receivers = which == own_block ? 1 : (unsigned)what.receivers(members);
        bool collects = what.pattern == GSHMEMI_COLLECT;
        size_t at =
            (collects ? 0 : offset) + (size_t)(task / max(receivers, 1u)) * GSHMEMI_PIECE_BYTES;
        if (receivers == 0 || at >= what.bytes)
            return;
        int member =
            which == own_block ? members.me : what.receiver(members, (int)(task % receivers));
        char *dest = collects ? what.dest + offset : what.dest_for(members.me);
        const char *source = what.source_for(member);
        int pe = members.pe(member);
        size_t bytes = piece_of(what.bytes - at);
        /* A card takes a whole block at once. */
        if (!Callers::are_mapped && heap_of(pe) == 0 && is_direct(dest, source, what.bytes))
            bytes = at == 0 ? what.bytes : 0;
        /* An active set's root keeps its dest. */
        if (bytes > 0 &&
            (member != members.me || (dest != source && (members.is_team || !what.from_root()))))
            forward<typename Movers::crew>(members.call, dest + at, source + at, bytes, pe);
    }
}

/* Of an alltoalls, in bytes. */
struct strides {
    size_t dest, source;
    unsigned element;
};

/* A thread for each element of a block. */
template <class Callers, class Arguments>
GSHMEMI_INLINE void put_elements(Callers callers, Arguments &call, const strides &apart)
{
    using Movers = typename Callers::movers;
    int ahead = 1;
#pragma unroll 1
    for (size_t i = Movers::rank();;) {
        group members = callers.members();
        operands what = call.open();
        size_t count = what.bytes >> gshmemi_bits_below((int)apart.element);
        if (i >= count)
            return;
        int member = members.after_me(ahead);
        char *dest = what.dest + (members.me * count + i) * apart.dest;
        const char *source = what.source + (member * count + i) * apart.source;
        if (ahead++ == members.size)
            ahead = 1, i += Movers::size();
        forward<thread_scope>(members.call, dest, source, apart.element, members.pe(member));
    }
}

GSHMEMI_END

#endif

/* Small collectives of a team on one node, in one step: every word carries its own flag.
 * Each member sends to every member, if only an empty pack, so two sets of slots are enough. */
#ifndef GSHMEM_DEVICE_EXCHANGE_CUH
#define GSHMEM_DEVICE_EXCHANGE_CUH

#include <gshmem/device/coll/accumulator.cuh>
#include <gshmem/device/coll/sync.cuh>

GSHMEMI_BEGIN

constexpr int everyone = -1;

/* Blocks of `bytes` from one member or everyone, to one member or everyone. */
struct delivery {
    char *dest;
    const char *source;
    size_t bytes;
    int from, to;
    bool splits; /* source has a block for each receiver */

    GSHMEMI_INLINE bool links(int sender, int receiver) const
    {
        return (from == everyone || from == sender) && (to == everyone || to == receiver);
    }
    /* With one sender, dest has one block. */
    GSHMEMI_INLINE size_t dest_offset(int sender) const
    {
        return from == everyone ? sender * bytes : 0;
    }
    GSHMEMI_INLINE size_t source_offset(int receiver) const
    {
        return splits ? receiver * bytes : 0;
    }
};

/* The buffers are symmetric, so all members decide alike. */
GSHMEMI_INLINE bool can_exchange(const group &members, const void *dest, const void *source,
                                 size_t bytes)
{
    return bytes <= GSHMEMI_SMALL_BYTES && members.is_team && members.team()->can_exchange &&
           in_gpu_heap(dest, 1) && in_gpu_heap(source, 1);
}

/* Calls work(member, offset) for each pack that may travel, shared among the threads. */
template <class Scope, class Work>
GSHMEMI_INLINE void for_each_pack(const group &members, int bytes, Work work)
{
#pragma unroll 1
    for (unsigned task = Scope::rank();; task += Scope::size()) {
        int member = task % GSHMEMI_SMALL_MEMBERS,
            offset = task / GSHMEMI_SMALL_MEMBERS * pack_bytes;
        if (offset >= max(bytes, 1))
            break;
        if (member < members.size)
            work(member, offset);
    }
}

/* Reads a pack that has arrived. The fence of the next exchange puts the clearing before its reuse.
 */
template <class T>
GSHMEMI_INLINE pack<T> take_pack(gshmemi_small_slot &slot, int offset)
{
    auto *pairs = (uint4 *)&slot.words[offset / 4];
    uint4 low = pairs[0], high = pairs[1];
    pairs[0] = pairs[1] = uint4{};
    return reinterpret<pack<T>>(uint4{low.x, low.z, high.x, high.z});
}

/* The flag is the length plus one, which also catches members that disagree on it. */
GSHMEMI_INLINE void await_pack(unsigned call, const uint64_t *words, int bytes, int pe)
{
    for (waiter wait;;) {
        ulonglong2 low = load_pair(words), high = load_pair(words + 2);
        if (low.x && low.y && high.x && high.y) {
            if (!p2p_only && (int)(low.x >> 32) != bytes + 1)
                fail_on_sizes(call, pe, bytes, (low.x >> 32) - 1);
            return;
        }
        wait.pause_for(call, [=] { return pe; });
    }
}

/* Returns the slots, by sender. The caller takes every pack that was sent to it. */
template <class Scope, class Handle>
GSHMEMI_OUTLINE gshmemi_small_slot *exchange(Handle handle, delivery what)
{
    Scope::sync();
    group members = handle.open();
    gshmemi_team *team = members.team();
    gshmemi_small_slot *slots =
        state().teams->small_slots[team - state().teams->all][team->exchanges % 2];
    int bytes = (int)what.bytes;
    /* Release: pairs with await_pack, so that a small collective orders as much as a large one. */
    if (Scope::rank() / GSHMEMI_SMALL_MEMBERS * pack_bytes < (unsigned)max(bytes, 1))
        fence_system();
    for_each_pack<Scope>(members, bytes, [&](int member, int offset) {
        int sent = what.links(members.me, member) ? bytes : 0;
        if (offset > 0 && sent == 0)
            return;
        auto data = reinterpret<uint4>(
            load_bytes(what.source + what.source_offset(member) + offset, sent - offset));
        auto *words =
            (uint64_t *)mapped_view(&slots[members.me].words[offset / 4], members.pe(member));
        uint64_t flag = (uint64_t)(sent + 1) << 32;
        store_pair(words, flag | data.x, flag | data.y);
        store_pair(words + 2, flag | data.z, flag | data.w);
    });
    for_each_pack<Scope>(members, bytes, [&](int member, int offset) {
        int sent = what.links(member, members.me) ? bytes : 0;
        if (offset == 0 || sent > 0)
            await_pack(members.call, &slots[member].words[offset / 4], sent, members.pe(member));
        if (offset == 0 && sent == 0)
            take_pack<uint8_t>(slots[member], 0);
    });
    Scope::sync();
    if (Scope::leads())
        team->exchanges++;
    return slots;
}

GSHMEMI_END

#endif

/* Dissemination barrier on a pSync, in the rounds of abi/schedule.h: radix 8 on a node, radix 4
 * across nodes. Up to 8 GPUs take one fence and one hop. One thread, warp or block of each PE takes
 * part, and a group runs one collective at a time. */
#ifndef GSHMEM_DEVICE_COLL_BARRIER_CUH
#define GSHMEM_DEVICE_COLL_BARRIER_CUH

#include <gshmem/device/rma/wait.cuh>
#include <gshmem/device/team.cuh>

GSHMEMI_BEGIN

/* Where a member is in its group's two levels. */
struct placement {
    int run, runs, own_run, position;

    GSHMEMI_INLINE int rounds() const
    {
        return gshmemi_near_rounds(run) + (p2p_only ? 0 : gshmemi_far_rounds(runs));
    }
};

GSHMEMI_INLINE placement placement_of(const group &members, int member)
{
    if (members.is_on_one_node())
        return {members.size, 1, 0, member};
    int own_run = (int)((unsigned)member / (unsigned)members.run);
    return {members.run, (int)((unsigned)members.size / (unsigned)members.run), own_run,
            member - own_run * members.run};
}

GSHMEMI_INLINE int rounds_of(const group &members)
{
    return placement_of(members, members.me).rounds();
}

/* One round, seen from this PE. Near flags count from the start of the pSync, far ones from its
 * end. */
struct sync_round {
    group level; /* this PE's run, or its rail */
    bool is_far;
    int distance_bits, radix_bits, first_flag;

    GSHMEMI_INLINE int distance() const { return 1 << distance_bits; }
    /* The members that the round spans. */
    GSHMEMI_INLINE int span() const { return min(level.size, distance() << radix_bits); }
    GSHMEMI_INLINE int partners() const { return (span() - 1) >> distance_bits; }
    GSHMEMI_INLINE int distance_to(int partner) const { return (partner + 1) << distance_bits; }
    GSHMEMI_INLINE long *flag(int partner) const
    {
        return element_at(level.psync, first_flag + partner);
    }
};

/* The first pass goes from the node outwards, with shrinking distances. The second goes back
 * through the same rounds. */
GSHMEMI_INLINE int in_first_pass(int number, int rounds)
{
    return min(number, 2 * rounds - 1 - number);
}

/* For a number of the first pass. */
GSHMEMI_INLINE sync_round round_of(const group &members, int number)
{
    placement mine = placement_of(members, members.me);
    int near_rounds = gshmemi_near_rounds(mine.run);
    bool is_far = !p2p_only && number >= near_rounds;
    int power = (is_far ? mine.rounds() : near_rounds) - 1 - number;
    int radix_bits = is_far ? GSHMEMI_FAR_RADIX_BITS : GSHMEMI_NEAR_RADIX_BITS;
    group level = members;
    if (is_far) {
        level.start += mine.position * members.stride;
        level.stride *= mine.run, level.size = mine.runs, level.me = mine.own_run;
    } else {
        level.start += (members.me - mine.position) * members.stride;
        level.size = mine.run, level.me = mine.position;
    }
    int flags = (1 << radix_bits) - 1;
    return {level, is_far, power * radix_bits, radix_bits,
            is_far ? GSHMEMI_SYNC_FLAGS - (power + 1) * flags : power * flags};
}

/* A team's flag counts the signals so far. Storing the count needs no atomics on the peer; through
 * the FIFOs, where two blocks' entries may swap, it has to be added to. An active set's flag is
 * added to and taken off again, which keeps the signal of a PE that is one pass ahead. */

GSHMEMI_INLINE uint32_t *waits_on(long *flag)
{
    return (uint32_t *)flag + 1;
}

GSHMEMI_INLINE void raise_flag(const sync_round &now, int partner)
{
    const group &level = now.level;
    long *flag = now.flag(partner);
    int pe = level.pe(level.after_me(now.distance_to(partner)));
    if (!level.is_team)
        return update_bits(level.call, GSHMEMI_OP_ADD, flag, 8, 1, pe);
    uint64_t heap = heap_of(pe);
    if (p2p_only || heap != 0)
        store_relaxed((uint32_t *)view_in(heap, flag), *waits_on(flag) + 1);
    else
        post_update(level.call, GSHMEMI_OP_ADD, flag, 4, 1, pe, in_order);
}

template <bool FewestRegisters>
GSHMEMI_INLINE void await_team_flag(const sync_round &now, int partner)
{
    const group &level = now.level;
    long *flag = now.flag(partner);
    int pe = opaque(level.pe(level.before_me(now.distance_to(partner))));
    waiter wait;
    for (uint32_t before = (*waits_on(flag))++; load_acquire((uint32_t *)flag) == before;)
        wait.pause_for<FewestRegisters>(level.call, [=] { return pe; });
}

/* The pSync may be host memory, so each look may be a call. The round is worked out for each. */
template <bool FewestRegisters, class Round>
GSHMEMI_INLINE void await_set_flag(Round round, int partner)
{
    auto call = [&] { return round().level.call; };
    waiter wait;
    uint64_t seen;
    while ((seen = peek_bits(call(), round().flag(partner), 8)) == 0)
        wait.pause_for<FewestRegisters>(call(), [&] {
            sync_round now = round();
            return now.level.pe(now.level.before_me(now.distance_to(partner)));
        });
    require(seen <= 2, call(), GSHMEMI_BAD_PSYNC, (int64_t)seen);
    fetch_bits(call(), GSHMEMI_OP_ADD, round().flag(partner), 8, ~0ull, 0, state().me);
}

/* Works the round out for each partner anew, so that it takes no registers during a wait. */
template <class Scope, class Handle, class Work>
GSHMEMI_INLINE void for_each_partner(Handle handle, int number, Work work)
{
#pragma unroll 1
    for (int partner = (int)Scope::rank();; partner += (int)Scope::size()) {
        sync_round now = round_of(handle.open(), opaque(number));
        if (partner >= now.partners())
            return;
        work(now, partner);
        if (partner + (int)Scope::size() >= GSHMEMI_SYNC_RADIX - 1)
            return;
    }
}

constexpr int whole_pass = -1;

/* Takes one round, or all. A thread for each partner. With `complete`, what the FIFOs hold arrives
 * before any flag. A collective that has operands to keep asks for `FewestRegisters`. */
template <class Scope, bool FewestRegisters, class Handle>
GSHMEMI_INLINE void take_rounds(Handle handle, int which, bool complete)
{
    if (!p2p_only && complete) {
        Scope::sync();
        if (Scope::leads())
            drain_fifos();
    }
    Scope::sync();
    int end = which == whole_pass ? rounds_of(handle.open()) : which + 1;
#pragma unroll 1
    for (int number = max(which, 0); number < end; number++) {
        for_each_partner<Scope>(handle, number, [](const sync_round &now, int partner) {
            /* Release: passes on this PE's stores, and all that it has heard in earlier rounds. */
            if (partner < (int)Scope::size())
                fence_system();
            raise_flag(now, partner);
        });
        for_each_partner<Scope>(handle, number, [&](const sync_round &now, int partner) {
            if (now.level.is_team)
                await_team_flag<FewestRegisters>(now, partner);
            else
                await_set_flag<FewestRegisters>(
                    [&] { return round_of(handle.open(), opaque(number)); }, partner);
        });
        Scope::sync();
    }
}

template <class Scope, bool FewestRegisters, class Handle>
GSHMEMI_OUTLINE void call_to_take_rounds(Handle handle, int which, bool complete)
{
    GSHMEMI_KEEP_LIMIT(call_to_take_rounds<Scope, FewestRegisters, Handle>);
    take_rounds<Scope, FewestRegisters>(handle, which, complete);
}

GSHMEMI_END

#endif

/* The rounds of schedule.h on a pSync. One thread, warp or block per PE takes part, and a team runs
 * one collective at a time. */
#ifndef GSHMEM_DEVICE_SYNC_CUH
#define GSHMEM_DEVICE_SYNC_CUH

#include <gshmem/device/rma/wait.cuh>
#include <gshmem/device/team.cuh>

GSHMEMI_BEGIN

GSHMEMI_INLINE int near_bits_of(const group &members)
{
    return p2p_only ? GSHMEMI_ONE_NODE : members.near_bits;
}

GSHMEMI_INLINE int rounds_of(const group &members)
{
    return gshmemi_near_rounds(members.size, near_bits_of(members)) +
           (p2p_only ? 0 : gshmemi_far_rounds(members.size, members.near_bits));
}

/* One round, seen from this PE. Near flags count from the start of the pSync, far ones from its
 * end. */
struct sync_round {
    group level; /* this PE's run, or its lane */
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
    int bits = near_bits_of(members), rounds = rounds_of(members);
    int near_rounds = gshmemi_near_rounds(members.size, bits);
    bool is_far = !p2p_only && number >= near_rounds;
    int power = (is_far ? rounds : near_rounds) - 1 - number;
    int radix_bits = is_far ? GSHMEMI_FAR_RADIX_BITS : GSHMEMI_NEAR_RADIX_BITS;
    int position = p2p_only ? members.me : members.me & ((1 << bits) - 1);
    group level = members;
    if (is_far) {
        level.start += position * members.stride;
        level.stride *= 1 << bits, level.size >>= bits, level.me >>= bits;
    } else {
        level.start += (members.me - position) * members.stride;
        level.size = gshmemi_near_size(members.size, bits), level.me = position;
    }
    int flags = (1 << radix_bits) - 1;
    return {level, is_far, power * radix_bits, radix_bits,
            is_far ? GSHMEMI_SYNC_FLAGS - (power + 1) * flags : power * flags};
}

/* A team's flag counts the signals so far. Storing the count needs no atomics on the peer; through
 * the rings, where two blocks' entries may swap, it has to be added to. An active set's flag is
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
        return store_relaxed((uint32_t *)view_in(heap, flag), *waits_on(flag) + 1);
    unsigned slot = take_slot();
    post(slot, head_of(level.call, GSHMEMI_OP_ADD, 4, false, pe), now.flag(opaque(partner)), 1, 0);
}

GSHMEMI_INLINE void await_flag(const sync_round &now, int partner)
{
    const group &level = now.level;
    long *flag = now.flag(partner);
    auto sender = [&] { return level.pe(level.before_me(now.distance_to(opaque(partner)))); };
    if (level.is_team) {
        uint32_t before = (*waits_on(flag))++;
        for (waiter wait; load_acquire((uint32_t *)flag) == before;)
            wait.pause_for(level.call, sender);
        return;
    }
    uint64_t seen =
        await_bits(level.call, GSHMEMI_WAITS_FOR_PE, sender(), flag, 8, GSHMEM_CMP_NE, 0);
    require(seen <= 2, level.call, GSHMEMI_BAD_PSYNC, (int64_t)seen);
    fetch_bits(level.call, GSHMEMI_OP_ADD, flag, 8, ~0ull, 0, state().me);
}

constexpr int whole_pass = -1;

/* Takes one round, or all. A thread for each partner. With `complete`, what the rings hold arrives
 * before any flag. */
template <class Scope, class Handle>
GSHMEMI_INLINE void take_rounds(Handle handle, int which, bool complete)
{
    if (!p2p_only && complete) {
        Scope::sync();
        if (Scope::leads())
            drain_rings();
    }
    Scope::sync();
    int end = which == whole_pass ? rounds_of(handle.open()) : which + 1;
#pragma unroll 1
    for (int number = max(which, 0); number < end; number++) {
        sync_round now = round_of(handle.open(), number);
        if ((int)Scope::rank() < now.partners()) {
            /* Release: passes on this PE's stores, and all that it has heard in earlier rounds. */
            fence_system();
#pragma unroll 1
            for (int i = Scope::rank(); i < now.partners(); i += Scope::size())
                raise_flag(now, i);
#pragma unroll 1
            for (int i = Scope::rank(); i < now.partners(); i += Scope::size())
                await_flag(now, i);
        }
        Scope::sync();
    }
}

template <class Scope, class Handle>
GSHMEMI_OUTLINE void call_to_take_rounds(Handle handle, int which, bool complete)
{
    take_rounds<Scope>(handle, which, complete);
}

/* A collective's stages, or those that one of the library's launches runs. */
struct stages {
    int first = 0, last = 1 << 30;
};

/* Calls move(number) for the moves. */
template <class Scope, class Handle, class Move>
GSHMEMI_INLINE void run_stages(Handle handle, gshmemi_plan plan, stages part, Move move)
{
    int rounds = rounds_of(handle.open());
#pragma unroll 1
    for (int stage = part.first; stage <= min(part.last, gshmemi_last_stage(plan, opaque(rounds)));
         stage++) {
        int number = stage / 2 - (stage % 2 == 0 && plan != GSHMEMI_FOLD_GATHER);
        if (stage % 2)
            move(number);
        else
            call_to_take_rounds<Scope>(
                handle,
                plan == GSHMEMI_DIRECT || number < 0 ? whole_pass : in_first_pass(number, rounds),
                stage > 0);
    }
}

/* Each PE publishes its call and then looks at its neighbours', so at least one of two sees the
 * other's. A neighbour cannot leave the call before this PE has gone on. */
GSHMEMI_OUTLINE void compare_with_neighbours(group members, gshmemi_signature mine)
{
    gshmemi_team *team = members.team();
    auto *first_far = &team->psync[GSHMEMI_SYNC_FLAGS + 1 - (1 << GSHMEMI_FAR_RADIX_BITS)];
    uint64_t now = 1ull + *waits_on(team->psync) + *waits_on(first_far) + team->exchanges;
    store_pair(&team->signature.routine_and_root, mine.routine_and_root, mine.bytes);
    fence_system();
    require(apply(&team->signed_at, GSHMEMI_OP_SWAP, 8, now, 0) != now, members.call,
            GSHMEMI_TEAM_IN_USE);
    fence_system_full();
#pragma unroll 1
    for (int side = 0; side < 2; side++) {
        int pe = members.pe(side ? members.after_me(1) : members.before_me(1));
        auto there = [&](const uint64_t &word) {
            return fetch_bits(members.call, GSHMEMI_OP_LOAD, &word, 8, 0, 0, pe);
        };
        if (there(team->signed_at) != now)
            continue;
        gshmemi_signature theirs = {there(team->signature.routine_and_root),
                                    there(team->signature.bytes)};
        if (theirs.routine_and_root == mine.routine_and_root && theirs.bytes == mine.bytes)
            continue;
        gshmemi_error_record *words = begin_failure();
        words->details[0] = mine, words->details[1] = theirs;
        end_failure(members.call, GSHMEMI_CALLS_DIFFER, pe);
    }
}

template <class Scope>
GSHMEMI_INLINE void compare_calls(const group &members, unsigned routine, size_t bytes, int root)
{
    Scope::sync();
    if (Scope::leads() && members.is_team && members.size > 1)
        compare_with_neighbours(members, {routine | (uint64_t)(unsigned)root << 32, bytes});
}

/* What GSHMEM_CHECK adds to a collective. `bytes` must be the same on all members. */
template <class Scope>
GSHMEMI_INLINE void check_collective(const group &members, size_t bytes = 0, int root = -1,
                                     const void *dest = nullptr, size_t dest_bytes = 0,
                                     const void *source = nullptr, size_t source_bytes = 0)
{
    if (!checking)
        return;
    uint64_t mine = (((uintptr_t)dest * 31 + (uintptr_t)source) * 31 + bytes) * 31 +
                    (uintptr_t)members.psync + root;
    require(Scope::share(mine) == mine, members.call, GSHMEMI_CALLERS_DIFFER);
    if (Scope::leads()) {
        check_range(members.call, GSHMEMI_ARG_DEST, dest, dest_bytes);
        check_range(members.call, GSHMEMI_ARG_SOURCE, source, source_bytes);
        check_range(members.call, GSHMEMI_ARG_PSYNC, members.psync,
                    members.is_team ? 0 : (GSHMEMI_SYNC_COUNT + 1) * sizeof(long));
    }
    compare_calls<Scope>(members, members.call - Scope::form, bytes, root);
}

template <class Scope, class Handle>
GSHMEMI_INLINE int meet(Handle handle, bool complete)
{
    check_collective<Scope>(handle.open());
    if (p2p_only)
        take_rounds<Scope>(handle, whole_pass, complete);
    else
        call_to_take_rounds<Scope>(handle, whole_pass, complete);
    return 0;
}

template <class Scope, class Handle>
GSHMEMI_INLINE int sync(Handle handle)
{
    return meet<Scope>(handle, false);
}

template <class Scope, class Handle>
GSHMEMI_INLINE int barrier(Handle handle)
{
    return meet<Scope>(handle, true);
}

GSHMEMI_END

#endif

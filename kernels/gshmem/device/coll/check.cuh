/* The checks of a collective's arguments: the quick ones, and what GSHMEM_CHECK adds. */
#ifndef GSHMEM_DEVICE_COLL_CHECK_CUH
#define GSHMEM_DEVICE_COLL_CHECK_CUH

#include <gshmem/device/coll/barrier.cuh>
#include <gshmem/device/coll/operands.cuh>

GSHMEMI_BEGIN

GSHMEMI_INLINE void require_buffers(unsigned call, const void *dest, size_t dest_bytes,
                                    const void *source, size_t source_bytes)
{
    require_length(call, max(dest_bytes, source_bytes));
    require_buffer(call, GSHMEMI_ARG_DEST, dest, dest_bytes);
    require_buffer(call, GSHMEMI_ARG_SOURCE, source, source_bytes);
}

GSHMEMI_INLINE void require_apart(unsigned call, const void *dest, size_t dest_bytes,
                                  const void *source, size_t source_bytes)
{
    uintptr_t apart = (uintptr_t)dest - (uintptr_t)source;
    require(apart >= source_bytes && -apart >= dest_bytes, call, GSHMEMI_OVERLAP, (int64_t)apart);
}

/* Two collectives at once would share the team's flags, and give wrong results. The host orders its
 * own launches, but nothing can order a program's kernels, so each call takes a try-lock. It costs
 * one atomic in this GPU's memory. One thread calls each of these. */
GSHMEMI_INLINE void claim_team(const group &members)
{
    if (members.is_team)
        require(atomicExch(&members.team->in_use, 1) == 0 || members.size == 1, members.call,
                GSHMEMI_TEAM_IN_USE);
}

GSHMEMI_INLINE void free_team(const group &members)
{
    if (members.is_team)
        store_relaxed(&members.team->in_use, 0);
}

/* Runs `call` with the team claimed. Any of the scope's threads may have come from the last call,
 * or may let the next one begin, so all synchronise outside the claim. */
template <class Scope, class Handle, class Call>
GSHMEMI_INLINE int with_team(Handle handle, Call call)
{
    if (!p2p_only) {
        Scope::sync();
        if (Scope::leads())
            claim_team(handle.open());
    }
    call();
    if (!p2p_only) {
        if (Scope::leads())
            free_team(handle.open());
        Scope::sync();
    }
    return 0;
}

/* Each PE publishes its call and then looks at its neighbours', so at least one of two sees the
 * other's. A neighbour cannot leave the call before this PE has gone on. */
GSHMEMI_OUTLINE void compare_with_neighbours(group members, gshmemi_signature mine)
{
    gshmemi_team *team = members.team;
    auto *first_far = &team->psync[GSHMEMI_SYNC_FLAGS + 1 - (1 << GSHMEMI_FAR_RADIX_BITS)];
    uint64_t now = 1ull + *waits_on(team->psync) + *waits_on(first_far) +
                   (team->epochs >> GSHMEMI_EPOCH_SHIFT);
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
GSHMEMI_INLINE void check_collective(const group &members, size_t bytes = 0, int root = no_root,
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
                    members.is_team ? 0 : (GSHMEMI_SYNC_COUNT + 2) * sizeof(long));
    }
    compare_calls<Scope>(members, GSHMEMI_PLAIN_FORM(members.call), bytes, root);
}

/* For the collectives that move whole blocks. */
template <class Scope>
GSHMEMI_INLINE void check_operands(const group &members, const operands &what)
{
    unsigned call = members.call;
    if (what.from_root() || what.to_root())
        require((unsigned)what.root < (unsigned)members.size, call, GSHMEMI_BAD_ROOT, what.root);
    size_t all = product(what.bytes, (size_t)members.size);
    size_t dest_bytes = what.joins() && !what.has(GSHMEMI_UNEQUAL) ? all : what.bytes;
    size_t source_bytes = what.splits() ? all : what.bytes;
    require_buffers(call, what.dest, dest_bytes, what.source, source_bytes);
    if (!what.has(GSHMEMI_MAY_OVERLAP) && !(what.has(GSHMEMI_IN_PLACE) && what.dest == what.source))
        require_apart(call, what.dest, dest_bytes, what.source, source_bytes);
    check_collective<Scope>(members, what.has(GSHMEMI_UNEQUAL) ? 0 : what.bytes, what.root,
                            what.dest, dest_bytes, what.source, source_bytes);
}

GSHMEMI_END

#endif

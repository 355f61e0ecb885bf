/* Teams, active sets and contexts as kernels see them, and the queries about them. */
#ifndef GSHMEM_DEVICE_TEAM_CUH
#define GSHMEM_DEVICE_TEAM_CUH

#include <gshmem/abi/schedule.h>
#include <gshmem/device/transport.cuh>

GSHMEMI_BEGIN

/* The PEs of a collective call, and their pSync. */
struct group {
    unsigned call;
    int start, stride, size, me, run;
    bool in_node, is_team;
    long *psync;
    gshmemi_team *team;

    GSHMEMI_INLINE bool is_on_one_node() const { return p2p_only || run == size; }

    GSHMEMI_INLINE int pe(int member) const
    {
        int position = start + member * stride;
        return in_node ? state().node_pes[position] : position;
    }

    /* The member `distance` places on, for a distance of at most the size. */
    GSHMEMI_INLINE int after_me(int distance) const
    {
        return me + distance - (me + distance < size ? 0 : size);
    }
    GSHMEMI_INLINE int before_me(int distance) const
    {
        return me - distance + (me < distance ? size : 0);
    }
};

/* NULL unless the team is live. */
GSHMEMI_INLINE gshmemi_team *team_at(uintptr_t handle)
{
    require_initialized();
    unsigned index = (unsigned)handle % (1u << GSHMEMI_TEAM_INDEX_BITS);
    return index > 0 && index < GSHMEMI_GPU_TEAMS && state().teams->all[index].handle
               ? &state().teams->all[index]
               : nullptr;
}

GSHMEMI_INLINE group group_of(unsigned call, gshmemi_team *team)
{
    return {call,      team->start,        team->stride, team->size,  team->me,
            team->run, team->in_node != 0, true,         team->psync, team};
}

/* Collectives pass a handle from call to call, and open it where they need the group. That keeps
 * the group out of registers meanwhile, and the other kinds' code out of the kernel. */

struct team_handle {
    unsigned call_and_index;

    GSHMEMI_INLINE group open() const
    {
        unsigned both = opaque(call_and_index);
        return group_of(both & 0xffff, &state().teams->all[both >> 16]);
    }
};

/* It needs no load from the heap. */
struct world_handle {
    unsigned call;

    GSHMEMI_INLINE group open() const
    {
        gshmemi_team *world = &state().teams->all[(uintptr_t)GSHMEM_TEAM_WORLD];
        return {call,
                0,
                1,
                opaque(state().n_pes),
                opaque(state().me),
                opaque(state().world_run),
                false,
                true,
                world->psync,
                world};
    }
};

/* Four registers, of which each level of calls keeps a copy. */
struct set_handle {
    static constexpr unsigned address_bits = 48, count_bits = 22;
    uint64_t call_and_psync;
    unsigned log_and_start; /* the stride's logarithm */
    unsigned run_and_size;  /* the run is 0 on one node */

    GSHMEMI_INLINE group open() const
    {
        uint64_t first = call_and_psync;
        forget(first);
        unsigned second = opaque(log_and_start), third = opaque(run_and_size);
        int log_stride = (int)(second >> count_bits), run = (int)(third >> count_bits);
        int start = (int)(second % (1u << count_bits)), size = (int)(third % (1u << count_bits));
        return {(unsigned)(first >> address_bits),
                start,
                1 << log_stride,
                size,
                (state().me - start) >> log_stride,
                run ? run : size,
                false,
                false,
                (long *)(first % (1ull << address_bits)),
                nullptr};
    }
};

GSHMEMI_INLINE team_handle team_group(unsigned call, gshmem_team_t handle)
{
    gshmemi_team *team = team_at((uintptr_t)handle);
    require(team && team->handle == (uintptr_t)handle, call, GSHMEMI_BAD_TEAM, (int64_t)handle);
    return {call | (unsigned)(uintptr_t)handle << 16};
}

GSHMEMI_INLINE world_handle world_group(unsigned call)
{
    require_initialized();
    return {call};
}

GSHMEMI_INLINE set_handle active_set(unsigned call, int start, int log_stride, int size,
                                     long *psync)
{
    require_initialized();
    int distance = state().me - start;
    require(start >= 0 && size >= 1 && (unsigned)log_stride <= 30 && distance >= 0 &&
                start + (((int64_t)size - 1) << log_stride) < state().n_pes &&
                distance % (1 << log_stride) == 0 && distance >> log_stride < size,
            call, GSHMEMI_BAD_ACTIVE_SET, start);
    require_buffer(call, GSHMEMI_ARG_PSYNC, psync);
    unsigned run = p2p_only ? size : gshmemi_run_of_set(start, log_stride, size, state().node_run);
    return {(uint64_t)call << set_handle::address_bits |
                (uintptr_t)psync % (1ull << set_handle::address_bits),
            (unsigned)log_stride << set_handle::count_bits | (unsigned)start,
            (run == (unsigned)size ? 0 : run) << set_handle::count_bits | (unsigned)size};
}

/* The job's number for a PE of the context's team. */
GSHMEMI_INLINE int ctx_pe(unsigned call, gshmem_ctx_t ctx, int pe)
{
    if (ctx == GSHMEM_CTX_DEFAULT)
        return pe;
    gshmemi_team *team = team_at((uintptr_t)ctx);
    require(team, call, GSHMEMI_BAD_CONTEXT, (int64_t)ctx);
    require((unsigned)pe < (unsigned)team->size, call, GSHMEMI_BAD_TEAM_PE, pe);
    return group_of(call, team).pe(pe);
}

GSHMEMI_INLINE int my_pe()
{
    require_initialized();
    return state().me;
}

GSHMEMI_INLINE int n_pes()
{
    require_initialized();
    return state().n_pes;
}

GSHMEMI_INLINE int pe_accessible(int pe)
{
    return (unsigned)pe < (unsigned)n_pes();
}

GSHMEMI_INLINE int team_my_pe(unsigned call, gshmem_team_t team)
{
    return team ? team_group(call, team).open().me : -1;
}

GSHMEMI_INLINE int team_n_pes(unsigned call, gshmem_team_t team)
{
    return team ? team_group(call, team).open().size : -1;
}

GSHMEMI_INLINE int team_translate(unsigned call, gshmem_team_t from, int member, gshmem_team_t to)
{
    if (!from || !to || (unsigned)member >= (unsigned)team_n_pes(call, from))
        return -1;
    int pe = team_group(call, from).open().pe(member);
    group others = team_group(call, to).open();
    if (others.in_node) {
        for (member = others.size - 1; member >= 0 && others.pe(member) != pe;)
            member--;
        return member;
    }
    member = (pe - others.start) / others.stride;
    return member >= 0 && member < others.size && others.pe(member) == pe ? member : -1;
}

GSHMEMI_INLINE void *ptr(const void *address, int pe)
{
    bool exists =
        (uintptr_t)address - (uintptr_t)state().heap < state().heap_bytes && pe_accessible(pe);
    return exists && view_of(address, 1, pe).exists ? mapped_view(address, pe) : nullptr;
}

GSHMEMI_INLINE void *team_ptr(unsigned call, gshmem_team_t team, const void *address, int member)
{
    bool exists = team && (unsigned)member < (unsigned)team_n_pes(call, team);
    return exists ? ptr(address, team_group(call, team).open().pe(member)) : nullptr;
}

GSHMEMI_INLINE void *multicast_ptr(unsigned call, gshmem_team_t team, const void *address)
{
    const gshmemi_multicast *multicast =
        team ? team_group(call, team).open().team->multicast : nullptr;
    uint64_t offset = (uintptr_t)address - (uintptr_t)state().heap;
    return multicast && offset < load_relaxed(&multicast->bytes, 8) ? multicast->heap + offset
                                                                    : nullptr;
}

GSHMEMI_END

#endif

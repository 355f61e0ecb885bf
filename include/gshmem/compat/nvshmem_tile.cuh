/* NVSHMEM's calls on tiles of one or two dimensions. Include nvshmemx.h instead.
 *
 * They are made of strided transfers and loads, so they need no multicast and reach any PE. A
 * reduction begins with a barrier. What is pushed is complete after tile_collective_wait. */
#ifndef GSHMEM_COMPAT_NVSHMEM_TILE_CUH
#define GSHMEM_COMPAT_NVSHMEM_TILE_CUH

#include "nvshmem.h"
#include "nvshmem_tensor.h"

#if !defined(GSHMEM_HEADER_WARNINGS) && !defined(__CUDACC_RTC__)
#pragma GCC system_header
#endif
#include <gshmem/hide_macros.h>

GSHMEMI_BEGIN
namespace nvshmem
{

template <size_t Index, class Tuple>
GSHMEMI_INLINE ptrdiff_t item_or(const Tuple &tuple, ptrdiff_t absent)
{
    static_assert(cuda::std::tuple_size<Tuple>::value <= 2, "a tile has at most two dimensions");
    if constexpr (Index < cuda::std::tuple_size<Tuple>::value)
        return (ptrdiff_t)cuda::std::get<Index>(tuple);
    else
        return absent;
}

/* A place of an empty type stands for no boundary. */
template <size_t Axis, class Place>
GSHMEMI_INLINE ptrdiff_t clip(ptrdiff_t extent, const Place &start, const Place &boundary)
{
    if constexpr (cuda::std::is_empty<Place>::value)
        return extent;
    else
        return max((ptrdiff_t)0,
                   min(extent, item_or<Axis>(boundary, extent) - item_or<Axis>(start, 0)));
}

/* The part of a tile that lies within its boundary, as contiguous rows. */
template <class T>
struct tile {
    T *dest;
    const T *source;
    ptrdiff_t width, rows, dest_stride, source_stride;
    /* Before clipping, for an allgather, whose dest holds the members' tiles row by row. */
    ptrdiff_t full_width, full_rows, dest_width;
    bool is_valid;

    GSHMEMI_INLINE T *to(ptrdiff_t i) const { return dest + i / width * dest_stride + i % width; }
    GSHMEMI_INLINE const T *from(ptrdiff_t i) const
    {
        return source + i / width * source_stride + i % width;
    }
};

template <class Source, class Dest, class Place>
GSHMEMI_INLINE auto tile_of(Source source, Dest dest, Place start, Place boundary, uint64_t flag)
{
    using T = typename Dest::value_type;
    const ptrdiff_t extents[] = {item_or<0>(source.shape(), 1), item_or<1>(source.shape(), 1)};
    const ptrdiff_t dest_extents[] = {item_or<0>(dest.shape(), 1), item_or<1>(dest.shape(), 1)};
    const ptrdiff_t from[] = {item_or<0>(source.stride(), 0), item_or<1>(source.stride(), 0)};
    const ptrdiff_t to[] = {item_or<0>(dest.stride(), 0), item_or<1>(dest.stride(), 0)};
    const ptrdiff_t clipped[] = {clip<0>(extents[0], start, boundary),
                                 clip<1>(extents[1], start, boundary)};
    int along = from[0] == 1 && to[0] == 1 ? 0 : 1, across = 1 - along;
    return tile<T>{dest.data(),
                   source.data(),
                   clipped[along],
                   clipped[across],
                   to[across],
                   from[across],
                   extents[along],
                   extents[across],
                   dest_extents[along],
                   source.data() && dest.data() && flag == 0 && from[along] == 1 && to[along] == 1};
}

template <class Scope, gshmemi_op Op, class T>
GSHMEMI_INLINE int move_tile(const tile<T> &part, int pe)
{
    constexpr unsigned call = Op == GSHMEMI_OP_PUT ? GSHMEMI_NV_CALL_IBPUT : GSHMEMI_NV_CALL_IBGET;
    if (!part.is_valid)
        return NVSHMEMX_ERROR_INVALID_VALUE;
    if constexpr (cuda::std::is_same<Scope, warpgroup_scope>::value) {
        /* Each warp takes every fourth row. */
        ptrdiff_t warp = Scope::rank() / 32, warps = (Scope::size() + 31) / 32;
        Scope::sync();
        strided<warp_scope, Op>(call, part.dest + warp * part.dest_stride,
                                part.source + warp * part.source_stride, warps * part.dest_stride,
                                warps * part.source_stride, part.width,
                                (part.rows + warps - 1 - warp) / warps, sizeof(T), pe);
        Scope::sync();
    } else {
        strided<Scope, Op>(call, part.dest, part.source, part.dest_stride, part.source_stride,
                           part.width, part.rows, sizeof(T), pe);
    }
    return NVSHMEMX_SUCCESS;
}

GSHMEMI_INLINE group tile_team(nvshmem_team_t team)
{
    return team_group(GSHMEMI_NV_CALL_SYNC, gshmemi_nv_handle(team)).open();
}

template <class Scope, class T>
GSHMEMI_INLINE int broadcast_tile(nvshmem_team_t team, const tile<T> &part)
{
    int status = NVSHMEMX_SUCCESS;
    for (int step = 0; status == NVSHMEMX_SUCCESS && step < tile_team(team).size; step++)
        status = move_tile<Scope, GSHMEMI_OP_PUT>(
            part, tile_team(team).pe(tile_team(team).after_me(step)));
    return status;
}

template <class Scope, class T>
GSHMEMI_INLINE int allgather_tile(nvshmem_team_t team, tile<T> part)
{
    ptrdiff_t before = tile_team(team).me * part.full_width;
    if (part.dest_width <= 0)
        return NVSHMEMX_ERROR_INVALID_VALUE;
    part.dest +=
        before % part.dest_width + before / part.dest_width * part.full_rows * part.dest_stride;
    return broadcast_tile<Scope>(team, part);
}

enum tile_result { for_each_by_itself, for_the_root, from_the_root_to_all };

template <class Scope, class Op, class T>
GSHMEMI_INLINE int reduce_tile(nvshmem_team_t team, const tile<T> &part, tile_result result,
                               int root)
{
    using Total =
        cuda::std::conditional_t<sizeof(T) == 2 && !cuda::std::is_integral<T>::value, float, T>;
    constexpr unsigned call = GSHMEMI_NV_CALL_IBGET;
    if (!part.is_valid ||
        (result != for_each_by_itself && (unsigned)root >= (unsigned)tile_team(team).size))
        return NVSHMEMX_ERROR_INVALID_VALUE;
    team_barrier<Scope>(GSHMEMI_NV_CALL_SYNC, team);
    const group members = tile_team(team);
    if (result != for_each_by_itself && root != members.me)
        return NVSHMEMX_SUCCESS;
    for (ptrdiff_t i = Scope::rank(); i < part.width * part.rows; i += Scope::size()) {
        Total total{};
        for (int member = 0; member < members.size; member++) {
            auto term = (Total)arithmetic<T>::widen(
                gshmemi::load_unordered(call, part.from(i), members.pe(member)));
            total = member == 0 ? term : Op::of(total, term);
        }
        T value = arithmetic<T>::narrow((typename arithmetic<T>::wide)total);
        if (result != from_the_root_to_all)
            *part.to(i) = value;
        for (int member = 0; result == from_the_root_to_all && member < members.size; member++)
            gshmemi::update(GSHMEMI_NV_CALL_IBPUT, GSHMEMI_OP_STORE, part.to(i), value,
                            members.pe(member));
    }
    Scope::sync();
    return NVSHMEMX_SUCCESS;
}

template <class Scope>
GSHMEMI_INLINE int await_tiles(nvshmem_team_t team, bool were_pushed, uint64_t flag)
{
    if (flag != 0)
        return NVSHMEMX_ERROR_INVALID_VALUE;
    if (were_pushed)
        return team_barrier<Scope>(GSHMEMI_NV_CALL_SYNC, team);
    __threadfence(); /* for the kernel's other blocks */
    Scope::sync();
    return NVSHMEMX_SUCCESS;
}

} // namespace nvshmem
GSHMEMI_END

#define GSHMEMI_NV_TILE_CALL(Algorithm, name, ...)                                                 \
    template <class Source, class Dest, class Place, Algorithm algorithm>                          \
    __device__ int name(__VA_ARGS__, uint64_t flag)
#define GSHMEMI_NV_TILES Source source, Dest dest, Place start, Place boundary
#define GSHMEMI_NV_TILE gshmemi::nvshmem::tile_of(source, dest, start, boundary, flag)

#define GSHMEMI_NV_TILE_REDUCTIONS(suffix, Scope, operation)                                       \
    GSHMEMI_NV_TILE_CALL(tile_coll_algo_t, tile_##operation##_reduce##suffix, nvshmem_team_t team, \
                         GSHMEMI_NV_TILES, int root)                                               \
    {                                                                                              \
        return gshmemi::nvshmem::reduce_tile<Scope, gshmemi::op_##operation>(                      \
            team, GSHMEMI_NV_TILE,                                                                 \
            algorithm == NVLS_TWO_SHOT_PUSH_NBI ? gshmemi::nvshmem::from_the_root_to_all           \
                                                : gshmemi::nvshmem::for_each_by_itself,            \
            root);                                                                                 \
    }                                                                                              \
    GSHMEMI_NV_TILE_CALL(tile_coll_algo_t, tile_##operation##_reduce##suffix, nvshmem_team_t team, \
                         GSHMEMI_NV_TILES)                                                         \
    {                                                                                              \
        return tile_##operation##_reduce##suffix<Source, Dest, Place, algorithm>(                  \
            team, source, dest, start, boundary, -1, flag);                                        \
    }                                                                                              \
    GSHMEMI_NV_TILE_CALL(tile_coll_algo_t, tile_##operation##_rooted_reduce##suffix,               \
                         nvshmem_team_t team, GSHMEMI_NV_TILES, int root)                          \
    {                                                                                              \
        return gshmemi::nvshmem::reduce_tile<Scope, gshmemi::op_##operation>(                      \
            team, GSHMEMI_NV_TILE, gshmemi::nvshmem::for_the_root, root);                          \
    }

#define GSHMEMI_NV_TILE_CALLS(suffix, Scope)                                                       \
    GSHMEMI_NV_TILE_REDUCTIONS(suffix, Scope, sum)                                                 \
    GSHMEMI_NV_TILE_REDUCTIONS(suffix, Scope, max)                                                 \
    GSHMEMI_NV_TILE_REDUCTIONS(suffix, Scope, min)                                                 \
    GSHMEMI_NV_TILE_CALL(tile_algo_t, tile_put##suffix, GSHMEMI_NV_TILES, int pe)                  \
    {                                                                                              \
        return gshmemi::nvshmem::move_tile<Scope, GSHMEMI_OP_PUT>(GSHMEMI_NV_TILE, pe);            \
    }                                                                                              \
    GSHMEMI_NV_TILE_CALL(tile_algo_t, tile_get##suffix, GSHMEMI_NV_TILES, int pe)                  \
    {                                                                                              \
        return gshmemi::nvshmem::move_tile<Scope, GSHMEMI_OP_GET>(GSHMEMI_NV_TILE, pe);            \
    }                                                                                              \
    GSHMEMI_NV_TILE_CALL(tile_coll_algo_t, tile_allgather##suffix, nvshmem_team_t team,            \
                         GSHMEMI_NV_TILES)                                                         \
    {                                                                                              \
        return gshmemi::nvshmem::allgather_tile<Scope>(team, GSHMEMI_NV_TILE);                     \
    }                                                                                              \
    GSHMEMI_NV_TILE_CALL(tile_coll_algo_t, tile_broadcast##suffix, nvshmem_team_t team,            \
                         GSHMEMI_NV_TILES)                                                         \
    {                                                                                              \
        return gshmemi::nvshmem::broadcast_tile<Scope>(team, GSHMEMI_NV_TILE);                     \
    }                                                                                              \
    template <tile_coll_algo_t algorithm>                                                          \
    __device__ int tile_collective_wait##suffix(nvshmem_team_t team, uint64_t flag)                \
    {                                                                                              \
        return gshmemi::nvshmem::await_tiles<Scope>(                                               \
            team, algorithm == NVLS_ONE_SHOT_PUSH_NBI || algorithm == NVLS_TWO_SHOT_PUSH_NBI,      \
            flag);                                                                                 \
    }

namespace nvshmemx
{
GSHMEMI_NV_TILE_CALLS(, gshmemi::thread_scope)
GSHMEMI_NV_TILE_CALLS(_warp, gshmemi::warp_scope)
GSHMEMI_NV_TILE_CALLS(_warpgroup, gshmemi::nvshmem::warpgroup_scope)
GSHMEMI_NV_TILE_CALLS(_block, gshmemi::block_scope)
} // namespace nvshmemx

#include <gshmem/restore_macros.h>

#endif

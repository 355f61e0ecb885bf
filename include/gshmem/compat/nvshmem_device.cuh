/* Where NVSHMEM's calls in kernels differ from gshmem's. Include nvshmem.h instead.
 *
 * NVSHMEM adds an address's offset to the target's heap without looking at it, so for the caller's
 * own PE any address works. Programs rely on that to run one kernel with and without peers. Such
 * memory is called private here. */
#ifndef GSHMEM_COMPAT_NVSHMEM_DEVICE_CUH
#define GSHMEM_COMPAT_NVSHMEM_DEVICE_CUH

#include "nvshmem_glue.h"

static_assert(GSHMEMI_NV_HANDLE_INDICES == 1 << GSHMEMI_TEAM_INDEX_BITS, "a handle's layout");

GSHMEMI_BEGIN
namespace nvshmem
{

GSHMEMI_INLINE bool is_private(const void *address, int pe)
{
    return !in_gpu_heap(address, 1) && pe == state().me && address && !in_host_memory(address);
}

/* gshmem's atomics are for global memory. */
GSHMEMI_INLINE bool is_private_word(const void *address, int pe)
{
    return is_private(address, pe) && __isGlobal(address);
}

template <class Scope>
GSHMEMI_OUTLINE void copy_privately(void *dest, const void *source, size_t bytes)
{
    GSHMEMI_KEEP_LIMIT(copy_privately<Scope>);
    Scope::sync();
    if (dest != source)
        copy<Scope>(dest, source, bytes);
    Scope::sync();
}

template <class Scope, lending Lending = awaits>
GSHMEMI_INLINE void put(unsigned call, void *dest, const void *source, size_t bytes, int pe)
{
    if (is_private(dest, pe))
        copy_privately<Scope>(dest, source, bytes);
    else
        gshmemi::put<Scope, Lending>(call, dest, source, bytes, pe);
}

template <class Scope, lending Lending = awaits>
GSHMEMI_INLINE void get(unsigned call, void *dest, const void *source, size_t bytes, int pe)
{
    if (is_private(source, pe))
        copy_privately<Scope>(dest, source, bytes);
    else
        gshmemi::get<Scope, Lending>(call, dest, source, bytes, pe);
}

template <class Scope, gshmemi_op Op>
GSHMEMI_INLINE void strided(unsigned call, void *dest, const void *source, ptrdiff_t dest_stride,
                            ptrdiff_t source_stride, size_t block, size_t blocks, size_t size,
                            int pe)
{
    if (!is_private(Op == GSHMEMI_OP_PUT ? dest : source, pe))
        return gshmemi::strided<Scope, Op>(call, dest, source, dest_stride, source_stride, block,
                                           blocks, size, pe);
    Scope::sync();
#pragma unroll 1
    for (size_t i = Scope::rank(); i < blocks; i += Scope::size())
        copy_privately<thread_scope>((char *)dest + (ptrdiff_t)(i * size) * dest_stride,
                                     (const char *)source + (ptrdiff_t)(i * size) * source_stride,
                                     block * size);
    Scope::sync();
}

template <class T>
GSHMEMI_INLINE void update(unsigned call, unsigned op, T *dest, T value, int pe)
{
    if (is_private_word(dest, pe))
        apply(dest, op, sizeof(T), to_bits(value), 0);
    else
        gshmemi::update(call, op, dest, value, pe);
}

template <class T>
GSHMEMI_INLINE T fetch(unsigned call, unsigned op, const T *address, T value, T compare, int pe)
{
    if (!is_private_word(address, pe))
        return gshmemi::fetch(call, op, address, value, compare, pe);
    return from_bits<T>(apply<true>((T *)address, op, sizeof(T), to_bits(value), to_bits(compare)));
}

template <class T>
GSHMEMI_INLINE T load_unordered(unsigned call, const T *source, int pe)
{
    return is_private_word(source, pe) ? from_bits<T>(load_relaxed(source, sizeof(T)))
                                       : gshmemi::load_unordered(call, source, pe);
}

GSHMEMI_INLINE void signal_privately(uint64_t *sig_addr, uint64_t signal, int sig_op)
{
    fence_system(); /* Release: pairs with the acquire that ends a wait. */
    apply(sig_addr, sig_op == GSHMEM_SIGNAL_SET ? GSHMEMI_OP_STORE : GSHMEMI_OP_ADD, 8, signal, 0);
}

GSHMEMI_INLINE void send_signal(unsigned call, uint64_t *sig_addr, uint64_t signal, int sig_op,
                                int pe)
{
    if (is_private_word(sig_addr, pe))
        signal_privately(sig_addr, signal, sig_op);
    else
        gshmemi::send_signal(call, sig_addr, signal, sig_op, pe);
}

template <class Scope, lending Lending = awaits>
GSHMEMI_INLINE void put_signal(unsigned call, void *dest, const void *source, size_t bytes,
                               uint64_t *sig_addr, uint64_t signal, int sig_op, int pe)
{
    if (is_private(dest, pe)) {
        copy_privately<Scope>(dest, source, bytes);
        bytes = 0;
        dest = sig_addr;
        if (is_private_word(sig_addr, pe)) {
            if (Scope::leads())
                signal_privately(sig_addr, signal, sig_op);
            return Scope::sync();
        }
    }
    gshmemi::put_signal<Scope, Lending>(call, dest, source, bytes, sig_addr, signal, sig_op, pe);
}

/* Four warps, or the whole of a smaller block. Its barrier has the number that NVSHMEM gives it,
 * which programs therefore leave free. */
struct warpgroup_scope {
    static constexpr unsigned threads = 128;
    static GSHMEMI_INLINE unsigned rank() { return thread_in_block() % threads; }
    static GSHMEMI_INLINE unsigned size()
    {
        return min(threads, threads_in_block() - thread_in_block() / threads * threads);
    }
    static GSHMEMI_INLINE void sync()
    {
        asm volatile("barrier.sync %0, %1;" ::"r"(1 + thread_in_block() / threads),
                     "r"((size() + 31) / 32 * 32)
                     : "memory");
    }
};

/* A quiet and a sync. A warpgroup leaves it to its first warp. */
template <class Scope>
GSHMEMI_INLINE int team_barrier(unsigned call, nvshmem_team_t team)
{
    return barrier<Scope>(team_group(call, gshmemi_nv_handle(team)));
}

template <>
GSHMEMI_INLINE int team_barrier<warpgroup_scope>(unsigned call, nvshmem_team_t team)
{
    warpgroup_scope::sync();
    if (warpgroup_scope::rank() < 32)
        team_barrier<warp_scope>(call, team);
    warpgroup_scope::sync();
    return NVSHMEMX_SUCCESS;
}

/* Of the pairs with the greatest x, the one with the least y. dest may be source. */
template <class Scope>
GSHMEMI_INLINE int maxloc(unsigned call, nvshmem_team_t team, double2 *dest, const double2 *source,
                          size_t count)
{
    team_handle members = team_group(call, gshmemi_nv_handle(team));
    barrier<Scope>(members);
    for (size_t first = 0; first < count; first += Scope::size()) {
        size_t i = first + Scope::rank();
        double2 best = {};
        for (int member = 0; i < count && member < members.open().size; member++) {
            int pe = members.open().pe(member);
            double2 its = {gshmemi::load_unordered(call, &source[i].x, pe),
                           gshmemi::load_unordered(call, &source[i].y, pe)};
            if (member == 0 || its.x > best.x || (its.x == best.x && its.y < best.y))
                best = its;
        }
        barrier<Scope>(members);
        if (i < count)
            dest[i] = best;
    }
    Scope::sync();
    return NVSHMEMX_SUCCESS;
}

/* Kernels batch nothing, so they accept a region's hints and never report one as active. */
template <class Scope>
GSHMEMI_INLINE int start_region(nvshmemx_region_handle_t *handle,
                                const nvshmemx_region_attrs_t *attrs)
{
    Scope::sync();
    if (!handle || (attrs && !gshmemi_nv_are_hints(attrs->hints)))
        return NVSHMEMX_ERROR_INVALID_VALUE;
    *handle = 1;
    return NVSHMEMX_SUCCESS;
}

template <class Scope>
GSHMEMI_INLINE int stop_region(nvshmemx_region_handle_t handle)
{
    Scope::sync();
    return handle == 1 ? NVSHMEMX_SUCCESS : NVSHMEMX_ERROR_INVALID_VALUE;
}

GSHMEMI_INLINE int region_has(uint32_t hints, int *active)
{
    if (!active || !gshmemi_nv_are_hints(hints))
        return NVSHMEMX_ERROR_INVALID_VALUE;
    *active = 0;
    return NVSHMEMX_SUCCESS;
}

} // namespace nvshmem
GSHMEMI_END

#endif

/* Who makes a call together: one thread, a warp or a block, of any shape. A scope consists of
 * crews, which take pieces through the FIFOs on their own: the warps of a block, or the whole. */
#ifndef GSHMEM_DEVICE_SCOPE_CUH
#define GSHMEM_DEVICE_SCOPE_CUH

#include <gshmem/abi/calls.h>
#include <gshmem/device/arch/ptx.cuh>

GSHMEMI_BEGIN

GSHMEMI_INLINE unsigned thread_in_block()
{
    return thread_x() + blockDim.x * (thread_y() + blockDim.y * thread_z());
}

GSHMEMI_INLINE unsigned threads_in_block()
{
    return blockDim.x * threads_in_y() * blockDim.z;
}

/* share gives every thread the value of the leader, whose rank is 0. A call's number is its
 * plain form's plus `form`. `lanes` threads access memory together. */
struct thread_scope {
    static constexpr unsigned form = GSHMEMI_FORM_THREAD, lanes = 1;
    using crew = thread_scope;
    static GSHMEMI_INLINE unsigned rank() { return 0; }
    static GSHMEMI_INLINE bool leads() { return true; }
    static GSHMEMI_INLINE unsigned size() { return 1; }
    static GSHMEMI_INLINE unsigned crew_index() { return 0; }
    static GSHMEMI_INLINE unsigned crews() { return 1; }
    /* Copies access the caller's data under other types, so the compiler must not reorder. */
    static GSHMEMI_INLINE void sync() { asm volatile("" ::: "memory"); }
    template <class T>
    static GSHMEMI_INLINE T share(T value)
    {
        return value;
    }
};

/* The full mask serves a block's partial last warp too: nothing waits for lanes that have exited or
 * never ran. */
struct warp_scope {
    static constexpr unsigned form = GSHMEMI_FORM_WARP, lanes = 32;
    using crew = warp_scope;
    static GSHMEMI_INLINE unsigned rank() { return lane(); }
    static GSHMEMI_INLINE bool leads() { return lane() == 0; }
    static GSHMEMI_INLINE unsigned size()
    {
        return opaque(min(32u, threads_in_block() - thread_in_block() / 32 * 32));
    }
    static GSHMEMI_INLINE unsigned crew_index() { return 0; }
    static GSHMEMI_INLINE unsigned crews() { return 1; }
    static GSHMEMI_INLINE void sync() { __syncwarp(); }
    template <class T>
    static GSHMEMI_INLINE T share(T value)
    {
        sync(); /* a shuffle orders no memory */
        return __shfl_sync(~0u, value, 0);
    }
};

struct block_scope {
    static constexpr unsigned form = GSHMEMI_FORM_BLOCK, lanes = 32;
    using crew = warp_scope;
    static GSHMEMI_INLINE unsigned rank() { return thread_in_block(); }
    static GSHMEMI_INLINE bool leads() { return (threadIdx.x | threadIdx.y | threadIdx.z) == 0; }
    static GSHMEMI_INLINE unsigned size() { return threads_in_block(); }
    static GSHMEMI_INLINE unsigned crew_index() { return rank() / 32; }
    static GSHMEMI_INLINE unsigned crews() { return (size() + 31) / 32; }
    static GSHMEMI_INLINE void sync() { __syncthreads(); }
    static GSHMEMI_INLINE uint64_t share(uint64_t value)
    {
        __shared__ uint64_t shared;
        if (leads())
            shared = value;
        sync();
        value = shared;
        sync();
        return value;
    }
};

GSHMEMI_END

#endif

/* This translation unit's copy of the library's state, and where it says that memory is. */
#ifndef GSHMEM_DEVICE_STATE_CUH
#define GSHMEM_DEVICE_STATE_CUH

#include <gshmem/device/symbols.cuh>

GSHMEMI_BEGIN

#ifdef GSHMEMI_PES_IN_GRID
/* For the benchmark that runs a whole job in one grid, where blockIdx.y is the PE. */
__constant__ gshmemi_state grid_states[GSHMEMI_PES_IN_GRID];
#endif

GSHMEMI_INLINE const gshmemi_state &state()
{
#ifdef GSHMEMI_PES_IN_GRID
    return grid_states[blockIdx.y];
#else
    return gshmemi_module_state.state;
#endif
}

GSHMEMI_INLINE gshmemi_resident *resident()
{
    char *heap = state().heap;
    forget(heap);
    return (gshmemi_resident *)heap;
}

GSHMEMI_INLINE gshmemi_pinned *pinned()
{
    gshmemi_pinned *memory = state().pinned;
    forget(memory);
    __builtin_assume(__isGlobal(memory));
    return memory;
}

/* The same address, but ptxas cannot tell that a warp's lanes agree on it, and so adds no code to
 * merge their atomics. The heap's low bits are zero. */
template <class T>
GSHMEMI_INLINE T *unmerged(T *address)
{
    return (T *)((uintptr_t)address | (lane() & (unsigned)(uintptr_t)state().heap));
}

/* What assert calls, whatever NDEBUG says. The compiler declares it; a declaration here would clash
 * with those of other libraries, such as Kokkos. */
GSHMEMI_INLINE void fail_assertion(const char *message)
{
#ifdef __CUDACC_RTC__
    __assertfail(message, "gshmem.h", 0, "a kernel", 1);
#elif defined(__CUDA_ARCH__)
    __assert_fail(message, "gshmem.h", 0, "a kernel");
#else
    (void)message;
#endif
}

/* There is no FIFO to the host yet, so an assertion has to carry the message. The call ends the
 * thread, but nvcc cannot limit the registers of a function that it knows never to return. */
GSHMEMI_OUTLINE void fail_before_init()
{
    static __device__ unsigned reported;
    if (atomicExch(&reported, 1) == 0)
        fail_assertion("gshmem: called with no GPU attached; call gshmem_init before launching");
    asm volatile("exit;");
}

/* Where this is left out, the call faults on the state's null pointers. */
GSHMEMI_INLINE void require_initialized()
{
    if (!p2p_only && !GSHMEMI_MAY_HAVE_WGMMA && __builtin_expect(state().n_pes == 0, 0)) {
        fail_before_init();
        __builtin_unreachable();
    }
}

/* Returns to one thread only, which then has the error record. */
GSHMEMI_INLINE gshmemi_error_record *begin_failure()
{
    require_initialized();
    while (atomicExch(&resident()->failing, 1) != 0)
        __nanosleep(1000000);
    return &state().pinned->error;
}

/* Has the host end the job. A trap would let the program exit before the host has said why. */
[[noreturn]] GSHMEMI_INLINE void end_failure(unsigned call, gshmemi_failure failure, int64_t value)
{
    store_relaxed(&state().pinned->error.value, (uint64_t)value, 8);
    store_relaxed(&state().pinned->error.call, call);
    store_release(&state().pinned->error.failure, failure);
    for (;;)
        __nanosleep(1000000);
}

GSHMEMI_NEVER_RETURNS void fail(unsigned call, gshmemi_failure failure, int64_t value)
{
    begin_failure();
    end_failure(call, failure, value);
}

GSHMEMI_NEVER_RETURNS void fail_on_sizes(unsigned call, int pe, uint64_t expected, uint64_t sent)
{
    gshmemi_error_record *words = begin_failure();
    words->details[0].bytes = expected, words->details[1].bytes = sent;
    end_failure(call, GSHMEMI_SIZES_DIFFER, pe);
}

GSHMEMI_INLINE void require(bool holds, unsigned call, gshmemi_failure failure, int64_t value = 0)
{
    if (!p2p_only && __builtin_expect(!holds, 0))
        fail(call, failure, value);
}

GSHMEMI_INLINE void require_buffer(unsigned call, gshmemi_argument which, const void *buffer,
                                   size_t bytes = 1)
{
    require(buffer || bytes == 0, call, GSHMEMI_NULL_BUFFER, which);
}

GSHMEMI_INLINE void require_pe(unsigned call, int pe)
{
    require((unsigned)pe < (unsigned)state().n_pes, call, GSHMEMI_BAD_PE, pe);
}

/* No address space is larger, so a negative count is caught before anything moves. */
GSHMEMI_INLINE void require_length(unsigned call, size_t bytes)
{
    require(bytes >> 47 == 0, call, GSHMEMI_BAD_LENGTH, (int64_t)bytes);
}

[[noreturn]] GSHMEMI_INLINE void global_exit(unsigned call, int status)
{
    fail(call, GSHMEMI_GLOBAL_EXIT, status);
}

GSHMEMI_INLINE bool in_gpu_heap(const void *address, size_t bytes)
{
    if (p2p_only)
        return true;
    uint64_t offset = (uintptr_t)address - (uintptr_t)state().heap;
    return offset < state().heap_bytes && bytes <= state().heap_bytes - offset;
}

/* Symmetric memory that a kernel cannot dereference. */
GSHMEMI_INLINE bool in_host_memory(const void *address)
{
    auto &ranges = state().host_memory;
    return !p2p_only && ((uintptr_t)address - ranges[0].start < ranges[0].bytes ||
                         (uintptr_t)address - ranges[1].start < ranges[1].bytes);
}

GSHMEMI_INLINE bool is_aligned(const void *address, unsigned width)
{
    return ((unsigned)(uintptr_t)address & (width - 1)) == 0;
}

GSHMEMI_INLINE uint64_t heap_of(int pe)
{
    return __ldg((const unsigned long long *)&state().peer_heaps[pe]);
}

GSHMEMI_INLINE char *view_in(uint64_t heap, const void *address)
{
    heap = p2p_only ? heap : heap & ~(uint64_t)GSHMEMI_NO_ATOMICS;
    return (char *)__cvta_global_to_generic(heap + ((uintptr_t)address - (uintptr_t)state().heap));
}

/* For an address in the GPU heap, and a PE that is known to be mapped. */
GSHMEMI_INLINE char *mapped_view(const void *address, int pe)
{
    return view_in(heap_of(pe), address);
}

/* Where a PE's copy of a range is mapped here. If it is not, the host has to do the work. */
struct view {
    char *address;
    bool exists;
};

GSHMEMI_INLINE view view_of(const void *address, size_t bytes, int pe, bool for_atomics = false,
                            bool is_eligible = true)
{
    if (p2p_only)
        return {mapped_view(address, pe), true};
    uint64_t heap = 0;
    if (is_eligible & in_gpu_heap(address, bytes) & ((unsigned)pe < (unsigned)state().n_pes))
        heap = heap_of(pe);
    return {view_in(heap, address), heap != 0 && !(for_atomics && (heap & GSHMEMI_NO_ATOMICS))};
}

/* The product, or SIZE_MAX where it overflows. */
GSHMEMI_INLINE size_t product(size_t count, size_t size)
{
    return __umul64hi(count, size) ? ~(size_t)0 : count * size;
}

GSHMEMI_END

#endif

/* Bulk asynchronous copies (sm_90, also called TMA): one thread has an engine of its multiprocessor
 * move a range between global and shared memory. Addresses and sizes are multiples of 16.
 *
 * The engine works in the async proxy, so it sees a plain store only after a fence_async_proxy.
 * The other way needs no fence: after a wait, the copy counts as the waiting thread's own access.
 */
#ifndef GSHMEM_DEVICE_BULK_COPY_CUH
#define GSHMEM_DEVICE_BULK_COPY_CUH

#include <gshmem/device/arch/ptx.cuh>

GSHMEMI_BEGIN

/* Whether this pass of the compiler has the instructions. Without them the functions below trap. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
constexpr bool has_bulk_copies = true;
#define GSHMEMI_BULK(instruction) instruction
#else
constexpr bool has_bulk_copies = false;
#define GSHMEMI_BULK(instruction) "trap;"
#endif

#define GSHMEMI_AT_SHARED(pointer) "r"((uint32_t)__cvta_generic_to_shared(pointer))

GSHMEMI_INLINE void fence_async_proxy()
{
    asm volatile(GSHMEMI_BULK("fence.proxy.async;")::: "memory");
}

/* An mbarrier in shared memory, which goes through one phase for each load. A fence_async_proxy
 * comes between this and the first. */
GSHMEMI_INLINE void init_mbarrier(uint64_t *mbarrier)
{
    asm volatile(GSHMEMI_BULK("mbarrier.init.shared.b64 [%0], 1;")
                 :
                 : GSHMEMI_AT_SHARED(mbarrier)
                 : "memory");
}

GSHMEMI_INLINE void begin_bulk_load(void *shared, const void *global, unsigned bytes,
                                    uint64_t *mbarrier)
{
    asm volatile(GSHMEMI_BULK("mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;"
                              "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                              " [%0], [%1], %2, [%3];")
                 :
                 : GSHMEMI_AT_SHARED(shared), GSHMEMI_AT(global), "r"(bytes),
                   GSHMEMI_AT_SHARED(mbarrier)
                 : "memory");
}

/* `phase` counts the mbarrier's loads from 0. The hardware suspends the thread for a while. */
GSHMEMI_INLINE bool try_await_bulk_load(uint64_t *mbarrier, unsigned phase)
{
    unsigned over;
    asm volatile(GSHMEMI_BULK("{ .reg .pred over;"
                              "mbarrier.try_wait.parity.shared.b64 over, [%1], %2;"
                              "selp.u32 %0, 1, 0, over; }")
                 : "=r"(over)
                 : GSHMEMI_AT_SHARED(mbarrier), "r"(phase % 2)
                 : "memory");
    return over;
}

GSHMEMI_INLINE void begin_bulk_store(void *global, const void *shared, unsigned bytes)
{
    asm volatile(GSHMEMI_BULK("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                              "cp.async.bulk.commit_group;")
                 :
                 : GSHMEMI_AT(global), GSHMEMI_AT_SHARED(shared), "r"(bytes)
                 : "memory");
}

/* Until all of this thread's stores but the latest have read their sources. */
GSHMEMI_INLINE void await_earlier_bulk_sources()
{
    asm volatile(GSHMEMI_BULK("cp.async.bulk.wait_group.read 1;")::: "memory");
}

GSHMEMI_INLINE void await_bulk_stores()
{
    asm volatile(GSHMEMI_BULK("cp.async.bulk.wait_group 0;")::: "memory");
}

GSHMEMI_END

#endif

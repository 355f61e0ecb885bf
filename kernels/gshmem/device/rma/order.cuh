/* Fence and quiet. They cover what the calling threads have done, and what other threads did before
 * synchronising with them. */
#ifndef GSHMEM_DEVICE_ORDER_CUH
#define GSHMEM_DEVICE_ORDER_CUH

#include <gshmem/device/team.cuh>

GSHMEMI_BEGIN

/* Even a fence drains the FIFOs, since a later operation may use another FIFO, or a plain store. */
template <class Scope, bool Full>
GSHMEMI_INLINE void order(gshmem_ctx_t ctx)
{
    Scope::sync();
    if (ctx && Scope::leads()) {
        drain_fifos();
        Full ? fence_system_full() : fence_system();
    }
    Scope::sync();
}

template <class Scope>
GSHMEMI_INLINE void fence(unsigned, gshmem_ctx_t ctx)
{
    order<Scope, false>(ctx);
}

template <class Scope>
GSHMEMI_INLINE void quiet(unsigned, gshmem_ctx_t ctx)
{
    order<Scope, true>(ctx);
}

GSHMEMI_INLINE void pe_quiet(unsigned call, gshmem_ctx_t ctx, const int *pes, size_t count)
{
    require_buffer(call, GSHMEMI_ARG_PES, pes, count);
    for (size_t i = 0; ctx && i < count; i++)
        require_pe(call, ctx_pe(call, ctx, pes[i]));
    if (count > 0)
        quiet<thread_scope>(call, ctx);
}

GSHMEMI_END

#endif

/* Fence and quiet. They also cover what this PE's kernels have posted. */
#ifndef GSH_RMA_ORDER_H
#define GSH_RMA_ORDER_H

#include "base/cpu.h"
#include "transport/remote.h"

GSH_INLINE void gsh_rma_fence_connection(const char *call, unsigned connection)
{
    if (gsh_remote_may_be_busy())
        gsh_remote_fence(call, connection);
    atomic_thread_fence(memory_order_release);
}

GSH_INLINE void gsh_rma_quiet_connection(const char *call, unsigned connection)
{
    if (gsh_remote_may_be_busy())
        gsh_remote_complete_connection(call, connection);
    /* A full fence: a put, a quiet and a get on two PEs must not both miss the other's put. */
    gsh_cpu_fence();
}

#endif

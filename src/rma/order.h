/* Fence and quiet, of the host's operations and of what this PE's kernels have posted. Until a PE
 * has used the slow path, its operations were all stores, and a CPU fence is enough. */
#ifndef GSH_RMA_ORDER_H
#define GSH_RMA_ORDER_H

#include "base/cpu.h"
#include "rma/proxy.h"
#include "transport/remote.h"
#include "transport/worker.h"

/* These wait for the slow path alone: of one context, of the default one, of the default one to
 * this node, or of all contexts. Inline, the first would make every quiet save registers. */
static __attribute__((noinline, unused)) void gsh_rma_complete(const char *call,
                                                               unsigned connection)
{
    gsh_proxy_flush(call);
    gsh_remote_flush(call, connection);
}

static inline void gsh_rma_complete_all(const char *call)
{
    gsh_rma_complete(call, GSH_DEFAULT_CONNECTION);
}

static inline void gsh_rma_complete_node(const char *call)
{
    gsh_proxy_flush(call);
    gsh_remote_flush_mapped(call, GSH_DEFAULT_CONNECTION);
}

static inline void gsh_rma_complete_contexts(const char *call)
{
    gsh_proxy_flush(call);
    for (unsigned connection = 0; connection < gsh_connections_used; connection++)
        gsh_remote_flush(call, connection);
}

GSH_INLINE void gsh_rma_fence_connection(const char *call, unsigned connection)
{
    if (gsh_remote_may_be_busy()) {
        gsh_proxy_flush(call);
        gsh_remote_fence(call, connection);
    }
    atomic_thread_fence(memory_order_release);
}

GSH_INLINE void gsh_rma_quiet_connection(const char *call, unsigned connection)
{
    if (gsh_remote_may_be_busy())
        gsh_rma_complete(call, connection);
    /* A full fence: a put, a quiet and a get on two PEs must not both miss the other's put. */
    gsh_cpu_fence();
}

#endif

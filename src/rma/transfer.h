/* Put and get. Where the CPU has the other side mapped, a transfer is loads and stores. Everything
 * else takes the slow path, which first checks the call and ends the job on a mistake. */
#ifndef GSH_RMA_TRANSFER_H
#define GSH_RMA_TRANSFER_H

#include "base/peer_copy.h"
#include "transport/remote.h"

/* For callers that have checked their arguments. The local side may be GPU memory. */
void gsh_rma_write(const char *call, struct gsh_place dest, const void *source, size_t bytes,
                   gsh_route route, enum gsh_urgency urgency);
void gsh_rma_read(const char *call, void *dest, struct gsh_place source, size_t bytes,
                  gsh_route route, enum gsh_urgency urgency);

void gsh_rma_copy_any(void *dest, const void *source, size_t bytes);

/* Within this PE, between any two kinds of memory. */
static inline void gsh_rma_copy(void *dest, const void *source, size_t bytes)
{
    if (bytes > 0 && dest != source)
        (gsh_gpu ? gsh_rma_copy_any : gsh_copy)(dest, source, bytes);
}

/* Likewise, into a buffer in host memory that another PE of the node reads again and again. */
static inline void gsh_rma_copy_for_peer(void *dest, const void *source, size_t bytes)
{
    if (bytes < GSH_PEER_COPY_BYTES || (gsh_gpu && gsh_is_gpu_memory(source)))
        gsh_rma_copy(dest, source, bytes);
    else
        gsh_copy_for_peers(dest, source, bytes);
}

void gsh_rma_put_slow(const char *call, void *dest, const void *source, size_t bytes,
                      gsh_route route, enum gsh_urgency urgency);
void gsh_rma_get_slow(const char *call, void *dest, const void *source, size_t bytes,
                      gsh_route route, enum gsh_urgency urgency);
/* The arguments are in the public calls' order, so that the fast path moves no register. */
void gsh_rma_p_slow(void *dest, uint64_t bits, gsh_route route, size_t size, const char *call);
uint64_t gsh_rma_g_slow(const void *source, gsh_route route, size_t size, const char *call);

GSH_INLINE void gsh_rma_put_bytes(const char *call, void *dest, const void *source, size_t bytes,
                                  gsh_route route, enum gsh_urgency urgency)
{
    char *view;
    if (gsh_segments_reach(dest, bytes, gsh_route_pe(route), &view) && gsh_is_surely_host(source))
        gsh_copy_to_symmetric(view, source, bytes);
    else
        gsh_rma_put_slow(call, dest, source, bytes, route, urgency);
}

GSH_INLINE void gsh_rma_put(const char *call, void *dest, const void *source, size_t count,
                            size_t size, gsh_route route)
{
    gsh_rma_put_bytes(call, dest, source, gsh_product(count, size), route, GSH_BLOCKING);
}

GSH_INLINE void gsh_rma_put_nbi(const char *call, void *dest, const void *source, size_t count,
                                size_t size, gsh_route route)
{
    gsh_rma_put_bytes(call, dest, source, gsh_product(count, size), route, GSH_NONBLOCKING);
}

GSH_INLINE void gsh_rma_get(const char *call, void *dest, const void *source, size_t count,
                            size_t size, gsh_route route, enum gsh_urgency urgency)
{
    char *view;
    size_t bytes = gsh_product(count, size);
    if (gsh_segments_reach(source, bytes, gsh_route_pe(route), &view) && gsh_is_surely_host(dest))
        gsh_copy(dest, view, bytes);
    else
        gsh_rma_get_slow(call, dest, source, bytes, route, urgency);
#ifndef __x86_64__ /* where loads keep their order, and the fence would prevent a tail call */
    /* Programs poll a flag with a get, and then read its data. */
    atomic_thread_fence(memory_order_acquire);
#endif
}

GSH_INLINE void gsh_rma_p(const char *call, void *dest, const void *value, size_t size,
                          gsh_route route)
{
    char *view;
    if (size > 8)
        gsh_rma_put(call, dest, value, 1, size, route);
    else if (GSH_LIKELY(gsh_segments_reach_word(dest, size, gsh_route_pe(route), &view)))
        gsh_word_store(view, size, gsh_word_from(value, size));
    else
        gsh_rma_p_slow(dest, gsh_word_from(value, size), route, size, call);
}

GSH_INLINE void gsh_rma_g(const char *call, void *value, const void *source, size_t size,
                          gsh_route route)
{
    char *view;
    if (size > 8) {
        gsh_rma_get(call, value, source, 1, size, route, GSH_BLOCKING);
        return;
    }
    uint64_t bits = GSH_LIKELY(gsh_segments_reach_word(source, size, gsh_route_pe(route), &view))
                        ? gsh_word_load(view, size)
                        : gsh_rma_g_slow(source, route, size, call);
    memcpy(value, &bits, size);
}

#endif

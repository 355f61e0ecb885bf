/* Contexts. One gives the numbering of its team, and a connection whose operations complete by
 * themselves. A handle that is stale or made up ends the job. */
#ifndef GSH_TEAM_CONTEXT_H
#define GSH_TEAM_CONTEXT_H

#include <gshmem/common.h>

#include "rma/order.h"
#include "rma/stream.h"

struct gsh_context {
    uintptr_t handle; /* a generation, a slot and the team's index; 0 where free */
    int start, stride;
    unsigned strided_size; /* 0 for a team that is a list */
    unsigned connection;
    bool batches; /* it is in a session that asked for that */
};

/* Outside init and finalize it has one free slot. The default context has slot 0. */
extern GSH_HIDDEN struct gsh_contexts {
    struct gsh_context *slots;
    size_t mask;
} gsh_contexts;

GSH_INLINE struct gsh_context *gsh_ctx_slot(gshmem_ctx_t ctx)
{
    return &gsh_contexts.slots[(uintptr_t)ctx >> GSHMEMI_TEAM_INDEX_BITS & gsh_contexts.mask];
}

void gsh_contexts_open(void);
void gsh_contexts_close(void);
void gsh_contexts_destroy_of(size_t team_index);

/* False for the invalid context. */
bool gsh_ctx_check(const char *call, gshmem_ctx_t ctx);

/* The job's number for a PE of the context's team. A mistake is printed, and gives
 * GSH_REFUSED_PE. */
int gsh_ctx_try_translate(const char *call, gshmem_ctx_t ctx, int pe);

gsh_route gsh_ctx_route_slow(const char *call, gshmem_ctx_t ctx, int pe);

/* The same with the context's connection, for calls that end the job on a mistake. */
GSH_INLINE gsh_route gsh_ctx_route(const char *call, gshmem_ctx_t ctx, int pe)
{
    const struct gsh_context *context = gsh_ctx_slot(ctx);
    if (GSH_UNLIKELY(context->handle != (uintptr_t)ctx || (unsigned)pe >= context->strided_size))
        return gsh_ctx_route_slow(call, ctx, pe);
    return gsh_route_to(context->start + pe * context->stride, context->connection);
}

int gsh_ctx_create(const char *call, bool explain, gshmem_team_t team, long options,
                   gshmem_ctx_t *ctx);
void gsh_ctx_destroy(const char *call, gshmem_ctx_t ctx);
int gsh_ctx_get_team(const char *call, bool explain, gshmem_ctx_t ctx, gshmem_team_t *team);

GSH_INLINE bool gsh_ctx_is_valid(const char *call, gshmem_ctx_t ctx)
{
    return GSH_LIKELY(ctx && gsh_ctx_slot(ctx)->handle == (uintptr_t)ctx) ||
           gsh_ctx_check(call, ctx);
}

GSH_INLINE void gsh_ctx_fence(const char *call, gshmem_ctx_t ctx)
{
    if (gsh_ctx_is_valid(call, ctx))
        gsh_rma_fence_connection(call, gsh_ctx_slot(ctx)->connection);
}

GSH_INLINE void gsh_ctx_quiet(const char *call, gshmem_ctx_t ctx)
{
    if (gsh_ctx_is_valid(call, ctx))
        gsh_rma_quiet_connection(call, gsh_ctx_slot(ctx)->connection);
}

int gsh_ctx_quiet_on_stream(struct gsh_stream_call call, gshmem_ctx_t ctx);
void gsh_ctx_set_session(const char *call, gshmem_ctx_t ctx, bool batches);
void gsh_ctx_pe_quiet(const char *call, gshmem_ctx_t ctx, const int *pes, size_t count);

#endif

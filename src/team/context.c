#include "team/context.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/error.h"
#include "heap/checks.h"
#include "rma/order.h"
#include "rma/proxy.h"
#include "team/team.h"
#include "transport/network.h"
#include "transport/remote.h"
#include "transport/retire.h"
#include "transport/worker.h"

enum { SLOT_BITS = 20, SLOTS = 1 << SLOT_BITS };

static struct gsh_context no_context;
struct gsh_contexts gsh_contexts = {&no_context, 0};

static size_t used, lowest_free;
static uintptr_t generation;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void gsh_contexts_open(void)
{
    gsh_contexts = (struct gsh_contexts){gsh_xcalloc(SLOTS, sizeof(struct gsh_context)), SLOTS - 1};
    gsh_contexts.slots[0] = (struct gsh_context){.handle = (uintptr_t)GSHMEM_CTX_DEFAULT,
                                                 .stride = 1,
                                                 .strided_size = (unsigned)gsh_symmetric.n_pes,
                                                 .connection = GSH_DEFAULT_CONNECTION};
    used = lowest_free = 1;
}

void gsh_contexts_close(void)
{
    free(gsh_contexts.slots);
    gsh_contexts = (struct gsh_contexts){&no_context, 0};
}

static void free_slot(const char *call, struct gsh_context *context)
{
    if (context->batches)
        gsh_remote_set_batching(context->connection, false);
    if (gsh_connections_give_back(context->connection))
        gsh_retire_connection(call, context->connection);
    *context = (struct gsh_context){0};
    lowest_free = gsh_min(lowest_free, (size_t)(context - gsh_contexts.slots));
}

void gsh_contexts_destroy_of(size_t team_index)
{
    gsh_lock(&lock);
    for (struct gsh_context *context = gsh_contexts.slots + 1; context < gsh_contexts.slots + used;
         context++) {
        if (GSH_TEAM_INDEX(context->handle) != team_index)
            continue;
        gsh_rma_quiet_connection("destroying a team", context->connection);
        free_slot("destroying a team", context);
    }
    gsh_unlock(&lock);
}

static int check_handle(const char *call, gshmem_ctx_t ctx)
{
    if (GSH_UNLIKELY(gsh_contexts.mask == 0))
        return gsh_check_initialized(call);
    if (ctx && gsh_ctx_slot(ctx)->handle != (uintptr_t)ctx)
        return gsh_error(GSHMEM_ERR_INVALID, call, "context %p was destroyed, or never made",
                         (void *)ctx);
    return 0;
}

bool gsh_ctx_check(const char *call, gshmem_ctx_t ctx)
{
    gsh_error_require(check_handle(call, ctx));
    return ctx != GSHMEM_CTX_INVALID;
}

int gsh_ctx_try_translate(const char *call, gshmem_ctx_t ctx, int pe)
{
    if (check_handle(call, ctx) != 0)
        return GSH_REFUSED_PE;
    if (!ctx)
        return gsh_error(GSH_REFUSED_PE, call,
                         "the context is SHMEM_CTX_INVALID; check what created it");
    const struct gsh_group *group = gsh_teams.all[GSH_TEAM_INDEX(ctx)].group;
    if (pe < 0 || pe >= group->size)
        return gsh_error(GSH_REFUSED_PE, call, "PE %d is not in the context's team; use 0 to %d",
                         pe, group->size - 1);
    return gsh_group_pe(group, pe);
}

gsh_route gsh_ctx_route_slow(const char *call, gshmem_ctx_t ctx, int pe)
{
    if (ctx == GSHMEM_CTX_DEFAULT)
        gsh_error_require(gsh_check_pe(call, pe));
    pe = gsh_ctx_try_translate(call, ctx, pe);
    gsh_error_require(pe == GSH_REFUSED_PE);
    return gsh_route_to(pe, gsh_ctx_slot(ctx)->connection);
}

int gsh_ctx_quiet_on_stream(struct gsh_stream_call call, gshmem_ctx_t ctx)
{
    int status = check_handle(call.name, ctx);
    return status != 0 || !ctx ? status : gsh_stream_quiet(call);
}

int gsh_ctx_create(const char *call, bool explain, gshmem_team_t team, long options,
                   gshmem_ctx_t *ctx)
{
    int status = gsh_team_mistake(explain, gsh_check_local(call, "ctx", ctx));
    if (status != 0)
        return status;
    *ctx = GSHMEM_CTX_INVALID;
    struct gsh_group *group;
    status = gsh_team_find(call, explain, team, &group);
    if (status != 0)
        return status;
    if (options & ~(GSHMEM_CTX_SERIALIZED | GSHMEM_CTX_PRIVATE | GSHMEM_CTX_NOSTORE))
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "the options %#lx are unknown",
                               options);
    gsh_lock(&lock);
    while (lowest_free < SLOTS && gsh_contexts.slots[lowest_free].handle)
        lowest_free++;
    if (lowest_free < SLOTS) {
        uintptr_t upper = ++generation << SLOT_BITS | lowest_free;
        *ctx = (gshmem_ctx_t)(upper << GSHMEMI_TEAM_INDEX_BITS | GSH_TEAM_INDEX(team));
        gsh_contexts.slots[lowest_free] =
            (struct gsh_context){.handle = (uintptr_t)*ctx,
                                 .start = group->start,
                                 .stride = group->stride,
                                 .strided_size = group->pes ? 0 : (unsigned)group->size,
                                 .connection = gsh_connections_take(
                                     options & (GSHMEM_CTX_PRIVATE | GSHMEM_CTX_SERIALIZED))};
        used = gsh_max(used, lowest_free + 1);
    }
    gsh_unlock(&lock);
    return *ctx ? 0
                : gsh_team_refuse(explain, GSHMEM_ERR_NO_MEMORY, call,
                                  "%d contexts exist already; destroy some", SLOTS);
}

void gsh_ctx_destroy(const char *call, gshmem_ctx_t ctx)
{
    if (!gsh_ctx_check(call, ctx))
        return;
    if (ctx == GSHMEM_CTX_DEFAULT)
        gsh_error_refuse(call, "the default context cannot be destroyed");
    gsh_ctx_quiet(call, ctx);
    gsh_lock(&lock);
    free_slot(call, gsh_ctx_slot(ctx));
    gsh_unlock(&lock);
}

int gsh_ctx_get_team(const char *call, bool explain, gshmem_ctx_t ctx, gshmem_team_t *team)
{
    int status = gsh_team_mistake(explain, gsh_check_local(call, "team", team));
    if (status != 0)
        return status;
    status = gsh_team_mistake(explain, check_handle(call, ctx));
    *team = status == 0 && ctx ? gsh_teams.all[GSH_TEAM_INDEX(ctx)].handle : GSHMEM_TEAM_INVALID;
    if (status == 0 && !ctx)
        return gsh_team_refuse(explain, GSHMEM_ERR_INVALID, call, "the context is invalid");
    return status;
}

void gsh_ctx_set_session(const char *call, gshmem_ctx_t ctx, bool batches)
{
    if (gsh_ctx_check(call, ctx) && gsh_network &&
        __atomic_exchange_n(&gsh_ctx_slot(ctx)->batches, batches, __ATOMIC_RELAXED) != batches)
        gsh_remote_set_batching(gsh_ctx_slot(ctx)->connection, batches);
}

void gsh_ctx_pe_quiet(const char *call, gshmem_ctx_t ctx, const int *pes, size_t count)
{
    if (!gsh_ctx_check(call, ctx) || count == 0)
        return;
    gsh_error_require(gsh_check_local(call, "target_pes", pes));
    if (gsh_proxy_in_use())
        gsh_ctx_quiet(call, ctx); /* kernels' FIFOs are not sorted by PE */
    for (size_t i = 0; i < count; i++)
        gsh_remote_complete(call, gsh_ctx_route(call, ctx, pes[i]));
    gsh_cpu_fence();
}

#include "runtime/fabric.h"

#include <stdlib.h>

#include "heap/control.h"
#include "team/agree.h"
#include "team/barrier.h"
#include "transport/network.h"

static bool job_has_cliques;

static void *allgather(const char *call, const void *own, size_t bytes)
{
    void *all = gsh_xcalloc((size_t)gsh_symmetric.n_pes, bytes);
    gsh_agreement_begin(call, gsh_world(), GSH_ABOUT_MEMORY, bytes);
    gsh_barrier_allgather(gsh_world(), all, own, bytes);
    gsh_group_release(gsh_world());
    return all;
}

bool *gsh_fabric_find_peers(const char *call)
{
    job_has_cliques = false;
    if (!gsh_network || !gsh_settings.fabric)
        return NULL;
    struct gsh_clique own = {0};
    own.exists = gsh_settings.p2p && gsh_gpu->find_clique(&own);
    struct gsh_minmax any = gsh_minmax_of(own.exists);
    gsh_world_minmax(call, &any, 1);
    job_has_cliques = any.greatest;
    if (!job_has_cliques)
        return NULL;
    struct gsh_clique *all = allgather(call, &own, sizeof own);
    bool *is_peer = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof *is_peer);
    for (int pe = 0; own.exists && pe < gsh_symmetric.n_pes; pe++)
        is_peer[pe] = !gsh_control_of(pe, 0) && memcmp(&all[pe], &own, sizeof own) == 0;
    free(all);
    return is_peer;
}

struct gsh_fabric_handle *gsh_fabric_exchange(const char *call, const struct gsh_fabric_handle *own)
{
    return job_has_cliques ? allgather(call, own, sizeof *own) : NULL;
}

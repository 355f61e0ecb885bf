#include "bootstrap/bootstrap.h"

#include <stdatomic.h>
#include <stdlib.h>

#include <gshmem/abi/team.h>

#include "base/error.h"
#include "bootstrap/hub.h"
#include "bootstrap/method.h"
#include "bootstrap/watchdog.h"

static const struct gsh_bootstrap_method *launcher, *_Atomic current;

int gsh_bootstrap_launched_pe(void)
{
    const char *rank = getenv("PMIX_RANK");
    return rank ? (int)strtol(rank, NULL, 10) : 0;
}

const struct gsh_job *gsh_bootstrap_open(const char *call)
{
    if (!current)
        current = launcher = gsh_pmix_open(call);
    return current->job;
}

int gsh_bootstrap_make_id(const char *call, gshmem_unique_id_t *id)
{
    if (!id)
        return gsh_error(GSHMEM_ERR_INVALID, call, "id is NULL");
    return gsh_hub_start(call, true, id);
}

static int check_rank(const char *call, int rank, int size)
{
    if (size < 1 || size > GSHMEMI_MAX_PES)
        return gsh_error(GSHMEM_ERR_INVALID, call, "a job may have 1 to %d PEs, not %d",
                         GSHMEMI_MAX_PES, size);
    if (rank < 0 || rank >= size)
        return gsh_error(GSHMEM_ERR_INVALID, call, "rank %d does not exist; use 0 to %d", rank,
                         size - 1);
    return 0;
}

int gsh_bootstrap_join_by_id(const char *call, const gshmem_unique_id_t *id, int rank, int size)
{
    if (!id)
        return gsh_error(GSHMEM_ERR_INVALID, call, "id is NULL");
    const struct gsh_bootstrap_method *method;
    int status = check_rank(call, rank, size);
    if (status == 0)
        status = gsh_member_join(call, id, rank, size, &method);
    if (status == 0)
        current = method;
    return status;
}

struct gatherer {
    const char *call;
    gshmem_allgather_t allgather;
    void *argument;
};

static int gather(struct gatherer gatherer, const void *mine, void *all, size_t bytes)
{
    gsh_watchdog_start(gatherer.call, "the allgather callback; has every rank made this call?");
    int result = gatherer.allgather(mine, all, bytes, gatherer.argument);
    gsh_watchdog_stop();
    if (result != 0)
        return gsh_error(GSHMEM_ERR_START, gatherer.call, "the allgather callback returned %d",
                         result);
    return 0;
}

/* Also finds whether some rank is out of reach of a local socket. */
static int check_ranks(struct gatherer gatherer, int rank, int size, bool *needs_network)
{
    struct introduction {
        int32_t rank, size;
        uint64_t machine, network;
    } mine = {rank, size, gsh_star_machine(), gsh_star_network()};
    struct introduction *all = gsh_xcalloc((size_t)size, sizeof *all);
    int status = gather(gatherer, &mine, all, sizeof mine);
    for (int i = 0; i < size && status == 0; i++) {
        *needs_network |= all[i].machine != mine.machine || all[i].network != mine.network;
        if (all[i].rank != i || all[i].size != size)
            status = gsh_error(GSHMEM_ERR_INVALID, gatherer.call,
                               "the allgather's block %d of %d is from rank %d of %d; the ranks "
                               "must be distinct, and in the callback's order",
                               i, size, all[i].rank, all[i].size);
    }
    free(all);
    return status;
}

/* The callback only spreads an id. It blocks, cannot tell of a death, and may be gone by the time
 * of finalize, as MPI's is after MPI_Finalize. */
int gsh_bootstrap_join_by_allgather(const char *call, int rank, int size,
                                    gshmem_allgather_t allgather, void *argument)
{
    if (!allgather)
        return gsh_error(GSHMEM_ERR_INVALID, call, "the callback is NULL");
    struct gatherer gatherer = {call, allgather, argument};
    bool needs_network = false;
    int status = check_rank(call, rank, size);
    if (status == 0)
        status = check_ranks(gatherer, rank, size, &needs_network);
    if (status != 0)
        return status;

    struct offer {
        gshmem_unique_id_t id;
        int32_t status;
    } mine = {0}, *all = gsh_xcalloc((size_t)size, sizeof *all);
    if (rank == 0)
        mine.status = gsh_hub_start(call, needs_network, &mine.id);
    status = gather(gatherer, &mine, all, sizeof mine);
    if (status == 0 && all[0].status != 0)
        status = rank == 0 ? mine.status
                           : gsh_error(all[0].status, call, "PE 0 could not start the job");
    if (status == 0)
        status = gsh_bootstrap_join_by_id(call, &all[0].id, rank, size);
    free(all);
    return status;
}

void gsh_bootstrap_leave(void)
{
    const struct gsh_bootstrap_method *method = atomic_exchange(&current, NULL);
    if (method && method != launcher)
        method->close();
}

void gsh_bootstrap_close(void)
{
    /* Other threads may still be communicating, so the method stays. */
    const struct gsh_bootstrap_method *method = current;
    if (method && method != launcher)
        method->close();
    if (launcher)
        launcher->close();
}

int gsh_bootstrap_allgather(const char *call, const void *data, size_t bytes)
{
    return current->allgather(call, data, bytes);
}

void *gsh_bootstrap_lookup(int round, int pe, size_t *bytes)
{
    return current->lookup(round, pe, bytes);
}

void gsh_bootstrap_barrier(const char *call)
{
    current->barrier(call);
}

void gsh_bootstrap_abort(int status)
{
    const struct gsh_bootstrap_method *method = current;
    if (method)
        method->abort(status);
}

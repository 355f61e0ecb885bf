#include "bootstrap/bootstrap.h"

#include <stdatomic.h>
#include <stdlib.h>

#include <gshmem/abi/team.h>

#include "base/error.h"
#include "bootstrap/id_server.h"
#include "bootstrap/launcher.h"
#include "bootstrap/watchdog.h"

/* A process may join a job by id while it stays connected to its launcher. */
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
    return gsh_id_server_start(call, true, id);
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
    int status = check_rank(call, rank, size);
    if (status == 0)
        status = gsh_id_client_join(call, id, rank, size);
    if (status == 0) {
        current = &gsh_id_method;
        gsh_launcher_claim();
    }
    return status;
}

/* What each rank contributes to the program's allgather. */
struct block {
    int32_t rank, size;
    int64_t status;
    uint64_t machine, network;
    gshmem_unique_id_t id; /* rank 0's, in the second round */
};

static int gather(const char *call, gshmem_allgather_t allgather, void *argument,
                  const struct block *mine, struct block *all)
{
    struct gsh_watch watch;
    gsh_watchdog_start(&watch, call, "the allgather callback; has every rank made this call?");
    int result = allgather(mine, all, sizeof *mine, argument);
    gsh_watchdog_stop(&watch);
    if (result != 0)
        return gsh_error(GSHMEM_ERR_START, call, "the allgather callback returned %d", result);
    for (int i = 0; i < mine->size; i++)
        if (all[i].rank != i || all[i].size != mine->size)
            return gsh_error(GSHMEM_ERR_INVALID, call,
                             "the allgather's block %d of %d is from rank %d of %d; the ranks "
                             "must be distinct, and in the callback's order",
                             i, mine->size, all[i].rank, all[i].size);
    return 0;
}

/* Two allgathers: the first tells rank 0 whether its server needs a TCP port, and the second
 * spreads the id. The callback is not used after that, because it cannot report a dead rank, and
 * may be gone by finalize, as MPI's is after MPI_Finalize. */
int gsh_bootstrap_join_by_allgather(const char *call, int rank, int size,
                                    gshmem_allgather_t allgather, void *argument)
{
    if (!allgather)
        return gsh_error(GSHMEM_ERR_INVALID, call, "the callback is NULL");
    int status = check_rank(call, rank, size);
    if (status != 0)
        return status;
    struct block *all = gsh_xcalloc((size_t)size, sizeof *all);
    struct block mine = {rank, size, 0, gsh_wire_machine_id(), gsh_wire_network_id(), {{0}}};
    status = gather(call, allgather, argument, &mine, all);
    bool needs_port = false;
    for (int i = 0; i < size; i++)
        needs_port |= all[i].machine != mine.machine || all[i].network != mine.network;
    if (status == 0 && rank == 0)
        mine.status = gsh_id_server_start(call, needs_port, &mine.id);
    if (status == 0)
        status = gather(call, allgather, argument, &mine, all);
    if (status == 0 && all[0].status != 0)
        status = rank == 0 ? (int)mine.status
                           : gsh_error((int)all[0].status, call, "PE 0 could not start the job");
    if (status == 0)
        status = gsh_bootstrap_join_by_id(call, &all[0].id, rank, size);
    free(all);
    return status;
}

void gsh_bootstrap_leave(void)
{
    current = NULL;
    gsh_id_method.close();
}

/* `current` stays, since other threads may still look up addresses. */
void gsh_bootstrap_close(void)
{
    gsh_id_method.close();
    if (launcher)
        launcher->close();
}

int gsh_bootstrap_allgather(const char *call, const void *data, size_t bytes)
{
    return current->fence(call, data, bytes);
}

void *gsh_bootstrap_lookup(int round, int pe, size_t *bytes)
{
    return current->lookup(round, pe, bytes);
}

void gsh_bootstrap_barrier(const char *call)
{
    current->fence(call, NULL, 0);
}

void gsh_bootstrap_report_failure(void)
{
    const struct gsh_bootstrap_method *method = current;
    if (method && method->report_failure)
        method->report_failure();
}

void gsh_bootstrap_abort(int status)
{
    const struct gsh_bootstrap_method *method = current;
    if (method)
        method->abort(status);
}

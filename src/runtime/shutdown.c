#include "runtime/shutdown.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "bootstrap/bootstrap.h"
#include "coll/ucc/component.h"
#include "driver/gpu.h"
#include "rma/order.h"
#include "team/agree.h"
#include "team/context.h"
#include "team/start_up.h"
#include "transport/progress.h"

struct gsh_process gsh_process;

void gsh_shutdown_disconnect(const char *call)
{
    /* At exit, CUDA may have begun to shut down, and its failure means nothing. */
    if (gsh_process.exiting && gsh_gpu)
        gsh_gpu->synchronize();
    else
        gsh_gpu_await(call);
    gsh_rma_complete_contexts(call);
    gsh_group_barrier(call, gsh_teams.all[GSH_LAST_TEAM].group);
    gsh_ucc_close(call);
    gsh_error_set_abort(NULL);
    gsh_progress_close(call);
}

static void on_process_exit(int status, void *unused)
{
    (void)unused;
    if (getpid() != gsh_process.owner)
        return;
    if (!atomic_exchange(&gsh_process.exiting, true) && gsh_process.open_inits > 0) {
        /* The others may be waiting for this PE. The launcher ends them when it sees the status. */
        if (status != 0) {
            gsh_process.owner = 0;
            return;
        }
        /* The heaps stay, for whatever runs after this handler. */
        gsh_shutdown_disconnect("exit without shmem_finalize");
        gsh_contexts_close();
        gsh_groups_stop();
        gsh_segments_close();
    }
    gsh_bootstrap_close();
}

void gsh_shutdown_watch_exit(void)
{
    if (on_exit(on_process_exit, NULL) != 0)
        gsh_error_fatal(NULL, "cannot register an exit handler");
}

void gsh_shutdown_global_exit(int status)
{
    if (atomic_exchange(&gsh_process.exiting, true)) {
        /* From an exit handler, or beside another thread's call, which gets time to finish. */
        fflush(NULL);
        sleep(5);
        _exit(status);
    }
    if (gsh_process.open_inits > 0 && getpid() == gsh_process.owner)
        gsh_progress_end_job(status);
    exit(status);
}

/* The news floods a tree of the PEs, so that none talks to more than a few. Reports of flushed
 * output then climb to PE 0, and the word to go comes down. No PE leaves earlier, because the first
 * to exit with an error has the launcher kill the rest. */
#include "transport/exit.h"

#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"
#include "bootstrap/bootstrap.h"
#include "transport/dispatch.h"
#include "transport/network.h"
#include "transport/origin.h"
#include "transport/target.h"

#define NAP (200 * GSH_MICROSECOND)
/* For a PE that is stopped or out of reach. */
#define DEADLINE (5 * GSH_SECOND)

enum { CHILDREN = 16 };

static int exit_status;
static uint64_t deadline;

_Noreturn static void exit_now(void)
{
    fflush(NULL);
    gsh_bootstrap_close();
    _exit(exit_status);
}

static void tell(int first, int count, enum gsh_exit_stage stage)
{
    struct gsh_message request = {
        .op = GSH_OP_EXIT, .wants_reply = 1, .operand = (uint64_t)exit_status, .compare = stage};
    for (int pe = first; pe < first + count; pe++)
        gsh_origin_request(pe, request, NULL, NULL);
}

static void make_progress(void)
{
    if (gsh_wait_now() > deadline) {
        gsh_bootstrap_abort(exit_status);
        _exit(exit_status);
    }
    if (!gsh_dispatch_move(GSH_MAIN_WORKER))
        gsh_wait_sleep(NAP);
}

static void await_news(enum gsh_exit_stage stage, int count)
{
    while (gsh_target_exit_news(stage) < count)
        make_progress();
}

static void agree_to_exit(int status, uint64_t timeout)
{
    exit_status = status;
    deadline = gsh_wait_now() + timeout;
    int me = gsh_symmetric.me, parents = me > 0, parent = (me - 1) / CHILDREN;
    int first_child = me * CHILDREN + 1, children = 0;
    while (children < CHILDREN && first_child + children < gsh_symmetric.n_pes)
        children++;

    tell(parent, parents, GSH_EXIT_BEGUN);
    tell(first_child, children, GSH_EXIT_BEGUN);
    fflush(NULL);
    await_news(GSH_EXIT_FLUSHED, children);
    /* From here on others may leave, and UCX reports a closed connection as a failure. */
    gsh_error_divert(exit_now);
    if (gsh_network)
        gsh_network->mute_log();
    tell(parent, parents, GSH_EXIT_FLUSHED);
    await_news(GSH_EXIT_GO, parents);
    tell(first_child, children, GSH_EXIT_GO);
    for (int child = first_child; child < first_child + children; child++)
        while (!gsh_origin_idle(child))
            make_progress();
    while (!gsh_worker_sent_all(GSH_MAIN_WORKER))
        make_progress();
}

void gsh_exit_tell_all(int status)
{
    agree_to_exit(status, DEADLINE);
}

void gsh_exit_if_requested(void)
{
    int status;
    if (gsh_target_exit_requested(&status)) {
        /* The PE that asked gives up first, and gets time for its exit handlers. */
        agree_to_exit(status, 2 * DEADLINE);
        gsh_wait_sleep(status == 0 ? 200 * GSH_MILLISECOND : GSH_SECOND);
        exit_now();
    }
}

void gsh_exit_for_kernel(int status)
{
    gsh_exit_tell_all(status);
    exit_now();
}

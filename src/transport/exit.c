#include "transport/exit.h"

#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"
#include "bootstrap/bootstrap.h"
#include "transport/dispatch.h"
#include "transport/network.h"
#include "transport/origin.h"
#include "transport/target.h"

#define NAP (200 * GSH_MICROSECOND)

enum { CHILDREN = 16 };

atomic_bool gsh_exit_drops_puts;

static int exit_status;
static uint64_t deadline;

_Noreturn static void exit_now(bool all_agree)
{
    static atomic_flag is_leaving = ATOMIC_FLAG_INIT;
    static _Thread_local bool first;
    while (!first && atomic_flag_test_and_set(&is_leaving))
        pause();
    if (first)
        _exit(exit_status); /* leaving has failed in its turn */
    first = true;
    gsh_error_exit_within(5, exit_status);
    gsh_error_flush();
    if (all_agree)
        gsh_bootstrap_close();
    else
        gsh_bootstrap_abort(exit_status);
    _exit(exit_status);
}

_Noreturn static void exit_on_error(void)
{
    exit_now(true);
}

static void tell(int first, int count, enum gsh_exit_stage stage)
{
    struct gsh_message request = {
        .op = GSH_OP_EXIT, .wants_reply = 1, .operand = (uint64_t)exit_status, .compare = stage};
    for (int pe = first; pe < first + count; pe++)
        gsh_origin_request(pe, request, NULL, 0, NULL);
}

/* False once the deadline has passed. */
static bool make_progress(void)
{
    if (!gsh_dispatch_move(GSH_MAIN_WORKER))
        gsh_wait_sleep(NAP);
    return gsh_wait_now() < deadline;
}

static bool await_stage(enum gsh_exit_stage stage, int count)
{
    while (gsh_target_exit_news(stage) < count)
        if (!make_progress())
            return false;
    return true;
}

static bool agree_to_exit(int status, uint64_t timeout)
{
    exit_status = status;
    deadline = gsh_wait_now() + timeout;
    int me = gsh_symmetric.me, parents = me > 0, parent = (me - 1) / CHILDREN;
    int first_child = me * CHILDREN + 1, children = 0;
    while (children < CHILDREN && first_child + children < gsh_symmetric.n_pes)
        children++;

    tell(parent, parents, GSH_EXIT_BEGUN);
    tell(first_child, children, GSH_EXIT_BEGUN);
    make_progress(); /* first, since the flush can block behind another thread */
    gsh_error_flush();
    if (!await_stage(GSH_EXIT_FLUSHED, children))
        return false;
    /* From here on others may leave, and UCX reports a closed connection as a failure. */
    gsh_error_divert(exit_on_error);
    if (gsh_network)
        gsh_network->mute_log();
    tell(parent, parents, GSH_EXIT_FLUSHED);
    if (!await_stage(GSH_EXIT_GO, parents))
        return false;
    tell(first_child, children, GSH_EXIT_GO);
    for (int child = first_child; child < first_child + children; child++)
        for (struct gsh_mark told = gsh_origin_confirm(child); !gsh_origin_reached(told);)
            if (!make_progress())
                return false;
    while (!gsh_worker_sent_all(GSH_MAIN_WORKER))
        if (!make_progress())
            return false;
    return true;
}

bool gsh_exit_tell_all(int status)
{
    bool all_agree = agree_to_exit(status, gsh_wait_exit_timeout());
    if (!all_agree)
        gsh_error_warn("exit",
                       "some PE has not answered within %g s (GSHMEM_EXIT_TIMEOUT); "
                       "aborting the job with status %d",
                       (double)gsh_wait_exit_timeout() / GSH_SECOND, status);
    return all_agree;
}

void gsh_exit_if_requested(void)
{
    int status;
    if (!gsh_target_exit_requested(&status))
        return;
    /* The PE that asked gives up first, and gets time for its exit handlers. */
    bool all_agree = agree_to_exit(status, 2 * gsh_wait_exit_timeout());
    gsh_wait_sleep(status == 0 ? 200 * GSH_MILLISECOND : GSH_SECOND);
    exit_now(all_agree);
}

void gsh_exit_for_kernel(int status)
{
    /* No deadline runs here, and the flush can block. */
    gsh_error_exit_within((unsigned)(gsh_wait_exit_timeout() / GSH_SECOND) + 5, status);
    exit_now(gsh_exit_tell_all(status));
}

#include "runtime/shutdown.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/thread.h"
#include "base/wait.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/watchdog.h"
#include "coll/any/deferred.h"
#include "coll/ucc/component.h"
#include "driver/gpu.h"
#include "rma/exchange.h"
#include "rma/order.h"
#include "rma/proxy.h"
#include "team/agree.h"
#include "transport/network.h"
#include "transport/progress.h"

#define HANDLERS_OVERDUE "the exit handlers have not finished"
#define AT_EXIT "exit without shmem_finalize"
/* For a lock that the interrupted call may be holding. */
#define IF_INTERRUPTED (500 * GSH_MILLISECOND)

_Atomic enum gsh_state gsh_state;

static pid_t owner;
static atomic_bool exit_has_begun, gpus_are_drained, peers_are_told, others_passed_gate;
static atomic_bool is_overruled; /* another thread than the exiting one is ending the process */
static atomic_bool is_wrecked;   /* an abort could not release the job */
static atomic_int exit_status;
static _Thread_local bool is_exiting, is_closing; /* this thread does */

static bool change_state(enum gsh_state from, enum gsh_state to)
{
    return atomic_compare_exchange_strong(&gsh_state, &from, to);
}

static bool is_in_job(void)
{
    return gsh_state != GSH_OUTSIDE && gsh_state != GSH_CLOSED;
}

/* The deadline. */

static atomic_bool has_deadline;
static const char *_Atomic overdue; /* what has happened if it passes */
static _Atomic uint64_t allowed;
static _Thread_local bool waits_extend_deadline;

/* Tells the other PEs, if the transport can be had in the time given. */
static void end_job(uint64_t nanoseconds)
{
    enum gsh_state before = atomic_exchange(&gsh_state, GSH_ENDED);
    if (before == GSH_RUNNING || before == GSH_CLOSING || before == GSH_FAILED)
        peers_are_told = gsh_progress_end_job(exit_status, nanoseconds);
}

_Noreturn static void exit_now(void)
{
    gsh_error_exit_within(5, exit_status);
    gsh_error_flush();
    if (peers_are_told)
        gsh_bootstrap_close();
    else
        gsh_bootstrap_abort(exit_status);
    _exit(exit_status);
}

static void give_up(void)
{
    is_overruled = true;
    gsh_error_warn("exit", "%s within %g s (GSHMEM_EXIT_TIMEOUT); ending the job with status %d",
                   overdue, (double)allowed / GSH_SECOND, exit_status);
    gsh_error_exit_within(5, exit_status);
    end_job(IF_INTERRUPTED);
    exit_now();
}

static void set_deadline(const char *what, uint64_t nanoseconds)
{
    has_deadline = true;
    overdue = what;
    allowed = nanoseconds;
    gsh_watchdog_set_deadline(gsh_wait_now() + nanoseconds, give_up);
}

static void clear_deadline(void)
{
    gsh_watchdog_set_deadline(0, give_up);
    has_deadline = waits_extend_deadline = false;
}

/* The gate, and errors once the job is over. */

_Noreturn static void park(void)
{
    for (;;)
        pause();
}

/* glibc's exit, called from an exit handler, goes on with the next handler. */
_Noreturn static void abandon_handler(void)
{
    if (!is_exiting || is_overruled)
        park();
    exit(exit_status);
}

static void gate(bool needs_transport)
{
    enum gsh_state state = gsh_state;
    if (state == GSH_ENDED && (is_exiting || needs_transport))
        abandon_handler();
    if (state == GSH_CLOSING && !is_closing)
        others_passed_gate = true;
    if (waits_extend_deadline && !needs_transport)
        set_deadline(overdue, allowed);
    if (!needs_transport || (state != GSH_CLOSED && (state != GSH_SEALED || is_closing)))
        return;
    /* A thread that finalize has stopped is no mistake if the process is about to exit. */
    for (uint64_t end = gsh_wait_now() + gsh_wait_exit_timeout();
         !is_closing && !is_exiting && (exit_has_begun || gsh_wait_now() < end);)
        gsh_wait_sleep(100 * GSH_MILLISECOND);
    gsh_error_fatal(NULL, "a thread communicates after shmem_finalize; let all calls return first");
}

/* Finalize. */

/* The other PEs may take as long as they like, but in a signal handler this thread must not block
 * for ever on a lock, such as malloc's, that it already holds. */
static void guard_signal_handler(void)
{
    if (has_deadline || gsh_thread_interruption() == GSH_NOT_INTERRUPTED)
        return;
    set_deadline("finalize, in a signal handler, has made no progress", gsh_wait_exit_timeout());
    waits_extend_deadline = true;
    gsh_wait_set_gate(gate);
}

/* On a team of its own, so that it cannot pair up with a collective that is still under way. */
static void last_barrier(const char *call)
{
    gsh_rma_complete_contexts(call);
    gsh_group_sync(call, gsh_teams.all[GSH_LAST_TEAM].group);
}

static sem_t gpu_is_idle;

/* CUDA may have begun to shut down, so its failure means nothing. */
static void *synchronize_gpu(void *unused)
{
    gsh_gpu->synchronize();
    sem_post(&gpu_is_idle);
    return unused;
}

/* No host is left to release a kernel that waits, so one that is still running is abandoned. */
static bool await_gpu(const char *call, const char *since)
{
    sem_init(&gpu_is_idle, 0, 0);
    pthread_detach(gsh_thread_start("gshmem-exit", synchronize_gpu, NULL));
    uint64_t limit = gsh_min(gsh_wait_exit_timeout(), gsh_wait_timeout() / 2);
    for (struct gsh_wait wait = {.limit = limit}; sem_trywait(&gpu_is_idle) != 0;) {
        if (gsh_wait_pause(&wait)) {
            gsh_error_warn(call,
                           "leaving kernels that still run %g s after %s "
                           "(GSHMEM_EXIT_TIMEOUT); synchronize first to wait for them",
                           (double)limit / GSH_SECOND, since);
            return false;
        }
    }
    return true;
}

/* Collective. After the first barrier no main program needs a GPU, and after the second no kernel
 * does. A PE in finalize takes part, since others may be exiting. False if kernels still run. */
static bool drain_gpus(const char *call, bool at_exit)
{
    if (!gsh_gpu || atomic_exchange(&gpus_are_drained, true))
        return true;
    if (!at_exit)
        gsh_gpu_await(call);
    last_barrier(call);
    bool is_idle = !at_exit || await_gpu(call, "all PEs have left main");
    last_barrier(call);
    return is_idle;
}

/* Calls do not announce themselves, to stay fast, so this watches the gate for a while. It looks
 * more than once, since a thread whose wait has just been satisfied is about to leave. */
static bool others_stay_in_library(void)
{
    gsh_wait_set_gate(gate);
    others_passed_gate = gsh_wait_gate_has_seen_others();
    for (int look = 0; look < 3 && atomic_exchange(&others_passed_gate, false); look++)
        gsh_wait_sleep(40 * GSH_MILLISECOND);
    return others_passed_gate;
}

/* Returns whether the memory may be freed. */
static bool close_job(const char *call, bool at_exit)
{
    is_closing = true;
    guard_signal_handler();
    gsh_deferred_drain();
    gsh_exchange_drain(call);
    drain_gpus(call, at_exit);
    last_barrier(call);
    gsh_deferred_stop();
    gsh_exchange_stop();
    gsh_ucc_close(call);
    bool seals = exit_has_begun || others_stay_in_library();
    if (seals && change_state(GSH_CLOSING, GSH_SEALED)) {
        gsh_wait_set_gate(gate);
        /* What other threads have sent since. With a network, peers serve until all are through. */
        if (gsh_network)
            gsh_rma_complete_contexts(call);
    }
    gsh_error_set_abort(NULL);
    gsh_progress_close(call, seals);
    gsh_proxy_close();
    clear_deadline();
    return !seals;
}

bool gsh_shutdown_may_finalize(void)
{
    if (gsh_state == GSH_OUTSIDE)
        return !gsh_symmetric.finalized;
    return gsh_state == GSH_RUNNING && !gsh_shutdown_is_forked() &&
           gsh_thread_interruption() != GSH_LIBRARY_INTERRUPTED;
}

static void step_outside(const char *call, void (*release)(const char *call))
{
    release(call);
    gsh_watchdog_close();
    gsh_wait_set_gate(NULL);
    is_closing = false;
    gpus_are_drained = false;
    change_state(GSH_CLOSING, GSH_OUTSIDE);
}

void gsh_shutdown_abort(const char *call, void (*release)(const char *call))
{
    bool is_whole = gsh_state == GSH_RUNNING || gsh_state == GSH_CLOSING;
    if (gsh_state == GSH_OUTSIDE)
        gsh_guard_clear_failure();
    if (!is_whole && gsh_state != GSH_STARTING)
        return;
    gsh_guard_fail(GSHMEM_ERR_ABORTED, "this PE has called gshmem_abort");
    gsh_state = GSH_CLOSED; /* which it stays, unless all goes well */
    is_wrecked = true;
    gsh_error_set_abort(NULL);
    if (!is_whole)
        return;
    gsh_deferred_stop();
    gsh_exchange_stop();
    gsh_progress_stop();
    gsh_ucc_abandon();
    gsh_bootstrap_leave();
    gsh_watchdog_close();
    gsh_wait_set_gate(NULL);
    gsh_guard_clear_failure();
    if (gsh_gpu && !await_gpu(call, "the job has failed")) {
        gsh_guard_fail(GSHMEM_ERR_ABORTED, "kernels were still running at gshmem_abort");
        return;
    }
    gsh_progress_abandon();
    gsh_state = GSH_CLOSING;
    step_outside(call, release);
    is_wrecked = false;
}

void gsh_shutdown_finalize(const char *call, void (*release)(const char *call))
{
    if (!change_state(GSH_RUNNING, GSH_CLOSING))
        return;
    if (close_job(call, false)) {
        step_outside(call, release);
    } else {
        gsh_symmetric.finalized = true;
        change_state(GSH_SEALED, GSH_CLOSED);
    }
}

bool gsh_shutdown_stands_in_for_free(const char *call)
{
    if (!exit_has_begun || (gsh_state == GSH_RUNNING && !gpus_are_drained))
        return false;
    if (gsh_state == GSH_RUNNING)
        gsh_group_barrier(call, gsh_world());
    return true;
}

/* Exit. The hooks are listed in the order in which they run. */

/* False if another thread was first. */
static bool claim_exit(void)
{
    is_exiting |= !atomic_exchange(&exit_has_begun, true);
    return is_exiting;
}

/* Every hook begins with this. Returns false in a forked child. */
static bool note_exit(int status)
{
    if (getpid() != owner)
        return false;
    if (!claim_exit() && is_in_job())
        park();
    if (gsh_state != GSH_ENDED)
        exit_status = status;
    /* The other PEs may want to survive this one, so they are not asked to exit. */
    if (gsh_errors_return && status != 0 && gsh_state == GSH_RUNNING)
        gsh_guard_fail(GSHMEM_ERR_ABORTED, "this PE is exiting");
    if (gsh_failure && is_in_job())
        gsh_state = GSH_CLOSED;
    if (has_deadline || !is_in_job())
        return true;
    /* The job may be aborted while this PE waits for the others. */
    if (ftrylockfile(stdout) == 0) {
        fflush(stdout);
        funlockfile(stdout);
    }
    if (status != 0)
        set_deadline(HANDLERS_OVERDUE, gsh_wait_exit_timeout());
    else if (gsh_thread_interruption() == GSH_LIBRARY_INTERRUPTED)
        /* In time to spare the others their GSHMEM_TIMEOUT. */
        set_deadline(
            "a signal handler has interrupted a gshmem call, and not all PEs have finalized",
            gsh_min(gsh_wait_exit_timeout(), gsh_wait_timeout() / 2));
    return true;
}

static void before_all_handlers(int status, void *unused)
{
    (void)unused;
    note_exit(status);
}

static void before_cuda(int status, void *unused)
{
    (void)unused;
    if (!note_exit(status) || gsh_state != GSH_RUNNING || status != 0)
        return;
    guard_signal_handler();
    bool is_idle = drain_gpus(AT_EXIT, true);
    if (waits_extend_deadline)
        clear_deadline();
    if (!is_idle) /* a cudaFree would wait for the kernels */
        set_deadline(HANDLERS_OVERDUE, gsh_wait_exit_timeout());
}

/* From here on finalize does not wait for the others, which may be waiting for this PE. */
static void after_handlers_since_init(int status, void *unused)
{
    (void)unused;
    if (note_exit(status) && status != 0)
        change_state(GSH_RUNNING, GSH_FAILED);
}

__attribute__((destructor)) static void after_all_handlers(void)
{
    if (!note_exit(exit_status))
        return;
    if (gsh_state == GSH_ENDED && !peers_are_told && !is_overruled)
        exit_now();
    /* Or a peer might report the broken connection first, and the job would get its status. */
    if (gsh_state == GSH_FAILED)
        end_job(IF_INTERRUPTED);
    if (change_state(GSH_RUNNING, GSH_CLOSING)) {
        close_job(AT_EXIT, true);
        gsh_symmetric.finalized = true;
        change_state(GSH_SEALED, GSH_CLOSED);
    }
    /* Another thread is in finalize, or a signal has interrupted this one's and the deadline runs.
     */
    while (gsh_state == GSH_CLOSING || gsh_state == GSH_SEALED)
        gsh_wait_sleep(GSH_MILLISECOND);
    if (is_overruled)
        park();
    if (is_in_job())
        return;
    gsh_bootstrap_close();
    gsh_watchdog_close();
}

static void add_exit_hook(void (*hook)(int status, void *unused))
{
    if (on_exit(hook, NULL) != 0)
        gsh_error_fatal(NULL, "cannot register an exit handler");
}

/* glibc's means for C++ thread_local objects, whose destructors exit runs before any handler. A
 * hook that is added then is the first to run, and learns the status before a handler can block. */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *in_library);

static void add_first_hook(void *unused)
{
    (void)unused;
    add_exit_hook(before_all_handlers);
}

void gsh_shutdown_precede_cuda(void)
{
    add_exit_hook(before_cuda);
}

void gsh_shutdown_begin_init(void)
{
    static _Thread_local bool is_hooked;
    if (!owner)
        add_exit_hook(after_handlers_since_init);
    if (!is_hooked)
        is_hooked = __cxa_thread_atexit_impl(add_first_hook, NULL, &owner) == 0;
    owner = getpid();
    gsh_state = GSH_STARTING;
}

void gsh_shutdown_end_init(void)
{
    gsh_watchdog_open();
    /* The loader may run UCX's destructors before this library's, but not before its module's. */
    if (gsh_network)
        gsh_network->before_unload(after_all_handlers);
    /* Only now has every PE left the launcher's fence, which an abort could hang. */
    gsh_error_set_abort(gsh_bootstrap_abort);
    change_state(GSH_STARTING, GSH_RUNNING);
}

bool gsh_shutdown_is_forked(void)
{
    return gsh_state != GSH_OUTSIDE && getpid() != owner;
}

const char *gsh_shutdown_obstacle_to_init(void)
{
    if (is_wrecked)
        return "the last job failed while it started, or left kernels running, so this process "
               "cannot join another";
    if (gsh_state == GSH_CLOSED && !exit_has_begun)
        return "another thread was waiting during shmem_finalize, so this process cannot "
               "initialize again; let all calls return before finalize";
    if (exit_has_begun && gsh_state != GSH_OUTSIDE && gsh_state != GSH_RUNNING)
        return "called while the process exits; initialize before that";
    return NULL;
}

void gsh_shutdown_global_exit(int status)
{
    if (!is_in_job() || gsh_shutdown_is_forked())
        exit(status);
    bool runs_handlers = claim_exit();
    /* The first call's status counts, be this one from its exit handler or from another thread. */
    if (gsh_state == GSH_ENDED)
        abandon_handler();
    is_overruled = !runs_handlers;
    exit_status = status;
    waits_extend_deadline = false;
    set_deadline("the other PEs could not be told", 2 * gsh_wait_exit_timeout());
    end_job(gsh_thread_interruption() == GSH_LIBRARY_INTERRUPTED ? IF_INTERRUPTED
                                                                 : gsh_wait_exit_timeout());
    if (!runs_handlers)
        exit_now();
    gsh_wait_set_gate(gate);
    gsh_error_divert(abandon_handler);
    if (peers_are_told)
        gsh_bootstrap_close();
    set_deadline(HANDLERS_OVERDUE, gsh_wait_exit_timeout());
    exit(status);
}

#include "transport/progress.h"

#include <poll.h>

#include "base/thread.h"
#include "base/wait.h"
#include "bootstrap/bootstrap.h"
#include "gpu/inbox.h"
#include "heap/node.h"
#include "rma/proxy.h"
#include "transport/dispatch.h"
#include "transport/exit.h"
#include "transport/origin.h"
#include "transport/shm/mailbox.h"
#include "transport/target.h"
#include "transport/ucx/network.h"

#define SPIN_FOR (100 * GSH_MICROSECOND)
#define NAP (200 * GSH_MICROSECOND)
#define LONGEST_NAP GSH_MILLISECOND
#define LONGEST_POLL_GAP (500 * GSH_MICROSECOND)
/* Kernels cannot wake the thread, so it stays awake this long after any sign of one. A kernel that
 * is silent for longer loses at most LONGEST_POLL_GAP, which is 0.5% of its silence. */
#define WATCH_FOR (100 * GSH_MILLISECOND)
#define SHORTEST_REST (50 * GSH_MICROSECOND) /* from that watch, when others want the core */
#define LONGEST_REST (50 * GSH_MILLISECOND)
#define HOLD (100 * GSH_MICROSECOND) /* how long a run keeps its messages back */
#define CHEAPEST_SEND 300            /* nanoseconds */
/* Some transports give up on a peer that never acknowledges, so idle workers get a turn too. */
#define IDLE_WORKER_GAP GSH_SECOND
enum { LONE_OPERATIONS = 2 }; /* a put and its flag are not a run yet */

static pthread_t thread;
static atomic_bool stopping, asleep, serves_gpu;
static _Atomic uint64_t caller_polled; /* when one last polled the main worker */
static atomic_int workers_used;        /* one more than the highest that has been locked */
static _Thread_local struct gsh_worker *left_unfinished;
static struct {
    uint64_t until, rest_until, rest;
} watch;

static unsigned connection_of(const struct gsh_worker *private_worker)
{
    return (unsigned)(private_worker - gsh_workers);
}

/* No event wakes the thread for a private worker, so only a confirmation shows that it is done. */
static bool is_unfinished(const struct gsh_worker *worker)
{
    if (worker != GSH_MAIN_WORKER)
        return !gsh_dispatch_sent_all(worker) || gsh_origin_busy_routes(connection_of(worker)) > 0;
    return !gsh_dispatch_sent_all(worker) || !gsh_target_idle() || !gsh_proxy_idle();
}

static bool pump(struct gsh_worker *worker)
{
    bool busy = gsh_dispatch_move(worker);
    if (worker != GSH_MAIN_WORKER)
        return busy;
    if (gsh_proxy_serve()) {
        gsh_links_push(worker);
        busy = true;
    }
    gsh_exit_if_requested();
    return busy;
}

static void wake_thread(void)
{
    if (asleep && atomic_exchange(&asleep, false))
        gsh_node_wake(gsh_symmetric.me);
}

static void note_caller_polls(uint64_t now)
{
    atomic_store_explicit(&caller_polled, now, memory_order_relaxed);
}

/* For the program's threads. What they leave undone falls to the progress thread after a while. */
static void release(struct gsh_worker *worker, bool polled)
{
    bool unfinished = is_unfinished(worker), was_due = worker->due != 0;
    /* Sequentially consistent with going to sleep: the thread sees it, or we see it asleep. */
    if (unfinished ? polled || !was_due : was_due)
        worker->due = unfinished ? gsh_wait_now() + HOLD : 0;
    pthread_mutex_unlock(&worker->lock);
    if (unfinished && worker != GSH_MAIN_WORKER)
        left_unfinished = worker;
    /* Polling UCX can undo the arming that the thread sleeps on. */
    if ((unfinished && !was_due) || (polled && worker == GSH_MAIN_WORKER && gsh_network))
        wake_thread();
}

static bool try_to_pump(struct gsh_worker *worker)
{
    if (pthread_mutex_trylock(&worker->lock) != 0)
        return false;
    bool busy = pump(worker);
    worker->run_length = 0;
    release(worker, true);
    return busy;
}

static bool help(bool sleeps)
{
    /* The progress thread wakes on a packet, so it answers sooner than a sleeper would. */
    if (sleeps && !serves_gpu)
        return false;
    struct gsh_worker *own = left_unfinished;
    bool busy = own && own->due && try_to_pump(own);
    /* A kernel must not wait for a sleeper, so that leaves the progress thread on duty. */
    if (!sleeps)
        note_caller_polls(gsh_wait_now());
    return try_to_pump(GSH_MAIN_WORKER) || busy;
}

/* Steps in for a worker's users. */
static bool take_over(struct gsh_worker *worker)
{
    if (pthread_mutex_trylock(&worker->lock) != 0)
        return false;
    if (worker != GSH_MAIN_WORKER)
        gsh_origin_confirm_all(connection_of(worker), NULL);
    bool busy = pump(worker);
    if (!is_unfinished(worker))
        worker->due = 0;
    pthread_mutex_unlock(&worker->lock);
    return busy;
}

static bool progress_private_workers(uint64_t now)
{
    static uint64_t last_round;
    bool busy = false, all = now - last_round >= IDLE_WORKER_GAP;
    last_round = all ? now : last_round;
    for (struct gsh_worker *worker = gsh_workers + 1; worker < gsh_workers + workers_used;
         worker++) {
        uint64_t due = worker->due;
        if (due ? due <= now : all)
            busy |= take_over(worker);
    }
    return busy;
}

static bool any_worker_is_due(void)
{
    for (struct gsh_worker *worker = gsh_workers; worker < gsh_workers + workers_used; worker++)
        if (worker->due)
            return true;
    return false;
}

/* Called with the main worker's lock, which it releases. */
static void sleep_until_needed(uint64_t idle_for)
{
    struct pollfd events[] = {{gsh_node.doorbell, POLLIN, 0}, {-1, POLLIN, 0}};
    if (gsh_network)
        events[1].fd = gsh_network->arm(GSH_MAIN_WORKER->network);
    bool armed = gsh_mailbox_arm() && (!gsh_network || events[1].fd >= 0);
    asleep = armed;
    /* Kernels cannot wake it, and neither can a mailbox that gets room. */
    bool must_poll = serves_gpu || is_unfinished(GSH_MAIN_WORKER) || any_worker_is_due();
    struct timespec gap = {0, (long)gsh_min(idle_for / 8, LONGEST_POLL_GAP)};
    struct timespec long_gap = {IDLE_WORKER_GAP / GSH_SECOND, 0};
    const struct timespec *limit = must_poll ? &gap : workers_used > 1 ? &long_gap : NULL;
    pthread_mutex_unlock(&GSH_MAIN_WORKER->lock);
    if (!armed)
        gsh_wait_yield(gsh_wait_now());
    else if (ppoll(events, GSH_COUNT_OF(events), limit, NULL) > 0 && events[0].revents)
        gsh_node_clear_doorbell();
    asleep = false;
}

/* Whether a kernel may be waiting for this thread, and a core seems to be free. */
static bool keeps_watch(uint64_t now)
{
    if (gsh_proxy_heard_from_kernel() || !gsh_proxy_idle())
        watch.until = now + WATCH_FOR;
    return (now < watch.until || !gsh_inbox_idle()) && now >= watch.rest_until;
}

/* Rests for longer each time that the core is wanted again soon, and for several times as long as
 * the offer kept this thread from its work. */
static void offer_core(uint64_t now)
{
    if (!gsh_wait_core_is_wanted())
        return;
    uint64_t back = gsh_wait_now();
    bool again = now < watch.rest_until + LONGEST_REST / 10;
    uint64_t rest = again ? gsh_max(2 * watch.rest, 8 * (back - now)) + SHORTEST_REST : 0;
    watch.rest = gsh_min(rest, LONGEST_REST);
    watch.rest_until = back + watch.rest;
}

static void *serve(void *unused)
{
    (void)unused;
    struct gsh_worker *worker = GSH_MAIN_WORKER;
    for (uint64_t last_busy = 0, on_duty = gsh_wait_now(); !stopping;) {
        uint64_t now = gsh_wait_now(), due = worker->due;
        bool busy = progress_private_workers(now);
        /* A waiting caller does the work with less delay, and needs the core. Each look costs it
         * microseconds, so they get rarer the longer it goes on. */
        if (now < atomic_load_explicit(&caller_polled, memory_order_relaxed) + NAP) {
            if (due && due <= now)
                take_over(worker);
            gsh_wait_sleep(gsh_min(NAP + (now - on_duty) / 8, LONGEST_NAP));
            continue;
        }
        on_duty = now;
        pthread_mutex_lock(&worker->lock);
        busy |= pump(worker);
        if (due && !is_unfinished(worker))
            worker->due = 0;
        now = gsh_wait_now();
        if (busy)
            last_busy = now;
        bool is_idle = now - last_busy > SPIN_FOR;
        if (is_idle && !keeps_watch(now)) {
            sleep_until_needed(now - last_busy);
            continue;
        }
        pthread_mutex_unlock(&worker->lock);
        if (is_idle)
            offer_core(now);
        else if (!busy)
            gsh_wait_yield(now);
    }
    return NULL;
}

void gsh_progress_open(const char *call)
{
    gsh_dispatch_open(call);
    stopping = false;
    workers_used = 1;
    thread = gsh_thread_start("gshmem-progress", serve, NULL);
    gsh_wait_set_progress(gsh_network ? help : NULL);
}

void gsh_progress_attach_gpu(struct gshmemi_pinned *pinned, const char *call_names)
{
    gsh_progress_lock(GSH_MAIN_WORKER);
    gsh_inbox_open(pinned);
    gsh_proxy_open(pinned, call_names);
    serves_gpu = gsh_slow_path_used = true;
    gsh_progress_unlock(GSH_MAIN_WORKER, GSH_AT_ONCE);
    wake_thread();
    gsh_wait_set_progress(help);
}

static bool poll_network(bool sleeps)
{
    (void)sleeps;
    bool busy = false;
    for (struct gsh_worker *worker = gsh_workers; worker < gsh_workers + workers_used; worker++)
        busy |= worker->network && gsh_network->progress(worker->network);
    return busy;
}

/* Closing an endpoint needs the peer's progress too. */
static void disconnect(const char *call)
{
    gsh_wait_set_progress(poll_network);
    for (struct gsh_worker *worker = gsh_workers; worker < gsh_workers + workers_used; worker++)
        if (worker->network)
            gsh_network->disconnect(worker->network);
    for (struct gsh_worker *worker = gsh_workers; worker < gsh_workers + workers_used; worker++)
        for (struct gsh_wait wait = {0}; worker->network && !gsh_network->idle(worker->network);)
            if (gsh_wait_pause(&wait))
                gsh_wait_report(call, "UCX to close its connections");
    gsh_bootstrap_barrier(call);
    gsh_wait_set_progress(NULL);
}

void gsh_progress_close(const char *call)
{
    /* Until every PE has left the last barrier, its flags may still need this one's progress. */
    if (gsh_network)
        gsh_bootstrap_barrier(call);
    gsh_wait_set_progress(NULL);
    stopping = true;
    gsh_node_wake(gsh_symmetric.me);
    pthread_join(thread, NULL);
    gsh_proxy_close();
    gsh_inbox_close();
    serves_gpu = gsh_slow_path_used = false;
    if (gsh_network)
        disconnect(call);
    gsh_dispatch_close();
    gsh_stats_report(gsh_symmetric.me);
}

void gsh_progress_lock(struct gsh_worker *worker)
{
    for (int needed = (int)(worker - gsh_workers) + 1, used = workers_used; used < needed;)
        if (atomic_compare_exchange_weak(&workers_used, &used, needed))
            break;
    pthread_mutex_lock(&worker->lock);
}

/* Holding back pays when the next operation comes sooner than a packet can be sent. A thread that
 * holds messages back takes over the progress thread's work, which keeps that off its core. */
static bool send_unless_in_a_run(struct gsh_worker *worker)
{
    uint64_t now = gsh_wait_now();
    bool follows = now - worker->last_operation < gsh_max(worker->send_cost, CHEAPEST_SEND);
    worker->run_length =
        follows ? (unsigned)gsh_min(worker->run_length + 1, LONE_OPERATIONS + 1) : 1;
    worker->last_operation = now;
    bool in_run = worker->run_length > LONE_OPERATIONS;
    if (in_run && worker == GSH_MAIN_WORKER)
        note_caller_polls(now);
    if (in_run && now - worker->last_send < HOLD)
        return false;
    if (in_run)
        pump(worker);
    else
        gsh_links_push(worker);
    worker->last_operation = worker->last_send = gsh_wait_now();
    if (!in_run)
        worker->send_cost = gsh_min(worker->last_send - now, HOLD / 10);
    return in_run;
}

void gsh_progress_unlock(struct gsh_worker *worker, enum gsh_departure departure)
{
    if (departure == GSH_WITH_THE_NEXT) {
        pthread_mutex_unlock(&worker->lock);
    } else if (departure == GSH_UNLESS_IN_A_RUN) {
        release(worker, send_unless_in_a_run(worker));
    } else {
        gsh_links_push(worker);
        release(worker, false);
    }
}

void gsh_progress_end_job(int status)
{
    gsh_progress_lock(GSH_MAIN_WORKER);
    gsh_exit_tell_all(status);
}

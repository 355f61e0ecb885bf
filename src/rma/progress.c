#include "rma/progress.h"

#include <poll.h>

#include "base/thread.h"
#include "base/wait.h"
#include "bootstrap/bootstrap.h"
#include "heap/node.h"
#include "rma/dispatch.h"
#include "rma/exit.h"
#include "rma/inbox.h"
#include "rma/mailbox.h"
#include "rma/network.h"
#include "rma/origin.h"
#include "rma/proxy.h"
#include "rma/target.h"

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
/* Some transports give up on a peer that never acknowledges, so idle ports get a turn too. */
#define IDLE_PORT_GAP GSH_SECOND
enum { LONE_OPERATIONS = 2 }; /* a put and its flag are not a run yet */

static pthread_t thread;
static atomic_bool stopping, asleep, serves_gpu;
static _Atomic uint64_t caller_polled; /* when one last polled the main port */
static atomic_int ports_used;          /* one more than the highest that has been locked */
static _Thread_local struct gsh_port *left_unfinished;
static struct {
    uint64_t until, rest_until, rest;
} watch;

static unsigned channel_of(const struct gsh_port *private_port)
{
    return (unsigned)(private_port - gsh_ports);
}

/* No event wakes the thread for a private port, so only a confirmation shows that it is done. */
static bool is_unfinished(const struct gsh_port *port)
{
    if (port != GSH_MAIN_PORT)
        return !gsh_dispatch_sent_all(port) || gsh_origin_busy_routes(channel_of(port)) > 0;
    return !gsh_dispatch_sent_all(port) || !gsh_target_idle() || !gsh_proxy_idle();
}

static bool pump(struct gsh_port *port)
{
    bool busy = gsh_dispatch_move(port);
    if (port != GSH_MAIN_PORT)
        return busy;
    if (gsh_proxy_serve()) {
        gsh_links_push(port);
        busy = true;
    }
    gsh_exit_if_requested();
    return busy;
}

static void wake_thread(void)
{
    if (asleep && atomic_exchange(&asleep, false))
        gsh_node_ring(gsh_symmetric.me);
}

static void note_caller_polls(uint64_t now)
{
    atomic_store_explicit(&caller_polled, now, memory_order_relaxed);
}

/* For the program's threads. What they leave undone falls to the progress thread after a while. */
static void release(struct gsh_port *port, bool polled)
{
    bool unfinished = is_unfinished(port), was_due = port->due != 0;
    /* Sequentially consistent with going to sleep: the thread sees it, or we see it asleep. */
    if (unfinished ? polled || !was_due : was_due)
        port->due = unfinished ? gsh_wait_now() + HOLD : 0;
    pthread_mutex_unlock(&port->lock);
    if (unfinished && port != GSH_MAIN_PORT)
        left_unfinished = port;
    /* Polling UCX can undo the arming that the thread sleeps on. */
    if ((unfinished && !was_due) || (polled && port == GSH_MAIN_PORT && gsh_network))
        wake_thread();
}

static bool try_to_pump(struct gsh_port *port)
{
    if (pthread_mutex_trylock(&port->lock) != 0)
        return false;
    bool busy = pump(port);
    port->run_length = 0;
    release(port, true);
    return busy;
}

static bool help(bool sleeps)
{
    /* The progress thread wakes on a packet, so it answers sooner than a sleeper would. */
    if (sleeps && !serves_gpu)
        return false;
    struct gsh_port *own = left_unfinished;
    bool busy = own && own->due && try_to_pump(own);
    /* A kernel must not wait for a sleeper, so that leaves the progress thread on duty. */
    if (!sleeps)
        note_caller_polls(gsh_wait_now());
    return try_to_pump(GSH_MAIN_PORT) || busy;
}

/* Steps in for a port's users. */
static bool attend(struct gsh_port *port)
{
    if (pthread_mutex_trylock(&port->lock) != 0)
        return false;
    if (port != GSH_MAIN_PORT)
        gsh_origin_confirm_all(channel_of(port), NULL);
    bool busy = pump(port);
    if (!is_unfinished(port))
        port->due = 0;
    pthread_mutex_unlock(&port->lock);
    return busy;
}

static bool attend_private_ports(uint64_t now)
{
    static uint64_t last_round;
    bool busy = false, all = now - last_round >= IDLE_PORT_GAP;
    last_round = all ? now : last_round;
    for (struct gsh_port *port = gsh_ports + 1; port < gsh_ports + ports_used; port++) {
        uint64_t due = port->due;
        if (due ? due <= now : all)
            busy |= attend(port);
    }
    return busy;
}

static bool any_port_is_due(void)
{
    for (struct gsh_port *port = gsh_ports; port < gsh_ports + ports_used; port++)
        if (port->due)
            return true;
    return false;
}

/* Called with the main port's lock, which it releases. */
static void sleep_until_needed(uint64_t idle_for)
{
    struct pollfd events[] = {{gsh_node.doorbell, POLLIN, 0}, {-1, POLLIN, 0}};
    if (gsh_network)
        events[1].fd = gsh_network->arm(GSH_MAIN_PORT->worker);
    bool armed = gsh_mailbox_arm() && (!gsh_network || events[1].fd >= 0);
    asleep = armed;
    /* Kernels cannot ring, and neither can a mailbox that gets room. */
    bool must_poll = serves_gpu || is_unfinished(GSH_MAIN_PORT) || any_port_is_due();
    struct timespec gap = {0, (long)gsh_min(idle_for / 8, LONGEST_POLL_GAP)};
    struct timespec long_gap = {IDLE_PORT_GAP / GSH_SECOND, 0};
    const struct timespec *limit = must_poll ? &gap : ports_used > 1 ? &long_gap : NULL;
    pthread_mutex_unlock(&GSH_MAIN_PORT->lock);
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
    struct gsh_port *port = GSH_MAIN_PORT;
    for (uint64_t last_busy = 0, on_duty = gsh_wait_now(); !stopping;) {
        uint64_t now = gsh_wait_now(), due = port->due;
        bool busy = attend_private_ports(now);
        /* A waiting caller does the work with less delay, and needs the core. Each look costs it
         * microseconds, so they get rarer the longer it goes on. */
        if (now < atomic_load_explicit(&caller_polled, memory_order_relaxed) + NAP) {
            if (due && due <= now)
                attend(port);
            gsh_wait_sleep(gsh_min(NAP + (now - on_duty) / 8, LONGEST_NAP));
            continue;
        }
        on_duty = now;
        pthread_mutex_lock(&port->lock);
        busy |= pump(port);
        if (due && !is_unfinished(port))
            port->due = 0;
        now = gsh_wait_now();
        if (busy)
            last_busy = now;
        bool is_idle = now - last_busy > SPIN_FOR;
        if (is_idle && !keeps_watch(now)) {
            sleep_until_needed(now - last_busy);
            continue;
        }
        pthread_mutex_unlock(&port->lock);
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
    ports_used = 1;
    thread = gsh_thread_start("gshmem-progress", serve);
    gsh_wait_set_helper(gsh_network ? help : NULL);
}

void gsh_progress_attach_gpu(struct gshmemi_pinned *pinned, const char *call_names)
{
    gsh_progress_lock(GSH_MAIN_PORT);
    gsh_inbox_open(pinned);
    gsh_proxy_open(pinned, call_names);
    serves_gpu = gsh_slow_path_used = true;
    gsh_progress_unlock(GSH_MAIN_PORT, GSH_AT_ONCE);
    wake_thread();
    gsh_wait_set_helper(help);
}

static bool poll_network(bool sleeps)
{
    (void)sleeps;
    bool busy = false;
    for (struct gsh_port *port = gsh_ports; port < gsh_ports + ports_used; port++)
        busy |= port->worker && gsh_network->progress(port->worker);
    return busy;
}

/* Closing an endpoint needs the peer's progress too. */
static void disconnect(const char *call)
{
    gsh_wait_set_helper(poll_network);
    for (struct gsh_port *port = gsh_ports; port < gsh_ports + ports_used; port++)
        if (port->worker)
            gsh_network->disconnect(port->worker);
    for (struct gsh_port *port = gsh_ports; port < gsh_ports + ports_used; port++)
        for (struct gsh_wait wait = {0}; port->worker && !gsh_network->idle(port->worker);)
            if (gsh_wait_pause(&wait))
                gsh_wait_report(call, "UCX to close its connections");
    gsh_bootstrap_barrier(call);
    gsh_wait_set_helper(NULL);
}

void gsh_progress_close(const char *call)
{
    /* Until every PE has left the last barrier, its flags may still need this one's progress. */
    if (gsh_network)
        gsh_bootstrap_barrier(call);
    gsh_wait_set_helper(NULL);
    stopping = true;
    gsh_node_ring(gsh_symmetric.me);
    pthread_join(thread, NULL);
    gsh_proxy_close();
    gsh_inbox_close();
    serves_gpu = gsh_slow_path_used = false;
    if (gsh_network)
        disconnect(call);
    gsh_dispatch_close();
    gsh_stats_report(gsh_symmetric.me);
}

void gsh_progress_lock(struct gsh_port *port)
{
    for (int needed = (int)(port - gsh_ports) + 1, used = ports_used; used < needed;)
        if (atomic_compare_exchange_weak(&ports_used, &used, needed))
            break;
    pthread_mutex_lock(&port->lock);
}

/* Holding back pays when the next operation comes sooner than a packet can be sent. A thread that
 * holds messages back takes over the progress thread's work, which keeps that off its core. */
static bool send_unless_in_a_run(struct gsh_port *port)
{
    uint64_t now = gsh_wait_now();
    bool follows = now - port->last_operation < gsh_max(port->send_cost, CHEAPEST_SEND);
    port->run_length = follows ? (unsigned)gsh_min(port->run_length + 1, LONE_OPERATIONS + 1) : 1;
    port->last_operation = now;
    bool in_run = port->run_length > LONE_OPERATIONS;
    if (in_run && port == GSH_MAIN_PORT)
        note_caller_polls(now);
    if (in_run && now - port->last_send < HOLD)
        return false;
    if (in_run)
        pump(port);
    else
        gsh_links_push(port);
    port->last_operation = port->last_send = gsh_wait_now();
    if (!in_run)
        port->send_cost = gsh_min(port->last_send - now, HOLD / 10);
    return in_run;
}

void gsh_progress_unlock(struct gsh_port *port, enum gsh_departure departure)
{
    if (departure == GSH_WITH_THE_NEXT) {
        pthread_mutex_unlock(&port->lock);
    } else if (departure == GSH_UNLESS_IN_A_RUN) {
        release(port, send_unless_in_a_run(port));
    } else {
        gsh_links_push(port);
        release(port, false);
    }
}

void gsh_progress_end_job(int status)
{
    gsh_progress_lock(GSH_MAIN_PORT);
    gsh_exit_tell_all(status);
}

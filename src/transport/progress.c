#include "transport/progress.h"

#include <poll.h>

#include "base/stats.h"
#include "base/thread.h"
#include "base/wait.h"
#include "bootstrap/bootstrap.h"
#include "gpu/inbox.h"
#include "heap/node.h"
#include "transport/dispatch.h"
#include "transport/exit.h"
#include "transport/network.h"
#include "transport/origin.h"
#include "transport/target.h"

#define SPIN_FOR (100 * GSH_MICROSECOND)
#define NAP (200 * GSH_MICROSECOND)
#define LONGEST_NAP GSH_MILLISECOND
#define CALLERS_GAP (10 * GSH_MICROSECOND) /* between the polls of one that waits */
/* Longer than the progress thread keeps a caller from its core, to answer one request. */
#define LONG_ABSENCE (100 * GSH_MICROSECOND)
#define LONGEST_POLL_GAP (500 * GSH_MICROSECOND)
/* Kernels cannot wake the thread, so it stays awake this long after any sign of one. A kernel that
 * is silent for longer loses at most LONGEST_POLL_GAP, which is 0.5% of its silence. */
#define KERNEL_SPIN (100 * GSH_MILLISECOND)
#define SHORTEST_REST (50 * GSH_MICROSECOND) /* from that spinning, when others want the core */
#define LONGEST_REST (50 * GSH_MILLISECOND)
#define LONGEST_SLEEP (100 * GSH_MILLISECOND) /* since some networks raise no events */
/* How long a burst keeps its messages back: at least, at most, and in a batch that was asked for.
 */
#define HOLD (100 * GSH_MICROSECOND)
#define LONGEST_HOLD (5 * GSH_MILLISECOND)
#define BATCH_HOLD (50 * GSH_MILLISECOND)
#define CHEAPEST_SEND 300 /* nanoseconds */
/* Some transports give up on a peer that never acknowledges, so idle workers get a turn too. */
#define IDLE_WORKER_GAP GSH_SECOND
#define LOCK_TURN (100 * GSH_MILLISECOND) /* between looks at the gate and the timeout */
enum {
    LONE_OPERATIONS = 2, /* a put and its flag are not a burst yet */
    LONG_BURST = 16,
    HOLDS_PER_SEND = 8, /* so that sending takes a small part of a burst's time */
    MISSES_TO_POLL = 2,
    NEEDLESS_WAKE_UPS = 64
};

static pthread_t thread;
static atomic_bool stopping, asleep;
static const struct gsh_progress_client *_Atomic kernels; /* NULL without a GPU */
static _Atomic uint64_t caller_polled; /* when a program's thread last polled the main worker */
static atomic_bool stood_in;           /* the progress thread has answered a request since then */
static atomic_int wake_ups;            /* naps that an event may still cut short */
static _Thread_local struct gsh_worker *left_unfinished;
static struct {
    uint64_t until, rest_until, rest;
} kernel_spin;

/* Whether a worker needs further polls. A private one has only the connection of its own number.
 * No event wakes the thread for it, so only a confirmation shows that it is done. */
static bool is_unfinished(const struct gsh_worker *worker)
{
    if (!gsh_worker_sent_all(worker))
        return true;
    return worker == GSH_MAIN_WORKER ? !gsh_target_idle() || (kernels && !kernels->idle())
                                     : gsh_origin_busy_routes((unsigned)(worker - gsh_workers)) > 0;
}

static bool make_progress(struct gsh_worker *worker)
{
    gsh_error_check_job(NULL); /* whoever failed may have left the worker in any state */
    bool busy = gsh_dispatch_move(worker);
    if (worker != GSH_MAIN_WORKER)
        return busy;
    if (kernels && kernels->serve()) {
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

/* For the program's threads. What they leave undone falls to the progress thread after a while. */
static void release(struct gsh_worker *worker, bool polled)
{
    bool unfinished = is_unfinished(worker), was_due = worker->due != 0;
    /* Sequentially consistent with going to sleep: the thread sees it, or we see it asleep. */
    if (unfinished ? polled || !was_due : was_due)
        worker->due = unfinished ? gsh_wait_now() + 2 * HOLD : 0;
    gsh_unlock(&worker->lock);
    if (unfinished && worker != GSH_MAIN_WORKER)
        left_unfinished = worker;
    /* Polling UCX can undo the arming that the thread sleeps on. */
    if ((unfinished && !was_due) || (polled && worker == GSH_MAIN_WORKER && gsh_network))
        wake_thread();
}

static bool try_progress(struct gsh_worker *worker)
{
    if (!gsh_try_lock(&worker->lock))
        return false;
    bool busy = make_progress(worker);
    worker->burst_length = 0;
    release(worker, true);
    return busy;
}

/* Only the caller can tell whether it had left, or had just lost its core to the progress thread.
 * Taking the second for the first would keep that thread waking at every packet. */
static void note_callers_poll(uint64_t now, bool may_have_left)
{
    if (stood_in && atomic_exchange(&stood_in, false) && may_have_left &&
        now > caller_polled + LONG_ABSENCE)
        wake_ups = NEEDLESS_WAKE_UPS;
    atomic_store_explicit(&caller_polled, now, memory_order_relaxed);
}

static bool progress_while_waiting(enum gsh_wait_phase phase)
{
    bool sleeps = phase == GSH_WAIT_SLEEPS;
    /* The progress thread wakes on a packet, so it answers sooner than a sleeper would. */
    if (sleeps && !kernels)
        return false;
    struct gsh_worker *own = left_unfinished;
    bool busy = own && own->due && try_progress(own);
    /* Kernels must not wait out this thread's sleep, so the progress thread then stays on duty. */
    if (!sleeps)
        note_callers_poll(gsh_wait_now(), phase == GSH_WAIT_BEGINS);
    return try_progress(GSH_MAIN_WORKER) || busy;
}

/* For the progress thread: finishes what the program's threads have left on a worker. */
static bool take_over(struct gsh_worker *worker)
{
    if (!gsh_try_lock(&worker->lock))
        return false;
    if (worker != GSH_MAIN_WORKER)
        gsh_origin_confirm_all((unsigned)(worker - gsh_workers), false, NULL);
    bool busy = make_progress(worker);
    if (!is_unfinished(worker))
        worker->due = 0;
    gsh_unlock(&worker->lock);
    return busy;
}

static bool take_over_private_workers(uint64_t now)
{
    static uint64_t last_round;
    bool busy = false, all = now - last_round >= IDLE_WORKER_GAP;
    last_round = all ? now : last_round;
    for (unsigned i = 1; i < gsh_workers_used; i++) {
        uint64_t due = gsh_workers[i].due;
        if (due ? due <= now : all)
            busy |= take_over(&gsh_workers[i]);
    }
    return busy;
}

/* Asks the main worker's interfaces for events. False if one of them may have work now. */
static bool arm(struct pollfd events[GSH_IFACES])
{
    bool armed = true;
    for (int i = 0; i < GSH_IFACES; i++) {
        struct gsh_iface *iface = &GSH_MAIN_WORKER->ifaces[i];
        events[i] =
            (struct pollfd){iface->transport ? iface->transport->arm(iface) : -1, POLLIN, 0};
        armed &= !iface->transport || events[i].fd >= 0;
    }
    return armed;
}

/* Returns whether an event came in time. `nanoseconds` is less than a second, or 0 for no limit. */
static bool await_event(struct pollfd events[GSH_IFACES], uint64_t nanoseconds)
{
    struct timespec limit = {0, (long)nanoseconds};
    if (ppoll(events, GSH_IFACES, nanoseconds ? &limit : NULL, NULL) <= 0)
        return false;
    if (events[GSH_IFACE_SHM].revents)
        gsh_node_clear_doorbell();
    return true;
}

/* Called with the main worker's lock, which it releases. */
static void sleep_until_needed(uint64_t idle_for)
{
    static int misses; /* sleeps in a row after which there was work, but no event */
    struct pollfd events[GSH_IFACES];
    bool armed = arm(events);
    asleep = armed;
    /* Kernels raise no event, and neither does a peer's mailbox that gets room. */
    bool must_poll = kernels || is_unfinished(GSH_MAIN_WORKER);
    for (unsigned i = 0; i < gsh_workers_used; i++)
        must_poll |= gsh_workers[i].due != 0;
    uint64_t limit = must_poll || misses == MISSES_TO_POLL ? gsh_min(idle_for / 8, LONGEST_POLL_GAP)
                     : gsh_network || gsh_workers_used > 1 ? LONGEST_SLEEP
                                                           : 0;
    gsh_unlock(&GSH_MAIN_WORKER->lock);
    bool woken = armed && await_event(events, limit);
    asleep = false;
    if (!armed)
        gsh_wait_yield(gsh_wait_now());
    else if (woken && events[GSH_IFACE_NETWORK].revents)
        misses = 0;
    else if (!woken && limit == LONGEST_SLEEP && take_over(GSH_MAIN_WORKER))
        misses++;
}

/* With the main worker's lock. A reply shows that some PE has been waiting for this thread. */
static bool take_over_from_caller(void)
{
    unsigned replies = gsh_target_replies();
    bool busy = make_progress(GSH_MAIN_WORKER);
    if (gsh_target_replies() != replies)
        stood_in = true;
    return busy;
}

/* While a waiting caller polls. It needs the core, and each wake-up here costs it microseconds. But
 * nothing tells when it leaves, and a request that comes then has to wait for the end of the nap.
 * So once that has happened, naps end at each event, until many in a row have been the caller's. */
static void nap(uint64_t nanoseconds)
{
    struct gsh_worker *worker = GSH_MAIN_WORKER;
    struct pollfd events[GSH_IFACES];
    if (wake_ups == 0) {
        gsh_wait_sleep(nanoseconds);
        return;
    }
    gsh_lock(&worker->lock);
    bool armed = arm(events);
    gsh_unlock(&worker->lock);
    if (armed && !await_event(events, nanoseconds))
        return;
    bool has_left = gsh_wait_now() - caller_polled > CALLERS_GAP;
    if (!has_left)
        gsh_wait_sleep(CALLERS_GAP);
    wake_ups--;
    if (gsh_wait_now() - caller_polled > CALLERS_GAP && gsh_try_lock(&worker->lock)) {
        take_over_from_caller();
        gsh_unlock(&worker->lock);
    }
}

/* Whether a kernel may be waiting for this thread, and a core seems to be free. */
static bool spins_for_kernels(uint64_t now)
{
    if (kernels && (kernels->heard_from_kernel() || !kernels->idle()))
        kernel_spin.until = now + KERNEL_SPIN;
    return (now < kernel_spin.until || !gsh_inbox_idle()) && now >= kernel_spin.rest_until;
}

/* Yields, and if another thread took the core, backs off from spinning: exponentially, and for at
 * least eight times as long as that thread ran. */
static void offer_core(uint64_t now)
{
    if (!gsh_wait_core_is_wanted())
        return;
    uint64_t back = gsh_wait_now();
    bool again = now < kernel_spin.rest_until + LONGEST_REST / 10;
    uint64_t rest = again ? gsh_max(2 * kernel_spin.rest, 8 * (back - now)) + SHORTEST_REST : 0;
    kernel_spin.rest = gsh_min(rest, LONGEST_REST);
    kernel_spin.rest_until = back + kernel_spin.rest;
}

/* Spins while there is traffic, then sleeps until an event. */
static void *serve(void *unused)
{
    (void)unused;
    struct gsh_worker *worker = GSH_MAIN_WORKER;
    bool has_napped = false;
    for (uint64_t last_busy = 0, on_duty = gsh_wait_now(); !stopping;) {
        uint64_t now = gsh_wait_now(), due = worker->due;
        bool busy = take_over_private_workers(now);
        if (now < atomic_load_explicit(&caller_polled, memory_order_relaxed) + NAP) {
            if (due && due <= now)
                take_over(worker);
            /* What raises no event must not wait out a long nap after a short wait. */
            nap(kernels || due ? gsh_min(NAP + (now - on_duty) / 8, LONGEST_NAP) : LONGEST_NAP);
            has_napped = true;
            continue;
        }
        on_duty = now;
        gsh_lock(&worker->lock);
        busy |= has_napped ? take_over_from_caller() : make_progress(worker);
        has_napped = false;
        if (due && !is_unfinished(worker))
            worker->due = 0;
        now = gsh_wait_now();
        if (busy)
            last_busy = now;
        bool is_idle = now - last_busy > SPIN_FOR;
        if (is_idle && !spins_for_kernels(now)) {
            sleep_until_needed(now - last_busy);
            continue;
        }
        gsh_unlock(&worker->lock);
        if (is_idle)
            offer_core(now);
        else if (!busy)
            gsh_wait_yield(now);
    }
    return NULL;
}

void gsh_progress_open(const char *call, gsh_gpu_attacher *attach_gpu)
{
    gsh_dispatch_open(call, attach_gpu);
    stopping = false;
    thread = gsh_thread_start("gshmem-progress", serve, NULL);
    gsh_wait_set_progress(gsh_network ? progress_while_waiting : NULL);
}

void gsh_progress_attach_gpu(struct gshmemi_pinned *pinned,
                             const struct gsh_progress_client *client)
{
    gsh_progress_lock(GSH_MAIN_WORKER);
    gsh_inbox_open(pinned);
    kernels = client;
    const uint32_t *unused = &gsh_unused;
    atomic_compare_exchange_strong(&gsh_slow_path_used, &unused, &pinned->fifos_used.value);
    gsh_progress_unlock(GSH_MAIN_WORKER, GSH_URGENT);
    wake_thread();
    gsh_wait_set_progress(progress_while_waiting);
}

void gsh_progress_stop(void)
{
    gsh_wait_set_progress(NULL);
    if (atomic_exchange(&stopping, true))
        return;
    gsh_node_wake(gsh_symmetric.me);
    pthread_join(thread, NULL);
}

void gsh_progress_abandon(void)
{
    gsh_inbox_close();
    kernels = NULL;
    gsh_slow_path_used = &gsh_unused;
    gsh_dispatch_abandon();
}

void gsh_progress_close(const char *call, bool seal)
{
    /* Until every PE has left the last barrier, its flags may still need this one's progress. */
    if (gsh_network)
        gsh_bootstrap_barrier(call);
    gsh_progress_stop();
    for (unsigned i = 0; seal && i < gsh_workers_used; i++)
        pthread_mutex_lock(&gsh_workers[i].lock); /* for good */
    /* The inbox's thread may be stuck in CUDA, behind a kernel that never ends. */
    if (!seal)
        gsh_inbox_close();
    kernels = NULL;
    gsh_slow_path_used = &gsh_unused;
    gsh_dispatch_close(call);
    gsh_stats_report(gsh_symmetric.me);
}

static bool lock_soon(struct gsh_worker *worker)
{
    return gsh_lock_within(&worker->lock, LOCK_TURN);
}

void gsh_progress_lock(struct gsh_worker *worker)
{
    gsh_wait_pass_gate(true);
    if (GSH_LIKELY(gsh_try_lock(&worker->lock)))
        return;
    for (uint64_t turn = 0; !lock_soon(worker); turn++) {
        gsh_wait_pass_gate(true);
        if (turn == gsh_wait_timeout() / LOCK_TURN)
            gsh_wait_report(NULL, "another gshmem call of this PE to go on; has a signal handler "
                                  "interrupted one?");
    }
}

/* Message aggregation, in the manner of Nagle's algorithm. A lone operation leaves at once. In a
 * burst, where each follows the last sooner than a packet can be sent, they are held and share
 * packets: the more peers there are, the longer. The burst's thread also polls meanwhile, which
 * keeps the progress thread off its core. Returns whether it polled. */
static bool send_unless_in_burst(struct gsh_worker *worker)
{
    uint64_t now = gsh_wait_now();
    bool follows = now - worker->last_operation < gsh_max(worker->send_cost, CHEAPEST_SEND);
    /* One gap, as when the thread has lost its core, does not end a long burst. */
    worker->burst_length = follows ? (unsigned)gsh_min(worker->burst_length + 1, LONG_BURST)
                           : worker->burst_length == LONG_BURST ? LONE_OPERATIONS + 1
                                                                : 1;
    worker->last_operation = now;
    if (worker->burst_length <= LONE_OPERATIONS && worker->batching_contexts == 0) {
        gsh_links_push(worker);
        worker->last_operation = worker->last_poll = worker->last_send = gsh_wait_now();
        worker->send_cost = gsh_min(worker->last_send - now, HOLD / 10);
        return false;
    }
    if (worker == GSH_MAIN_WORKER)
        note_callers_poll(now, true);
    if (now - worker->last_poll < HOLD)
        return false;
    if (now - worker->last_send >= (worker->batching_contexts > 0 ? BATCH_HOLD : worker->hold)) {
        gsh_links_push(worker);
        worker->last_send = gsh_wait_now();
        worker->hold = gsh_min(HOLDS_PER_SEND * (worker->last_send - now), LONGEST_HOLD);
    }
    worker->holds_requests = true;
    make_progress(worker);
    worker->holds_requests = false;
    worker->last_operation = worker->last_poll = gsh_wait_now();
    return true;
}

void gsh_progress_unlock(struct gsh_worker *worker, enum gsh_urgency urgency)
{
    if (urgency == GSH_MORE_FOLLOWS || urgency == GSH_OVERLAPPED) {
        gsh_unlock(&worker->lock);
    } else if (urgency == GSH_URGENT) {
        gsh_links_push(worker);
        release(worker, false);
    } else {
        release(worker, send_unless_in_burst(worker));
    }
}

bool gsh_progress_end_job(int status, uint64_t nanoseconds)
{
    bool is_locked = false;
    for (uint64_t waited = 0; !is_locked && waited < nanoseconds; waited += LOCK_TURN)
        is_locked = lock_soon(GSH_MAIN_WORKER);
    bool all_agree = is_locked && !stopping && gsh_exit_tell_all(status);
    /* For the exit handlers: nothing more is sent, so a quiet has nothing to wait for. */
    gsh_exit_drops_puts = true;
    gsh_slow_path_used = &gsh_unused;
    return all_agree;
}

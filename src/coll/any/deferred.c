#include "coll/any/deferred.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/wait.h"
#include "coll/any/any.h"
#include "heap/checks.h"
#include "rma/request.h"

struct deferred {
    struct gshmem_req_handle request;
    struct gsh_any any;
    double timeout; /* of the thread that started it */
    struct gsh_mismatch mismatch;
    struct deferred *next;
    bool is_ready; /* it is its team's oldest, and nobody runs it yet */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct deferred *oldest;
static atomic_size_t busy_teams;
static pthread_t *threads;
static size_t thread_count;
static bool stopping;

/* With the lock. The oldest call that is ready, of one team or with NULL of any. */
static struct deferred *take(const struct gsh_group *team)
{
    struct deferred *call = gsh_failure ? NULL : oldest;
    while (call && !(call->is_ready && (!team || call->any.call.group == team)))
        call = call->next;
    if (call)
        call->is_ready = false;
    return call;
}

static void run(struct deferred *call)
{
    struct gsh_group *team = call->any.call.group;
    double own_timeout = gsh_wait_own_timeout;
    if (!gsh_guard || !gsh_guard->has_caller)
        gsh_wait_own_timeout = call->timeout;
    team->call = call->request.call;
    call->mismatch = gsh_any_execute(&call->any);
    gsh_wait_own_timeout = own_timeout;

    gsh_lock(&lock);
    struct deferred **link = &oldest, *follower = call->next;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    while (follower && follower->any.call.group != team)
        follower = follower->next;
    if (follower) {
        follower->is_ready = true;
        pthread_cond_signal(&changed);
    } else {
        gsh_group_release(team);
        busy_teams--;
    }
    call->request.is_done = true;
    gsh_unlock(&lock);
}

static void *serve(void *unused)
{
    for (;;) {
        struct deferred *call = NULL;
        gsh_lock(&lock);
        while (!stopping && !(call = take(NULL)))
            pthread_cond_wait(&changed, &lock);
        gsh_unlock(&lock);
        if (!call)
            return unused;
        run(call);
    }
}

static bool advance(gshmem_req_t request, bool may_block)
{
    if (!may_block || !gsh_try_lock(&lock))
        return false;
    struct deferred *call =
        request->is_done ? NULL : take(((struct deferred *)request)->any.call.group);
    gsh_unlock(&lock);
    if (call)
        run(call);
    return call != NULL;
}

/* The call reports GSHMEM_TIMEOUT by itself, with the members that are late. */
static void report(gshmem_req_t request, const char *call)
{
    if (gsh_wait_own_timeout > 0)
        gsh_wait_report(call, "the other members to finish %s", request->call);
}

static int conclude(gshmem_req_t request)
{
    return gsh_any_conclude(request->call, ((struct deferred *)request)->mismatch);
}

/* With the lock. */
static int enlist(struct deferred *call)
{
    struct gsh_group *team = call->any.call.group;
    call->is_ready = __atomic_load_n(&team->status, __ATOMIC_RELAXED) != GSH_DEFERRED;
    if (call->is_ready) {
        int status = gsh_group_claim(team, call->request.call);
        if (status != 0)
            return status;
        __atomic_store_n(&team->status, GSH_DEFERRED, __ATOMIC_RELAXED);
        busy_teams++;
        pthread_cond_signal(&changed);
    }
    struct deferred **link = &oldest;
    while (*link)
        link = &(*link)->next;
    *link = call;
    if (thread_count < busy_teams) {
        threads = gsh_xrealloc(threads, (thread_count + 1) * sizeof *threads);
        threads[thread_count] = gsh_thread_start("gshmem-requests", serve, NULL);
        thread_count++;
    }
    return 0;
}

int gsh_any_start(struct gsh_any any, gshmem_req_t *request)
{
    static const struct gsh_request_kind kind = {advance, report, conclude};
    int status = gsh_check_local(any.call.name, "request", request);
    if (status != 0)
        return status;
    *request = GSHMEM_REQ_INVALID;
    status = gsh_any_check_on_host(&any);
    if (status != 0)
        return status;
    struct deferred *call = gsh_xmalloc(sizeof *call);
    *call = (struct deferred){{&kind, .call = any.call.name}, any, .timeout = gsh_wait_own_timeout};
    gsh_lock(&lock);
    status = enlist(call);
    gsh_unlock(&lock);
    if (status == 0)
        *request = &call->request;
    else
        free(call);
    return status;
}

/* The calls report their own timeouts. */
void gsh_deferred_drain(void)
{
    for (struct gsh_wait wait = {0}; busy_teams > 0;)
        gsh_wait_pause(&wait);
}

void gsh_deferred_stop(void)
{
    if (thread_count == 0)
        return;
    gsh_lock(&lock);
    stopping = true;
    pthread_cond_broadcast(&changed);
    gsh_unlock(&lock);
    while (thread_count > 0)
        pthread_join(threads[--thread_count], NULL);
    for (struct deferred *call; (call = oldest);) {
        oldest = call->next;
        call->request.is_dropped = true;
        call->request.is_done = true;
    }
    free(threads);
    threads = NULL;
    busy_teams = 0;
    stopping = false;
}

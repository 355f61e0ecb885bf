#include "rma/exchange.h"

#include <semaphore.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/wait.h"
#include "heap/checks.h"

struct exchange {
    struct gshmem_req_handle request;
    struct exchange *next;
    size_t count;
    struct gsh_passage passages[];
};

atomic_int gsh_exchanges_listed;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct exchange *oldest;
/* By PE and direction: the latest pass over the list in which a message got stuck there. */
static uint64_t (*stuck_in)[2], passes;

static pthread_t thread;
static bool has_thread;
static atomic_bool stopping;
static sem_t work;

/* After a receive of the wrong length, the next one would take that message for its own. */
static void skip_followers(struct exchange *exchange, size_t refused)
{
    for (size_t i = refused + 1; i < exchange->count; i++)
        if (exchange->passages[i].pe == exchange->passages[refused].pe)
            exchange->passages[i].is_finished = true;
}

static bool advance_exchange(struct exchange *exchange, bool *is_finished)
{
    bool moved = false;
    *is_finished = true;
    for (size_t i = 0; i < exchange->count; i++) {
        struct gsh_passage *passage = &exchange->passages[i];
        uint64_t *stuck = &stuck_in[passage->pe][passage->sends];
        if (passage->is_finished)
            continue;
        if (*stuck != passes)
            moved |= gsh_pipe_advance(exchange->request.call, passage);
        if (passage->is_refused)
            skip_followers(exchange, i);
        if (!passage->is_finished) {
            *stuck = passes;
            *is_finished = false;
        }
    }
    return moved;
}

static bool advance_all(gshmem_req_t unused, bool may_block)
{
    (void)unused, (void)may_block;
    if (!gsh_try_lock(&lock))
        return false;
    gsh_error_check_job(NULL);
    bool moved = false, is_finished;
    passes++;
    for (struct exchange **link = &oldest, *exchange; (exchange = *link);) {
        moved |= advance_exchange(exchange, &is_finished);
        if (!is_finished) {
            link = &exchange->next;
            continue;
        }
        *link = exchange->next;
        gsh_exchanges_listed--;
        exchange->request.is_done = true;
    }
    gsh_unlock(&lock);
    return moved;
}

/* The first unfinished message of a request, or with NULL the first unfinished send of any. */
static bool find_unfinished(gshmem_req_t request, struct gsh_passage *found)
{
    bool exists = false;
    gsh_lock(&lock);
    for (const struct exchange *exchange = oldest; exchange && !exists; exchange = exchange->next) {
        for (size_t i = 0; i < exchange->count && !exists; i++) {
            *found = exchange->passages[i];
            exists =
                !found->is_finished && (request ? request == &exchange->request : found->sends);
        }
    }
    gsh_unlock(&lock);
    return exists;
}

static void report(gshmem_req_t request, const char *call)
{
    struct gsh_passage passage;
    if (find_unfinished(request, &passage))
        gsh_wait_report(call, "PE %d to %s %zu bytes on the host", passage.pe,
                        passage.sends ? "receive" : "send", passage.bytes);
}

static int conclude(gshmem_req_t request)
{
    const struct exchange *exchange = (const struct exchange *)request;
    for (size_t i = 0; i < exchange->count; i++) {
        const struct gsh_passage *passage = &exchange->passages[i];
        if (passage->is_refused)
            return gsh_pipe_refuse_length(request->call, passage->bytes, passage->done,
                                          passage->pe);
    }
    return 0;
}

static void *serve(void *unused)
{
    for (; !stopping; sem_wait(&work)) {
        for (struct gsh_wait wait = {0}; gsh_exchanges_listed && !stopping;) {
            if (advance_all(NULL, false))
                wait = (struct gsh_wait){0};
            else
                gsh_wait_pause(&wait);
        }
    }
    return unused;
}

static int check_list(const char *call, const char *name, const gshmem_message_t *list,
                      size_t count)
{
    if (count > INT32_MAX)
        return gsh_error(GSHMEM_ERR_INVALID, call, "%zu %s are too many; is the number negative?",
                         count, name);
    int status = count > 0 ? gsh_check_local(call, name, list) : gsh_check_initialized(call);
    for (size_t i = 0; status == 0 && i < count; i++)
        status = gsh_pipe_check(call, list[i].buffer, list[i].bytes, list[i].pe);
    return status;
}

int gsh_exchange_check(const char *call, GSH_EXCHANGE_PARAMETERS)
{
    int status = check_list(call, "sends", sends, send_count);
    return status != 0 ? status : check_list(call, "recvs", receives, receive_count);
}

static int enlist(const char *call, GSH_EXCHANGE_PARAMETERS, gshmem_req_t *request)
{
    static const struct gsh_request_kind kind = {advance_all, report, conclude};
    int status = gsh_exchange_check(call, sends, send_count, receives, receive_count);
    if (status == 0)
        status = gsh_pipes_prepare(call);
    if (status != 0)
        return status;
    size_t count = send_count + receive_count;
    struct exchange *exchange = gsh_xmalloc(sizeof *exchange + count * sizeof *exchange->passages);
    *exchange = (struct exchange){{&kind, .call = call}, .count = count};
    for (size_t i = 0; i < count; i++) {
        gshmem_message_t message = i < send_count ? sends[i] : receives[i - send_count];
        exchange->passages[i] = (struct gsh_passage){message.buffer, message.bytes,
                                                     .pe = message.pe, .sends = i < send_count};
    }
    gsh_lock(&lock);
    if (!stuck_in)
        stuck_in = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof *stuck_in);
    struct exchange **link = &oldest;
    while (*link)
        link = &(*link)->next;
    *link = exchange;
    gsh_exchanges_listed++;
    gsh_unlock(&lock);
    *request = &exchange->request;
    return 0;
}

int gsh_exchange_run(const char *call, GSH_EXCHANGE_PARAMETERS)
{
    gshmem_req_t request;
    int status = enlist(call, sends, send_count, receives, receive_count, &request);
    return status != 0 ? status : gsh_request_wait(call, &request);
}

int gsh_exchange_start(const char *call, GSH_EXCHANGE_PARAMETERS, gshmem_req_t *request)
{
    int status = gsh_check_local(call, "request", request);
    if (status != 0)
        return status;
    *request = GSHMEM_REQ_INVALID;
    status = enlist(call, sends, send_count, receives, receive_count, request);
    if (status != 0)
        return status;
    advance_all(NULL, false);
    if ((*request)->is_done)
        return 0;
    gsh_lock(&lock);
    if (!has_thread) {
        sem_init(&work, 0, 0);
        thread = gsh_thread_start("gshmem-messages", serve, NULL);
        has_thread = true;
    }
    gsh_unlock(&lock);
    sem_post(&work);
    return 0;
}

void gsh_exchange_drain(const char *call)
{
    struct gsh_passage send;
    for (struct gsh_wait wait = {0}; gsh_exchanges_listed && find_unfinished(NULL, &send);)
        if (gsh_wait_pause(&wait))
            report(NULL, call);
}

void gsh_exchange_stop(void)
{
    if (has_thread) {
        stopping = true;
        sem_post(&work);
        pthread_join(thread, NULL);
        stopping = has_thread = false;
    }
    gsh_lock(&lock);
    for (struct exchange *exchange; (exchange = oldest);) {
        oldest = exchange->next;
        exchange->request.is_dropped = true;
        exchange->request.is_done = true;
    }
    gsh_exchanges_listed = 0;
    free(stuck_in);
    stuck_in = NULL;
    gsh_unlock(&lock);
}

/* The bootstrap method for a unique id: one connection to the server (id_wire.h), and a thread that
 * reads it. That thread is how a PE learns of another's death, whatever the program is doing. */
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/thread.h"
#include "base/wait.h"
#include "bootstrap/id_connect.h"
#include "bootstrap/id_server.h"
#include "bootstrap/method.h"
#include "bootstrap/watchdog.h"

/* How long the server may take to answer, once it has had its own timeout. */
#define GRACE (2 * GSH_SECOND)
#define LEAVING_DEADLINE (5 * GSH_SECOND)

#define NEVER UINT64_MAX

enum { ATTEMPTS = 10 };

#define THE_SERVER "the process that made the id"

static struct gsh_job job;
static int server = -1, rounds;
static pthread_t listener;
static atomic_bool joined;
static atomic_bool leaving; /* once set, the end of the connection is no failure */
static sem_t released, answered, hung_up;
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER, asking = PTHREAD_MUTEX_INITIALIZER;

static struct received {
    struct gsh_frame frame;
    char *payload; /* zero-terminated */
} answer;

static bool receive_all(void *buffer, size_t bytes, uint64_t deadline)
{
    for (size_t done = 0; done < bytes;) {
        while (deadline != NEVER && poll(&(struct pollfd){server, POLLIN, 0}, 1, 100) <= 0)
            if (gsh_wait_now() > deadline)
                return false;
        ssize_t got = TEMP_FAILURE_RETRY(recv(server, (char *)buffer + done, bytes - done, 0));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static bool receive(struct received *received, uint64_t deadline)
{
    if (!receive_all(&received->frame, sizeof received->frame, deadline) ||
        received->frame.bytes > GSH_FRAME_MAX_BYTES)
        return false;
    received->payload = gsh_xcalloc(received->frame.bytes + 1, 1);
    if (receive_all(received->payload, received->frame.bytes, deadline))
        return true;
    free(received->payload);
    return false;
}

/* The listener reports a broken connection. */
static void tell(struct gsh_frame frame, const void *payload)
{
    gsh_lock(&sending);
    gsh_wire_send(server, frame, payload);
    gsh_unlock(&sending);
}

static void end_process(int status, const char *reason)
{
    if (!atomic_exchange(&leaving, true))
        gsh_error_job_has_ended(status, reason);
}

static void *listen_to_server(void *unused)
{
    (void)unused;
    for (struct received received; receive(&received, NEVER); free(received.payload)) {
        if (received.frame.kind == GSH_FRAME_RELEASE) {
            sem_post(&released);
        } else if (received.frame.kind == GSH_FRAME_ANSWER) {
            answer = received;
            received.payload = NULL;
            sem_post(&answered);
        } else if (received.frame.kind == GSH_FRAME_EXIT) {
            end_process(received.frame.number, received.payload);
        } else if (received.frame.kind == GSH_FRAME_CLOSING) {
            leaving = true;
        } else {
            end_process(EXIT_FAILURE, "received a malformed message from " THE_SERVER);
        }
    }
    end_process(EXIT_FAILURE,
                THE_SERVER " has died, failed or lost its connection; ending the job");
    sem_post(&hung_up);
    return NULL;
}

/* Makes no progress while it waits, since the caller may hold a worker's lock. */
static struct received ask(struct gsh_frame question, uint64_t timeout)
{
    gsh_lock(&asking);
    tell(question, NULL);
    if (!gsh_semaphore_await_in_job(&answered, timeout)) {
        gsh_wait_report(NULL, THE_SERVER " to answer");
        while (!gsh_semaphore_await_in_job(&answered, timeout))
            continue;
    }
    struct received received = answer;
    gsh_unlock(&asking);
    return received;
}

static void report_absent(const char *call)
{
    char *names = ask((struct gsh_frame){.kind = GSH_FRAME_LIST_ABSENT}, GRACE).payload;
    gsh_wait_report(call, "%s to arrive", names);
    free(names);
}

static int fence(const char *call, const void *data, size_t bytes)
{
    tell((struct gsh_frame){GSH_FRAME_ARRIVE, (uint32_t)bytes, 0, 0}, data);
    gsh_semaphore_wait(&released, !data, report_absent, call);
    return rounds++;
}

static void *lookup(int round, int pe, size_t *bytes)
{
    struct received received =
        ask((struct gsh_frame){GSH_FRAME_FETCH, 0, round, pe}, gsh_wait_timeout());
    *bytes = received.frame.bytes;
    return received.payload;
}

/* Sends BYE or ABORT, and waits for the server to hang up: it may be a thread of this process,
 * which has the other clients to tell first. */
static bool send_last(struct gsh_frame frame, uint64_t timeout)
{
    if (!atomic_exchange(&leaving, true))
        tell(frame, NULL);
    if (!gsh_semaphore_await(&hung_up, timeout))
        return false;
    sem_post(&hung_up);
    return true;
}

static void abort_job(int status)
{
    send_last((struct gsh_frame){GSH_FRAME_ABORT, 0, status, 0}, GRACE);
}

static void report_failure(void)
{
    if (joined && !atomic_exchange(&leaving, true))
        tell((struct gsh_frame){GSH_FRAME_ABORT, 0, EXIT_FAILURE, 0}, NULL);
}

static void hang_up(void)
{
    if (server >= 0)
        close(server);
    server = -1;
}

static void leave(void)
{
    if (!atomic_exchange(&joined, false))
        return;
    if (!send_last((struct gsh_frame){.kind = GSH_FRAME_BYE}, LEAVING_DEADLINE))
        shutdown(server, SHUT_RDWR);
    pthread_join(listener, NULL);
    gsh_lock(&sending);
    hang_up();
    gsh_unlock(&sending);
}

/* A forked child's copy of the socket would keep it open, and hide this process's death. */
static void forget_in_child(void)
{
    joined = false;
    hang_up();
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

/* Takes over the payload if it lists PEs of the job in ascending order, this one among them. */
static bool adopt_local_pes(struct received welcome, int rank, int size)
{
    struct gsh_job found = {.me = rank,
                            .n_pes = size,
                            .local_rank = -1,
                            .local_count = (int)(welcome.frame.bytes / sizeof(int)),
                            .local_pes = (const void *)welcome.payload};
    for (int i = 0, previous = -1; i < found.local_count; previous = found.local_pes[i++]) {
        if (found.local_pes[i] <= previous || found.local_pes[i] >= size)
            return false;
        if (found.local_pes[i] == rank)
            found.local_rank = i;
    }
    if (found.local_rank < 0)
        return false;
    free((void *)job.local_pes);
    job = found;
    return true;
}

/* Leaves the connection open if it returns 0. A server with too many connections drops those that
 * have not spoken yet, so one that closes unanswered is tried again. */
static int say_hello(const char *call, const struct gsh_id *id, const struct gsh_hello *hello,
                     struct received *reply)
{
    uint64_t deadline = gsh_wait_now() + hello->timeout;
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        int status = gsh_id_connect(call, id, deadline, &server);
        if (status != 0)
            return status;
        tell((struct gsh_frame){GSH_FRAME_HELLO, sizeof *hello, 0, 0}, hello);
        if (receive(reply, gsh_wait_now() + hello->timeout + GRACE))
            return 0;
        hang_up();
        if (gsh_wait_now() > deadline)
            return gsh_error(GSHMEM_ERR_TIMEOUT, call,
                             THE_SERVER " did not answer in time (GSHMEM_TIMEOUT, or 5 minutes)");
        gsh_wait_sleep(GSH_MILLISECOND << attempt);
    }
    return gsh_error(GSHMEM_ERR_START, call, THE_SERVER " has hung up; " GSH_ID_ADVICE);
}

static int read_welcome(const char *call, struct received received, int rank, int size)
{
    if (received.frame.kind == GSH_FRAME_WELCOME && adopt_local_pes(received, rank, size))
        return 0;
    int status =
        received.frame.kind == GSH_FRAME_REFUSAL && received.frame.number != 0
            ? gsh_error(received.frame.number, call, "%s", received.payload)
            : gsh_error(GSHMEM_ERR_START, call, "another program has answered; " GSH_ID_ADVICE);
    free(received.payload);
    return status;
}

const struct gsh_bootstrap_method gsh_id_method = {&job,      fence, lookup,
                                                   abort_job, leave, report_failure};

int gsh_id_client_join(const char *call, const gshmem_unique_id_t *bytes, int rank, int size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct gsh_id id;
    memcpy(&id, bytes, sizeof id);
    if (id.checksum != gsh_id_checksum(&id))
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "the id is damaged or was never made; copy all its %zu bytes, zeros "
                         "included, from the process that called gshmem_get_unique_id",
                         sizeof id);
    struct gsh_hello hello = {.secret = {id.secret[0], id.secret[1]},
                              .release = GSHMEM_RELEASE,
                              .machine = gsh_wire_machine_id(),
                              .timeout = gsh_wait_timeout(),
                              .rank = rank,
                              .size = size,
                              .runs_server = gsh_id_server_is_here(&id)};
    struct received reply;
    int status = say_hello(call, &id, &hello, &reply);
    if (status == 0)
        status = read_welcome(call, reply, rank, size);
    if (status != 0) {
        hang_up();
        return status;
    }
    rounds = 0;
    leaving = false;
    joined = true;
    sem_init(&released, 0, 0);
    sem_init(&answered, 0, 0);
    sem_init(&hung_up, 0, 0);
    listener = gsh_thread_start("gshmem-link", listen_to_server, NULL);
    return 0;
}

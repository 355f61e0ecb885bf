/* The bootstrap on a unique id: one link to the hub, and a thread that listens on it. That thread
 * is how a PE learns of another's death, whatever the program is doing. */
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/thread.h"
#include "base/wait.h"
#include "bootstrap/dial.h"
#include "bootstrap/hub.h"
#include "bootstrap/method.h"
#include "bootstrap/watchdog.h"

/* For the hub to answer, beyond the time that it was given. */
#define GRACE (2 * GSH_SECOND)
#define LEAVING_DEADLINE (5 * GSH_SECOND)

#define THE_HUB "the process that made the id"

static struct gsh_job job;
static int hub = -1, rounds;
static pthread_t listener;
static atomic_bool joined, leaving;
static sem_t released, answered, hung_up;
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER, asking = PTHREAD_MUTEX_INITIALIZER;

static struct received {
    struct gsh_frame frame;
    char *payload; /* with a zero after it */
} answer;

static bool receive_all(void *buffer, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = TEMP_FAILURE_RETRY(recv(hub, (char *)buffer + done, bytes - done, 0));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static bool receive(struct received *received)
{
    if (!receive_all(&received->frame, sizeof received->frame) ||
        received->frame.bytes > GSH_FRAME_MAX_BYTES)
        return false;
    received->payload = gsh_xcalloc(received->frame.bytes + 1, 1);
    if (receive_all(received->payload, received->frame.bytes))
        return true;
    free(received->payload);
    return false;
}

/* The listener reports a broken link. */
static void tell(struct gsh_frame frame, const void *payload)
{
    pthread_mutex_lock(&sending);
    gsh_star_send(hub, frame, payload);
    pthread_mutex_unlock(&sending);
}

static void end_process(int status, const char *reason)
{
    if (atomic_exchange(&leaving, true))
        return;
    if (status != 0)
        gsh_error_warn(NULL, "%s", reason);
    /* Flushing can block behind another thread's stream lock. */
    alarm(5);
    fflush(NULL);
    _exit(status);
}

static void *listen_to_hub(void *unused)
{
    (void)unused;
    for (struct received received; receive(&received); free(received.payload)) {
        if (received.frame.kind == GSH_FRAME_RELEASE) {
            sem_post(&released);
        } else if (received.frame.kind == GSH_FRAME_ANSWER) {
            answer = received;
            received.payload = NULL;
            sem_post(&answered);
        } else if (received.frame.kind == GSH_FRAME_END) {
            end_process(received.frame.number, received.payload);
        } else if (received.frame.kind == GSH_FRAME_FAREWELL) {
            leaving = true;
        } else {
            end_process(EXIT_FAILURE, "received a malformed message from " THE_HUB);
        }
    }
    end_process(EXIT_FAILURE, THE_HUB " has died, failed or lost its connection; ending the job");
    sem_post(&hung_up);
    return NULL;
}

/* Does not help with progress, whose lock the caller may hold. */
static struct received ask(struct gsh_frame question, uint64_t timeout)
{
    pthread_mutex_lock(&asking);
    tell(question, NULL);
    for (bool reported = false; !gsh_semaphore_await(&answered, timeout); reported = true)
        if (!reported)
            gsh_wait_report(NULL, THE_HUB " to answer");
    struct received received = answer;
    pthread_mutex_unlock(&asking);
    return received;
}

static void report_absent(const char *call)
{
    char *names = ask((struct gsh_frame){.kind = GSH_FRAME_WHO}, GRACE).payload;
    gsh_wait_report(call, "%s to arrive", names);
    free(names);
}

static int allgather(const char *call, const void *data, size_t bytes)
{
    tell((struct gsh_frame){GSH_FRAME_ARRIVE, (uint32_t)bytes, 0, 0}, data);
    for (bool reported = false; !gsh_semaphore_await(&released, gsh_wait_timeout());
         reported = true)
        if (!reported)
            report_absent(call);
    return rounds++;
}

static void barrier(const char *call)
{
    tell((struct gsh_frame){.kind = GSH_FRAME_ARRIVE}, NULL);
    rounds++;
    for (struct gsh_wait wait = {0}; sem_trywait(&released) != 0;)
        if (gsh_wait_pause(&wait))
            report_absent(call);
}

static void *lookup(int round, int pe, size_t *bytes)
{
    struct received received =
        ask((struct gsh_frame){GSH_FRAME_FETCH, 0, round, pe}, gsh_wait_timeout());
    *bytes = received.frame.bytes;
    return received.payload;
}

/* Waits for the hub to hang up, since it may be a thread of this process. */
static bool say_last(struct gsh_frame frame, uint64_t timeout)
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
    say_last((struct gsh_frame){GSH_FRAME_ABORT, 0, status, 0}, GRACE);
}

static void hang_up(void)
{
    if (hub >= 0)
        close(hub);
    hub = -1;
}

static void leave(void)
{
    if (!atomic_exchange(&joined, false))
        return;
    if (!say_last((struct gsh_frame){.kind = GSH_FRAME_BYE}, LEAVING_DEADLINE))
        shutdown(hub, SHUT_RDWR);
    pthread_join(listener, NULL);
    pthread_mutex_lock(&sending);
    hang_up();
    pthread_mutex_unlock(&sending);
}

/* A child's copy of the link would hide this process's death. */
static void forget_in_child(void)
{
    joined = false;
    hang_up();
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

/* Takes the payload over if it lists PEs of the job in ascending order, this one among them. */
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

static int await_welcome(const char *call, int rank, int size)
{
    uint64_t deadline = gsh_wait_now() + gsh_wait_timeout() + GRACE;
    while (poll(&(struct pollfd){hub, POLLIN, 0}, 1, 100) <= 0)
        if (gsh_wait_now() > deadline)
            return gsh_error(GSHMEM_ERR_TIMEOUT, call,
                             THE_HUB " did not answer in time (GSHMEM_TIMEOUT, or 5 minutes)");
    struct received received;
    if (!receive(&received))
        return gsh_error(GSHMEM_ERR_START, call, THE_HUB " has hung up; " GSH_DIAL_ADVICE);
    if (received.frame.kind == GSH_FRAME_WELCOME && adopt_local_pes(received, rank, size))
        return 0;
    int status =
        received.frame.kind == GSH_FRAME_REFUSAL && received.frame.number != 0
            ? gsh_error(received.frame.number, call, "%s", received.payload)
            : gsh_error(GSHMEM_ERR_START, call, "another program has answered; " GSH_DIAL_ADVICE);
    free(received.payload);
    return status;
}

int gsh_member_join(const char *call, const gshmem_unique_id_t *bytes, int rank, int size,
                    const struct gsh_bootstrap_method **method)
{
    static const struct gsh_bootstrap_method member = {&job,    allgather, lookup,
                                                       barrier, abort_job, leave};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct gsh_id id;
    memcpy(&id, bytes, sizeof id);
    if (id.checksum != gsh_id_checksum(&id))
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "the id is damaged or was never made; copy all its %zu bytes, zeros "
                         "included, from the process that called gshmem_get_unique_id",
                         sizeof id);
    int status = gsh_dial(call, &id, gsh_wait_now() + gsh_wait_timeout(), &hub);
    if (status != 0)
        return status;

    struct gsh_hello hello = {.secret = {id.secret[0], id.secret[1]},
                              .release = GSHMEM_RELEASE,
                              .machine = gsh_star_machine(),
                              .timeout = gsh_wait_timeout(),
                              .rank = rank,
                              .size = size,
                              .hosts_hub = gsh_hub_is_here(&id)};
    tell((struct gsh_frame){GSH_FRAME_HELLO, sizeof hello, 0, 0}, &hello);
    status = await_welcome(call, rank, size);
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
    listener = gsh_thread_start("gshmem-link", listen_to_hub);
    *method = &member;
    return 0;
}

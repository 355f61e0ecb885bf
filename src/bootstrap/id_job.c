#include "bootstrap/id_job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <gshmem/abi/team.h>

#include "base/error.h"
#include "base/wait.h"

/* How long the server's process waits, as it leaves, for the clients that may still need it. */
#define LINGER (3 * GSH_SECOND)

enum { ABSENT = -1, NAMED_AT_MOST = 8, SPARE_DESCRIPTORS = 128 };

struct gsh_id_client {
    int connection; /* or ABSENT */
    int rounds;     /* fences at which it has arrived */
    bool said_bye;
    uint64_t machine;
    struct entry {
        void *data;
        uint32_t bytes;
    } * published;
};

static struct gsh_frame with_text(enum gsh_frame_kind kind, int number, const char *text)
{
    return (struct gsh_frame){kind, (uint32_t)strlen(text), number, 0};
}

/* A failure to send shows when the connection is next read. */
static void tell(const struct gsh_id_job *job, int rank, struct gsh_frame frame, const void *data)
{
    if (job->clients[rank].connection != ABSENT)
        gsh_wire_send(job->clients[rank].connection, frame, data);
}

/* The server's own PE comes last, since what it hears may end this process. */
static void tell_all(const struct gsh_id_job *job, struct gsh_frame frame, const void *data)
{
    for (int rank = 0; rank < job->size; rank++)
        if (rank != job->server_rank)
            tell(job, rank, frame, data);
    if (job->server_rank != GSH_NO_RANK)
        tell(job, job->server_rank, frame, data);
}

void gsh_id_job_refuse(struct gsh_id_job *job, int status, const char *format, ...)
{
    if (job->state != GSH_JOB_GATHERING)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(job->reason, sizeof job->reason, format, arguments);
    va_end(arguments);
    job->state = GSH_JOB_REFUSING;
    job->refusal = status;
    tell_all(job, with_text(GSH_FRAME_REFUSAL, status, job->reason), job->reason);
}

static void end(struct gsh_id_job *job, int status, int rank, const char *what)
{
    if (job->state != GSH_JOB_RUNNING)
        return;
    snprintf(job->reason, sizeof job->reason, "PE %d %s", rank, what);
    tell_all(job, with_text(GSH_FRAME_EXIT, status, job->reason), job->reason);
    job->state = GSH_JOB_OVER;
}

static void name_absent(const struct gsh_id_job *job, char *text, size_t size)
{
    int absent = 0, length = 0;
    *text = '\0';
    for (int rank = 0; rank < job->size; rank++) {
        const struct gsh_id_client *client = &job->clients[rank];
        if (job->state == GSH_JOB_RUNNING ? client->rounds > job->round
                                          : client->connection != ABSENT)
            continue;
        if (absent++ < NAMED_AT_MOST)
            length +=
                snprintf(text + length, size - (size_t)length, "%sPE %d", length ? ", " : "", rank);
    }
    if (absent > NAMED_AT_MOST)
        snprintf(text + length, size - (size_t)length, " and %d more", absent - NAMED_AT_MOST);
}

static int by_machine(const void *a, const void *b, void *clients)
{
    int left = *(const int *)a, right = *(const int *)b;
    const struct gsh_id_client *all = clients;
    if (all[left].machine != all[right].machine)
        return all[left].machine < all[right].machine ? -1 : 1;
    return left - right;
}

static void welcome_all(struct gsh_id_job *job)
{
    int *ranks = gsh_xcalloc((size_t)job->size, sizeof *ranks);
    for (int rank = 0; rank < job->size; rank++)
        ranks[rank] = rank;
    qsort_r(ranks, (size_t)job->size, sizeof *ranks, by_machine, job->clients);
    for (int first = 0, last = 0; first < job->size; first = last) {
        while (last < job->size &&
               job->clients[ranks[last]].machine == job->clients[ranks[first]].machine)
            last++;
        struct gsh_frame frame = {GSH_FRAME_WELCOME,
                                  (uint32_t)((size_t)(last - first) * sizeof *ranks), 0, 0};
        for (int i = first; i < last; i++)
            tell(job, ranks[i], frame, ranks + first);
    }
    free(ranks);
    job->state = GSH_JOB_RUNNING;
    job->deadline = 0;
}

/* Each client takes a descriptor here, so the soft limit grows by that many if it is too low. */
static void make_room(struct gsh_id_job *job, int size)
{
    struct rlimit files;
    rlim_t needed = (rlim_t)size + SPARE_DESCRIPTORS;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < needed) {
        files.rlim_cur = gsh_min(files.rlim_cur + needed, files.rlim_max);
        setrlimit(RLIMIT_NOFILE, &files);
        if (files.rlim_max < (rlim_t)size) {
            gsh_id_job_refuse(job, GSHMEM_ERR_START,
                              "the process that made the id needs a descriptor for each of %d "
                              "PEs; raise its ulimit -Hn",
                              size);
            return;
        }
    }
    job->clients = gsh_xcalloc((size_t)size, sizeof *job->clients);
    job->size = size;
    for (int rank = 0; rank < size; rank++)
        job->clients[rank].connection = ABSENT;
}

static void check_hello(struct gsh_id_job *job, const struct gsh_hello *hello)
{
    if (strncmp(hello->release, GSHMEM_RELEASE, sizeof hello->release) != 0 || hello->rank < 0 ||
        hello->rank >= hello->size || hello->size > GSHMEMI_MAX_PES)
        gsh_id_job_refuse(job, GSHMEM_ERR_INVALID,
                          "rank %d runs another release of gshmem than " GSHMEM_RELEASE
                          ", which made the id",
                          hello->rank);
    else if (job->size == 0)
        make_room(job, hello->size);
    else if (hello->size != job->size)
        gsh_id_job_refuse(job, GSHMEM_ERR_INVALID,
                          "rank %d gave the size %d, and an earlier one %d; all must give the same",
                          hello->rank, hello->size, job->size);
    else if (job->clients[hello->rank].connection != ABSENT)
        gsh_id_job_refuse(job, GSHMEM_ERR_INVALID, "two processes gave rank %d; each needs its own",
                          hello->rank);
}

static bool admit(struct gsh_id_job *job, int connection, int *rank, const struct gsh_hello *hello)
{
    /* Only this connection is refused: whoever lacks the secret must not affect the job. */
    if (!gsh_wire_same_secret(hello->secret, job->secret)) {
        static const char wrong[] = "the id is wrong; copy all its bytes from the process that "
                                    "called gshmem_get_unique_id";
        gsh_wire_send(connection, with_text(GSH_FRAME_REFUSAL, GSHMEM_ERR_INVALID, wrong), wrong);
        return false;
    }
    uint64_t deadline = gsh_wait_now() + hello->timeout;
    job->deadline = job->deadline ? gsh_min(job->deadline, deadline) : deadline;
    if (job->state == GSH_JOB_GATHERING)
        check_hello(job, hello);
    if (job->state != GSH_JOB_GATHERING) {
        gsh_wire_send(connection, with_text(GSH_FRAME_REFUSAL, job->refusal, job->reason),
                      job->reason);
        return false;
    }
    *rank = hello->rank;
    job->clients[*rank].connection = connection;
    job->clients[*rank].machine = hello->machine;
    if (hello->runs_server)
        job->server_rank = *rank;
    if (++job->present == job->size)
        welcome_all(job);
    return true;
}

static void arrive(struct gsh_id_job *job, struct gsh_id_client *client, struct entry entry)
{
    client->published =
        gsh_xrealloc(client->published, (size_t)(client->rounds + 1) * sizeof entry);
    client->published[client->rounds++] = entry;
    if (++job->arrived < job->size)
        return;
    job->arrived = 0;
    job->round++;
    tell_all(job, (struct gsh_frame){.kind = GSH_FRAME_RELEASE}, NULL);
}

static bool answer(struct gsh_id_job *job, int rank, struct gsh_frame frame)
{
    char names[160];
    switch (frame.kind) {
    case GSH_FRAME_FETCH:
        if (frame.number < 0 || frame.number >= job->round || frame.pe < 0 || frame.pe >= job->size)
            return false;
        struct entry entry = job->clients[frame.pe].published[frame.number];
        tell(job, rank, (struct gsh_frame){GSH_FRAME_ANSWER, entry.bytes, 0, 0}, entry.data);
        return true;
    case GSH_FRAME_LIST_ABSENT:
        name_absent(job, names, sizeof names);
        tell(job, rank, with_text(GSH_FRAME_ANSWER, 0, names), names);
        return true;
    case GSH_FRAME_ABORT: end(job, frame.number, rank, "has ended the job"); return true;
    case GSH_FRAME_BYE:
        job->clients[rank].said_bye = true;
        if (--job->present == 0)
            job->state = GSH_JOB_OVER;
        else if (rank == job->server_rank)
            job->deadline = gsh_wait_now() + LINGER;
        return rank == job->server_rank;
    default: return false;
    }
}

bool gsh_id_job_receive(struct gsh_id_job *job, int connection, int *rank, struct gsh_frame frame,
                        void *payload)
{
    bool keep;
    if (*rank == GSH_NO_RANK) {
        keep = frame.kind == GSH_FRAME_HELLO && frame.bytes == sizeof(struct gsh_hello) &&
               job->state <= GSH_JOB_REFUSING && admit(job, connection, rank, payload);
    } else if (job->state != GSH_JOB_RUNNING || job->clients[*rank].said_bye) {
        keep = true;
    } else if (frame.kind == GSH_FRAME_ARRIVE && job->clients[*rank].rounds == job->round) {
        arrive(job, &job->clients[*rank], (struct entry){payload, frame.bytes});
        return true;
    } else {
        keep = answer(job, *rank, frame);
    }
    free(payload);
    return keep;
}

void gsh_id_job_lose(struct gsh_id_job *job, int rank)
{
    job->clients[rank].connection = ABSENT;
    gsh_id_job_refuse(job, GSHMEM_ERR_START, "PE %d has died before all had come", rank);
    if (!job->clients[rank].said_bye)
        end(job, EXIT_FAILURE, rank, "has died, failed or lost its connection; ending the job");
}

void gsh_id_job_expire(struct gsh_id_job *job)
{
    char names[160];
    if (job->state == GSH_JOB_RUNNING)
        tell_all(job, (struct gsh_frame){.kind = GSH_FRAME_CLOSING}, NULL);
    name_absent(job, names, sizeof names);
    gsh_id_job_refuse(job, GSHMEM_ERR_TIMEOUT,
                      "%s did not come in time (GSHMEM_TIMEOUT, or 5 minutes)", names);
    job->state = GSH_JOB_OVER;
}

void gsh_id_job_free(struct gsh_id_job *job)
{
    for (int rank = 0; rank < job->size; rank++) {
        for (int round = 0; round < job->clients[rank].rounds; round++)
            free(job->clients[rank].published[round].data);
        free(job->clients[rank].published);
    }
    free(job->clients);
}

#include "bootstrap/hub_job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <gshmem/abi/team.h>

#include "base/error.h"
#include "base/wait.h"

/* How long the hub's process waits, as it leaves, for the members that may still need it. */
#define LINGER (3 * GSH_SECOND)

enum { ABSENT = -1, NAMED_AT_MOST = 8, SPARE_DESCRIPTORS = 128 };

struct gsh_hub_member {
    int connection; /* or ABSENT */
    int rounds;     /* at which it has arrived */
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

/* A failure shows when the connection is next read. */
static void tell(const struct gsh_hub_job *job, int rank, struct gsh_frame frame, const void *data)
{
    if (job->members[rank].connection != ABSENT)
        gsh_star_send(job->members[rank].connection, frame, data);
}

/* The host comes last, since what it hears may end the hub's process. */
static void tell_all(const struct gsh_hub_job *job, struct gsh_frame frame, const void *data)
{
    for (int rank = 0; rank < job->size; rank++)
        if (rank != job->host)
            tell(job, rank, frame, data);
    if (job->host != GSH_HUB_STRANGER)
        tell(job, job->host, frame, data);
}

void gsh_hub_job_refuse(struct gsh_hub_job *job, int status, const char *format, ...)
{
    if (job->state != GSH_HUB_GATHERING)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(job->reason, sizeof job->reason, format, arguments);
    va_end(arguments);
    job->state = GSH_HUB_REFUSING;
    job->refusal = status;
    tell_all(job, with_text(GSH_FRAME_REFUSAL, status, job->reason), job->reason);
}

static void end(struct gsh_hub_job *job, int status, int rank, const char *deed)
{
    if (job->state != GSH_HUB_RUNNING)
        return;
    snprintf(job->reason, sizeof job->reason, "PE %d %s", rank, deed);
    tell_all(job, with_text(GSH_FRAME_END, status, job->reason), job->reason);
    job->state = GSH_HUB_OVER;
}

static void name_absent(const struct gsh_hub_job *job, char *text, size_t size)
{
    int absent = 0, length = 0;
    *text = '\0';
    for (int rank = 0; rank < job->size; rank++) {
        const struct gsh_hub_member *member = &job->members[rank];
        if (job->state == GSH_HUB_RUNNING ? member->rounds > job->round
                                          : member->connection != ABSENT)
            continue;
        if (absent++ < NAMED_AT_MOST)
            length +=
                snprintf(text + length, size - (size_t)length, "%sPE %d", length ? ", " : "", rank);
    }
    if (absent > NAMED_AT_MOST)
        snprintf(text + length, size - (size_t)length, " and %d more", absent - NAMED_AT_MOST);
}

static int by_machine(const void *a, const void *b, void *members)
{
    int left = *(const int *)a, right = *(const int *)b;
    const struct gsh_hub_member *all = members;
    if (all[left].machine != all[right].machine)
        return all[left].machine < all[right].machine ? -1 : 1;
    return left - right;
}

static void welcome_all(struct gsh_hub_job *job)
{
    int *ranks = gsh_xcalloc((size_t)job->size, sizeof *ranks);
    for (int rank = 0; rank < job->size; rank++)
        ranks[rank] = rank;
    qsort_r(ranks, (size_t)job->size, sizeof *ranks, by_machine, job->members);
    for (int first = 0, last = 0; first < job->size; first = last) {
        while (last < job->size &&
               job->members[ranks[last]].machine == job->members[ranks[first]].machine)
            last++;
        struct gsh_frame frame = {GSH_FRAME_WELCOME,
                                  (uint32_t)((size_t)(last - first) * sizeof *ranks), 0, 0};
        for (int i = first; i < last; i++)
            tell(job, ranks[i], frame, ranks + first);
    }
    free(ranks);
    job->state = GSH_HUB_RUNNING;
    job->deadline = 0;
}

/* Each member takes a descriptor here, so the soft limit grows by that many if it is too low. */
static void make_room(struct gsh_hub_job *job, int size)
{
    struct rlimit files;
    rlim_t needed = (rlim_t)size + SPARE_DESCRIPTORS;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < needed) {
        files.rlim_cur = gsh_min(files.rlim_cur + needed, files.rlim_max);
        setrlimit(RLIMIT_NOFILE, &files);
        if (files.rlim_max < (rlim_t)size) {
            gsh_hub_job_refuse(job, GSHMEM_ERR_START,
                               "the process that made the id needs a descriptor for each of %d "
                               "PEs; raise its ulimit -Hn",
                               size);
            return;
        }
    }
    job->members = gsh_xcalloc((size_t)size, sizeof *job->members);
    job->size = size;
    for (int rank = 0; rank < size; rank++)
        job->members[rank].connection = ABSENT;
}

static void check_hello(struct gsh_hub_job *job, const struct gsh_hello *hello)
{
    if (strncmp(hello->release, GSHMEM_RELEASE, sizeof hello->release) != 0 || hello->rank < 0 ||
        hello->rank >= hello->size || hello->size > GSHMEMI_MAX_PES)
        gsh_hub_job_refuse(job, GSHMEM_ERR_INVALID,
                           "rank %d runs another release of gshmem than " GSHMEM_RELEASE
                           ", which made the id",
                           hello->rank);
    else if (job->size == 0)
        make_room(job, hello->size);
    else if (hello->size != job->size)
        gsh_hub_job_refuse(
            job, GSHMEM_ERR_INVALID,
            "rank %d gave the size %d, and an earlier one %d; all must give the same", hello->rank,
            hello->size, job->size);
    else if (job->members[hello->rank].connection != ABSENT)
        gsh_hub_job_refuse(job, GSHMEM_ERR_INVALID,
                           "two processes gave rank %d; each needs its own", hello->rank);
}

static bool admit(struct gsh_hub_job *job, int connection, int *rank, const struct gsh_hello *hello)
{
    /* A stranger's mistake is its own, and does not spoil the job. */
    if (!gsh_star_same_secret(hello->secret, job->secret)) {
        static const char wrong[] = "the id is wrong; copy all its bytes from the process that "
                                    "called gshmem_get_unique_id";
        gsh_star_send(connection, with_text(GSH_FRAME_REFUSAL, GSHMEM_ERR_INVALID, wrong), wrong);
        return false;
    }
    uint64_t deadline = gsh_wait_now() + hello->timeout;
    job->deadline = job->deadline ? gsh_min(job->deadline, deadline) : deadline;
    if (job->state == GSH_HUB_GATHERING)
        check_hello(job, hello);
    if (job->state != GSH_HUB_GATHERING) {
        gsh_star_send(connection, with_text(GSH_FRAME_REFUSAL, job->refusal, job->reason),
                      job->reason);
        return false;
    }
    *rank = hello->rank;
    job->members[*rank].connection = connection;
    job->members[*rank].machine = hello->machine;
    if (hello->hosts_hub)
        job->host = *rank;
    if (++job->present == job->size)
        welcome_all(job);
    return true;
}

static void arrive(struct gsh_hub_job *job, struct gsh_hub_member *member, struct entry entry)
{
    member->published =
        gsh_xrealloc(member->published, (size_t)(member->rounds + 1) * sizeof entry);
    member->published[member->rounds++] = entry;
    if (++job->arrived < job->size)
        return;
    job->arrived = 0;
    job->round++;
    tell_all(job, (struct gsh_frame){.kind = GSH_FRAME_RELEASE}, NULL);
}

static bool answer(struct gsh_hub_job *job, int rank, struct gsh_frame frame)
{
    char names[160];
    switch (frame.kind) {
    case GSH_FRAME_FETCH:
        if (frame.number < 0 || frame.number >= job->round || frame.pe < 0 || frame.pe >= job->size)
            return false;
        struct entry entry = job->members[frame.pe].published[frame.number];
        tell(job, rank, (struct gsh_frame){GSH_FRAME_ANSWER, entry.bytes, 0, 0}, entry.data);
        return true;
    case GSH_FRAME_WHO:
        name_absent(job, names, sizeof names);
        tell(job, rank, with_text(GSH_FRAME_ANSWER, 0, names), names);
        return true;
    case GSH_FRAME_ABORT: end(job, frame.number, rank, "has ended the job"); return true;
    case GSH_FRAME_BYE:
        job->members[rank].said_bye = true;
        if (--job->present == 0)
            job->state = GSH_HUB_OVER;
        else if (rank == job->host)
            job->deadline = gsh_wait_now() + LINGER;
        return rank == job->host;
    default: return false;
    }
}

bool gsh_hub_job_receive(struct gsh_hub_job *job, int connection, int *rank, struct gsh_frame frame,
                         void *payload)
{
    bool keep;
    if (*rank == GSH_HUB_STRANGER) {
        keep = frame.kind == GSH_FRAME_HELLO && frame.bytes == sizeof(struct gsh_hello) &&
               job->state <= GSH_HUB_REFUSING && admit(job, connection, rank, payload);
    } else if (job->state != GSH_HUB_RUNNING || job->members[*rank].said_bye) {
        keep = true;
    } else if (frame.kind == GSH_FRAME_ARRIVE && job->members[*rank].rounds == job->round) {
        arrive(job, &job->members[*rank], (struct entry){payload, frame.bytes});
        return true;
    } else {
        keep = answer(job, *rank, frame);
    }
    free(payload);
    return keep;
}

void gsh_hub_job_lose(struct gsh_hub_job *job, int rank)
{
    job->members[rank].connection = ABSENT;
    gsh_hub_job_refuse(job, GSHMEM_ERR_START, "PE %d has died before all had come", rank);
    if (!job->members[rank].said_bye)
        end(job, EXIT_FAILURE, rank, "has died, failed or lost its connection; ending the job");
}

void gsh_hub_job_expire(struct gsh_hub_job *job)
{
    char names[160];
    if (job->state == GSH_HUB_RUNNING)
        tell_all(job, (struct gsh_frame){.kind = GSH_FRAME_FAREWELL}, NULL);
    name_absent(job, names, sizeof names);
    gsh_hub_job_refuse(job, GSHMEM_ERR_TIMEOUT,
                       "%s did not come in time (GSHMEM_TIMEOUT, or 5 minutes)", names);
    job->state = GSH_HUB_OVER;
}

void gsh_hub_job_free(struct gsh_hub_job *job)
{
    for (int rank = 0; rank < job->size; rank++) {
        for (int round = 0; round < job->members[rank].rounds; round++)
            free(job->members[rank].published[round].data);
        free(job->members[rank].published);
    }
    free(job->members);
}

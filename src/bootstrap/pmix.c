/* The bootstrap on PMIx. */
#include <errno.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"
#include "bootstrap/method.h"
#include "bootstrap/watchdog.h"

static struct gsh_job job;
static pmix_proc_t self;
static pid_t connected; /* the process that is; a child of fork is not */

static void require(const char *call, const char *function, pmix_status_t status)
{
    if (status != PMIX_SUCCESS)
        gsh_error_fatal(call, "%s failed with %s; a PE or the launcher may have ended", function,
                        PMIx_Error_string(status));
}

static pmix_status_t get(pmix_rank_t rank, const char *key, const pmix_info_t *option,
                         pmix_value_t **value)
{
    pmix_proc_t process = self;
    process.rank = rank;
    return PMIx_Get(&process, key, option, option ? 1 : 0, value);
}

static void release(pmix_value_t *value)
{
    PMIX_VALUE_RELEASE(value);
}

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* Only PMIX_LOCAL_PEERS is reliable: launchers get node counts and host names wrong. */
static void read_local_pes(const char *call)
{
    pmix_value_t *value;
    require(call, "PMIx_Get(local peers)", get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, NULL, &value));
    const char *list = value->data.string;
    int *pes = gsh_xcalloc(strlen(list) / 2 + 1, sizeof *pes);
    for (char *end; *list; list = end + (*end == ',')) {
        long pe = strtol(list, &end, 10);
        if (end == list || pe < 0 || pe >= job.n_pes)
            gsh_error_fatal(call, "the launcher's list of local PEs is malformed: \"%.100s\"",
                            value->data.string);
        pes[job.local_count++] = (int)pe;
    }
    release(value);
    qsort(pes, (size_t)job.local_count, sizeof *pes, compare_ints);
    const int *mine = bsearch(&job.me, pes, (size_t)job.local_count, sizeof *pes, compare_ints);
    if (!mine)
        gsh_error_fatal(call, "the launcher's list of local PEs lacks this one");
    job.local_rank = (int)(mine - pes);
    job.local_pes = pes;
}

/* Without PMIx, each process of such a job would take itself for PE 0 of 1. */
static void refuse_other_launchers(const char *call)
{
    static const char *const sizes[] = {"PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < GSH_COUNT_OF(sizes); i++) {
        const char *size = getenv(sizes[i]);
        if (size && strtol(size, NULL, 10) > 1)
            gsh_error_fatal(call,
                            "%s=%s, but the launcher offers no PMIx; use oshrun, prterun or "
                            "srun --mpi=pmix",
                            sizes[i], size);
    }
}

/* These exist only in a program built with a sanitizer. */
void __lsan_disable(void) __attribute__((weak, visibility("default")));
void __lsan_enable(void) __attribute__((weak, visibility("default")));

/* PMIx_Init leaks a few bytes, for which LeakSanitizer would fail the user's program. */
static pmix_status_t connect_to_launcher(const char *call)
{
    gsh_watchdog_start(call, "the launcher to answer");
    if (__lsan_disable)
        __lsan_disable();
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    if (__lsan_enable)
        __lsan_enable();
    gsh_watchdog_stop();
    return status;
}

/* Without a few descriptors, PMIx's event library ends the process itself. */
static void require_descriptors(const char *call)
{
    int fds[8];
    for (size_t i = 0; i < GSH_COUNT_OF(fds); i++)
        if ((fds[i] = eventfd(0, EFD_CLOEXEC)) < 0)
            gsh_error_fatal(call, "cannot connect to the launcher: %s; raise ulimit -n",
                            strerror(errno));
    for (size_t i = 0; i < GSH_COUNT_OF(fds); i++)
        close(fds[i]);
}

static void read_job(const char *call)
{
    if (!getenv("PMIX_NAMESPACE")) {
        refuse_other_launchers(call);
        job = (struct gsh_job){.n_pes = 1, .local_count = 1, .local_pes = &job.me};
        return;
    }
    require_descriptors(call);
    pmix_status_t status = connect_to_launcher(call);
    if (status != PMIX_SUCCESS)
        gsh_error_fatal(call,
                        "PMIx_Init failed with %s; the launcher may have ended, or ulimit -v or "
                        "-u leaves no room for a thread",
                        PMIx_Error_string(status));
    connected = getpid();
    job.me = (int)self.rank;
    pmix_value_t *value;
    require(call, "PMIx_Get(job size)", get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, NULL, &value));
    job.n_pes = (int)value->data.uint32;
    release(value);
    read_local_pes(call);
}

static void disconnect(void)
{
    if (connected == getpid())
        PMIx_Finalize(NULL, 0);
    connected = 0;
}

static void name_round(pmix_key_t key, int round)
{
    snprintf(key, sizeof(pmix_key_t), "gshmem.%d", round);
}

/* Of a request that PMIx completes on its own thread. */
struct outcome {
    sem_t done;
    pmix_status_t status;
};

static void on_done(pmix_status_t status, void *argument)
{
    struct outcome *outcome = argument;
    outcome->status = status;
    sem_post(&outcome->done);
}

static void on_answer(pmix_status_t status, pmix_value_t *value, void *outcome)
{
    (void)value;
    on_done(status, outcome);
}

struct inquiry {
    pmix_proc_t process;
    pmix_key_t key;
    struct outcome outcome;
};

/* The deadline is ours, because launchers ignore PMIX_TIMEOUT for a PE on another node. */
static pmix_status_t await_key(int pe, const char *key, uint64_t nanoseconds)
{
    struct inquiry *inquiry = gsh_xcalloc(1, sizeof *inquiry);
    inquiry->process = self;
    inquiry->process.rank = (pmix_rank_t)pe;
    snprintf(inquiry->key, sizeof inquiry->key, "%s", key);
    sem_init(&inquiry->outcome.done, 0, 0);
    pmix_status_t status =
        PMIx_Get_nb(&inquiry->process, inquiry->key, NULL, 0, on_answer, &inquiry->outcome);
    if (status == PMIX_SUCCESS) {
        if (!gsh_semaphore_await(&inquiry->outcome.done, nanoseconds))
            return PMIX_ERR_TIMEOUT; /* PMIx keeps the inquiry, and may yet answer it. */
        status = inquiry->outcome.status;
    }
    sem_destroy(&inquiry->outcome.done);
    free(inquiry);
    return status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
}

/* Asks for each PE's key in turn, and names the first few that do not answer. */
static void report_absent(const char *call, const char *key)
{
    enum { NAMED = 4 };
    char names[80] = "";
    int absent = 0;
    for (int pe = 0; key && pe < job.n_pes && absent < NAMED; pe++) {
        if (pe == job.me || await_key(pe, key, GSH_SECOND) == PMIX_SUCCESS)
            continue;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%sPE %d", absent++ ? ", " : "", pe);
    }
    gsh_wait_report(call, "%s%s to arrive", absent ? names : "the other PEs",
                    absent == NAMED ? " and maybe more" : "");
}

static void run_fence(const char *call, const char *key)
{
    struct outcome fence = {.status = PMIX_SUCCESS};
    sem_init(&fence.done, 0, 0);
    bool collect = key != NULL;
    pmix_info_t option;
    PMIX_INFO_LOAD(&option, PMIX_COLLECT_DATA, &collect, PMIX_BOOL);
    pmix_status_t status = PMIx_Fence_nb(NULL, 0, &option, 1, on_done, &fence);
    if (status == PMIX_OPERATION_SUCCEEDED)
        return;
    require(call, "PMIx_Fence", status);
    if (collect) {
        for (bool told = false; !gsh_semaphore_await(&fence.done, gsh_wait_timeout()); told = true)
            if (!told)
                report_absent(call, key);
    } else {
        /* At shutdown, peers still need the progress that pausing makes. */
        for (struct gsh_wait wait = {0}; sem_trywait(&fence.done) != 0;)
            if (gsh_wait_pause(&wait))
                report_absent(call, key);
    }
    require(call, "PMIx_Fence", fence.status);
}

static int allgather(const char *call, const void *data, size_t bytes)
{
    static int rounds;
    pmix_key_t key;
    name_round(key, ++rounds);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)data, bytes}};
    require(call, "PMIx_Put", PMIx_Put(PMIX_GLOBAL, key, &value));
    require(call, "PMIx_Commit", PMIx_Commit());
    run_fence(call, key);
    return rounds;
}

static void *lookup(int round, int pe, size_t *bytes)
{
    pmix_key_t key;
    name_round(key, round);
    pmix_value_t *value;
    bool at_hand = true;
    pmix_info_t option;
    PMIX_INFO_LOAD(&option, PMIX_OPTIONAL, &at_hand, PMIX_BOOL);
    pmix_status_t status = get((pmix_rank_t)pe, key, &option, &value);
    if (status != PMIX_SUCCESS) {
        /* A fence can report success although a PE died, so the key may never come. */
        status = await_key(pe, key, gsh_wait_timeout());
        if (status == PMIX_SUCCESS)
            status = get((pmix_rank_t)pe, key, NULL, &value);
    }
    if (status != PMIX_SUCCESS || value->type != PMIX_BYTE_OBJECT)
        gsh_error_fatal(NULL, "PE %d left no start-up key (%s); it may have ended before init", pe,
                        PMIx_Error_string(status));
    *bytes = value->data.bo.size;
    void *copy = memcpy(gsh_xmalloc(*bytes), value->data.bo.bytes, *bytes);
    release(value);
    return copy;
}

static void barrier(const char *call)
{
    run_fence(call, NULL);
}

static void abort_job(int status)
{
    if (connected == getpid())
        PMIx_Abort(status, "gshmem ended the job", NULL, 0);
}

const struct gsh_bootstrap_method *gsh_pmix_open(const char *call)
{
    static const struct gsh_bootstrap_method pmix = {&job,    allgather, lookup,
                                                     barrier, abort_job, disconnect};
    if (job.n_pes == 0)
        read_job(call);
    gsh_error_set_pe(job.me);
    return &pmix;
}

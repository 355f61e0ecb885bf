/* The bootstrap method for launchers. An allgather is PMIx's usual exchange: put a key, commit, and
 * fence with data collection, after which a lookup is local. Each round has its own key. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"
#include "bootstrap/launcher.h"
#include "bootstrap/method.h"
#include "bootstrap/pmix_library.h"
#include "bootstrap/watchdog.h"

#define THE_LAUNCHER "the launcher to answer"

static struct gsh_job job;
static pmix_proc_t self;
static _Atomic pid_t
    connected; /* the process that called PMIx_Init, as opposed to a forked child */
static int rounds;

static void require(const char *call, const char *function, pmix_status_t status)
{
    if (status != PMIX_SUCCESS)
        gsh_error_fatal(call, "%s failed with %s; a PE or the launcher may have ended", function,
                        gsh_pmix.PMIx_Error_string(status));
}

static pmix_status_t get(pmix_rank_t rank, const char *key, const pmix_info_t *option,
                         pmix_value_t **value)
{
    pmix_proc_t process = self;
    process.rank = rank;
    return gsh_pmix.PMIx_Get(&process, key, option, option ? 1 : 0, value);
}

/* PMIx's macros for these two call functions that differ between its releases. */
static void release(pmix_value_t *value)
{
    if (value->type == PMIX_STRING)
        free(value->data.string);
    else if (value->type == PMIX_BYTE_OBJECT)
        free(value->data.bo.bytes);
    free(value);
}

static pmix_info_t flag_option(const char *key, bool is_set)
{
    pmix_info_t option = {.value = {.type = PMIX_BOOL, .data.flag = is_set}};
    snprintf(option.key, sizeof option.key, "%s", key);
    return option;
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

/* Nobody else would end this process: PEs that wait for each other would spin for ever. */
static void on_launcher_lost(size_t handler, pmix_status_t status, const pmix_proc_t *source,
                             pmix_info_t *info, size_t info_count, pmix_info_t *results,
                             size_t result_count, pmix_event_notification_cbfunc_fn_t go_on,
                             void *argument)
{
    (void)handler, (void)status, (void)source, (void)info, (void)info_count;
    (void)results, (void)result_count;
    if (connected)
        gsh_error_job_has_ended(EXIT_FAILURE, "the launcher has died; ending the job");
    if (go_on)
        go_on(PMIX_SUCCESS, NULL, 0, NULL, NULL, argument);
}

/* These exist only in a program built with a sanitizer. */
void __lsan_disable(void) __attribute__((weak, visibility("default")));
void __lsan_enable(void) __attribute__((weak, visibility("default")));

static void connect_to_launcher(const char *call)
{
    /* Without a few descriptors, PMIx's event library would end the process itself. */
    int fds[8];
    for (size_t i = 0; i < GSH_COUNT_OF(fds); i++)
        if ((fds[i] = eventfd(0, EFD_CLOEXEC)) < 0)
            gsh_error_fatal(call, "cannot connect to the launcher: %s; raise ulimit -n",
                            strerror(errno));
    for (size_t i = 0; i < GSH_COUNT_OF(fds); i++)
        close(fds[i]);

    gsh_pmix_load(call);
    /* PMIx_Init leaks a few bytes, for which LeakSanitizer would fail the user's program. */
    if (__lsan_disable)
        __lsan_disable();
    pmix_status_t status = gsh_pmix.PMIx_Init(&self, NULL, 0), event = PMIX_ERR_LOST_CONNECTION;
    if (status == PMIX_SUCCESS)
        gsh_pmix.PMIx_Register_event_handler(&event, 1, NULL, 0, on_launcher_lost, NULL, NULL);
    if (__lsan_enable)
        __lsan_enable();
    if (status != PMIX_SUCCESS)
        gsh_error_fatal(call,
                        "PMIx_Init failed with %s; the launcher may have ended, or ulimit -v or "
                        "-u leaves no room for a thread",
                        gsh_pmix.PMIx_Error_string(status));
    connected = getpid();
}

static void read_job(const char *call)
{
    struct gsh_watch watch;
    gsh_watchdog_start(&watch, call, THE_LAUNCHER);
    connect_to_launcher(call);
    job = (struct gsh_job){.me = (int)self.rank};
    pmix_value_t *value;
    require(call, "PMIx_Get(job size)", get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, NULL, &value));
    job.n_pes = (int)value->data.uint32;
    release(value);
    read_local_pes(call);
    gsh_watchdog_stop(&watch);
    gsh_launcher_claim();
}

static void disconnect(void)
{
    pid_t process = getpid();
    if (!atomic_compare_exchange_strong(&connected, &process, 0))
        return;
    struct gsh_watch watch;
    gsh_watchdog_start(&watch, "exit", THE_LAUNCHER);
    gsh_pmix.PMIx_Finalize(NULL, 0);
    gsh_watchdog_stop(&watch);
}

/* A request that PMIx completes on its own thread. */
struct request {
    pmix_proc_t process;
    pmix_key_t key;
    sem_t done;
    pmix_status_t status;
};

static struct request *new_request(int round, int pe)
{
    struct request *request = gsh_xcalloc(1, sizeof *request);
    request->process = self;
    request->process.rank = (pmix_rank_t)pe;
    snprintf(request->key, sizeof request->key, "gshmem.%d", round);
    sem_init(&request->done, 0, 0);
    return request;
}

static void on_done(pmix_status_t status, void *argument)
{
    struct request *request = argument;
    request->status = status;
    sem_post(&request->done);
}

static void on_value(pmix_status_t status, pmix_value_t *value, void *request)
{
    (void)value;
    on_done(status, request);
}

/* Has PMIx fetch a key. The deadline is ours, because launchers ignore PMIX_TIMEOUT for a PE on
 * another node. After PMIX_ERR_TIMEOUT the request must not be freed: PMIx may yet complete it. */
static pmix_status_t fetch(struct request *request, uint64_t nanoseconds)
{
    pmix_status_t status =
        gsh_pmix.PMIx_Get_nb(&request->process, request->key, NULL, 0, on_value, request);
    if (status == PMIX_SUCCESS)
        return gsh_semaphore_await(&request->done, nanoseconds) ? request->status
                                                                : PMIX_ERR_TIMEOUT;
    return status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
}

/* Names the first few PEs that have not published this round's key. */
static void report_absent(const char *call)
{
    enum { NAMED = 4 };
    char names[80] = "";
    int absent = 0;
    for (int pe = 0; pe < job.n_pes && absent < NAMED; pe++) {
        struct request *request = new_request(rounds, pe);
        size_t used = strlen(names);
        if (pe == job.me || fetch(request, GSH_SECOND) == PMIX_SUCCESS)
            free(request);
        else
            snprintf(names + used, sizeof names - used, "%sPE %d", absent++ ? ", " : "", pe);
    }
    gsh_wait_report(call, "%s%s to arrive", absent ? names : "the other PEs",
                    absent == NAMED ? " and maybe more" : "");
}

static int fence(const char *call, const void *data, size_t bytes)
{
    bool collect = data != NULL;
    rounds += collect;
    struct request *request = new_request(rounds, job.me);
    if (collect) {
        pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)data, bytes}};
        struct gsh_watch watch;
        gsh_watchdog_start(&watch, call, THE_LAUNCHER);
        require(call, "PMIx_Put", gsh_pmix.PMIx_Put(PMIX_GLOBAL, request->key, &value));
        require(call, "PMIx_Commit", gsh_pmix.PMIx_Commit());
        gsh_watchdog_stop(&watch);
    }
    pmix_info_t option = flag_option(PMIX_COLLECT_DATA, collect);
    pmix_status_t status = gsh_pmix.PMIx_Fence_nb(NULL, 0, &option, 1, on_done, request);
    if (status != PMIX_OPERATION_SUCCEEDED) {
        require(call, "PMIx_Fence", status);
        gsh_semaphore_wait(&request->done, !collect, report_absent, call);
        require(call, "PMIx_Fence", request->status);
    }
    free(request);
    return rounds;
}

static pmix_status_t get_key(const struct request *request, const pmix_info_t *option,
                             pmix_value_t **value)
{
    struct gsh_watch watch;
    gsh_watchdog_start(&watch, NULL, THE_LAUNCHER);
    pmix_status_t status = get(request->process.rank, request->key, option, value);
    gsh_watchdog_stop(&watch);
    return status;
}

static void *lookup(int round, int pe, size_t *bytes)
{
    struct request *request = new_request(round, pe);
    pmix_value_t *value;
    pmix_info_t local_only = flag_option(PMIX_OPTIONAL, true);
    pmix_status_t status = get_key(request, &local_only, &value);
    /* A fence can report success although a PE died, so a blocking get might never return. */
    if (status != PMIX_SUCCESS && (status = fetch(request, gsh_wait_timeout())) == PMIX_SUCCESS)
        status = get_key(request, NULL, &value);
    if (status != PMIX_SUCCESS || value->type != PMIX_BYTE_OBJECT)
        gsh_error_fatal(NULL, "PE %d left no start-up key (%s); it may have ended before init", pe,
                        gsh_pmix.PMIx_Error_string(status));
    *bytes = value->data.bo.size;
    void *copy = memcpy(gsh_xmalloc(*bytes), value->data.bo.bytes, *bytes);
    release(value);
    free(request);
    return copy;
}

static void abort_job(int status)
{
    if (connected == getpid())
        gsh_pmix.PMIx_Abort(status, "gshmem ended the job", NULL, 0);
}

const struct gsh_bootstrap_method *gsh_pmix_open(const char *call)
{
    static const struct gsh_bootstrap_method pmix = {&job,      fence,      lookup,
                                                     abort_job, disconnect, NULL};
    /* A forked child has no part in its parent's connection, and cannot make another. */
    if (job.n_pes == 0 && gsh_launcher_use_pmix(call))
        read_job(call);
    else if (connected != getpid())
        job = (struct gsh_job){.n_pes = 1, .local_count = 1, .local_pes = &job.me};
    gsh_error_set_pe(job.me);
    return &pmix;
}

#include "runtime/lifecycle.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/error.h"
#include "base/settings.h"
#include "base/wait.h"
#include "coll/families.h"
#include "coll/ucc/component.h"
#include "heap/checks.h"
#include "heap/fingerprint.h"
#include "heap/globals_segments.h"
#include "heap/host_segments.h"
#include "runtime/attach.h"
#include "runtime/heaps.h"
#include "runtime/memory.h"
#include "runtime/report.h"
#include "runtime/shutdown.h"
#include "team/agree.h"
#include "team/context.h"
#include "team/start_up.h"
#include "team/team.h"
#include "transport/network.h"
#include "transport/progress.h"

#define ONE_PROCESS_EACH "a process is one PE, so start one process for each GPU"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool joining;
static atomic_int open_inits;

/* Globals are symmetric only if all PEs have the same. For the rest, the least of any PE holds. */
static void compare_pes(const char *call)
{
    enum { EXECUTABLE, HEAP, ALIGNMENT, WORKERS, ONE_SIDED, QUESTIONS };
    struct gsh_segment *heap = &gsh_symmetric.segments[GSH_SEGMENT_HOST];
    struct gsh_minmax answers[QUESTIONS] = {
        [EXECUTABLE] = gsh_minmax_of(gsh_fingerprint_of_executable()),
        [HEAP] = gsh_minmax_of(heap->reserved),
        [ALIGNMENT] = gsh_minmax_of(heap->alignment),
        [WORKERS] = gsh_minmax_of(gsh_min(gsh_network_affordable_workers(), GSH_WORKERS)),
        [ONE_SIDED] = gsh_minmax_of(gsh_network_is_one_sided),
    };
    gsh_world_minmax(call, answers, QUESTIONS);
    if (answers[EXECUTABLE].least != answers[EXECUTABLE].greatest) {
        struct gsh_minmax globals = gsh_minmax_of(gsh_fingerprint_of_globals());
        gsh_world_minmax(call, &globals, 1);
        gsh_symmetric.executables_differ = true;
        gsh_symmetric.globals_differ = globals.least != globals.greatest;
    }
    gsh_globals_segments_map_peers(call);
    heap->alignment = answers[ALIGNMENT].least;
    gsh_heap_open(GSH_SEGMENT_HOST, 0, answers[HEAP].least, GSH_HEAP_STEP);
    gsh_workers_limit(answers[WORKERS].least);
    gsh_network_is_one_sided_for_all = answers[ONE_SIDED].least;
}

/* Messages name this process `pe` until the bootstrap gives it a rank. */
static int prepare(const char *call, int pe)
{
    gsh_descriptors_reserve_standard();
    gsh_error_set_pe(pe);
    return gsh_settings_read(call);
}

static void start(const char *call, bool attach_gpu)
{
    const struct gsh_job *job = gsh_bootstrap_open(call);
    gsh_shutdown_begin_init();
    if (job->n_pes > GSHMEMI_MAX_PES)
        gsh_error_fatal(call, "a job may have %d PEs, not %d", GSHMEMI_MAX_PES, job->n_pes);
    if (job->me == 0)
        gsh_report_start_up();

    gsh_segments_open(job->me, job->n_pes);
    gsh_host_segments_open(call, job);
    gsh_families_read_setting(call);
    gsh_ucc_load(call);
    gsh_contexts_open();
    gsh_progress_open(call, attach_gpu ? gsh_attach_device : NULL);
    gsh_groups_start(call);
    gsh_ucc_open(call);
    compare_pes(call);
    gsh_shutdown_end_init();
    gsh_error_debug("one of %d PEs, %d of them mapped here; the heap may grow to %zu MiB",
                    job->n_pes, gsh_node.size,
                    gsh_symmetric.segments[GSH_SEGMENT_HOST].reserved / GSH_MIB);
}

static void release(const char *call)
{
    gsh_attach_close(call);
    gsh_memory_close();
    gsh_heaps_close();
    gsh_contexts_close();
    gsh_groups_stop();
    gsh_host_segments_close();
    gsh_segments_close();
    gsh_bootstrap_leave();
}

static void count_init(const char *call, bool attach_gpu)
{
    if (open_inits == 0)
        start(call, attach_gpu);
    open_inits++;
    if (attach_gpu && gsh_attach(call) && gsh_gpu->current_device() != gsh_gpu->ordinal)
        gsh_error_warn(call,
                       "this thread has chosen GPU %d, but the process is a PE on GPU %d, and "
                       "stays there; " ONE_PROCESS_EACH,
                       gsh_gpu->current_device(), gsh_gpu->ordinal);
}

void gsh_runtime_init(const char *call, bool attach_gpu)
{
    if (gsh_shutdown_is_forked()) {
        gsh_error_warn(call, "this process was forked from a PE and is not one; fork before init, "
                             "or exec a program");
        _exit(EXIT_FAILURE);
    }
    const char *obstacle = gsh_shutdown_obstacle_to_init();
    if (obstacle)
        gsh_error_refuse(call, "%s", obstacle);
    gsh_lock(&lock);
    int status = open_inits == 0 ? prepare(call, gsh_bootstrap_launched_pe()) : 0;
    if (status == 0)
        count_init(call, attach_gpu);
    gsh_unlock(&lock);
    gsh_error_require(status);
}

int gsh_runtime_make_id(const char *call, gshmem_unique_id_t *id)
{
    gsh_lock(&lock);
    gsh_descriptors_reserve_standard();
    int status = open_inits == 0 ? gsh_settings_read(call) : 0;
    if (status == 0)
        status = gsh_bootstrap_make_id(call, id);
    gsh_unlock(&lock);
    return status;
}

/* Takes the lock, which finish_own_job releases. */
static int begin_own_job(const char *call, int rank)
{
    /* The other thread holds the lock until all ranks have joined, which this one then never can.
     */
    if (atomic_exchange(&joining, true))
        gsh_error_fatal(call, "another thread is joining a job as well; " ONE_PROCESS_EACH);
    gsh_lock(&lock);
    const char *obstacle = gsh_shutdown_obstacle_to_init();
    if (obstacle)
        return gsh_error(GSHMEM_ERR_INVALID, call, "%s", obstacle);
    if (open_inits > 0)
        return gsh_error(GSHMEM_ERR_INVALID, call, "%s",
                         gsh_shutdown_is_forked()
                             ? "this process was forked from a PE; fork before init"
                             : "this process is a PE already; finalize before joining another job, "
                               "or start one process for each GPU");
    return prepare(call, rank);
}

static int finish_own_job(const char *call, bool attach_gpu, int status)
{
    if (status == 0)
        count_init(call, attach_gpu);
    joining = false;
    gsh_unlock(&lock);
    return status;
}

int gshmemi_init_with_id(const char *call, int attach_gpu, const gshmem_unique_id_t *id, int rank,
                         int size)
{
    int status = begin_own_job(call, rank);
    if (status == 0)
        status = gsh_bootstrap_join_by_id(call, id, rank, size);
    return finish_own_job(call, attach_gpu, status);
}

int gshmemi_init_with_allgather(const char *call, int attach_gpu, int rank, int size,
                                gshmem_allgather_t allgather, void *argument)
{
    int status = begin_own_job(call, rank);
    if (status == 0)
        status = gsh_bootstrap_join_by_allgather(call, rank, size, allgather, argument);
    return finish_own_job(call, attach_gpu, status);
}

int gsh_runtime_init_thread(const char *call, bool attach_gpu, int requested, int *provided)
{
    if (requested < GSHMEM_THREAD_SINGLE || requested > GSHMEM_THREAD_MULTIPLE)
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "%d is not a thread level; use a SHMEM_THREAD_ constant", requested);
    gsh_runtime_init(call, attach_gpu);
    if (provided)
        *provided = GSHMEM_THREAD_MULTIPLE;
    return 0;
}

void gsh_runtime_init_once(const char *call)
{
    if (open_inits == 0)
        gsh_runtime_init(call, false);
}

static void sound_alarm(void)
{
    gsh_bootstrap_report_failure();
    gsh_attach_end_kernels();
}

void gsh_runtime_return_errors(gshmem_interrupt_check_t check)
{
    gsh_guard_set_alarm(sound_alarm);
    gsh_wait_set_interrupt_check(check);
    gsh_errors_return = true;
    gsh_symmetric.untraced_pes = 0;
}

void gsh_runtime_abort(const char *call)
{
    if (!gsh_errors_return)
        gsh_error_refuse(call, "call gshmem_return_errors first, or use gshmem_global_exit");
    if (gsh_shutdown_is_forked())
        return;
    gsh_lock(&lock);
    open_inits = 0;
    joining = false;
    gsh_shutdown_abort(call, release);
    gsh_unlock(&lock);
}

void gsh_runtime_finalize(const char *call)
{
    if (gsh_failure && gsh_guard) {
        gsh_runtime_abort(call);
        return;
    }
    /* One finalize too many is common in old programs, and harmless. So is a child's, which an
     * exit handler may make. */
    if (!gsh_shutdown_may_finalize())
        return;
    gsh_error_require(gsh_check_initialized(call));
    gsh_lock(&lock);
    if (open_inits > 1) {
        gsh_group_barrier(call, gsh_world());
    } else {
        gsh_shutdown_finalize(call, release);
    }
    open_inits--;
    gsh_unlock(&lock);
}

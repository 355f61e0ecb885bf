/* leaver WAY FLIGHT MEMORY: a job that ends in one way, with something in flight, on one kind of
 * memory. product.py lists the words, and what each job must do. */
#include <gshmem.h>
#include <pthread.h>
#include <shmem.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { NEVER_SET, NOISE, LAST_PUT, WORDS, BULK_BYTES = 1 << 18 };

int cudaMalloc(void **memory, size_t bytes) __attribute__((weak));
int cudaFree(void *memory) __attribute__((weak));
int cudaLaunchHostFunc(void *stream, void (*function)(void *), void *argument)
    __attribute__((weak));

static const char *way = "", *flight;
static bool on_gpu;
static int me, next;
static uint64_t *words, delivered;
static char *bulk, source[BULK_BYTES];
static void *cuda_memory;
static shmem_ctx_t ctx;
static shmem_team_t team;

static bool is(const char *text, const char *wanted)
{
    return strcmp(text, wanted) == 0;
}

static bool way_has(const char *part)
{
    return strstr(way, part) != NULL;
}

/* It stays in the buffer, so that it shows whether the stream was flushed. */
static void say(const char *what)
{
    printf("PE %d %s\n", me, what);
}

static void *wait_for_ever(void *unused)
{
    shmem_uint64_wait_until(&words[NEVER_SET], SHMEM_CMP_NE, 0);
    say("FAILED: the wait has returned");
    return unused;
}

static void *send_for_ever(void *unused)
{
    for (;;) {
        shmem_uint64_p(&words[NOISE], 1, next);
        shmem_uint64_atomic_fetch_inc(&words[NOISE], next);
    }
    return unused;
}

static void *read_for_ever(void *unused)
{
    int ends[2];
    if (pipe(ends) != 0 || dup2(ends[0], STDIN_FILENO) < 0)
        abort();
    getchar();
    return unused;
}

static void block_for_ever(void *unused)
{
    (void)unused;
    for (;;)
        pause();
}

static void *exit_with_0(void *unused)
{
    (void)unused;
    exit(0);
}

static void *exit_globally(void *unused)
{
    (void)unused;
    shmem_global_exit(7);
    return NULL;
}

static void start_thread(void *(*body)(void *))
{
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, NULL) != 0 || pthread_detach(thread) != 0)
        abort();
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
}

/* While the job lives, a handler has the whole library. */
static void work_and_finalize(void)
{
    shmem_uint64_p(&words[LAST_PUT], 5, next);
    shmem_barrier_all();
    if (shmem_uint64_g(&words[LAST_PUT], me) == 5)
        say("worked in a handler");
    shmem_ctx_destroy(ctx);
    if (is(flight, "nothing") || is(flight, "puts"))
        shmem_free(words);
    shmem_finalize();
    int initialized = -1;
    shmem_query_initialized(&initialized);
    if (initialized || delivered != 1)
        say("FAILED: finalize has left something undone");
}

__attribute__((destructor)) static void destructor(void)
{
    if (is(way, "destructor"))
        work_and_finalize();
}

/* After a global exit these run from the last to the first. */
static void free_cuda_memory(void)
{
    say("ran its last handler");
    fflush(stdout); /* after an error status, the launcher may not wait for the deadline */
    if (cuda_memory)
        cudaFree(cuda_memory);
}

static void need_a_peer(void)
{
    static long one = 1, sum;
    shmem_long_sum_reduce(team, &sum, &one, 1);
    say("FAILED: the reduction has returned");
}

static void clean_up(void)
{
    shmem_uint64_p(&words[LAST_PUT], 5, next);
    shmem_quiet();
    shmem_barrier_all();
    shmem_ctx_destroy(ctx);
    shmem_team_destroy(team);
    shmem_free(words);
    shmem_finalize();
    say("cleaned up");
}

static void exit_globally_in_handler(void)
{
    exit_globally(NULL);
}

/* NOLINTBEGIN(bugprone-signal-handler): programs do this, and their jobs must end all the same */
static void on_signal(int number)
{
    (void)number;
    if (is(way, "signal_global_exit"))
        shmem_global_exit(7);
    if (is(way, "signal_finalize"))
        shmem_finalize();
    exit(0);
}
/* NOLINTEND(bugprone-signal-handler) */

static void signal_soon(void)
{
    signal(SIGALRM, on_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
}

static void start_flight(void)
{
    shmem_ctx_uint64_p(ctx, &delivered, 1, next);
    if (is(flight, "nothing"))
        shmem_ctx_quiet(ctx);
    else if (is(flight, "puts"))
        for (int i = 0; i < 4; i++)
            shmem_ctx_putmem_nbi(ctx, bulk, source, BULK_BYTES >> 2 * i, next);
    else if (is(flight, "kernel"))
        gshmem_signal_wait_until_on_stream(&words[NEVER_SET], SHMEM_CMP_NE, 0, NULL);
    else if (is(flight, "blocked_stream"))
        cudaLaunchHostFunc(NULL, block_for_ever, NULL);
    else if (is(flight, "reader"))
        start_thread(read_for_ever);
    else
        start_thread(is(flight, "waiter") ? wait_for_ever : send_for_ever);
    if (!is(flight, "nothing") && !is(flight, "puts"))
        usleep(20000);
}

static void set_up(void)
{
    if (is(way, "handler_before_init"))
        atexit(work_and_finalize);
    int level;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level);
    me = shmem_my_pe();
    next = (me + 1) % shmem_n_pes();
    if (is(way, "handler_after_init"))
        atexit(work_and_finalize);
    words = (on_gpu ? gshmem_calloc : shmem_calloc)(WORDS, sizeof *words);
    bulk = (on_gpu ? gshmem_malloc : shmem_malloc)(BULK_BYTES);
    if (!words || !bulk || shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) != 0 ||
        shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &team) != 0 ||
        (on_gpu && (!cudaMalloc || cudaMalloc(&cuda_memory, 8) != 0)))
        abort();
    if (way_has("global_exit") && me == 0) {
        atexit(free_cuda_memory);
        atexit(need_a_peer);
        atexit(clean_up);
    }
    say("started");
    shmem_barrier_all();
}

/* The ways in which PE 0 leaves while the others wait for it. */
static void leave_alone(void)
{
    if (is(way, "global_exit_0"))
        shmem_global_exit(0);
    if (is(way, "global_exit_7"))
        shmem_global_exit(7);
    if (is(way, "global_exit_in_thread"))
        start_thread(exit_globally);
    if (is(way, "global_exit_in_handler")) {
        atexit(exit_globally_in_handler);
        exit(0);
    }
    if (way_has("error")) {
        if (is(way, "error_with_handler"))
            atexit(shmem_finalize);
        exit(3);
    }
    if (way_has("signal"))
        signal_soon();
    if (is(way, "signal_global_exit"))
        send_for_ever(NULL);
}

int main(int argc, char **argv)
{
    static char buffer[BUFSIZ];
    static uint64_t never_set;
    if (argc != 4)
        return 2;
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    way = argv[1], flight = argv[2], on_gpu = is(argv[3], "gpu");
    set_up();
    start_flight();

    if (is(way, "finalize")) {
        shmem_finalize();
        return delivered != 1;
    }
    if (is(way, "return") || is(way, "destructor") || way_has("handler_"))
        return 0;
    if (is(way, "signal_in_own_code") && me > 0) {
        /* Later than the deadline, which must not apply. */
        usleep(1500000);
        shmem_uint64_g(&words[NOISE], 0);
        say("finished");
        return 0;
    }
    if (is(way, "signal_in_own_code")) {
        signal_soon();
        pause();
    } else if (is(way, "signal") || is(way, "signal_finalize")) {
        signal_soon();
        send_for_ever(NULL);
    } else if (is(way, "exit_in_thread")) {
        start_thread(exit_with_0);
    } else if (is(way, "global_exit_on_all")) {
        shmem_global_exit(7);
    } else if (me == 0) {
        leave_alone();
    }
    shmem_uint64_wait_until(&never_set, SHMEM_CMP_NE, 0);
    return 1;
}

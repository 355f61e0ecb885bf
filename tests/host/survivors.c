/* Errors that return. Each scenario forks three PEs, which meet by id. Something then goes wrong,
 * and those that are left start a second job. With the argument "gpu", they have kernels waiting.
 */
#include <gshmem.h>
#include <shmem.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORLD GSHMEM_TEAM_WORLD
#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

enum { PES = 3, VICTIM = 2, WORDS = 100000 };

static struct {
    gshmem_unique_id_t ids[2];
    _Atomic int made[2], ready, finished;
} * shared;
static int me;
static bool on_gpu;
static const char *running;
static long words[WORDS];
static volatile sig_atomic_t interrupted;

static void fail(int line, const char *condition)
{
    printf("FAILED %s, PE %d, line %d: %s (%s)\n", running, me, line, condition,
           gshmem_error_message());
    fflush(stdout);
    _exit(1);
}

static bool says(const char *text)
{
    return strstr(gshmem_error_message(), text) != NULL;
}

static void await(_Atomic int *count, int least)
{
    while (*count < least)
        usleep(1000);
}

/* The maker of the id runs its server, so its death is another case. */
static void join(int job, int size, int maker)
{
    if (me == maker) {
        CHECK(gshmem_get_unique_id(&shared->ids[job]) == 0);
        shared->made[job] = 1;
    }
    await(&shared->made[job], 1);
    CHECK(gshmem_init_with_id(&shared->ids[job], me, size) == 0);
    CHECK(gshmem_has_gpu() == on_gpu);
}

static int sum(void)
{
    return gshmem_any_reduce(WORLD, words, words, WORDS, GSHMEM_INT64, GSHMEM_SUM);
}

static void use_job(int size)
{
    long *box = gshmem_calloc(1, sizeof *box);
    words[WORDS - 1] = 1;
    CHECK(sum() == 0 && words[WORDS - 1] == size);
    gshmem_long_atomic_add(box, 5, (me + 1) % size);
    gshmem_barrier_all();
    CHECK(gshmem_long_g(box, me) == 5);
    CHECK(!on_gpu || gshmem_long_sum_reduce_on_stream(WORLD, box, box, 1, NULL) == 0);
    gshmem_free(box);
    CHECK(gshmem_last_error() == 0);
}

static void die_once_others_wait(void)
{
    await(&shared->ready, PES - 1);
    usleep(30000);
    raise(SIGKILL);
}

static void a_peer_dies(void)
{
    if (me == VICTIM)
        die_once_others_wait();
    CHECK(!on_gpu || gshmem_barrier_all_on_stream(NULL) == 0);
    shared->ready++;
    CHECK(sum() == GSHMEM_ERR_ABORTED);
    CHECK(says("died") || says("connection") || says("has ended the job"));
}

static void a_peer_dies_under_requests_and_puts(void)
{
    long *box = gshmem_calloc(WORDS, sizeof *box);
    if (me == VICTIM)
        die_once_others_wait();
    static gshmem_req_t requests[2];
    CHECK(gshmem_team_sync_nb(WORLD, &requests[0]) == 0);
    CHECK(gshmem_recv_nb(words, 8, VICTIM, &requests[1]) == 0);
    shared->ready++;
    while (gshmem_last_error() == 0) {
        gshmem_long_put(box, words + 1, WORDS - 1, VICTIM);
        gshmem_quiet();
    }
    CHECK(gshmem_req_wait(&requests[me]) == GSHMEM_ERR_ABORTED);
    gshmem_abort();
    CHECK(gshmem_req_wait(&requests[0]) == GSHMEM_ERR_ABORTED && !requests[0]);
    CHECK(gshmem_req_test(&requests[1]) == GSHMEM_ERR_ABORTED && !requests[1]);
}

static void a_peer_exits_with_an_error(void)
{
    if (me == VICTIM)
        exit(3);
    gshmem_barrier_all();
    CHECK(gshmem_last_error() == GSHMEM_ERR_ABORTED);
}

static void a_peer_dies_before_finalize(void)
{
    if (me == VICTIM)
        die_once_others_wait();
    shared->ready++;
    gshmem_finalize();
    CHECK(gshmem_last_error() == GSHMEM_ERR_ABORTED);
}

static void a_wait_times_out(void)
{
    if (me == 0) {
        CHECK(gshmem_set_timeout(0.05) == 0);
        CHECK(gshmem_recv(words, 8, 1) == GSHMEM_ERR_TIMEOUT && says("PE 1 to call gshmem_send"));
        CHECK(gshmem_set_timeout(0) == 0);
    } else {
        CHECK(sum() == GSHMEM_ERR_ABORTED && says("PE 0 has ended the job"));
    }
}

static void on_alarm(int signal)
{
    interrupted = signal;
}

static int is_interrupted(void)
{
    return interrupted;
}

static void a_signal_interrupts(void)
{
    signal(SIGALRM, on_alarm);
    if (me == 1) {
        ualarm(30000, 0);
        gshmem_long_wait_until(words, GSHMEM_CMP_EQ, -1);
        CHECK(gshmem_last_error() == GSHMEM_ERR_INTERRUPTED);
        interrupted = 0;
    } else {
        CHECK(gshmem_malloc(8) == NULL && gshmem_last_error() == GSHMEM_ERR_ABORTED);
    }
}

static void calls_differ(void)
{
    CHECK(gshmem_any_reduce(WORLD, words, words, (size_t)me + 1, GSHMEM_INT64, GSHMEM_SUM) ==
          GSHMEM_ERR_ABORTED);
    CHECK(says("the same calls") || says("has ended the job"));
}

static void mistakes_leave_the_job_whole(void)
{
    long local = 0;
    gshmem_long_p(&local, 1, (me + 1) % PES);
    CHECK(gshmem_last_error() == GSHMEM_ERR_INVALID && says("gshmem_long_p: dest"));
    CHECK(gshmem_last_error() == 0);
    CHECK(gshmem_long_g(words, PES) == 0 && gshmem_last_error() == GSHMEM_ERR_INVALID);
    gshmem_free(&local);
    CHECK(gshmem_last_error() == GSHMEM_ERR_INVALID && says("on the stack"));
    CHECK(gshmem_team_n_pes((gshmem_team_t)77) == -1);
    CHECK(gshmem_long_broadcast(WORLD, words, words, 1, -1) == GSHMEM_ERR_INVALID);
    CHECK(gshmem_last_error() == GSHMEM_ERR_INVALID && gshmem_job_status() == 0);
    use_job(PES);

    long *kept = shmem_calloc(1, sizeof *kept);
    *kept = 42;
    gshmem_keep_heaps();
    gshmem_finalize();
    CHECK(gshmem_last_error() == 0 && *kept == 42);
}

static const struct scenario {
    const char *name;
    void (*run)(void);
    int maker;
    bool has_victim;
} scenarios[] = {
#define SCENARIO(name, maker, has_victim)                                                          \
    {                                                                                              \
#name, name, maker, has_victim                                                             \
    }
    SCENARIO(a_peer_dies, 0, true),
    SCENARIO(a_peer_dies, VICTIM, true),
    SCENARIO(a_peer_dies_under_requests_and_puts, 0, true),
    SCENARIO(a_peer_exits_with_an_error, 0, true),
    SCENARIO(a_peer_dies_before_finalize, 0, true),
    SCENARIO(a_wait_times_out, 1, false),
    SCENARIO(a_signal_interrupts, 1, false),
    SCENARIO(calls_differ, 0, false),
    SCENARIO(mistakes_leave_the_job_whole, 0, false)};

static void be_a_pe(const struct scenario *scenario)
{
    gshmem_return_errors(is_interrupted);
    join(0, PES, scenario->maker);
    use_job(PES);
    shared->finished++;
    await(&shared->finished, PES);
    scenario->run();
    int initialized;
    gshmem_query_initialized(&initialized);
    if (initialized) {
        CHECK(gshmem_job_status() != 0 && gshmem_my_pe() == me);
        CHECK(gshmem_team_sync(WORLD) == GSHMEM_ERR_ABORTED && says("the job has failed"));
    }
    gshmem_last_error();
    gshmem_abort();
    CHECK(gshmem_last_error() == 0 && gshmem_job_status() == 0);
    int survivors = PES - scenario->has_victim;
    join(1, survivors, 0);
    use_job(survivors);
    gshmem_finalize();
    CHECK(gshmem_last_error() == 0);
    exit(0);
}

int main(int argc, char **argv)
{
    on_gpu = argc > 1 && strcmp(argv[1], "gpu") == 0;
    setenv("GSHMEM_GPU", on_gpu ? "on" : "off", 1);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        running = scenarios[i].name;
        memset(shared, 0, sizeof *shared);
        pid_t pes[PES];
        for (me = 0; me < PES; me++)
            if ((pes[me] = fork()) == 0)
                be_a_pe(&scenarios[i]);
        for (me = 0; me < PES; me++) {
            int status;
            CHECK(waitpid(pes[me], &status, 0) == pes[me]);
            CHECK((status != 0) == (me == VICTIM && scenarios[i].has_victim));
        }
    }
    return 0;
}

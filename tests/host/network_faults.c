/* The network path in poor surroundings: few descriptors, another UCX, and calls of UCX that fail.
 * Each test is a job of its own, with one PE on each node. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

static void start_with_limit(void);
#define HARNESS_INIT() start_with_limit()
#include "support.h"

enum { CONTEXTS = 64, IO_ERROR = -3, UNSUPPORTED = -22 /* UCX's statuses */ };

static void limit_descriptors(rlim_t count)
{
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = count;
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

/* PE 1 alone has the limit, so its peers must learn of it. */
static void start_with_limit(void)
{
    const char *limit = getenv("DESCRIPTORS"), *rank = getenv("PMIX_RANK");
    if (limit && rank && strcmp(rank, "1") == 0)
        limit_descriptors(strtoul(limit, NULL, 10));
    shmem_init();
}

static void take_all_descriptors_but(int spared)
{
    enum { LIMIT = 256 };
    limit_descriptors(LIMIT);
    int taken[LIMIT], count = 0;
    while ((taken[count] = open("/dev/null", O_RDONLY)) >= 0)
        count++;
    CHECK(count >= spared);
    for (int i = 1; i <= spared; i++)
        close(taken[count - i]);
}

static void reach_all_on_each_context(void)
{
    static long sum;
    shmem_ctx_t contexts[CONTEXTS];
    for (int i = 0; i < CONTEXTS; i++)
        CHECK_EQ(shmem_ctx_create(i % 2 ? SHMEM_CTX_PRIVATE : SHMEM_CTX_SERIALIZED, &contexts[i]),
                 0);
    for (int i = 0; i < CONTEXTS; i++) {
        for (int pe = 0; pe < n_pes; pe++)
            shmem_ctx_long_atomic_inc(contexts[i], &sum, pe);
        shmem_ctx_quiet(contexts[i]);
    }
    shmem_barrier_all();
    CHECK_EQ(sum, CONTEXTS * n_pes);
    for (int i = 0; i < 8; i++) /* the program still gets some */
        CHECK(open("/dev/null", O_RDONLY) >= 0);
}

TEST(contexts_share_workers_under_a_low_limit)
{
    reach_all_on_each_context();
}

TEST(contexts_share_workers_once_the_program_has_taken_most_descriptors)
{
    take_all_descriptors_but(60);
    reach_all_on_each_context();
}

/* A context's first use opens a worker on PE 0, and a connection on PE 1. */
static void connect_while_one_has_no_descriptors(int pe)
{
    static long word;
    shmem_ctx_t context;
    CHECK_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context), 0);
    if (me == pe)
        take_all_descriptors_but(0);
    shmem_barrier_all();
    if (me == 0)
        shmem_ctx_long_g(context, &word, 1);
}

TEST(the_origin_runs_out_of_descriptors)
{
    connect_while_one_has_no_descriptors(0);
}

TEST(the_target_runs_out_of_descriptors)
{
    connect_while_one_has_no_descriptors(1);
}

static const char *failing = "";
static int failures;

/* Stands in for a function of UCX that has up to six arguments. */
#define MAY_FAIL(function, status)                                                                 \
    long function(long a, long b, long c, long d, long e, long f);                                 \
    long function(long a, long b, long c, long d, long e, long f)                                  \
    {                                                                                              \
        __typeof__(function) *real;                                                                \
        *(void **)&real = dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), #function);         \
        if (strcmp(failing, #function) != 0)                                                       \
            return real(a, b, c, d, e, f);                                                         \
        __atomic_add_fetch(&failures, 1, __ATOMIC_RELAXED);                                        \
        return status;                                                                             \
    }
MAY_FAIL(ucp_mem_map, IO_ERROR)
MAY_FAIL(ucp_ep_rkey_unpack, UNSUPPORTED)
MAY_FAIL(ucp_put_nbx, IO_ERROR)
MAY_FAIL(ucp_get_nbx, IO_ERROR)

static void move_large_blocks(const char *failing_function)
{
    failing = failing_function;
    char *box = shmem_malloc(MIB), *local = malloc(MIB);
    shmem_ctx_t contexts[2] = {SHMEM_CTX_DEFAULT};
    CHECK(box && local && shmem_ctx_create(SHMEM_CTX_PRIVATE, &contexts[1]) == 0);
    for (int i = 0; i < 2; i++) {
        fill_pattern(local, 2 * me + i, 0, MIB);
        shmem_ctx_putmem(contexts[i], box, local, MIB, next);
        shmem_ctx_quiet(contexts[i]);
        shmem_barrier_all();
        check_pattern(box, 2 * previous + i, 0, MIB);
        memset(local, 0, MIB);
        shmem_ctx_getmem(contexts[i], local, box, MIB, next);
        check_pattern(local, 2 * me + i, 0, MIB);
        shmem_barrier_all();
    }
    free(local);
}

TEST(large_transfers_arrive)
{
    move_large_blocks("");
}

TEST(memory_that_cannot_be_registered_is_reached_by_messages)
{
    move_large_blocks("ucp_mem_map");
    CHECK(__atomic_load_n(&failures, __ATOMIC_RELAXED) > 0);
}

TEST(memory_whose_key_is_refused_is_reached_by_messages)
{
    move_large_blocks("ucp_ep_rkey_unpack");
    CHECK(failures > 0);
}

TEST(a_source_that_cannot_be_registered_goes_by_messages)
{
    move_large_blocks("ucp_put_nbx");
    CHECK(failures > 0);
}

TEST(a_dest_that_cannot_be_registered_goes_by_messages)
{
    move_large_blocks("ucp_get_nbx");
    CHECK(failures > 0);
}

/* As a connect to an address that drops all packets does, for minutes. */
int ucp_ep_create(void *worker, const void *parameters, void *endpoint);
int ucp_ep_create(void *worker, const void *parameters, void *endpoint)
{
    __typeof__(ucp_ep_create) *real;
    *(void **)&real = dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), __func__);
    while (me == 0 && strcmp(failing, __func__) == 0)
        pause();
    return real(worker, parameters, endpoint);
}

TEST(connecting_blocks)
{
    static long word;
    shmem_ctx_t context;
    CHECK_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context), 0);
    if (me == 0) {
        failing = "ucp_ep_create";
        shmem_ctx_long_g(context, &word, 1);
    }
    for (;;) /* outside the library, so that only PE 0 can time out */
        pause();
}

/* As on EFA: arming succeeds, but the descriptor never fires. */
int ucp_worker_get_efd(void *worker, int *descriptor);
int ucp_worker_get_efd(void *worker, int *descriptor)
{
    __typeof__(ucp_worker_get_efd) *real;
    *(void **)&real = dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), __func__);
    int status = real(worker, descriptor);
    if (getenv("NO_EVENTS"))
        *descriptor = eventfd(0, EFD_CLOEXEC);
    return status;
}

TEST(a_pe_outside_the_library_is_served_without_events)
{
    enum { ROUNDS = 20 };
    static long count;
    for (long i = 0; me == 0 && i < ROUNDS; i++) {
        usleep(5000); /* so that the other's progress thread sleeps */
        CHECK_EQ(shmem_long_atomic_fetch_inc(&count, 1), i);
    }
    while (me == 1 && __atomic_load_n(&count, __ATOMIC_ACQUIRE) < ROUNDS)
        usleep(1000);
}

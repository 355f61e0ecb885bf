/* What the network path promises beyond right results: order across paths, independent contexts,
 * batching and bounded memory. It watches UCX's sending function, and needs three PEs of which the
 * last is not mapped. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "support.h"

enum { FAR = 2 };

static atomic_int packets;
static _Thread_local void (*before_send)(void);

void *ucp_am_send_nbx(void *endpoint, long a, long b, long c, long d, long e, long f);
void *ucp_am_send_nbx(void *endpoint, long a, long b, long c, long d, long e, long f)
{
    static __typeof__(ucp_am_send_nbx) *_Atomic real;
    if (!real) {
        __typeof__(ucp_am_send_nbx) *found;
        *(void **)&found = dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), __func__);
        real = found;
    }
    packets++;
    if (before_send)
        before_send();
    return real(endpoint, a, b, c, d, e, f);
}

/* Keeps the other PEs quiet, without a call of the library, until PE 0 has counted. */
static void await_without_calls(const long *word, long value)
{
    while (__atomic_load_n(word, __ATOMIC_ACQUIRE) != value)
        usleep(100);
}

/* Collective. All nodes of the test cluster see the same process ids. */
static pid_t process_of(int pe)
{
    static int id;
    id = getpid();
    shmem_barrier_all();
    pid_t found = shmem_int_g(&id, pe);
    shmem_barrier_all();
    return found;
}

static void stop(pid_t process)
{
    CHECK_EQ(kill(process, SIGSTOP), 0);
    usleep(20000);
}

TEST(a_flag_in_shared_memory_never_overtakes_data_on_the_network)
{
    static long flag, psync[SHMEM_BARRIER_SYNC_SIZE];
    CHECK(n_pes == 3 && is_mapped(FAR) == (me == FAR));
    long *data = shmem_calloc(1, MIB), *source = calloc(1, MIB);
    CHECK(data && source);
    for (long round = 1; round <= 90; round++) {
        const size_t count = (size_t[]){1, 4000, MIB / sizeof(long)}[round / 3 % 3];
        CASE("round %ld", round);
        source[count - 1] = round;
        if (me == 0)
            shmem_long_put_nbi(data, source, count, FAR);
        if (round % 3 == 0) {
            shmem_barrier_all();
        } else if (round % 3 == 1 && me != FAR) {
            shmem_barrier(0, 0, 2, psync);
        } else if (me == 0) {
            shmem_quiet();
            shmem_long_atomic_set(&flag, round, 1);
        } else if (me == 1) {
            shmem_long_wait_until(&flag, SHMEM_CMP_EQ, round);
        }
        if (me == 1)
            CHECK_EQ(shmem_long_g(&data[count - 1], FAR), round);
        shmem_barrier_all();
    }
    free(source);
    shmem_free(data);
}

TEST(a_stuck_context_holds_up_no_other)
{
    static long words[2];
    const pid_t stuck = process_of(0);
    for (long options = 0; me == FAR && options <= SHMEM_CTX_PRIVATE;
         options += SHMEM_CTX_PRIVATE) {
        shmem_ctx_t slow, quick;
        CHECK(shmem_ctx_create(options, &slow) == 0 && shmem_ctx_create(options, &quick) == 0);
        stop(stuck);
        shmem_ctx_long_p(slow, &words[0], options + 1, 0);
        shmem_ctx_long_p(quick, &words[0], options + 2, 1);
        shmem_long_p(&words[1], options + 3, 1);
        shmem_ctx_quiet(quick);
        shmem_quiet();
        CHECK_EQ(shmem_long_g(&words[0], 1), options + 2);
        CHECK_EQ(kill(stuck, SIGCONT), 0);
        shmem_ctx_quiet(slow);
        CHECK_EQ(shmem_long_g(&words[0], 0), options + 1);
        shmem_ctx_destroy(slow);
        shmem_ctx_destroy(quick);
    }
}

static long tickets, other_has_finished;

static void *draw_tickets(void *unused)
{
    shmem_ctx_t own;
    CHECK_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &own), 0);
    for (long i = 0; i < 100; i++)
        CHECK_EQ(shmem_ctx_long_atomic_fetch_inc(own, &tickets, FAR), i);
    shmem_ctx_destroy(own);
    other_has_finished = 1;
    return unused;
}

/* This thread is inside the library, and holds whatever lock it takes to send. */
static void let_another_thread_work(void)
{
    pthread_t other;
    before_send = NULL;
    CHECK(pthread_create(&other, NULL, draw_tickets, NULL) == 0 && pthread_join(other, NULL) == 0);
}

TEST(threads_on_private_contexts_share_no_lock)
{
    shmem_ctx_t own;
    if (me != 0)
        return;
    CHECK_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &own), 0);
    before_send = let_another_thread_work;
    CHECK_EQ(shmem_ctx_long_atomic_fetch(own, &tickets, FAR), 100);
    CHECK(other_has_finished);
    shmem_ctx_destroy(own);
}

TEST(an_update_under_a_lock_takes_one_packet_for_each_call)
{
    enum { ROUNDS = 50 };
    static _Alignas(4096) long words[4];
    static long done;
    long *lock = &words[FAR], *counter = &words[0]; /* its place in the page gives a lock its PE */
    if (me != 0) {
        await_without_calls(&done, 1);
        CHECK_EQ(*counter, me == FAR ? ROUNDS + 1 : 0);
        return;
    }
    for (int round = 0; round <= ROUNDS; round++) {
        if (round == 1) /* by now the library has seen that a quiet follows the put */
            packets = 0;
        shmem_set_lock(lock);
        shmem_long_p(counter, shmem_long_g(counter, FAR) + 1, FAR);
        shmem_clear_lock(lock);
    }
    /* Four in a round; but a reply that comes before its quiet costs the next round one more. */
    CHECK(packets < 5 * ROUNDS);
    shmem_long_p(&done, 1, 1);
    shmem_long_p(&done, 1, FAR);
}

TEST(small_operations_share_packets_but_none_is_left_behind)
{
    enum { RUN = 20000, ROWS = 4096 };
    static long words[2 * ROWS], sum, answer;
    if (me == FAR) {
        await_without_calls(&sum, RUN);
        shmem_long_p(&answer, 1, 0);
    }
    if (me != 0) {
        await_without_calls(&answer, 2);
        CHECK(me != FAR || (words[1] == 7 && words[2 * ROWS - 2] == 9));
        return;
    }
    usleep(20000);
    packets = 0;
    shmem_long_p(&words[1], 7, FAR);
    CHECK(packets >= 1);

    words[ROWS - 1] = 9;
    shmem_long_iput(words, words, 2, 1, ROWS, FAR);
    shmem_quiet();
    CHECK(packets <= 16);

    for (int i = 0; i < RUN; i++)
        shmem_long_atomic_inc(&sum, FAR);
    CHECK(packets <= RUN / 4);
    await_without_calls(&answer, 1);
    shmem_long_p(&answer, 2, 1);
    shmem_long_p(&answer, 2, FAR);
}

enum { FLOOD = 200000 };
static atomic_long flooded;

static void *resume_once_held_back(void *process)
{
    for (long seen = -1; seen != flooded; usleep(100000))
        seen = flooded;
    CHECK(flooded < FLOOD / 10);
    CHECK_EQ(kill(*(pid_t *)process, SIGCONT), 0);
    return NULL;
}

static long peak_kib(void)
{
    struct rusage usage;
    CHECK_EQ(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

TEST(a_flood_is_held_back_in_bounded_memory)
{
    static long block[KIB / sizeof(long)], count;
    pid_t target = process_of(FAR);
    const long before = peak_kib();
    if (me == 0) {
        pthread_t watcher;
        stop(target);
        CHECK_EQ(pthread_create(&watcher, NULL, resume_once_held_back, &target), 0);
        for (; flooded < FLOOD; flooded++) {
            shmem_putmem_nbi(block, block, sizeof block, FAR);
            shmem_long_atomic_inc(&count, FAR);
        }
        CHECK_EQ(pthread_join(watcher, NULL), 0);
    }
    shmem_barrier_all();
    CHECK_EQ(count, me == FAR ? FLOOD : 0);
#ifndef __SANITIZE_ADDRESS__ /* which keeps freed memory */
    CHECK(peak_kib() - before < 32 * KIB);
#endif
    (void)before;
}

/* The contexts together ask for more than a target may be sent, so most requests wait at PE 0. */
TEST(requests_that_wait_at_the_origin_keep_their_data_and_order)
{
    enum { CONTEXTS = 200, BYTES = 100 * KIB, TAIL = 64 };
    struct box {
        char bytes[BYTES];
        long tail[2 * TAIL], count;
    } *boxes = shmem_calloc(CONTEXTS, sizeof *boxes);
    char *source = malloc(BYTES + CONTEXTS);
    CHECK(boxes && source);
    fill_pattern(source, 0, 0, BYTES + CONTEXTS);
    const pid_t target = process_of(FAR);
    if (me == 0) {
        shmem_ctx_t contexts[CONTEXTS];
        long fetched[CONTEXTS], read_back[CONTEXTS], reused[TAIL];
        stop(target);
        for (int i = 0; i < CONTEXTS; i++) {
            CHECK_EQ(shmem_ctx_create(i % 50 == 49 ? SHMEM_CTX_PRIVATE : 0, &contexts[i]), 0);
            shmem_ctx_putmem_nbi(contexts[i], boxes[i].bytes, source + i, BYTES, FAR);
            for (int j = 0; j < TAIL; j++)
                reused[j] = i;
            shmem_ctx_long_put(contexts[i], boxes[i].tail, reused, TAIL, FAR);
            shmem_ctx_fence(contexts[i]);
            for (int j = 0; j < TAIL; j++)
                reused[j] = -i;
            shmem_ctx_long_iput(contexts[i], boxes[i].tail, reused, 2, 1, TAIL, FAR);
            shmem_ctx_long_p(contexts[i], &boxes[i].count, i, FAR);
            shmem_ctx_fence(contexts[i]);
            shmem_ctx_long_atomic_fetch_inc_nbi(contexts[i], &fetched[i], &boxes[i].count, FAR);
            shmem_ctx_long_get_nbi(contexts[i], &read_back[i], boxes[i].tail, 1, FAR);
        }
        CHECK_EQ(kill(target, SIGCONT), 0);
        for (int i = CONTEXTS - 1; i >= 0; i--) {
            shmem_ctx_destroy(contexts[i]);
            CHECK(fetched[i] == i && read_back[i] == -i);
        }
    }
    shmem_barrier_all();
    for (int i = 0; me == FAR && i < CONTEXTS; i++) {
        CASE("context %d", i);
        CHECK_BYTES(boxes[i].bytes, source + i, BYTES);
        for (int j = 0; j < 2 * TAIL; j++)
            CHECK_EQ(boxes[i].tail[j], j % 2 == 0 ? -i : j < TAIL ? i : 0);
        CHECK_EQ(boxes[i].count, i + 1);
    }
    free(source);
    shmem_free(boxes);
}

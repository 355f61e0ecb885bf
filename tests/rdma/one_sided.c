/* What needs no help from its target, and what never waits. It needs two PEs that are not mapped.
 * No test takes a time: a call that waits for a stopped PE hangs, and the job times out. */
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "../host/support.h"
#include "interpose.h"

enum { LONG_BYTES = 256 * KIB };

static atomic_int packets;
static char *box;
static uint64_t words[2];

ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header, size_t header_length,
                                 const void *buffer, size_t count, const ucp_request_param_t *param)
{
    packets++;
    return REAL(ucp_am_send_nbx)(ep, id, header, header_length, buffer, count, param);
}

static void open_box(void)
{
    CHECK(n_pes >= 2 && !is_mapped(next));
    box = box ? box : shmem_calloc(4, LONG_BYTES);
    CHECK(box != NULL);
}

static bool is_stopped(pid_t process)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", process);
    FILE *file = fopen(text, "r");
    CHECK(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    return strrchr(text, ')')[2] == 'T';
}

/* PE 0 calls the function twice: with PE 1 running, for connections and keys, and then stopped.
 * All nodes of a test cluster see the same process ids. */
static void with_target_stopped(void (*operate)(int round))
{
    static int id;
    open_box();
    id = getpid();
    shmem_barrier_all();
    if (me == 0) {
        pid_t target = shmem_int_g(&id, 1);
        operate(1);
        shmem_quiet();
        CHECK_EQ(kill(target, SIGSTOP), 0);
        while (!is_stopped(target))
            usleep(1000);
        usleep(50000); /* for its other threads */
        operate(2);
        CHECK_EQ(kill(target, SIGCONT), 0);
    }
    shmem_barrier_all();
}

static void transfer_every_size(int round)
{
    static char global[LONG_BYTES];
    char *local = malloc(LONG_BYTES);
    CHECK(local != NULL);
    const size_t sizes[] = {1, 8, 100, 4 * KIB, 8 * KIB + 1, 64 * KIB, LONG_BYTES};
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        size_t bytes = sizes[i / 2];
        char *remote = i % 2 ? global : box;
        CASE("%zu bytes", bytes);
        fill_pattern(local, round, i, bytes);
        shmem_putmem(remote, local, bytes, 1);
        shmem_fence();
        shmem_uint64_p(&words[0], i, 1);
        shmem_putmem_signal(box + LONG_BYTES, local, bytes, &words[1], i + 100, SHMEM_SIGNAL_SET,
                            1);
        shmem_quiet();
        CHECK(shmem_uint64_g(&words[0], 1) == i && shmem_uint64_g(&words[1], 1) == i + 100);
        memset(local, 0, bytes);
        shmem_getmem(local, remote, bytes, 1);
        check_pattern(local, round, i, bytes);
    }
    free(local);
}

TEST(puts_gets_and_set_signals_complete_while_the_target_is_stopped)
{
    with_target_stopped(transfer_every_size);
    if (me == 1)
        check_pattern(box + LONG_BYTES, 2, 13, LONG_BYTES);
}

static void begin_without_waiting(int round)
{
    fill_pattern(box, round, 0, LONG_BYTES);
    shmem_putmem_nbi(box, box, LONG_BYTES, 1);
    shmem_uint64_atomic_inc(&words[0], 1);
    shmem_fence();
    shmem_putmem_nbi(box + LONG_BYTES, box, LONG_BYTES, 1);
    shmem_fence();
    shmem_getmem_nbi(box + 2 * LONG_BYTES, box + 3 * LONG_BYTES, LONG_BYTES, 1);
    for (int i = 0; i < 2; i++)
        shmem_putmem_signal_nbi(box + 2 * LONG_BYTES, box, LONG_BYTES, &words[1], 1,
                                SHMEM_SIGNAL_ADD, 1);
}

TEST(non_blocking_calls_and_fences_return_while_the_target_is_stopped)
{
    words[0] = words[1] = 0;
    with_target_stopped(begin_without_waiting);
    CHECK(me != 1 || (words[0] == 2 && words[1] == 4));
    for (int i = 0; me == 1 && i < 3; i++)
        check_pattern(box + (size_t)i * LONG_BYTES, 2, 0, LONG_BYTES);
}

static void run_collectives(void)
{
    long *source = (long *)box, *dest = (long *)(box + 2 * LONG_BYTES);
    const size_t longest = 2 * LONG_BYTES / sizeof(long) / (size_t)n_pes;
    shmem_barrier_all();
    for (size_t count = 1; count <= longest; count += longest - 1) {
        for (size_t i = 0; i < count * (size_t)n_pes; i++)
            source[i] = me + 1;
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, source, count);
        CHECK_EQ(2 * dest[count - 1], n_pes * (n_pes + 1));
        shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, count, 1);
        CHECK_EQ(dest[count - 1], 2);
        shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, count);
        CHECK_EQ(dest[count * (size_t)n_pes - 1], n_pes);
        shmem_long_alltoall(SHMEM_TEAM_WORLD, dest, source, count);
        CHECK(dest[0] == 1 && dest[count * (size_t)n_pes - 1] == n_pes);
    }
    shmem_barrier_all();
}

TEST(collectives_send_no_message_once_they_have_their_keys)
{
    open_box();
    run_collectives();
    run_collectives();
    int before = packets;
    run_collectives();
    CHECK_EQ(packets, before);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The pauses keep them from being a burst, which would share packets anyway. */
static int packets_for_adds(int count)
{
    int before = packets;
    for (int i = 0; i < count; i++) {
        shmem_uint64_atomic_inc(&words[0], 1);
        for (double start = now(); now() - start < 15e-6;) {
        }
    }
    shmem_quiet();
    return packets - before;
}

TEST(a_batch_session_fills_packets)
{
    enum { ADDS = 2000 };
    words[0] = 0;
    shmem_barrier_all();
    if (me == 0) {
        shmem_uint64_g(&words[0], 1);
        int alone = packets_for_adds(ADDS);
        shmem_ctx_session_start(SHMEM_CTX_DEFAULT, SHMEM_CTX_SESSION_BATCH, NULL, 0);
        CHECK(packets_for_adds(ADDS) < alone / 4);
        shmem_ctx_session_stop(SHMEM_CTX_DEFAULT);
    }
    shmem_barrier_all();
    CHECK_EQ(words[0], me == 1 ? 2 * ADDS : 0);
}

TEST(a_source_that_cannot_be_registered_arrives)
{
    static const char table[LONG_BYTES] = "read-only";
    open_box();
    char *mapping =
        mmap(NULL, LONG_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mapping != MAP_FAILED);
    fill_pattern(mapping, me, 0, LONG_BYTES);
    CHECK_EQ(mprotect(mapping, LONG_BYTES, PROT_READ), 0);
    memset(box, 1, LONG_BYTES);
    shmem_barrier_all();
    shmem_putmem(box, table, LONG_BYTES, next);
    shmem_putmem_signal_nbi(box + LONG_BYTES, mapping, LONG_BYTES, &words[0], 77, SHMEM_SIGNAL_SET,
                            next);
    shmem_signal_wait_until(&words[0], SHMEM_CMP_EQ, 77);
    check_pattern(box + LONG_BYTES, previous, 0, LONG_BYTES);
    shmem_barrier_all();
    CHECK_BYTES(box, table, LONG_BYTES);
    CHECK_EQ(munmap(mapping, LONG_BYTES), 0);
}

TEST(an_address_that_is_mapped_anew_is_registered_anew)
{
    open_box();
    char *at = NULL;
    for (int round = 0; round < 3; round++) {
        at = mmap(at, LONG_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(at != MAP_FAILED);
        fill_pattern(at, round, 0, LONG_BYTES);
        shmem_putmem(box, at, LONG_BYTES, next);
        shmem_barrier_all();
        check_pattern(box, round, 0, LONG_BYTES);
        CHECK_EQ(munmap(at, LONG_BYTES), 0);
        shmem_barrier_all();
    }
}

TEST(a_forked_child_can_use_registered_memory)
{
    static char global[LONG_BYTES];
    open_box();
    memset(box, 5, LONG_BYTES);
    shmem_putmem(global, box, LONG_BYTES, next);
    shmem_barrier_all();
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(global[LONG_BYTES / 2] + box[0]);
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    CHECK_EQ(WEXITSTATUS(status), 10);
}

static long pinned_mib(void)
{
    char line[128];
    long kib = -1;
    FILE *file = fopen("/proc/self/status", "r");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, "VmPin:", 6) == 0)
            kib = strtol(line + 6, NULL, 10);
    CHECK(file && fclose(file) == 0 && kib >= 0);
    return kib / KIB;
}

static long pinned_since(long before, const char *cause)
{
    shmem_barrier_all();
    long more = pinned_mib() - before;
    if (me == 0)
        printf("%s: %ld MiB pinned\n", cause, more);
    return more;
}

TEST(little_is_pinned)
{
    enum { CONTEXTS = 2 };
    static long count;
    open_box();
    CHECK(pinned_since(0, "start-up") <= 32);
    char *large = shmem_malloc(128 * MIB);
    long before = pinned_mib();
    shmem_barrier_all();
    shmem_putmem(large + 64 * MIB, large + 64 * MIB + LONG_BYTES, LONG_BYTES, next);
    CHECK(pinned_since(before, "a put into a heap of 128 MiB") <= 17);

    before = pinned_mib();
    for (int round = 0; round < 3; round++) {
        shmem_ctx_t contexts[CONTEXTS];
        for (int i = 0; i < CONTEXTS; i++) {
            CHECK_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &contexts[i]), 0);
            CHECK_EQ(shmem_ctx_long_atomic_fetch_inc(contexts[i], &count, next),
                     round * CONTEXTS + i);
        }
        CHECK(pinned_since(before, "2 private contexts") <= 10L * CONTEXTS);
        for (int i = 0; i < CONTEXTS; i++)
            shmem_ctx_destroy(contexts[i]);
        /* Workers that are needed again are kept. */
        CHECK(round > 0 || pinned_since(before, "once they are destroyed") <= 2);
    }
    shmem_free(large);
}

/* Under a ulimit -l of 64 MiB, which both the heap and the private buffers exceed. */
TEST(transfers_complete_beyond_the_locking_limit)
{
    enum { BYTES = 96 * MIB, STEP = 8 * MIB };
    char *heap = shmem_malloc(BYTES), *local = malloc(BYTES);
    CHECK(heap && local);
    for (size_t at = 0; me == 0 && at < BYTES; at += STEP) {
        fill_pattern(local + at, 3, at, LONG_BYTES);
        shmem_putmem(heap + at, local + at, LONG_BYTES, 1);
        shmem_putmem(heap + LONG_BYTES, local + at + LONG_BYTES, STEP - LONG_BYTES, 1);
    }
    shmem_barrier_all();
    for (size_t at = 0; me == 1 && at < BYTES; at += STEP)
        check_pattern(heap + at, 3, at, LONG_BYTES);
    free(local);
    shmem_free(heap);
}

/* The launcher would end the job first if the PE died, so it only closes its devices. */
TEST(the_target_vanishes)
{
    open_box();
    shmem_uint64_g(&words[0], next);
    shmem_barrier_all();
    if (me == 1)
        execlp("sleep", "sleep", "100", NULL);
    for (;; usleep(10000))
        shmem_uint64_g(&words[0], 1);
}

/* Globals are symmetric however the program is linked, and otherwise behave as they always do.
 * Built once per way of linking, with BSS_BYTES of zeros. */
static void init_among_busy_threads(void);
#define HARNESS_INIT() init_among_busy_threads()
#include "support.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WRITERS = 2, SPARSE_KIB = 200 * 1024, FORKS = 20 };

long initialised[3] = {11, 22, 33};
long zeroed[3];
static char bss[BSS_BYTES];
/* Large enough for .ldata under the medium code model, and untouched before init. */
static long table[20000] = {[0] = 1, [10000] = 2, [19999] = 3};
static const long constants[2] = {5, 6};
static const char *const relocated[1] = {"relro"};

static struct writer {
    pthread_t thread;
    atomic_long in_global;
    long in_register;
} writers[WRITERS];
static atomic_bool stop_writing;
static int prepared, seen_by_parent_handler, seen_by_child_handler;

/* This PE has GSHMEM_MAP_GLOBALS=off, so its globals take the slow path. */
static int private_pe(void)
{
    return getenv("TEST_ONE_PRIVATE_PE") ? 1 : -1;
}

static void *write_until_stopped(void *argument)
{
    sigset_t all;
    sigfillset(&all);
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &all, NULL), 0);

    struct writer *writer = argument;
    long count = 0;
    for (; !stop_writing; count++)
        writer->in_global++;
    writer->in_register = count;
    return NULL;
}

static void before_fork(void)
{
    prepared++;
}

static void after_fork_in_parent(void)
{
    seen_by_parent_handler = prepared;
}

static void after_fork_in_child(void)
{
    seen_by_child_handler = prepared;
}

static void on_fault(int signal)
{
    _Exit(128 + signal);
}

static void init_among_busy_threads(void)
{
    bss[BSS_BYTES / 2] = 'b';
    CHECK(signal(SIGSEGV, on_fault) != SIG_ERR);
    CHECK_EQ(pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child), 0);
    for (int i = 0; i < WRITERS; i++) {
        CHECK_EQ(pthread_create(&writers[i].thread, NULL, write_until_stopped, &writers[i]), 0);
        while (writers[i].in_global == 0)
            sched_yield();
    }
    shmem_init();
    stop_writing = true;
    for (int i = 0; i < WRITERS; i++)
        CHECK_EQ(pthread_join(writers[i].thread, NULL), 0);
}

static void check_exits_with(pid_t child, int expected)
{
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFEXITED(status));
    CHECK_EQ(WEXITSTATUS(status), expected);
}

TEST(no_write_of_a_running_thread_is_lost)
{
    for (int i = 0; i < WRITERS; i++)
        CHECK_EQ(writers[i].in_global, writers[i].in_register);
}

TEST(collectives_and_locks_work_on_globals)
{
    static long psync[SHMEM_SYNC_SIZE], work[1001], values[2000], lock, count;
    values[1999] = me + 1;
    shmem_set_lock(&lock);
    shmem_long_p(&count, shmem_long_g(&count, 1) + 1, 1);
    shmem_clear_lock(&lock);
    shmem_long_sum_to_all(values, values, 2000, 0, 0, n_pes, work, psync);
    CHECK_EQ(2 * values[1999], n_pes * (n_pes + 1));
    CHECK_EQ(shmem_long_g(&count, 1), n_pes);
}

TEST(the_programs_fault_handler_stays)
{
    struct sigaction action;
    CHECK_EQ(sigaction(SIGSEGV, NULL, &action), 0);
    CHECK(action.sa_handler == on_fault);
}

TEST(values_from_before_init_survive)
{
    CHECK_EQ(shmem_long_g(&initialised[2], next), 33);
    CHECK_EQ(shmem_long_g(&zeroed[2], next), 0);
    CHECK_EQ(shmem_long_g(&table[10000], next), 2);
    CHECK_EQ(shmem_long_g(&table[19999], next), 3);
    CHECK_EQ(shmem_char_g(&bss[BSS_BYTES / 2], next), 'b');
}

TEST(every_section_is_symmetric_and_mapped)
{
    static long in_function[3];
    long *const arrays[] = {initialised, zeroed, in_function, &table[5000]};
    for (size_t i = 0; i < COUNT(arrays); i++) {
        CASE("array %zu", i);
        long *array = arrays[i];
        const long before = array[0], after = array[2];
        shmem_long_p(&array[1], 100 + me, next);
        shmem_barrier_all();
        CHECK_EQ(array[0], before);
        CHECK_EQ(array[1], 100 + previous);
        CHECK_EQ(array[2], after);
        const long *peer = shmem_ptr(array, next);
        const bool mapped = is_mapped(next);
        CHECK_EQ(peer != NULL, mapped && me != private_pe() && next != private_pe());
        if (peer)
            CHECK_EQ(peer[1], 100 + me);
    }
    shmem_char_p(&bss[BSS_BYTES - 1], (char)(1 + me), next);
    shmem_barrier_all();
    CHECK_EQ(bss[BSS_BYTES - 1], 1 + previous);
}

TEST(constants_can_be_read_remotely)
{
    CHECK_EQ(shmem_long_g(&constants[1], next), 6);
    const char *pointer = NULL;
    shmem_getmem(&pointer, relocated, sizeof pointer, me);
    CHECK(pointer == relocated[0]);
}

TEST(a_child_sees_the_globals_as_they_were_at_the_fork)
{
    static volatile int from_parent, from_child;
    for (int round = 1; round <= FORKS; round++) {
        volatile char *untouched = &bss[(size_t)round * 8192];
        int go[2];
        CHECK_EQ(pipe(go), 0);
        from_parent = round;
        const pid_t child = fork();
        if (child == 0) {
            char token = 0;
            from_child = 1;
            const bool waited = read(go[0], &token, 1) == 1;
            _Exit(waited && from_parent == round && *untouched == 0 && table[19999] == 3 ? 9 : 1);
        }
        from_parent = -1;
        *untouched = 1;
        CHECK_EQ(write(go[1], "", 1), 1);
        check_exits_with(child, 9);
        CHECK_EQ(from_child, 0);
        CHECK_EQ(close(go[0]) + close(go[1]), 0);
    }
}

TEST(the_programs_fork_handlers_act_on_their_own_process)
{
    const int forks = prepared + 1;
    const pid_t child = fork();
    if (child == 0)
        _Exit(seen_by_child_handler == forks && seen_by_parent_handler != forks ? 9 : 1);
    check_exits_with(child, 9);
    CHECK_EQ(seen_by_parent_handler, forks);
    CHECK_EQ(seen_by_child_handler, 0);
}

TEST(a_child_can_fork_again)
{
    static volatile int generation;
    const pid_t child = fork();
    if (child == 0) {
        generation = 1;
        const pid_t grandchild = fork();
        if (grandchild == 0)
            _Exit(++generation);
        check_exits_with(grandchild, 2);
        _Exit(8 + generation);
    }
    check_exits_with(child, 9);
    CHECK_EQ(generation, 0);
}

TEST(a_child_keeps_what_the_program_did_to_its_pages)
{
    const size_t page = (size_t)getpagesize();
    char *guard = &bss[MIB] - (uintptr_t)&bss[MIB] % page, *mailbox = guard + page;
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    *guard = 'g';
    CHECK_EQ(mprotect(guard, page, PROT_READ), 0);
    CHECK(mmap(mailbox, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) == mailbox);
    const pid_t child = fork();
    if (child == 0) {
        *mailbox = *guard;
        _Exit(write(ends[1], "", 1) == 1 && read(ends[0], guard, 1) < 0 ? 9 : 1);
    }
    check_exits_with(child, 9);
    CHECK_EQ(*mailbox, 'g');
    CHECK_EQ(mprotect(guard, page, PROT_READ | PROT_WRITE) + close(ends[0]) + close(ends[1]), 0);
}

TEST(system_and_posix_spawn_run_programs)
{
    CHECK_EQ(WEXITSTATUS(system("exit 3")), 3); /* NOLINT(cert-env33-c): the call under test */
    pid_t child = 0;
    char *const arguments[] = {"sh", "-c", "exit 4", NULL};
    CHECK_EQ(posix_spawnp(&child, "sh", NULL, NULL, arguments, environ), 0);
    check_exits_with(child, 4);
}

TEST(the_parent_is_still_symmetric_after_its_forks)
{
    shmem_long_atomic_add(&zeroed[0], me + 1, next);
    shmem_barrier_all();
    CHECK_EQ(zeroed[0], previous + 1);
}

TEST(untouched_globals_take_no_memory)
{
    struct rusage self, children;
    CHECK_EQ(getrusage(RUSAGE_SELF, &self) + getrusage(RUSAGE_CHILDREN, &children), 0);
    CHECK(self.ru_maxrss < SPARSE_KIB);
    CHECK(children.ru_maxrss < SPARSE_KIB);
    CHECK(memfd_bytes() < SPARSE_KIB * 1024LL);
}

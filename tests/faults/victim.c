/* The PEs of `campaign`: victim DEED VICTIM NUMBER
 * VICTIM is the PE that it happens to. NUMBER is a delay in microseconds, a limit or a status.
 * With TEST_ID_FILE, TEST_RANK and TEST_SIZE it needs no launcher. */
#include <fcntl.h>
#include <gshmem.h>
#include <shmem.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "timed_kill.h"

#define REQUIRE(condition) require(condition, #condition)

enum { MIB = 1 << 20, WORDS = 4096 };

static int me, n_pes, victim;
static long number, lock, counter, source[WORDS], dest[WORDS];

static void require(bool holds, const char *what)
{
    if (!holds) {
        (void)fprintf(stderr, "FAILED on PE %d: %s\n", me, what);
        _exit(2);
    }
}

static int variable(const char *name)
{
    const char *value = getenv(name);
    REQUIRE(value != NULL);
    return (int)strtol(value, NULL, 10);
}

static void start(void)
{
    const char *path = getenv("TEST_ID_FILE");
    if (path) {
        gshmem_unique_id_t id;
        int file = open(path, O_RDWR);
        REQUIRE(file >= 0);
        if (me == 0 && gshmem_get_unique_id(&id) != 0)
            exit(1);
        REQUIRE(me > 0 || write(file, &id, sizeof id) == sizeof id);
        /* PE 0 may have died without making one. */
        for (int tries = 0; pread(file, &id, sizeof id, 0) != sizeof id; usleep(2000))
            if (++tries == 1500)
                exit(1);
        close(file);
        if (gshmem_init_with_id(&id, me, variable("TEST_SIZE")) != 0)
            exit(1);
    } else {
        shmem_init();
    }
    n_pes = shmem_n_pes();
}

static void die_soon(void)
{
    REQUIRE(me != victim || kill_after(number));
}

static void communicate(void)
{
    source[0] = me;
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, source, WORDS);
    REQUIRE(2 * dest[0] == (long)n_pes * (n_pes - 1));
    shmem_long_atomic_fetch_inc(&counter, (me + 1) % n_pes);
    shmem_barrier_all();
}

_Noreturn static void communicate_for_ever(void)
{
    for (;;)
        communicate();
}

static void die_in_start(void)
{
    die_soon();
    start();
    communicate_for_ever();
}

static void die_in_growth(void)
{
    start();
    die_soon();
    for (int i = 0; i < 100; i++)
        if (!shmem_malloc((size_t)8 * MIB))
            break;
    communicate_for_ever();
}

static void die_in_collective(void)
{
    start();
    die_soon();
    communicate_for_ever();
}

static void die_in_lock(void)
{
    start();
    if (me == victim)
        shmem_set_lock(&lock);
    shmem_barrier_all();
    die_soon();
    if (me != victim)
        shmem_set_lock(&lock);
    REQUIRE(me == victim);
    pause();
}

static void die_in_finalize(void)
{
    start();
    communicate();
    die_soon();
    shmem_finalize();
    if (me == victim)
        pause();
}

/* It stays there, and answers nothing. */
static void stop_in_finalize(void)
{
    start();
    if (me == victim)
        (void)raise(SIGSTOP);
    shmem_finalize();
}

static void never_start(void)
{
    if (me == victim)
        pause();
    start();
}

static void await_cut(void)
{
    start();
    communicate();
    if (me == 0)
        REQUIRE(close(creat("ready", 0600)) == 0);
    communicate_for_ever();
}

/* The others are in a barrier, busy with traffic, or outside the library. */
static void exit_globally(void)
{
    start();
    (void)printf("<words of PE %d>", me);
    shmem_barrier_all();
    if (me == victim)
        shmem_global_exit((int)number);
    while (me % 3 == 0)
        shmem_long_atomic_fetch_inc(&counter, victim);
    if (me % 3 == 1)
        pause();
    shmem_barrier_all();
    REQUIRE(!"the barrier was passed");
}

/* Allocation must fail at the same point everywhere, and leave the job usable. */
static void fill_heap(void)
{
    static long blocks, least, most;
    start();
    char *last = NULL;
    for (char *block; (block = shmem_malloc((size_t)4 * MIB)); blocks++)
        last = block;
    shmem_long_min_reduce(SHMEM_TEAM_WORLD, &least, &blocks, 1);
    shmem_long_max_reduce(SHMEM_TEAM_WORLD, &most, &blocks, 1);
    REQUIRE(least == most);
    if (last) {
        shmem_char_p(last + (size_t)4 * MIB - 1, 1, (me + 1) % n_pes);
        shmem_barrier_all();
        REQUIRE(last[4 * MIB - 1] == 1);
        shmem_free(last);
        REQUIRE(shmem_malloc((size_t)4 * MIB) == last);
    }
    communicate();
    (void)printf("PE %d got %ld MiB\n", me, 4 * blocks);
    shmem_finalize();
}

static void limit(int resource, long value)
{
    if (me == victim)
        REQUIRE(setrlimit(resource, &(struct rlimit){(rlim_t)value, (rlim_t)value}) == 0);
}

static void lack_descriptors(void)
{
    limit(RLIMIT_NOFILE, number);
    start();
    communicate();
    shmem_finalize();
}

static void lack_addresses(void)
{
    limit(RLIMIT_AS, number * MIB);
    fill_heap();
}

static void lack_file_size(void)
{
    limit(RLIMIT_FSIZE, number * MIB);
    fill_heap();
}

int main(int argc, char **argv)
{
    /* clang-format off */
#define DEED(name) {#name, name}
    /* clang-format on */
    static const struct {
        const char *name;
        void (*run)(void);
    } deeds[] = {DEED(die_in_start),     DEED(die_in_growth),   DEED(die_in_collective),
                 DEED(die_in_lock),      DEED(die_in_finalize), DEED(stop_in_finalize),
                 DEED(never_start),      DEED(await_cut),       DEED(exit_globally),
                 DEED(lack_descriptors), DEED(lack_addresses),  DEED(lack_file_size),
                 DEED(fill_heap)};
    REQUIRE(argc == 4);
    me = variable(getenv("TEST_ID_FILE") ? "TEST_RANK" : "PMIX_RANK");
    victim = (int)strtol(argv[2], NULL, 10);
    number = strtol(argv[3], NULL, 10);
    size_t deed = 0;
    while (strcmp(deeds[deed].name, argv[1]) != 0)
        REQUIRE(++deed < sizeof deeds / sizeof *deeds);
    deeds[deed].run();
    return 0;
}

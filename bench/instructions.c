/* The calls whose instructions instructions.py counts. PE 0 runs under callgrind, which counts
 * what its main thread executes within each counted_ function.
 *
 * A collective's count would include the spinning for PE 1. So PE 0 makes each such call only once
 * PE 1 has fallen asleep in its own, and then finds all that it waits for at the first look. */
#include <gshmem.h>
#include <shmem.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SAMPLES = 10 };

/* In the host heap. */
static struct shared {
    long word, other, source, sum, process, turn;
} * shared;
static long got, turns, global, *private;
static uint64_t arrived;

#define COUNTED(name, statement)                                                                   \
    void counted_##name(long *on_stack);                                                           \
    __attribute__((noinline)) void counted_##name(__attribute__((unused)) long *on_stack)          \
    {                                                                                              \
        statement;                                                                                 \
        __asm__ volatile(""); /* no tail call, so that the function ends with its own return */    \
    }

COUNTED(p, shmem_long_p(&shared->word, 1, 1))
COUNTED(g, got = shmem_long_g(&shared->word, 1))
COUNTED(fetch_add, got = shmem_long_atomic_fetch_add(&shared->word, 1, 1))
COUNTED(put_from_heap, shmem_long_put(&shared->other, &shared->source, 1, 1))
COUNTED(put_from_stack, shmem_long_put(&shared->other, on_stack, 1, 1))
COUNTED(get_to_stack, shmem_long_get(on_stack, &shared->word, 1, 1))
COUNTED(put_from_global, shmem_long_put(&shared->other, &global, 1, 1))
COUNTED(put_from_malloc, shmem_long_put(&shared->other, private, 1, 1))
COUNTED(iput, shmem_long_iput(&shared->other, on_stack, 1, 1, 1, 1))
COUNTED(fetch_nbi, shmem_long_atomic_fetch_nbi(on_stack, &shared->word, 1))
COUNTED(put_signal,
        shmem_long_put_signal(&shared->other, on_stack, 1, &arrived, 1, SHMEM_SIGNAL_SET, 1))
COUNTED(wait_status, shmem_long_wait_until_all(&global, 1, &(int){0}, SHMEM_CMP_EQ, 0))
COUNTED(quiet, shmem_quiet())
COUNTED(barrier, shmem_barrier_all())
COUNTED(reduce, shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &shared->sum, &shared->source, 1))

static void require(bool holds, const char *complaint)
{
    if (!holds) {
        (void)fprintf(stderr, "instructions: %s\n", complaint);
        shmem_global_exit(1);
    }
}

static bool is_asleep(long process)
{
    char path[64], line[512];
    (void)snprintf(path, sizeof path, "/proc/%ld/stat", process);
    FILE *file = fopen(path, "r");
    require(file && fgets(line, sizeof line, file), "both PEs must be on one node");
    (void)fclose(file);
    return strrchr(line, ')')[2] == 'S';
}

static void let_pe_1_go_first(void)
{
    turns++;
    if (shmem_my_pe() == 1)
        shmem_long_atomic_set(&shared->turn, turns, 0);
    else
        while (shmem_long_atomic_fetch(&shared->turn, 0) != turns || !is_asleep(shared->process))
            usleep(1000);
}

int main(int argc, char **argv)
{
    shmem_init();
    require(shmem_n_pes() == 2, "this takes 2 PEs");
    if (argc > 1 && strcmp(argv[1], "--gpu") == 0)
        require(gshmem_malloc(8), "no GPU memory");
    shared = shmem_calloc(1, sizeof *shared);
    private = calloc(1, sizeof *private);
    require(shared && private, "no memory");
    shared->source = 1 + shmem_my_pe();
    if (shmem_my_pe() == 1)
        shmem_long_p(&shared->process, getpid(), 0);
    shmem_barrier_all();

    for (long i = 0, on_stack = 0; i < SAMPLES; i++) {
        if (shmem_my_pe() == 0) {
            counted_p(&on_stack);
            counted_fetch_add(&on_stack);
            counted_g(&on_stack);
            counted_put_from_heap(&on_stack);
            counted_get_to_stack(&on_stack);
            counted_put_from_stack(&on_stack);
            counted_put_from_global(&on_stack);
            counted_put_from_malloc(&on_stack);
            counted_iput(&on_stack);
            counted_fetch_nbi(&on_stack);
            counted_put_signal(&on_stack);
            counted_wait_status(&on_stack);
            counted_quiet(&on_stack);
            require(got == 2 && on_stack == 2, "a transfer gave a wrong value");
        }
        let_pe_1_go_first();
        counted_barrier(&on_stack);
        shared->sum = 0;
        let_pe_1_go_first();
        counted_reduce(&on_stack);
        require(shared->sum == 3, "the sum is wrong");
    }
    free(private);
    shmem_finalize();
    return 0;
}

/* Built several times with other code or other globals, for jobs that mix two of the builds. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>

#if defined(ONE_MORE)
long extra = 3;
#endif
#if defined(SWAPPED)
long second = 2;
long first = 1;
#else
long first = 1;
long second = 2;
#endif
#ifndef CONSTANT
#define CONSTANT 7
#endif
const long constant = CONSTANT;

int main(int argc, char **argv)
{
    shmem_init();
    const int me = shmem_my_pe();
    long *block = shmem_malloc(sizeof *block);
    shmem_long_put(block, &second, 1, 1 - me);
    shmem_barrier_all();
    printf("the heap has %ld\n", *block);
    (void)fflush(stdout);
    shmem_barrier_all();
    if (argc > 1 && strcmp(argv[1], "constant") == 0)
        first = shmem_long_g(&constant, 1 - me);
    else
        shmem_long_p(&first, 5, 1 - me);
    shmem_barrier_all();
    printf("the globals are %ld and %ld\n", first, second);
    shmem_finalize();
    return 0;
}

/* Kernels of one call each, for code_size.py, which picks one with -D. */
#ifdef WITHOUT_GSHMEM
__global__ void kernel(int *word, int value)
{
    *word = value;
}
#else
#include <gshmem.h>
#endif

#ifdef CALL_int_p
__global__ void kernel(int *word, int value, int pe)
{
    gshmem_int_p(word, value, pe);
}
#endif

#ifdef CALL_putmem_signal_block
__global__ void kernel(void *dest, const void *source, size_t bytes, uint64_t *signal, int pe)
{
    gshmem_putmem_signal_block(dest, source, bytes, signal, 1, GSHMEM_SIGNAL_SET, pe);
}
#endif

#ifdef CALL_barrier_all_block
__global__ void kernel()
{
    gshmem_barrier_all_block();
}
#endif

#ifdef CALL_float_sum_reduce_block
__global__ void kernel(gshmem_team_t team, float *dest, const float *source, size_t count)
{
    gshmem_float_sum_reduce_block(team, dest, source, count);
}
#endif

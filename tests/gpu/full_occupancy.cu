/* Kernels that ask for 32 registers, beside one that asks for nothing. They must compile with -rdc.
 */
#include <gshmem.h>

__global__ void __launch_bounds__(1024, 2) transfers(float *data, uint64_t *signal, int pe)
{
    gshmem_float_put_signal_block(data, data, 100, signal, 1, GSHMEM_SIGNAL_ADD, pe);
    gshmem_signal_wait_until(signal, GSHMEM_CMP_GE, gshmem_uint64_g(signal, pe));
    gshmem_barrier_all_block();
}

__global__ void __launch_bounds__(1024, 2) collectives(float *data, size_t count)
{
    gshmem_float_sum_reduce_block(GSHMEM_TEAM_WORLD, data, data, count);
    gshmem_float_broadcast_block(GSHMEM_TEAM_WORLD, data, data, count, 0);
}

__global__ void unbounded(float *data, size_t count)
{
    gshmem_float_sum_reduce_block(GSHMEM_TEAM_WORLD, data, data, count);
}

/* Compiled by check.py as C, C++ and CUDA, after it has defined nearly every word as a macro. So
 * the names here begin with shmem. Some routines that it calls are macros, which expand here. */
#ifdef __CUDACC__
__global__ void shmem_kernel(float *shmem_data);
__global__ void shmem_kernel(float *shmem_data)
{
    gshmem_put(shmem_data, shmem_data + 1, 1, 0);
    gshmem_float_sum_reduce_block(GSHMEM_TEAM_WORLD, shmem_data, shmem_data, 1);
    nvshmemx_team_sync_warp(NVSHMEM_TEAM_WORLD);
}
#endif

void shmem_program(long *shmem_word, struct CUstream_st *shmem_stream);
void shmem_program(long *shmem_word, struct CUstream_st *shmem_stream)
{
    shmem_sync(SHMEM_TEAM_WORLD);
    shmem_atomic_add(SHMEM_CTX_DEFAULT, shmem_word, shmem_g(shmem_word, 0), 0);
    gshmem_sum_reduce(GSHMEM_TEAM_WORLD, shmem_word, shmem_word, 1);
    gshmem_long_p_on_stream(shmem_word, 1, 0, shmem_stream);
    nvshmem_long_sum_reduce(NVSHMEM_TEAM_WORLD, shmem_word, shmem_word, 1);
    nvshmemx_signal_op_on_stream(NULL, 1, NVSHMEM_SIGNAL_SET, 0, shmem_stream);
    nvshmemx_buffer_unregister_all();
}

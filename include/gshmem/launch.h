/* Launching a kernel whose blocks wait for each other, or for the blocks of other PEs. It is in a
 * header because only the program's own copy of the CUDA runtime knows its kernels. gshmem.h
 * includes it in CUDA files. */
#ifndef GSHMEM_LAUNCH_H
#define GSHMEM_LAUNCH_H

#include <cuda_runtime.h>

#include <gshmem/abi/module.h>

static inline int gshmemi_launch_status(const char *call, cudaError_t error)
{
    if (error == cudaSuccess)
        return GSHMEM_SUCCESS;
    cudaGetLastError(); /* the status reports it */
    return gshmemi_refuse(GSHMEM_ERR_GPU, call, "%s", cudaGetErrorString(error));
}

static inline int gshmemi_resident_blocks(const char *call, const void *kernel, dim3 block,
                                          size_t shared_bytes, int *blocks)
{
    if (!kernel || !blocks)
        return gshmemi_refuse(GSHMEM_ERR_INVALID, call, "%s is NULL", kernel ? "blocks" : "kernel");
    int status = gshmemi_check_gpu(call), device = 0, multiprocessors = 0, each = 0;
    if (status != 0)
        return status;
    cudaError_t error = cudaGetDevice(&device);
    if (error == cudaSuccess)
        error = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
    if (error == cudaSuccess)
        error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(
            &each, kernel, (int)(block.x * block.y * block.z), shared_bytes);
    *blocks = multiprocessors * each;
    return gshmemi_launch_status(call, error);
}

/* Refuses a grid that cannot be resident, and gives one of 0 blocks as many as can. */
static inline int gshmemi_fit_grid(const char *call, const void *kernel, dim3 *grid, dim3 block,
                                   size_t shared_bytes)
{
    int most = 0, status = gshmemi_resident_blocks(call, kernel, block, shared_bytes, &most);
    if (status != 0)
        return status;
    unsigned long long blocks = 1ull * grid->x * grid->y * grid->z;
    if (blocks > (unsigned)most || most == 0)
        return gshmemi_refuse(GSHMEM_ERR_INVALID, call,
                              "%llu blocks of %u threads cannot all be resident; the limit is %d",
                              blocks, block.x * block.y * block.z, most);
    if (blocks == 0)
        grid->x = (unsigned)most, grid->y = grid->z = 1;
    return GSHMEM_SUCCESS;
}

/* Gives the most blocks of this shape that the GPU can run at once. */
static inline int gshmem_collective_launch_query_gridsize(const void *kernel, dim3 block,
                                                          void **arguments, size_t shared_bytes,
                                                          int *blocks)
{
    (void)arguments;
    return gshmemi_resident_blocks(__func__, kernel, block, shared_bytes, blocks);
}

/* Launches all blocks at once, as a cooperative kernel, or refuses with the limit. A grid of 0
 * blocks means as many as fit. It does not wait for other PEs. */
static inline int gshmem_collective_launch(const void *kernel, dim3 grid, dim3 block,
                                           void **arguments, size_t shared_bytes,
                                           cudaStream_t stream)
{
    int status = gshmemi_fit_grid(__func__, kernel, &grid, block, shared_bytes);
    if (status != 0)
        return status;
    return gshmemi_launch_status(
        __func__,
        cudaLaunchCooperativeKernel(kernel, grid, block, arguments, shared_bytes, stream));
}

#endif

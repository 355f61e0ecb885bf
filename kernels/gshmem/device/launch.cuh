/* Launching a kernel whose blocks wait for each other, or for the blocks of other PEs. */
#ifndef GSHMEM_DEVICE_LAUNCH_CUH
#define GSHMEM_DEVICE_LAUNCH_CUH

#include <gshmem/device/arch/ptx.cuh>

GSHMEMI_BEGIN

inline int launch_status(const char *call, cudaError_t error)
{
    if (error == cudaSuccess)
        return GSHMEM_SUCCESS;
    cudaGetLastError(); /* the status reports it */
    return gshmemi_refuse(GSHMEM_ERR_GPU, call, "%s", cudaGetErrorString(error));
}

inline int resident_blocks(const char *call, const void *kernel, dim3 block, size_t shared_bytes,
                           int *blocks)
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
    return launch_status(call, error);
}

GSHMEMI_END

/* Gives the most blocks of this shape that the GPU can run at once. */
static inline int gshmem_collective_launch_query_gridsize(const void *kernel, dim3 block, void **,
                                                          size_t shared_bytes, int *blocks)
{
    return gshmemi::resident_blocks("gshmem_collective_launch_query_gridsize", kernel, block,
                                    shared_bytes, blocks);
}

/* Launches all blocks at once, as a cooperative kernel, or refuses with the limit. A grid of 0
 * blocks means as many as fit. It does not wait for other PEs. */
static inline int gshmem_collective_launch(const void *kernel, dim3 grid, dim3 block,
                                           void **arguments, size_t shared_bytes,
                                           cudaStream_t stream)
{
    const char *call = "gshmem_collective_launch";
    int most = 0, status = gshmemi::resident_blocks(call, kernel, block, shared_bytes, &most);
    if (status != 0)
        return status;
    unsigned long long blocks = 1ull * grid.x * grid.y * grid.z;
    if (blocks > (unsigned)most || most == 0)
        return gshmemi_refuse(GSHMEM_ERR_INVALID, call,
                              "%llu blocks of %u threads cannot all be resident; the limit is %d",
                              blocks, block.x * block.y * block.z, most);
    return gshmemi::launch_status(
        call, cudaLaunchCooperativeKernel(kernel, blocks ? grid : dim3((unsigned)most), block,
                                          arguments, shared_bytes, stream));
}

#endif

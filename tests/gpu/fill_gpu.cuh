/* Leaves the service kernel no room. */
#ifndef GSH_TESTS_GPU_FILL_GPU_CUH
#define GSH_TESTS_GPU_FILL_GPU_CUH

#include "support.cuh"

template <class Body>
__global__ void filling_kernel(volatile int *started, Body body)
{
    if (blockIdx.x == gridDim.x - 1)
        *started = 1;
    body();
}

/* Collective. Launches as many blocks as fit, and returns once they all run on every PE. */
template <class Body>
void fill_gpu(unsigned threads, Body body)
{
    int device, multiprocessors, blocks;
    CUDA(cudaGetDevice(&device));
    CUDA(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
    CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, filling_kernel<Body>, (int)threads,
                                                       0));
    static volatile int *started;
    if (!started)
        CUDA(cudaMallocHost((void **)&started, sizeof *started));
    *started = 0;
    filling_kernel<<<multiprocessors * blocks, threads>>>(started, body);
    CUDA(cudaGetLastError());
    while (!*started)
        usleep(100);
    shmem_barrier_all();
}

#endif

/* NVSHMEM's collective launch. Include nvshmem.h instead. These call the program's own CUDA
 * runtime, so they are inline; libnvshmem_device.a has them for those who declare them by hand. */
#ifndef GSHMEM_COMPAT_NVSHMEM_LAUNCH_H
#define GSHMEM_COMPAT_NVSHMEM_LAUNCH_H

#include <gshmem/launch.h>

#include "nvshmem_glue.h"

#ifndef GSHMEMI_NV_DEFINE_LAUNCH
#define GSHMEMI_NV_DEFINE_LAUNCH static inline
#endif

typedef struct {
    cudaLaunchConfig_t cuda_config;
} nvshmemx_collective_launch_attr_t;

GSHMEMI_NV_DEFINE_LAUNCH int nvshmemx_collective_launch_query_gridsize(const void *kernel,
                                                                       dim3 block, void **arguments,
                                                                       size_t shared_bytes,
                                                                       int *blocks)
{
    (void)arguments;
    nvshmemi_attach_gpu(__func__);
    return gshmemi_nv_status(
        gshmemi_resident_blocks(__func__, kernel, block, shared_bytes, blocks));
}

GSHMEMI_NV_DEFINE_LAUNCH int nvshmemx_collective_launch(const void *kernel, dim3 grid, dim3 block,
                                                        void **arguments, size_t shared_bytes,
                                                        cudaStream_t stream)
{
    nvshmemi_attach_gpu(__func__);
    return gshmem_collective_launch(kernel, grid, block, arguments, shared_bytes, stream) == 0
               ? NVSHMEMX_SUCCESS
               : NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED;
}

/* The launch is cooperative, unless the program's attributes say otherwise. */
GSHMEMI_NV_DEFINE_LAUNCH int
nvshmemx_collective_launch_attr(const nvshmemx_collective_launch_attr_t *attr, const void *kernel,
                                void **arguments)
{
    enum { GSHMEMI_NV_MOST_ATTRIBUTES = 32 };
    nvshmemi_attach_gpu(__func__);
    if (!attr || attr->cuda_config.numAttrs >= GSHMEMI_NV_MOST_ATTRIBUTES ||
        (attr->cuda_config.numAttrs > 0 && !attr->cuda_config.attrs))
        return gshmemi_refuse(NVSHMEMX_ERROR_INVALID_VALUE, __func__,
                              "attr is NULL, or its list of attributes is NULL or too long");
    cudaLaunchConfig_t config = attr->cuda_config;
    cudaLaunchAttribute all[GSHMEMI_NV_MOST_ATTRIBUTES];
    memset(all, 0, sizeof all);
    all[0].id = cudaLaunchAttributeCooperative;
    all[0].val.cooperative = 1;
    unsigned count = 1;
    for (unsigned i = 0; i < config.numAttrs; i++)
        all[config.attrs[i].id == cudaLaunchAttributeCooperative ? 0 : count++] = config.attrs[i];
    config.attrs = all, config.numAttrs = count;
    int status = all[0].val.cooperative ? gshmemi_fit_grid(__func__, kernel, &config.gridDim,
                                                           config.blockDim, config.dynamicSmemBytes)
                                        : 0;
    if (status == 0)
        status = gshmemi_launch_status(__func__, cudaLaunchKernelExC(&config, kernel, arguments));
    return status == 0 ? NVSHMEMX_SUCCESS : NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED;
}

#endif

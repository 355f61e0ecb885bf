/* The driver's multicast objects. */
#include "driver/cuda_driver.h"

static CUmulticastObjectProp properties_of(int gpus, size_t bytes)
{
    return (CUmulticastObjectProp){.numDevices = (unsigned)gpus,
                                   .size = bytes,
                                   .handleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR};
}

static const char *granularity(int gpus, size_t *bytes)
{
    IN_CONTEXT;
    CUmulticastObjectProp properties = properties_of(gpus, gsh_gpu->granularity);
    return GSH_CUDA_TRY(cuMulticastGetGranularity, bytes, &properties,
                        CU_MULTICAST_GRANULARITY_RECOMMENDED);
}

static const char *create(int gpus, size_t bytes, gsh_gpu_chunk *object, int *fd)
{
    IN_CONTEXT;
    CUmulticastObjectProp properties = properties_of(gpus, bytes);
    const char *failure = GSH_CUDA_TRY(cuMulticastCreate, object, &properties);
    return failure ? failure
                   : GSH_CUDA_TRY(cuMemExportToShareableHandle, fd, *object,
                                  CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
}

static const char *join(gsh_gpu_chunk object)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuMulticastAddDevice, object, gsh_cuda_device);
}

static const char *bind_chunk(gsh_gpu_chunk object, size_t offset, char *memory, size_t bytes)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuMulticastBindAddr, object, offset, (CUdeviceptr)memory, bytes, 0);
}

static void unbind_chunk(gsh_gpu_chunk object, size_t offset, size_t bytes)
{
    IN_CONTEXT;
    GSH_CUDA_MUST(cuMulticastUnbind, object, gsh_cuda_device, offset, bytes);
}

const struct gsh_gpu_multicast gsh_cuda_multicast = {
    .granularity = granularity,
    .create = create,
    .join = join,
    .bind = bind_chunk,
    .unbind = unbind_chunk,
};

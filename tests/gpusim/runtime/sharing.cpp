// Memory pools and CUDA IPC. Their types are the driver's under other names.
#include "runtime/runtime.h"

#include <cstring>

using namespace gpusim::runtime;

namespace
{

template <typename Theirs, typename Ours>
Theirs *as(Ours *same)
{
    static_assert(sizeof(Theirs) == sizeof(Ours));
    return reinterpret_cast<Theirs *>(same);
}

} // namespace

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *pointer)
{
    return in_context(
        [&] { return cuIpcGetMemHandle(as<CUipcMemHandle>(handle), address_of(pointer)); });
}

cudaError_t cudaIpcOpenMemHandle(void **pointer, cudaIpcMemHandle_t handle, unsigned flags)
{
    CUipcMemHandle same;
    std::memcpy(&same, &handle, sizeof same);
    return in_context([&] { return cuIpcOpenMemHandle(as<CUdeviceptr>(pointer), same, flags); });
}

cudaError_t cudaIpcCloseMemHandle(void *pointer)
{
    return in_context([&] { return cuIpcCloseMemHandle(address_of(pointer)); });
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream)
{
    return in_context([&] { return cuMemAllocAsync(as<CUdeviceptr>(pointer), size, stream); });
}

cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t size, cudaMemPool_t pool,
                                    cudaStream_t stream)
{
    return in_context(
        [&] { return cuMemAllocFromPoolAsync(as<CUdeviceptr>(pointer), size, pool, stream); });
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream)
{
    return in_context([&] { return cuMemFreeAsync(address_of(pointer), stream); });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
{
    return in_context([&] { return cuDeviceGetDefaultMemPool(pool, device); });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device)
{
    return in_context([&] { return cuDeviceGetMemPool(pool, device); });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool)
{
    return in_context([&] { return cuDeviceSetMemPool(device, pool); });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *properties)
{
    return in_context([&] { return cuMemPoolCreate(pool, as<const CUmemPoolProps>(properties)); });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool)
{
    return in_context([&] { return cuMemPoolDestroy(pool); });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes)
{
    return in_context([&] { return cuMemPoolTrimTo(pool, bytes); });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void *value)
{
    return in_context([&] {
        return cuMemPoolSetAttribute(pool, static_cast<CUmemPool_attribute>(which), value);
    });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void *value)
{
    return in_context([&] {
        return cuMemPoolGetAttribute(pool, static_cast<CUmemPool_attribute>(which), value);
    });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc *grants, size_t count)
{
    return in_context(
        [&] { return cuMemPoolSetAccess(pool, as<const CUmemAccessDesc>(grants), count); });
}

PER_THREAD_TWIN(cudaMallocAsync, ptsz);
PER_THREAD_TWIN(cudaMallocFromPoolAsync, ptsz);
PER_THREAD_TWIN(cudaFreeAsync, ptsz);

// Errors, devices and the choice of a context.
#include "runtime/runtime.h"

#include <atomic>
#include <cstring>

using namespace gpusim::runtime;

namespace
{

constexpr int device_limit = 16;

thread_local cudaError_t last_error;
std::atomic<CUcontext> retained[device_limit];

struct ErrorName {
    cudaError_t code;
    const char *name;
};

constexpr ErrorName error_names[] = {
#define NAME(code) {code, #code},
#include "runtime_errors.inc"
#undef NAME
};

void initialize()
{
    static const CUresult result = cuInit(0);
    check(result);
}

int current_device()
{
    CUdevice device = 0;
    CUresult result = cuCtxGetDevice(&device);
    if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
        CUcontext context = nullptr;
        check(cuCtxGetCurrent(&context));
        for (int other = 0; other < device_limit; other++)
            if (retained[other] == context)
                return other;
    }
    if (result != CUDA_ERROR_INVALID_CONTEXT)
        check(result);
    return device;
}

int attribute(CUdevice_attribute which, int device)
{
    int value = 0;
    check(cuDeviceGetAttribute(&value, which, device));
    return value;
}

void describe(cudaDeviceProp &p, int device)
{
    std::memset(&p, 0, sizeof p);
    check(cuDeviceGetName(p.name, sizeof p.name, device));
    check(cuDeviceGetUuid(&p.uuid, device));
    check(cuDeviceTotalMem(&p.totalGlobalMem, device));
#define FIELD(field, name) p.field = attribute(CU_DEVICE_ATTRIBUTE_##name, device)
    FIELD(major, COMPUTE_CAPABILITY_MAJOR);
    FIELD(minor, COMPUTE_CAPABILITY_MINOR);
    FIELD(multiProcessorCount, MULTIPROCESSOR_COUNT);
    FIELD(warpSize, WARP_SIZE);
    FIELD(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
    FIELD(maxThreadsDim[0], MAX_BLOCK_DIM_X);
    FIELD(maxThreadsDim[1], MAX_BLOCK_DIM_Y);
    FIELD(maxThreadsDim[2], MAX_BLOCK_DIM_Z);
    FIELD(maxGridSize[0], MAX_GRID_DIM_X);
    FIELD(maxGridSize[1], MAX_GRID_DIM_Y);
    FIELD(maxGridSize[2], MAX_GRID_DIM_Z);
    FIELD(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR);
    FIELD(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR);
    FIELD(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK);
    FIELD(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    FIELD(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    FIELD(regsPerBlock, MAX_REGISTERS_PER_BLOCK);
    FIELD(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR);
    FIELD(totalConstMem, TOTAL_CONSTANT_MEMORY);
    FIELD(memPitch, MAX_PITCH);
    FIELD(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH);
    FIELD(l2CacheSize, L2_CACHE_SIZE);
    FIELD(textureAlignment, TEXTURE_ALIGNMENT);
    FIELD(asyncEngineCount, ASYNC_ENGINE_COUNT);
    FIELD(pciBusID, PCI_BUS_ID);
    FIELD(canMapHostMemory, CAN_MAP_HOST_MEMORY);
    FIELD(concurrentKernels, CONCURRENT_KERNELS);
    FIELD(unifiedAddressing, UNIFIED_ADDRESSING);
    FIELD(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED);
    FIELD(managedMemory, MANAGED_MEMORY);
    FIELD(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS);
    FIELD(cooperativeLaunch, COOPERATIVE_LAUNCH);
    FIELD(clusterLaunch, CLUSTER_LAUNCH);
    FIELD(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED);
    FIELD(hostNativeAtomicSupported, HOST_NATIVE_ATOMIC_SUPPORTED);
    FIELD(hostRegisterSupported, HOST_REGISTER_SUPPORTED);
#undef FIELD
}

} // namespace

namespace gpusim::runtime
{

void require(bool condition, cudaError_t code)
{
    if (!condition)
        throw code;
}

void check(CUresult result)
{
    require(result == CUDA_SUCCESS, static_cast<cudaError_t>(result));
}

cudaError_t plain(Callback<CUresult> body)
{
    cudaError_t result = cudaSuccess;
    try {
        initialize();
        result = static_cast<cudaError_t>(body());
    } catch (cudaError_t error) {
        result = error;
    }
    if (result != cudaSuccess && result != cudaErrorNotReady)
        last_error = result;
    return result;
}

cudaError_t in_context(Callback<CUresult> body)
{
    return plain([&] {
        CUdevice device = 0;
        if (cuCtxGetDevice(&device) != CUDA_SUCCESS)
            check(cuCtxSetCurrent(primary_context(current_device())));
        return body();
    });
}

// The runtime holds one reference to each, and revives one that has been reset.
CUcontext primary_context(int device)
{
    unsigned flags = 0;
    int active = 0;
    check(cuDevicePrimaryCtxGetState(device, &flags, &active));
    if (!active || !retained[device]) {
        CUcontext context = nullptr;
        check(cuDevicePrimaryCtxRetain(&context, device));
        if (retained[device].exchange(context))
            check(cuDevicePrimaryCtxRelease(device));
    }
    return retained[device];
}

} // namespace gpusim::runtime

cudaError_t cudaGetLastError()
{
    cudaError_t error = last_error;
    // A fault in a kernel outlasts this call.
    unsigned flags = 0;
    if (error == cudaSuccess || cuCtxGetFlags(&flags) != static_cast<CUresult>(error))
        last_error = cudaSuccess;
    return error;
}

cudaError_t cudaPeekAtLastError()
{
    return last_error;
}

const char *cudaGetErrorName(cudaError_t error)
{
    for (const ErrorName &entry : error_names)
        if (entry.code == error)
            return entry.name;
    return "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaSuccess ? "no error" : cudaGetErrorName(error);
}

cudaError_t cudaDriverGetVersion(int *version)
{
    return static_cast<cudaError_t>(cuDriverGetVersion(version));
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    return cudaDriverGetVersion(version);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    if (count)
        *count = 0;
    return plain([&] { return cuDeviceGetCount(count); });
}

cudaError_t cudaSetDevice(int device)
{
    return plain([&] { return cuCtxSetCurrent(primary_context(device)); });
}

cudaError_t cudaGetDevice(int *device)
{
    return plain([&] {
        require(device);
        *device = current_device();
        return CUDA_SUCCESS;
    });
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    return plain([&] { return cuDevicePrimaryCtxSetFlags(current_device(), flags); });
}

cudaError_t cudaGetDeviceFlags(unsigned *flags)
{
    int active = 0;
    return plain([&] { return cuDevicePrimaryCtxGetState(current_device(), flags, &active); });
}

cudaError_t cudaDeviceReset()
{
    return plain([&] {
        int device = current_device();
        primary_context(device);
        last_error = cudaSuccess;
        return cuDevicePrimaryCtxReset(device);
    });
}

cudaError_t cudaDeviceSynchronize()
{
    return in_context([&] { return cuCtxSynchronize(); });
}

// Stacks, the heap and printf's buffer grow as needed, so there is nothing to set.
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t)
{
    return in_context([&] {
        require(limit <= cudaLimitMallocHeapSize, cudaErrorUnsupportedLimit);
        return CUDA_SUCCESS;
    });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device)
{
    return plain([&] {
        require(properties);
        describe(*properties, device);
        return CUDA_SUCCESS;
    });
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr which, int device)
{
    return plain([&] {
        return cuDeviceGetAttribute(value, static_cast<CUdevice_attribute>(which), device);
    });
}

int gpusim::runtime::fail_as_not_supported()
{
    return plain([] { return CUDA_ERROR_NOT_SUPPORTED; });
}

// There is no cache to configure, and no profiler.
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache)
{
    return in_context([] { return CUDA_SUCCESS; });
}

extern "C" cudaError_t cudaProfilerStart()
{
    return in_context([] { return CUDA_SUCCESS; });
}

extern "C" cudaError_t cudaProfilerStop()
{
    return in_context([] { return CUDA_SUCCESS; });
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int length, int device)
{
    return plain([&] { return cuDeviceGetPCIBusId(id, length, device); });
}

cudaError_t cudaDeviceGetP2PAttribute(int *value, cudaDeviceP2PAttr which, int source,
                                      int destination)
{
    return plain([&] {
        return cuDeviceGetP2PAttribute(value, static_cast<CUdevice_P2PAttribute>(which), source,
                                       destination);
    });
}

cudaError_t cudaDeviceCanAccessPeer(int *possible, int device, int peer)
{
    return plain([&] { return cuDeviceCanAccessPeer(possible, device, peer); });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    return in_context([&] { return cuCtxEnablePeerAccess(primary_context(peer), flags); });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer)
{
    return in_context([&] { return cuCtxDisablePeerAccess(primary_context(peer)); });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    return in_context([&] { return cuCtxGetStreamPriorityRange(least, greatest); });
}

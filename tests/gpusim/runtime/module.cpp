// What nvcc's generated code registers, and the launches and symbols that refer to it.
#include "runtime/runtime.h"

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

using namespace gpusim::runtime;

namespace
{

struct ManagedVariable {
    void **pointer;
    const char *name;
};

// Handed to the driver when first used, as registration comes before main.
struct Binary {
    const void *code;
    std::mutex loading;
    CUlibrary library = nullptr;
    std::vector<ManagedVariable> managed;
};

// A kernel or a variable, known by the address of its stand-in on the host.
struct Entity {
    Binary *binary;
    const char *name;
};

struct Registry {
    std::mutex mutex;
    std::unordered_map<const void *, Entity> kernels, variables;
};

Registry &registry()
{
    static auto *const instance = new Registry;
    return *instance;
}

struct Configuration {
    uint3 grid, block;
    size_t shared;
    cudaStream_t stream;
};

// A launch's arguments may themselves launch kernels.
constexpr int nesting_limit = 16;
thread_local Configuration configurations[nesting_limit];
thread_local int nesting;

Binary *binary_from(void **handle)
{
    return reinterpret_cast<Binary *>(handle);
}

CUlibrary library_of(Binary &binary)
{
    std::lock_guard lock(binary.loading);
    if (!binary.library)
        check(cuLibraryLoadData(&binary.library, binary.code, nullptr, nullptr, 0, nullptr, nullptr,
                                0));
    return binary.library;
}

Entity find(const std::unordered_map<const void *, Entity> &table, const void *key,
            cudaError_t otherwise)
{
    std::lock_guard lock(registry().mutex);
    auto found = table.find(key);
    require(found != table.end(), otherwise);
    return found->second;
}

CUkernel kernel_of(const void *stub)
{
    Entity entity = find(registry().kernels, stub, cudaErrorInvalidDeviceFunction);
    CUkernel kernel = nullptr;
    check(cuLibraryGetKernel(&kernel, library_of(*entity.binary), entity.name));
    return kernel;
}

// Takes a kernel's name on the host or a cudaKernel_t.
CUfunction function_of(const void *kernel)
{
    CUfunction function = nullptr;
    bool registered = false;
    {
        std::lock_guard lock(registry().mutex);
        registered = registry().kernels.count(kernel);
    }
    CUresult result = cuKernelGetFunction(
        &function,
        registered ? kernel_of(kernel) : static_cast<CUkernel>(const_cast<void *>(kernel)));
    require(result != CUDA_ERROR_INVALID_HANDLE, cudaErrorInvalidDeviceFunction);
    check(result);
    return function;
}

CUdeviceptr variable_of(const void *symbol, size_t &size)
{
    Entity entity = find(registry().variables, symbol, cudaErrorInvalidSymbol);
    CUdeviceptr address = 0;
    CUresult result = cuLibraryGetGlobal(&address, &size, library_of(*entity.binary), entity.name);
    require(result != CUDA_ERROR_NOT_FOUND, cudaErrorInvalidSymbol);
    check(result);
    return address;
}

CUresult launch(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                cudaStream_t stream, bool cooperative, cudaLaunchAttribute *attributes = nullptr,
                unsigned count = 0)
{
    require(grid.x && grid.y && grid.z && grid.x <= INT32_MAX && grid.y <= 65535 &&
                grid.z <= 65535 && block.x && block.y && block.z && block.z <= 64 &&
                uint64_t{block.x} * block.y <= 1024 / block.z,
            cudaErrorInvalidConfiguration);
    require(shared <= UINT32_MAX);
    CUfunction function = function_of(kernel);
    if (cooperative)
        return cuLaunchCooperativeKernel(function, grid.x, grid.y, grid.z, block.x, block.y,
                                         block.z, shared, stream, arguments);
    if (count == 0)
        return cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared,
                              stream, arguments, nullptr);
    static_assert(sizeof(CUlaunchAttribute) == sizeof *attributes, "they are the same bytes");
    CUlaunchConfig config = {grid.x,
                             grid.y,
                             grid.z,
                             block.x,
                             block.y,
                             block.z,
                             static_cast<unsigned>(shared),
                             stream,
                             reinterpret_cast<CUlaunchAttribute *>(attributes),
                             count};
    return cuLaunchKernelEx(&config, function, arguments, nullptr);
}

int attribute(CUfunction function, CUfunction_attribute which)
{
    int value = 0;
    check(cuFuncGetAttribute(&value, which, function));
    return value;
}

} // namespace

void *gpusim::runtime::symbol_address(const void *symbol, size_t offset, size_t size)
{
    size_t total = 0;
    CUdeviceptr address = variable_of(symbol, total);
    require(offset <= total && size <= total - offset);
    return reinterpret_cast<void *>(address + offset);
}

extern "C" {

void **__cudaRegisterFatBinary(void *code)
{
    return reinterpret_cast<void **>(new Binary{code, {}, nullptr, {}});
}

void __cudaRegisterFatBinaryEnd(void **) {}

// The driver's copy stays: at exit another thread may be stuck in a call that would hold this up.
void __cudaUnregisterFatBinary(void **handle)
{
    std::lock_guard lock(registry().mutex);
    for (auto *table : {&registry().kernels, &registry().variables})
        for (auto entry = table->begin(); entry != table->end();)
            entry = entry->second.binary == binary_from(handle) ? table->erase(entry) : ++entry;
}

void __cudaRegisterFunction(void **handle, const char *stub, char *, const char *name, int, uint3 *,
                            uint3 *, dim3 *, dim3 *, int *)
{
    std::lock_guard lock(registry().mutex);
    registry().kernels.emplace(stub, Entity{binary_from(handle), name});
}

void __cudaRegisterVar(void **handle, char *shadow, char *, const char *name, int, size_t, int, int)
{
    std::lock_guard lock(registry().mutex);
    registry().variables.emplace(shadow, Entity{binary_from(handle), name});
}

void __cudaRegisterManagedVar(void **handle, void **pointer, char *, const char *name, int, size_t,
                              int, int)
{
    binary_from(handle)->managed.push_back({pointer, name});
}

// Runs before the host first touches a managed variable.
char __cudaInitModule(void **handle)
{
    Binary &binary = *binary_from(handle);
    cudaError_t result = in_context([&] {
        for (ManagedVariable variable : binary.managed) {
            CUdeviceptr address = 0;
            check(cuLibraryGetGlobal(&address, nullptr, library_of(binary), variable.name));
            *variable.pointer = reinterpret_cast<void *>(address);
            std::lock_guard lock(registry().mutex);
            registry().variables.emplace(*variable.pointer, Entity{&binary, variable.name});
        }
        return CUDA_SUCCESS;
    });
    return static_cast<char>(result == cudaSuccess);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream)
{
    if (nesting == nesting_limit)
        return 1;
    configurations[nesting++] = {grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream)
{
    if (nesting == 0)
        return cudaErrorMissingConfiguration;
    const Configuration &configuration = configurations[--nesting];
    *grid = configuration.grid;
    *block = configuration.block;
    *shared = configuration.shared;
    *static_cast<cudaStream_t *>(stream) = configuration.stream;
    return cudaSuccess;
}

// Generated code only passes this on to __cudaLaunchKernel, so the stub itself will do.
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub)
{
    *kernel = static_cast<cudaKernel_t>(const_cast<void *>(stub));
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

} // extern "C"

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream)
{
    return in_context(
        [&] { return launch(kernel, grid, block, arguments, shared, stream, false); });
}

cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared, cudaStream_t stream)
{
    return in_context([&] { return launch(kernel, grid, block, arguments, shared, stream, true); });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *c, const void *kernel, void **arguments)
{
    return in_context([&] {
        require(c);
        return launch(kernel, c->gridDim, c->blockDim, arguments, c->dynamicSmemBytes, c->stream,
                      false, c->attrs, c->numAttrs);
    });
}

cudaError_t cudaGetKernel(cudaKernel_t *kernel, const void *stub)
{
    return plain([&] {
        require(kernel);
        *kernel = kernel_of(stub);
        return CUDA_SUCCESS;
    });
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *stub)
{
    return in_context([&] {
        require(function);
        *function = function_of(stub);
        return CUDA_SUCCESS;
    });
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *symbol)
{
    return in_context([&] {
        require(pointer);
        *pointer = symbol_address(symbol, 0, 0);
        return CUDA_SUCCESS;
    });
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol)
{
    return in_context([&] {
        require(size);
        variable_of(symbol, *size);
        return CUDA_SUCCESS;
    });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *result, const void *kernel)
{
    return in_context([&] {
        require(result);
        CUfunction function = function_of(kernel);
        *result = {};
        result->maxThreadsPerBlock = attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        result->sharedSizeBytes = attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
        result->localSizeBytes = attribute(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
        result->numRegs = attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS);
        result->ptxVersion = attribute(function, CU_FUNC_ATTRIBUTE_PTX_VERSION);
        result->binaryVersion = attribute(function, CU_FUNC_ATTRIBUTE_BINARY_VERSION);
        result->maxDynamicSharedSizeBytes =
            attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
        return CUDA_SUCCESS;
    });
}

cudaError_t cudaFuncSetCacheConfig(const void *kernel, cudaFuncCache share)
{
    return in_context([&] {
        return cuFuncSetCacheConfig(function_of(kernel), static_cast<CUfunc_cache>(share));
    });
}

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute which, int value)
{
    return in_context([&] {
        return cuFuncSetAttribute(function_of(kernel), static_cast<CUfunction_attribute>(which),
                                  value);
    });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel,
                                                                   int threads, size_t shared,
                                                                   unsigned flags)
{
    return in_context([&] {
        return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function_of(kernel),
                                                                    threads, shared, flags);
    });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel,
                                                          int threads, size_t shared)
{
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared,
                                                                  0);
}

PER_THREAD_TWIN(__cudaLaunchKernel, ptsz);
PER_THREAD_TWIN(cudaLaunchKernel, ptsz);
PER_THREAD_TWIN(cudaLaunchCooperativeKernel, ptsz);
PER_THREAD_TWIN(cudaLaunchKernelExC, ptsz);

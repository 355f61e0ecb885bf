/* struct gsh_gpu on the CUDA driver: attaching a device, its memory, copies and launches. */
#include <string.h>

#include "base/error.h"
#include "base/settings.h"
#include "bootstrap/watchdog.h"
#include "driver/cuda_driver.h"
#include "driver/nvml.h"

/* The library's kernels, as a fat binary. */
extern const unsigned long long gsh_kernels_image[];

static const char *const kernel_names[GSH_KERNEL_COUNT] = {
    [GSH_KERNEL_SERVE_INBOX] = "gshmemi_serve_inbox",
    [GSH_KERNEL_TRANSFER] = "gshmemi_transfer",
    [GSH_KERNEL_BULK_TRANSFER] = "gshmemi_bulk_transfer",
    [GSH_KERNEL_WAIT] = "gshmemi_wait",
    [GSH_KERNEL_PIPE] = "gshmemi_pipe",
    [GSH_KERNEL_EXCHANGE] = "gshmemi_exchange",
    [GSH_KERNEL_ALLTOALLV] = "gshmemi_alltoallv",
    [GSH_KERNEL_STAGE] = "gshmemi_stage",
    [GSH_KERNEL_COLLECTIVE] = "gshmemi_collective",
    [GSH_KERNEL_REDUCE] = "gshmemi_reduce",
};

static CUlibrary library;
static CUfunction kernels[GSH_KERNEL_COUNT];
/* Non-blocking, so they never wait for the program's default stream. There are two, so that a long
 * copy does not hold up the kernel that serves the inbox. */
static CUstream copy_stream, inbox_stream;

static int attribute(CUdevice_attribute which, CUdevice of)
{
    int value;
    GSH_CUDA_MUST(cuDeviceGetAttribute, &value, which, of);
    return value;
}

int gsh_gpu_count(const char *call, const char **why)
{
    int count = 0;
    *why = gsh_cuda_load(call);
    if (*why)
        return 0;
    GSH_CUDA_MUST(cuDeviceGetCount, &count);
    *why = count ? NULL : "the CUDA driver sees no device";
    return count;
}

static void describe(CUdevice of, struct gsh_gpu_info *info)
{
    CUuuid uuid;
    GSH_CUDA_MUST(cuDeviceGetName, info->name, sizeof info->name, of);
    GSH_CUDA_MUST(cuDeviceGetUuid, &uuid, of);
    GSH_CUDA_MUST(cuDeviceTotalMem, &info->memory, of);
    memcpy(info->uuid, uuid.bytes, sizeof info->uuid);
    info->major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, of);
    info->minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, of);
    info->multicast =
        gsh_cuda.cuMulticastCreate && attribute(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, of);
    GSH_CUDA_MUST(cuDeviceGetPCIBusId, info->bus_id, sizeof info->bus_id, of);
    info->rdma = attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, of);
    info->orders_rdma = attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING, of) >=
                        CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
    info->multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, of);
}

void gsh_gpu_describe(int ordinal, struct gsh_gpu_info *info)
{
    CUdevice of;
    GSH_CUDA_MUST(cuDeviceGet, &of, ordinal);
    describe(of, info);
}

static enum gsh_gpu_reach reach(const unsigned char uuid[16])
{
    int count;
    GSH_CUDA_MUST(cuDeviceGetCount, &count);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        CUdevice peer;
        CUuuid its;
        GSH_CUDA_MUST(cuDeviceGet, &peer, ordinal);
        GSH_CUDA_MUST(cuDeviceGetUuid, &its, peer);
        if (memcmp(its.bytes, uuid, sizeof its.bytes) != 0)
            continue;
        if (peer == gsh_cuda_device)
            return GSH_GPU_ATOMICS;
        int accessible, atomics;
        GSH_CUDA_MUST(cuDeviceCanAccessPeer, &accessible, gsh_cuda_device, peer);
        if (!accessible)
            return GSH_GPU_UNREACHABLE;
        GSH_CUDA_MUST(cuDeviceGetP2PAttribute, &atomics,
                      CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, gsh_cuda_device, peer);
        return atomics ? GSH_GPU_ATOMICS : GSH_GPU_LOADS_AND_STORES;
    }
    /* CUDA_VISIBLE_DEVICES hides it, but its memory can still be imported. Without NVML, mapping
     * will tell whether loads and stores work; nothing tells of atomics. */
    enum gsh_gpu_reach hidden;
    return gsh_nvml_reach(gsh_gpu->info.uuid, uuid, &hidden) ? hidden : GSH_GPU_LOADS_AND_STORES;
}

/* An address's type does not depend on a context, so none is made current. The plural form of the
 * call gives type 0 for memory that CUDA does not know, where the singular fails. */
static bool is_device_memory(const void *address)
{
    CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    GSH_CUDA_MUST(cuPointerGetAttributes, 1, &asked, &(void *){&type}, (CUdeviceptr)address);
    return type == CU_MEMORYTYPE_DEVICE;
}

static enum gsh_memory_kind memory_at(const void *address)
{
    IN_CONTEXT;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    unsigned type = 0;
    CUdeviceptr in_kernels = 0;
    void *answers[] = {&type, &in_kernels};
    GSH_CUDA_MUST(cuPointerGetAttributes, 2, asked, answers, (CUdeviceptr)address);
    if (type == CU_MEMORYTYPE_DEVICE)
        return GSH_DEVICE;
    return type == CU_MEMORYTYPE_HOST && in_kernels == (CUdeviceptr)address ? GSH_PINNED
                                                                            : GSH_PAGEABLE;
}

static CUmemAllocationProp chunk_properties(bool by_descriptor, bool by_fabric)
{
    return (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = (by_descriptor ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : 0) |
                                (by_fabric ? CU_MEM_HANDLE_TYPE_FABRIC : 0),
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gsh_cuda_device},
        .allocFlags.gpuDirectRDMACapable =
            attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
                      gsh_cuda_device) != 0,
    };
}

static const char *reserve(size_t bytes, size_t alignment, char **base)
{
    IN_CONTEXT;
    CUdeviceptr address = 0;
    const char *failure = GSH_CUDA_TRY(cuMemAddressReserve, &address, bytes, alignment, 0, 0);
    *base = (char *)address;
    return failure;
}

static void unreserve(char *base, size_t bytes)
{
    IN_CONTEXT;
    GSH_CUDA_MUST(cuMemAddressFree, (CUdeviceptr)base, bytes);
}

static const char *create_chunk(size_t bytes, void *buffer, gsh_gpu_chunk *chunk, int *fd,
                                struct gsh_fabric_handle *handle)
{
    IN_CONTEXT;
    CUmemAllocationProp properties = chunk_properties(fd != NULL, handle != NULL);
    const char *failure = buffer ? GSH_CUDA_TRY(cuMemRetainAllocationHandle, chunk, buffer)
                                 : GSH_CUDA_TRY(cuMemCreate, chunk, bytes, &properties, 0);
    if (failure)
        return failure;
    _Static_assert(sizeof *handle == sizeof(CUmemFabricHandle), "they are the same bytes");
    if (handle)
        failure = GSH_CUDA_TRY(cuMemExportToShareableHandle, handle, *chunk,
                               CU_MEM_HANDLE_TYPE_FABRIC, 0);
    if (fd && !failure)
        failure = GSH_CUDA_TRY(cuMemExportToShareableHandle, fd, *chunk,
                               CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    if (failure)
        gsh_cuda.cuMemRelease(*chunk);
    return failure;
}

static const char *import_far_chunk(const struct gsh_fabric_handle *handle, gsh_gpu_chunk *chunk)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuMemImportFromShareableHandle, chunk, (void *)handle,
                        CU_MEM_HANDLE_TYPE_FABRIC);
}

static const char *import_chunk(int fd, gsh_gpu_chunk *chunk)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuMemImportFromShareableHandle, chunk, (void *)(uintptr_t)fd,
                        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
}

static void release_chunk(gsh_gpu_chunk chunk)
{
    IN_CONTEXT;
    gsh_cuda.cuMemRelease(chunk);
}

/* Only an allocation tells whether the process has an IMEX channel, which sharing needs. Drivers
 * before 12.3 do not know the attribute. */
static bool find_clique(struct gsh_clique *clique)
{
    int supported = 0;
    gsh_gpu_chunk trial;
    gsh_cuda.cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED,
                                  gsh_cuda_device);
    if (!supported || !gsh_nvml_clique(gsh_gpu->info.uuid, clique))
        return false;
    const char *failure =
        create_chunk(gsh_gpu->granularity, NULL, &trial, NULL, &(struct gsh_fabric_handle){0});
    if (failure)
        gsh_error_debug("no NVLink to other nodes, since %s; is there an IMEX channel?", failure);
    else
        release_chunk(trial);
    return !failure;
}

static const char *map_chunk(gsh_gpu_chunk chunk, char *address, size_t bytes)
{
    IN_CONTEXT;
    const char *failure = GSH_CUDA_TRY(cuMemMap, (CUdeviceptr)address, bytes, 0, chunk, 0);
    if (failure)
        return failure;
    CUmemAccessDesc access = {
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gsh_cuda_device},
        .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    failure = GSH_CUDA_TRY(cuMemSetAccess, (CUdeviceptr)address, bytes, &access, 1);
    if (failure)
        gsh_cuda.cuMemUnmap((CUdeviceptr)address, bytes);
    return failure;
}

static void unmap_chunk(char *address, size_t bytes)
{
    IN_CONTEXT;
    GSH_CUDA_MUST(cuMemUnmap, (CUdeviceptr)address, bytes);
}

static void copy(void *dest, const void *source, size_t bytes)
{
    IN_CONTEXT;
    GSH_CUDA_MUST(cuMemcpyAsync, (CUdeviceptr)dest, (CUdeviceptr)source, bytes, copy_stream);
    GSH_CUDA_MUST(cuStreamSynchronize, copy_stream);
}

static void copy_rows(void *dest, size_t dest_pitch, const void *source, size_t source_pitch,
                      size_t width, size_t rows)
{
    IN_CONTEXT;
    CUDA_MEMCPY2D shape = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = (CUdeviceptr)source,
                           .srcPitch = source_pitch,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = (CUdeviceptr)dest,
                           .dstPitch = dest_pitch,
                           .WidthInBytes = width,
                           .Height = rows};
    /* The driver may refuse pitches that cuMemAllocPitch did not choose; then copy each row. */
    if (gsh_cuda.cuMemcpy2DAsync(&shape, copy_stream) != CUDA_SUCCESS) {
        for (size_t row = 0; row < rows; row++)
            GSH_CUDA_MUST(cuMemcpyAsync, shape.dstDevice + row * dest_pitch,
                          shape.srcDevice + row * source_pitch, width, copy_stream);
    }
    GSH_CUDA_MUST(cuStreamSynchronize, copy_stream);
}

static void write_word(uint64_t *word, uint64_t value)
{
    IN_CONTEXT;
    GSH_CUDA_MUST(cuStreamWriteValue64, copy_stream, (CUdeviceptr)word, value, 0);
    GSH_CUDA_MUST(cuStreamSynchronize, copy_stream);
}

static void zero(void *dest, size_t bytes)
{
    IN_CONTEXT;
    GSH_CUDA_MUST(cuMemsetD8Async, (CUdeviceptr)dest, 0, bytes, copy_stream);
    GSH_CUDA_MUST(cuStreamSynchronize, copy_stream);
}

static const char *launch(enum gsh_gpu_kernel kernel, unsigned blocks, unsigned threads,
                          void **arguments, CUstream stream)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuLaunchKernel, kernels[kernel], blocks, 1, 1, threads, 1, 1, 0, stream,
                        arguments, NULL);
}

static const char *run(enum gsh_gpu_kernel kernel, unsigned blocks, unsigned threads,
                       void **arguments)
{
    IN_CONTEXT;
    CUstream stream = kernel == GSH_KERNEL_SERVE_INBOX ? inbox_stream : copy_stream;
    const char *failure = launch(kernel, blocks, threads, arguments, stream);
    return failure ? failure : GSH_CUDA_TRY(cuStreamSynchronize, stream);
}

static const char *find_symbol(CUmodule module, const char *name, void **address, size_t *bytes)
{
    IN_CONTEXT;
    CUdeviceptr found = 0;
    const char *failure = module ? GSH_CUDA_TRY(cuModuleGetGlobal, &found, bytes, module, name)
                                 : GSH_CUDA_TRY(cuLibraryGetGlobal, &found, bytes, library, name);
    *address = (void *)found;
    return failure;
}

static const char *module_of(CUlibrary loaded, CUmodule *module)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuLibraryGetModule, module, loaded);
}

static void *call_in_context(void *(*function)(void))
{
    IN_CONTEXT;
    return function();
}

static const char *synchronize(void)
{
    IN_CONTEXT;
    return gsh_cuda_failure("cuCtxSynchronize", gsh_cuda.cuCtxSynchronize());
}

/* The context stays retained: the program may have adopted it, and have memory there. */
static void detach(void)
{
    IN_CONTEXT;
    GSH_CUDA_MUST(cuStreamDestroy, copy_stream);
    GSH_CUDA_MUST(cuStreamDestroy, inbox_stream);
    GSH_CUDA_MUST(cuLibraryUnload, library);
    gsh_cuda_restore_flags();
    gsh_gpu = NULL;
}

/* CUDA loads a kernel at its first launch, and may wait for running kernels then. Those may be
 * waiting for that very launch, so load all of ours now. */
static void load_kernels(void)
{
    GSH_CUDA_MUST(cuLibraryLoadData, &library, gsh_kernels_image, NULL, NULL, 0, NULL, NULL, 0);
    for (int i = 0; i < GSH_KERNEL_COUNT; i++) {
        CUkernel kernel;
        GSH_CUDA_MUST(cuLibraryGetKernel, &kernel, library, kernel_names[i]);
        GSH_CUDA_MUST(cuKernelGetFunction, &kernels[i], kernel);
        if (gsh_cuda.cuFuncLoad)
            GSH_CUDA_MUST(cuFuncLoad, kernels[i]);
        else /* a question about its code has the same effect */
            GSH_CUDA_MUST(cuFuncGetAttribute, &(int){0}, CU_FUNC_ATTRIBUTE_NUM_REGS, kernels[i]);
    }
}

void gsh_gpu_attach(const char *call, int local_rank)
{
    static struct gsh_gpu gpu = {
        .detach = detach,
        .reach = reach,
        .find_clique = find_clique,
        .is_device_memory = is_device_memory,
        .memory_at = memory_at,
        .reserve = reserve,
        .unreserve = unreserve,
        .create_chunk = create_chunk,
        .import_chunk = import_chunk,
        .import_far_chunk = import_far_chunk,
        .release_chunk = release_chunk,
        .map_chunk = map_chunk,
        .unmap_chunk = unmap_chunk,
        .multicast = &gsh_cuda_multicast,
        .pin = gsh_cuda_pin,
        .unpin = gsh_cuda_unpin,
        .pin_in_place = gsh_cuda_pin_in_place,
        .unpin_in_place = gsh_cuda_unpin_in_place,
        .copy = copy,
        .copy_rows = copy_rows,
        .write_word = write_word,
        .zero = zero,
        .run = run,
        .launch = launch,
        .streams = &gsh_cuda_streams,
        .find_symbol = find_symbol,
        .module_of = module_of,
        .call_in_context = call_in_context,
        .synchronize = synchronize,
        .keep_memops_synchronous = gsh_cuda_keep_memops_synchronous,
        .current_device = gsh_cuda_current_device,
    };
    const char *why;
    int count = gsh_gpu_count(call, &why);
    if (count == 0)
        gsh_error_fatal(call, "%s", why);
    gsh_cuda_choose_context(local_rank % count, count);
    gsh_cuda_keep_memops_synchronous();
    describe(gsh_cuda_device, &gpu.info);
    gpu.ordinal = gsh_cuda_device;
    if (!attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, gsh_cuda_device) ||
        !attribute(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, gsh_cuda_device))
        gsh_error_fatal(call,
                        "%s lacks CUDA's virtual memory management; set GSHMEM_GPU=off to use "
                        "host memory",
                        gpu.info.name);

    CUmemAllocationProp properties = chunk_properties(true, false);
    GSH_CUDA_MUST(cuMemGetAllocationGranularity, &gpu.granularity, &properties,
                  CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    int lowest, highest;
    GSH_CUDA_MUST(cuCtxGetStreamPriorityRange, &lowest, &highest);
    GSH_CUDA_MUST(cuStreamCreateWithPriority, &copy_stream, CU_STREAM_NON_BLOCKING, highest);
    GSH_CUDA_MUST(cuStreamCreateWithPriority, &inbox_stream, CU_STREAM_NON_BLOCKING, highest);
    load_kernels();
    gsh_gpu = &gpu;
}

/* cuCtxSynchronize would ruin a graph that any thread is capturing, and CUDA cannot be asked
 * whether one is. Freeing memory also waits for the context's work, as the driver cannot know which
 * kernels use it, and in relaxed mode a capture allows that. So free something. */
static const char *await_as_free_does(void)
{
    IN_CONTEXT;
    CUdeviceptr on_device;
    if (gsh_cuda.cuMemAlloc(&on_device, 1) == CUDA_SUCCESS)
        return GSH_CUDA_TRY(cuMemFree, on_device);
    void *pinned; /* the device may be full */
    const char *failure = GSH_CUDA_TRY(cuMemHostAlloc, &pinned, 1, 0);
    return failure ? failure : GSH_CUDA_TRY(cuMemFreeHost, pinned);
}

void gsh_gpu_await(const char *call)
{
    if (!gsh_gpu)
        return;
    struct gsh_watch watch;
    gsh_watchdog_start(&watch, call, "this PE's kernels and streams to finish");
    const char *failure = await_as_free_does();
    gsh_watchdog_stop(&watch);
    if (failure)
        gsh_error_fatal(call, "cannot wait for the GPU's work: %s", failure);
}

/* The CUDA driver, loaded at run time so that one build runs with or without a GPU. Only the files
 * of this folder see CUDA's types. To use another function of the driver, add it to the list. */
#ifndef GSH_DRIVER_CUDA_DRIVER_H
#define GSH_DRIVER_CUDA_DRIVER_H

#include "driver/cuda_12.h"
#include "driver/gpu.h"

#define GSH_CUDA_FUNCTIONS(X)                                                                      \
    X(cuInit)                                                                                      \
    X(cuDriverGetVersion)                                                                          \
    X(cuGetErrorName)                                                                              \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetUuid)                                                                             \
    X(cuDeviceTotalMem)                                                                            \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceCanAccessPeer)                                                                       \
    X(cuDeviceGetP2PAttribute)                                                                     \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetFlags)                                                                               \
    X(cuCtxSynchronize)                                                                            \
    X(cuCtxGetStreamPriorityRange)                                                                 \
    X(cuMemGetAllocationGranularity)                                                               \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAddressFree)                                                                            \
    X(cuMemCreate)                                                                                 \
    X(cuMemRetainAllocationHandle)                                                                 \
    X(cuMemRelease)                                                                                \
    X(cuMemMap)                                                                                    \
    X(cuMemUnmap)                                                                                  \
    X(cuMemSetAccess)                                                                              \
    X(cuMemExportToShareableHandle)                                                                \
    X(cuMemImportFromShareableHandle)                                                              \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemHostRegister)                                                                           \
    X(cuMemHostUnregister)                                                                         \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemFreeHost)                                                                               \
    X(cuPointerGetAttributes)                                                                      \
    X(cuDeviceGetPCIBusId)                                                                         \
    X(cuMemcpyAsync)                                                                               \
    X(cuMemcpy2DAsync)                                                                             \
    X(cuMemsetD8Async)                                                                             \
    X(cuStreamGetId)                                                                               \
    X(cuStreamWriteValue32)                                                                        \
    X(cuStreamWriteValue64)                                                                        \
    X(cuStreamCreateWithPriority)                                                                  \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamGetCaptureInfo)                                                                      \
    X(cuStreamWaitValue32)                                                                         \
    X(cuStreamWaitEvent)                                                                           \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventRecordWithFlags)                                                                      \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuLibraryLoadData)                                                                           \
    X(cuLibraryUnload)                                                                             \
    X(cuLibraryGetModule)                                                                          \
    X(cuLibraryGetKernel)                                                                          \
    X(cuLibraryGetGlobal)                                                                          \
    X(cuModuleGetGlobal)                                                                           \
    X(cuFuncGetAttribute)                                                                          \
    X(cuKernelGetFunction)                                                                         \
    X(cuLaunchKernel)

/* NULL in drivers before 12.1, and the last before 12.4. */
#define GSH_CUDA_LATER_FUNCTIONS(X)                                                                \
    X(cuCtxSetFlags)                                                                               \
    X(cuMulticastGetGranularity)                                                                   \
    X(cuMulticastCreate)                                                                           \
    X(cuMulticastAddDevice)                                                                        \
    X(cuMulticastBindAddr)                                                                         \
    X(cuMulticastUnbind)                                                                           \
    X(cuFuncLoad)

extern GSH_HIDDEN struct gsh_cuda {
#define GSH_CUDA_POINTER(name) __typeof__(name) *(name);
    GSH_CUDA_FUNCTIONS(GSH_CUDA_POINTER)
    GSH_CUDA_LATER_FUNCTIONS(GSH_CUDA_POINTER)
#undef GSH_CUDA_POINTER
} gsh_cuda;

/* Loads and initialises the driver, once. Returns NULL, or why the machine has no driver or
 * device. A driver that is there but does not work ends the job. */
const char *gsh_cuda_load(const char *call);

/* Calls the driver. Gives NULL, or a text that lasts until this thread's next failure. */
#define GSH_CUDA_TRY(name, ...) gsh_cuda_failure(#name, gsh_cuda.name(__VA_ARGS__))
#define GSH_CUDA_MUST(name, ...) gsh_cuda_require(#name, gsh_cuda.name(__VA_ARGS__))

const char *gsh_cuda_failure(const char *function, CUresult result);
void gsh_cuda_require(const char *function, CUresult result);

extern GSH_HIDDEN CUdevice gsh_cuda_device; /* the attached one */
extern GSH_HIDDEN CUcontext gsh_cuda_context;

/* We borrow the program's threads, in which another context may be current, or none. So this makes
 * ours current until the end of the block. It also relaxes the thread's capture mode: by default,
 * while any thread captures a graph, CUDA refuses calls that allocate or wait, and ruins the graph.
 * It costs four calls to the driver. */
#define IN_CONTEXT                                                                                 \
    __attribute__((cleanup(gsh_cuda_leave), unused)) CUstreamCaptureMode saved_mode =              \
        gsh_cuda_enter()

CUstreamCaptureMode gsh_cuda_enter(void);
void gsh_cuda_leave(const CUstreamCaptureMode *saved);

/* In cuda_context.c. The first leaves gsh_cuda_context current; `fallback` is a device's ordinal.
 */
void gsh_cuda_choose_context(int fallback, int device_count);
int gsh_cuda_current_device(void);
void gsh_cuda_keep_memops_synchronous(void);
void gsh_cuda_restore_flags(void);

void *gsh_cuda_pin(size_t bytes);
void gsh_cuda_unpin(void *memory);
const char *gsh_cuda_pin_in_place(void *memory, size_t bytes);
const char *gsh_cuda_unpin_in_place(void *memory);

extern GSH_HIDDEN const struct gsh_gpu_multicast gsh_cuda_multicast;
extern GSH_HIDDEN const struct gsh_gpu_streams gsh_cuda_streams;

#endif

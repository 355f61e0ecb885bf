/* The CUDA driver, loaded at run time so that one build runs with or without a GPU. */
#ifndef GSH_DRIVER_CUDA_DRIVER_H
#define GSH_DRIVER_CUDA_DRIVER_H

#include <cuda.h>

#include "base/compiler.h"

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
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxSynchronize)                                                                            \
    X(cuCtxGetStreamPriorityRange)                                                                 \
    X(cuMemGetAllocationGranularity)                                                               \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAddressFree)                                                                            \
    X(cuMemCreate)                                                                                 \
    X(cuMemRelease)                                                                                \
    X(cuMemMap)                                                                                    \
    X(cuMemUnmap)                                                                                  \
    X(cuMemSetAccess)                                                                              \
    X(cuMemExportToShareableHandle)                                                                \
    X(cuMemImportFromShareableHandle)                                                              \
    X(cuMulticastGetGranularity)                                                                   \
    X(cuMulticastCreate)                                                                           \
    X(cuMulticastAddDevice)                                                                        \
    X(cuMulticastBindAddr)                                                                         \
    X(cuMulticastUnbind)                                                                           \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemFreeHost)                                                                               \
    X(cuPointerGetAttributes)                                                                      \
    X(cuFlushGPUDirectRDMAWrites)                                                                  \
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
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuLibraryLoadData)                                                                           \
    X(cuLibraryUnload)                                                                             \
    X(cuLibraryGetKernel)                                                                          \
    X(cuLibraryGetGlobal)                                                                          \
    X(cuModuleGetGlobal)                                                                           \
    X(cuKernelGetFunction)                                                                         \
    X(cuFuncLoad)                                                                                  \
    X(cuLaunchKernel)

extern GSH_HIDDEN struct gsh_cuda {
#define GSH_CUDA_POINTER(name) __typeof__(name) *(name);
    GSH_CUDA_FUNCTIONS(GSH_CUDA_POINTER)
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

#endif

/* Choosing the CUDA context that the library shares with the program, and setting its flags. */
#include <stdatomic.h>

#include "base/error.h"
#include "base/settings.h"
#include "driver/cuda_driver.h"

static bool flag_is_ours;

/* cudaDeviceReset leaves the primary context current but destroyed, and it then does not even tell
 * its device. Retaining revives it under the same handle, so try each device, the likeliest first.
 */
static bool revive(CUcontext destroyed, int device_count)
{
    for (int i = 0; i < device_count; i++) {
        CUdevice device;
        CUcontext primary;
        GSH_CUDA_MUST(cuDeviceGet, &device, (gsh_cuda_device + i) % device_count);
        if (gsh_cuda.cuDevicePrimaryCtxRetain(&primary, device) != CUDA_SUCCESS)
            continue;
        if (primary == destroyed)
            return true;
        GSH_CUDA_MUST(cuDevicePrimaryCtxRelease, device);
    }
    return false;
}

void gsh_cuda_choose_context(int fallback, int device_count)
{
    unsigned flags;
    GSH_CUDA_MUST(cuCtxGetCurrent, &gsh_cuda_context);
    if (gsh_cuda_context &&
        (gsh_cuda.cuCtxGetDevice(&gsh_cuda_device) == CUDA_ERROR_CONTEXT_IS_DESTROYED ||
         gsh_cuda.cuCtxGetFlags(&flags) == CUDA_ERROR_CONTEXT_IS_DESTROYED) &&
        !revive(gsh_cuda_context, device_count))
        gsh_cuda_context = NULL;
    if (!gsh_cuda_context) {
        GSH_CUDA_MUST(cuDeviceGet, &gsh_cuda_device, fallback);
        GSH_CUDA_MUST(cuDevicePrimaryCtxRetain, &gsh_cuda_context, gsh_cuda_device);
        GSH_CUDA_MUST(cuCtxSetCurrent, gsh_cuda_context);
        return;
    }
    /* The CUDA runtime uses the device's primary context, which ends with its last reference. Take
     * one, or the runtime's exit handler would free pinned memory that we still poll. */
    int active;
    CUcontext primary;
    GSH_CUDA_MUST(cuCtxGetDevice, &gsh_cuda_device);
    GSH_CUDA_MUST(cuDevicePrimaryCtxGetState, gsh_cuda_device, &flags, &active);
    if (active)
        GSH_CUDA_MUST(cuDevicePrimaryCtxRetain, &primary, gsh_cuda_device);
}

void gsh_gpu_choose(const char *call, int ordinal)
{
    const char *why = gsh_cuda_load(call);
    CUdevice device;
    CUcontext primary;
    if (why || (why = GSH_CUDA_TRY(cuDeviceGet, &device, ordinal)))
        gsh_error_fatal(call, "cannot use GPU %d: %s", ordinal, why);
    GSH_CUDA_MUST(cuDevicePrimaryCtxRetain, &primary, device);
    GSH_CUDA_MUST(cuCtxSetCurrent, primary);
}

int gsh_cuda_current_device(void)
{
    CUdevice device;
    return gsh_cuda.cuCtxGetDevice(&device) == CUDA_SUCCESS ? device : gsh_cuda_device;
}

/* cudaMemset, and cudaMemcpy to the device, may return before they have written. CUDA's own later
 * work waits for them, but a peer's put and the library's streams do not. With this flag they
 * return when they are done, as under NVSHMEM. CUDA has no such flag for only a range of mapped
 * chunks. */
void gsh_cuda_keep_memops_synchronous(void)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (gsh_settings.sync_memops && !gsh_cuda.cuCtxSetFlags && !atomic_flag_test_and_set(&warned))
        gsh_error_warn(NULL, "a driver before CUDA 12.1 lets cudaMemset and cudaMemcpy return "
                             "early; synchronise after them, and set GSHMEM_SYNC_MEMOPS=0");
    if (!gsh_settings.sync_memops || !gsh_cuda.cuCtxSetFlags)
        return;
    IN_CONTEXT;
    unsigned flags;
    GSH_CUDA_MUST(cuCtxGetFlags, &flags);
    if (flags & CU_CTX_SYNC_MEMOPS)
        return;
    GSH_CUDA_MUST(cuCtxSetFlags, flags | CU_CTX_SYNC_MEMOPS);
    flag_is_ours = true;
    /* Earlier ones may still be in the default stream, which cannot be waited for in a capture. */
    CUstreamCaptureStatus capture;
    if (gsh_cuda.cuStreamIsCapturing(CU_STREAM_LEGACY, &capture) == CUDA_SUCCESS)
        GSH_CUDA_MUST(cuStreamSynchronize, CU_STREAM_LEGACY);
}

void gsh_cuda_restore_flags(void)
{
    unsigned flags;
    if (flag_is_ours && gsh_cuda.cuCtxGetFlags(&flags) == CUDA_SUCCESS)
        GSH_CUDA_MUST(cuCtxSetFlags, flags & ~(unsigned)CU_CTX_SYNC_MEMOPS);
    flag_is_ours = false;
}

#include "driver/cuda_driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

struct gsh_cuda gsh_cuda;
const struct gsh_gpu *gsh_gpu;
CUdevice gsh_cuda_device;
CUcontext gsh_cuda_context;

static const char remedy[] = "repair the driver, or set GSHMEM_GPU=off to use host memory";

static void *resolve(void *library, const char *name, const char **missing)
{
    void *function = dlsym(library, name);
    if (!function)
        *missing = name;
    return function;
}

static void require_recent(const char *call, const char *missing)
{
    int version = 0;
    gsh_cuda.cuDriverGetVersion(&version);
    if (missing || version / 1000 < CUDA_VERSION / 1000)
        gsh_error_fatal(call,
                        "the driver is for CUDA %d.%d%s%s, and this gshmem was built with %d.%d; "
                        "update it, or set GSHMEM_GPU=off to use host memory",
                        version / 1000, version % 1000 / 10, missing ? " and lacks " : "",
                        missing ? missing : "", CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
}

static const char *load(const char *call)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *error = dlerror();
        if (strncmp(error, "libcuda.so.1: ", 14) != 0)
            gsh_error_fatal(call, "cannot load the CUDA driver: %s; %s", error, remedy);
        return "there is no CUDA driver (libcuda.so.1)";
    }
    const char *missing = NULL;
    /* Two steps, so that cuda.h's macros turn a name into its versioned symbol first. */
#define TEXT(symbol) #symbol
#define RESOLVE(name) *(void **)&gsh_cuda.name = resolve(library, TEXT(name), &missing);
    GSH_CUDA_FUNCTIONS(RESOLVE)
#define RESOLVE_LATER(name) *(void **)&gsh_cuda.name = dlsym(library, TEXT(name));
    GSH_CUDA_LATER_FUNCTIONS(RESOLVE_LATER)

    if (!gsh_cuda.cuInit || !gsh_cuda.cuGetErrorName || !gsh_cuda.cuDriverGetVersion)
        gsh_error_fatal(call, "libcuda.so.1 is not a CUDA driver; %s", remedy);

    /* An old driver does no harm on a machine without a device, so that is asked first. */
    CUresult result = gsh_cuda.cuInit(0);
    if (result == CUDA_ERROR_NO_DEVICE)
        return "the CUDA driver sees no device";
    if (result == CUDA_ERROR_STUB_LIBRARY)
        return "libcuda.so.1 is the toolkit's stub, not a driver";
    if (result != CUDA_SUCCESS)
        gsh_error_fatal(call, "%s; %s", gsh_cuda_failure("cuInit", result), remedy);
    require_recent(call, missing);
    return NULL;
}

const char *gsh_cuda_load(const char *call)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool tried;
    static const char *absent;
    gsh_lock(&lock);
    if (!tried)
        absent = load(call);
    tried = true;
    gsh_unlock(&lock);
    return absent;
}

/* Asks the driver, because the runtime cannot tell device 0 from no choice. */
bool gsh_gpu_is_chosen(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return false;
    __typeof__(cuCtxGetCurrent) *get_current;
    *(void **)&get_current = dlsym(library, "cuCtxGetCurrent");
    CUcontext context = NULL;
    bool is_chosen = get_current && get_current(&context) == CUDA_SUCCESS && context;
    dlclose(library);
    return is_chosen;
}

/* A kernel's fault is sticky: any later call returns it, so the call's name alone would mislead. */
static const char *cause_of(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_LAUNCH_FAILED: return "; a kernel may have faulted";
    case CUDA_ERROR_LAUNCH_TIMEOUT: return "; the display's watchdog has ended a kernel";
    case CUDA_ERROR_CONTEXT_IS_DESTROYED: return "; call cudaDeviceReset only after finalize";
    case CUDA_ERROR_INVALID_HANDLE: return "; it was destroyed, or is another GPU's";
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT: return "; a graph is being captured";
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED: return "; an earlier error has ruined the capture";
    case CUDA_ERROR_OPERATING_SYSTEM: return errno == EMFILE ? "; raise ulimit -n" : "";
    default: return "";
    }
}

const char *gsh_cuda_failure(const char *function, CUresult result)
{
    static _Thread_local char text[160];
    if (result == CUDA_SUCCESS)
        return NULL;
    const char *name = NULL, *cause = cause_of(result);
    gsh_cuda.cuGetErrorName(result, &name);
    snprintf(text, sizeof text, "%s failed with %s (%d)%s", function, name ? name : "an error",
             (int)result, cause);
    return text;
}

void gsh_cuda_require(const char *function, CUresult result)
{
    if (result != CUDA_SUCCESS)
        gsh_error_fatal(NULL, "%s", gsh_cuda_failure(function, result));
}

CUstreamCaptureMode gsh_cuda_enter(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    GSH_CUDA_MUST(cuCtxPushCurrent, gsh_cuda_context);
    GSH_CUDA_MUST(cuThreadExchangeStreamCaptureMode, &mode);
    return mode;
}

void gsh_cuda_leave(const CUstreamCaptureMode *saved)
{
    CUstreamCaptureMode mode = *saved;
    CUcontext popped;
    gsh_cuda.cuThreadExchangeStreamCaptureMode(&mode);
    gsh_cuda.cuCtxPopCurrent(&popped);
}

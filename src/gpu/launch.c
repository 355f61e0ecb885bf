#include "gpu/launch.h"

#include <gshmem/common.h>

#include "base/error.h"
#include "heap/checks.h"

int gsh_stream_check_gpu(const char *call)
{
    int status = gsh_check_initialized(call);
    if (status != 0 || gsh_gpu)
        return status;
    return gsh_error(GSHMEM_ERR_GPU, call,
                     "no GPU is attached; call gshmem_init, and see gshmem_has_gpu");
}

int gsh_stream_check(struct gsh_stream_call call)
{
    int status = gsh_stream_check_gpu(call.name);
    const char *failure = status == 0 ? gsh_gpu->check_stream(call.stream) : NULL;
    return failure ? gsh_error(GSHMEM_ERR_INVALID, call.name, "stream %p is not usable: %s",
                               (void *)call.stream, failure)
                   : status;
}

int gsh_stream_launch(struct gsh_stream_call call, bool is_first, enum gsh_gpu_kernel kernel,
                      unsigned blocks, unsigned threads, void *command)
{
    const char *failure = gsh_gpu->launch(kernel, blocks, threads, &command, call.stream);
    if (failure && !is_first)
        gsh_error_fatal(call.name, "%s, with the call half enqueued", failure);
    return failure
               ? gsh_error(GSHMEM_ERR_GPU, call.name,
                           "%s; is the stream of another GPU, or has a kernel faulted?", failure)
               : 0;
}

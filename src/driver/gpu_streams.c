/* What the driver can do on a program's stream without a kernel. */
#include "driver/cuda_driver.h"

static bool identify(CUstream stream, unsigned long long *id)
{
    IN_CONTEXT;
    CUstreamCaptureStatus capture;
    return gsh_cuda.cuStreamIsCapturing(stream, &capture) == CUDA_SUCCESS &&
           capture == CU_STREAM_CAPTURE_STATUS_NONE &&
           gsh_cuda.cuStreamGetId(stream, id) == CUDA_SUCCESS;
}

static const char *copy(void *dest, const void *source, size_t bytes, CUstream stream)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuMemcpyAsync, (CUdeviceptr)dest, (CUdeviceptr)source, bytes, stream);
}

static const char *write_value(void *word, uint64_t value, unsigned width, CUstream stream)
{
    IN_CONTEXT;
    return width == 8
               ? GSH_CUDA_TRY(cuStreamWriteValue64, stream, (CUdeviceptr)word, value, 0)
               : GSH_CUDA_TRY(cuStreamWriteValue32, stream, (CUdeviceptr)word, (uint32_t)value, 0);
}

const struct gsh_gpu_streams gsh_cuda_streams = {
    .identify = identify,
    .copy = copy,
    .write = write_value,
};

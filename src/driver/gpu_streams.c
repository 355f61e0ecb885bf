/* What the driver can do on a program's stream without a kernel. */
#include "driver/cuda_driver.h"

/* CUDA 13 added an argument, for the edges of the graph. */
#if CUDA_VERSION >= 13000
#define NO_GRAPH_DETAILS NULL, NULL, NULL, NULL
#else
#define NO_GRAPH_DETAILS NULL, NULL, NULL
#endif

/* Every call on a stream begins here. No capture forbids these questions, so its mode may stay. */
static const char *identify(CUstream stream, struct gsh_stream_id *found)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t capture_id = 0;
    GSH_CUDA_MUST(cuCtxPushCurrent, gsh_cuda_context);
    const char *failure =
        GSH_CUDA_TRY(cuStreamGetCaptureInfo, stream, &capture, &capture_id, NO_GRAPH_DETAILS);
    *found = (struct gsh_stream_id){capture_id, capture != CU_STREAM_CAPTURE_STATUS_NONE};
    if (!failure && !found->is_capture)
        failure = GSH_CUDA_TRY(cuStreamGetId, stream, &found->id);
    gsh_cuda.cuCtxPopCurrent(&(CUcontext){NULL});
    return failure;
}

static const char *copy(void *dest, const void *source, size_t bytes, CUstream stream)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuMemcpyAsync, (CUdeviceptr)dest, (CUdeviceptr)source, bytes, stream);
}

static const char *synchronize(CUstream stream)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuStreamSynchronize, stream);
}

static const char *write_value(void *word, uint64_t value, unsigned width, CUstream stream)
{
    IN_CONTEXT;
    return width == 8
               ? GSH_CUDA_TRY(cuStreamWriteValue64, stream, (CUdeviceptr)word, value, 0)
               : GSH_CUDA_TRY(cuStreamWriteValue32, stream, (CUdeviceptr)word, (uint32_t)value, 0);
}

static const char *create_event(CUevent *event)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuEventCreate, event, CU_EVENT_DISABLE_TIMING);
}

static void destroy_event(CUevent event)
{
    IN_CONTEXT;
    gsh_cuda.cuEventDestroy(event);
}

static const char *record(CUevent event, CUstream stream, bool as_node)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuEventRecordWithFlags, event, stream,
                        as_node ? CU_EVENT_RECORD_EXTERNAL : CU_EVENT_RECORD_DEFAULT);
}

static const char *wait_for(CUstream stream, CUevent event, bool as_node)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuStreamWaitEvent, stream, event,
                        as_node ? CU_EVENT_WAIT_EXTERNAL : CU_EVENT_WAIT_DEFAULT);
}

/* CUDA cannot see what a wait for a value depends on, and may put that behind it in a hardware
 * queue. Here the work was enqueued before the wait, so it is ahead in any queue that they share.
 */
static const char *record_at(CUevent event, const uint32_t *word, uint32_t count)
{
    IN_CONTEXT;
    CUstream stream;
    const char *failure =
        GSH_CUDA_TRY(cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, 0);
    if (failure)
        return failure;
    failure = GSH_CUDA_TRY(cuStreamWaitValue32, stream, (CUdeviceptr)word, count,
                           CU_STREAM_WAIT_VALUE_GEQ);
    failure = failure ? failure : record(event, stream, false);
    gsh_cuda.cuStreamDestroy(stream); /* its work goes on */
    return failure;
}

const struct gsh_gpu_streams gsh_cuda_streams = {
    .identify = identify,
    .copy = copy,
    .synchronize = synchronize,
    .write = write_value,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record = record,
    .wait = wait_for,
    .record_at = record_at,
};

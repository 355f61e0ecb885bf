// Streams, events and graphs, which are the driver's under other names.
#include "runtime/runtime.h"

using namespace gpusim::runtime;

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    return in_context([&] { return cuStreamCreate(stream, 0); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    return in_context([&] { return cuStreamCreate(stream, flags); });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
    return in_context([&] { return cuStreamCreateWithPriority(stream, flags, priority); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return in_context([&] { return cuStreamDestroy(stream); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return in_context([&] { return cuStreamSynchronize(stream); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return in_context([&] { return cuStreamQuery(stream); });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags)
{
    return in_context([&] { return cuStreamGetFlags(stream, flags); });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority)
{
    return in_context([&] { return cuStreamGetPriority(stream, priority); });
}

extern "C" cudaError_t cudaStreamGetDevice(cudaStream_t stream, int *device)
{
    return in_context([&] { return cuStreamGetDevice(stream, device); });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id)
{
    return in_context([&] { return cuStreamGetId(stream, id); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    return in_context([&] { return cuStreamWaitEvent(stream, event, flags); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument)
{
    return in_context([&] { return cuLaunchHostFunc(stream, function, argument); });
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return in_context([&] { return cuEventCreate(event, 0); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    return in_context([&] { return cuEventCreate(event, flags); });
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return in_context([&] { return cuEventDestroy(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return in_context([&] { return cuEventRecord(event, stream); });
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return in_context([&] { return cuEventQuery(event); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return in_context([&] { return cuEventSynchronize(event); });
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    return in_context([&] { return cuEventElapsedTime(milliseconds, start, end); });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode)
{
    return in_context([&] {
        return cuThreadExchangeStreamCaptureMode(reinterpret_cast<CUstreamCaptureMode *>(mode));
    });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode)
{
    return in_context(
        [&] { return cuStreamBeginCapture(stream, static_cast<CUstreamCaptureMode>(mode)); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    return in_context([&] { return cuStreamEndCapture(stream, graph); });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status)
{
    return in_context([&] {
        return cuStreamIsCapturing(stream, reinterpret_cast<CUstreamCaptureStatus *>(status));
    });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **dependencies,
                                     SINCE_CUDA_13(const cudaGraphEdgeData **edges, ) size_t *count)
{
    return in_context([&] {
        return cuStreamGetCaptureInfo(
            stream, reinterpret_cast<CUstreamCaptureStatus *>(status),
            reinterpret_cast<cuuint64_t *>(id), graph, dependencies,
            SINCE_CUDA_13(reinterpret_cast<const CUgraphEdgeData **>(edges), ) count);
    });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
    return in_context([&] { return cuGraphGetNodes(graph, nodes, count); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    return in_context([&] { return cuGraphDestroy(graph); });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                 unsigned long long flags)
{
    return in_context([&] { return cuGraphInstantiateWithFlags(executable, graph, flags); });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph,
                                          unsigned long long flags)
{
    return in_context([&] { return cuGraphInstantiateWithFlags(executable, graph, flags); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable)
{
    return in_context([&] { return cuGraphExecDestroy(executable); });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream)
{
    return in_context([&] { return cuGraphUpload(executable, stream); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
{
    return in_context([&] { return cuGraphLaunch(executable, stream); });
}

PER_THREAD_TWIN(cudaStreamSynchronize, ptsz);
PER_THREAD_TWIN(cudaStreamQuery, ptsz);
PER_THREAD_TWIN(cudaStreamGetFlags, ptsz);
PER_THREAD_TWIN(cudaStreamGetPriority, ptsz);
PER_THREAD_TWIN(cudaStreamGetDevice, ptsz);
PER_THREAD_TWIN(cudaStreamGetId, ptsz);
PER_THREAD_TWIN(cudaStreamWaitEvent, ptsz);
PER_THREAD_TWIN(cudaLaunchHostFunc, ptsz);
PER_THREAD_TWIN(cudaEventRecord, ptsz);
PER_THREAD_TWIN(cudaStreamBeginCapture, ptsz);
PER_THREAD_TWIN(cudaStreamEndCapture, ptsz);
PER_THREAD_TWIN(cudaStreamIsCapturing, ptsz);
PER_THREAD_TWIN(cudaStreamGetCaptureInfo, ptsz);
PER_THREAD_TWIN(cudaGraphUpload, ptsz);
PER_THREAD_TWIN(cudaGraphLaunch, ptsz);

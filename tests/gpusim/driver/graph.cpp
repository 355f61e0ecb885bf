// Stream capture, and the graphs that come of it.
#include "driver/driver.h"

using namespace gpusim;

namespace
{

struct Executable : Object {
    std::vector<Graph::Node> nodes;
    TaskRef last_launch;
};

auto &captures = *new std::vector<std::shared_ptr<Capture>>;
u64 capture_count;
// Its address also stands for the thread.
thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// Whether every stream that was drawn into the capture leads back to the first.
bool is_joined(const Capture &capture)
{
    const std::vector<Graph::Node> &nodes = capture.graph->nodes;
    std::vector<u8> reached(nodes.size());
    for (size_t node : capture.streams[0]->frontier)
        reached[node] = true;
    for (size_t node = nodes.size(); node-- > 0;) {
        if (!reached[node])
            return false;
        for (size_t earlier : nodes[node].after)
            reached[earlier] = true;
    }
    return true;
}

void end(Capture &capture)
{
    for (const auto &stream : capture.streams) {
        stream->capture.reset();
        stream->frontier.clear();
    }
    capture.streams.clear();
    for (auto entry = captures.begin(); entry != captures.end();)
        entry = entry->get() == &capture ? captures.erase(entry) : entry + 1;
}

Capture *capture_that_blocks(const Stream &stream)
{
    if (&stream == stream.context->legacy.get())
        for (const auto &other : stream.context->blocking_streams)
            if (other->capture)
                return other->capture.get();
    return nullptr;
}

CUstreamCaptureStatus status_of(const Stream &stream)
{
    require(!capture_that_blocks(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return !stream.capture               ? CU_STREAM_CAPTURE_STATUS_NONE
           : stream.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                         : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

void launch(Executable &graph, Stream &stream)
{
    // Launches of one executable graph never overlap.
    TaskRef start = enqueue(stream, marker_work(), {graph.last_launch});
    std::vector<TaskRef> tasks;
    for (const Graph::Node &node : graph.nodes) {
        std::vector<TaskRef> after{start};
        for (size_t earlier : node.after)
            after.push_back(tasks[earlier]);
        if (node.waits_for)
            after.push_back(node.waits_for->task);
        tasks.push_back(engine::submit(*stream.context, node.work, stream.priority, after));
        if (node.records) {
            node.records->task = tasks.back();
            node.records->capture = nullptr;
        }
    }
    graph.last_launch = enqueue(stream, marker_work(), tasks);
}

} // namespace

namespace gpusim
{

Graph::Node &capture_work(Stream &stream, WorkRef work)
{
    require(!stream.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    std::vector<Graph::Node> &nodes = stream.capture->graph->nodes;
    nodes.push_back({std::move(work), stream.frontier});
    stream.frontier = {nodes.size() - 1};
    return nodes.back();
}

void invalidate(Capture &capture, CUresult code)
{
    capture.invalidated = true;
    fail(code);
}

void refuse_during_capture()
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return;
    for (const auto &capture : captures)
        if (capture->thread == &thread_mode ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                                            : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                                  thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
            invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void refuse_if_capturing(const Context &context)
{
    for (const auto &capture : captures)
        if (capture->streams[0]->context == &context)
            invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void refuse_implicit_capture(const Stream &stream)
{
    if (Capture *capture = capture_that_blocks(stream))
        invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

} // namespace gpusim

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    return api(__func__, [&] {
        require(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
        std::swap(*mode, thread_mode);
    });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode)
{
    return api(__func__, [&] {
        std::shared_ptr<Stream> stream = stream_from(handle);
        require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
        require(stream != stream->context->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
        stream->capture = captures.emplace_back(std::make_shared<Capture>());
        stream->capture->streams = {stream};
        stream->capture->mode = mode;
        stream->capture->thread = &thread_mode;
        stream->capture->id = ++capture_count;
    });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph)
{
    return api(__func__, [&] {
        std::shared_ptr<Stream> stream = stream_from(handle);
        std::shared_ptr<Capture> capture = stream->capture;
        give(graph, nullptr);
        require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
        if (capture->streams[0] != stream)
            invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
        require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == &thread_mode,
                CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
        bool joined = is_joined(*capture);
        end(*capture);
        require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
        give(graph, publish(capture->graph));
    });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status)
{
    return api(__func__, [&] { give(status, status_of(*stream_from(handle))); });
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **dependencies,
                                SINCE_CUDA_13(const CUgraphEdgeData **edges, ) size_t *count)
{
    return api(__func__, [&] {
        std::shared_ptr<Stream> stream = stream_from(handle);
        if (graph || dependencies SINCE_CUDA_13(|| edges) || count)
            fail(CUDA_ERROR_NOT_SUPPORTED, "only the status and the id are simulated");
        give(status, status_of(*stream));
        if (id && stream->capture)
            *id = stream->capture->id;
    });
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    return api(__func__, [&] {
        if (nodes)
            fail(CUDA_ERROR_NOT_SUPPORTED, "nodes can only be counted");
        give(count, lookup<Graph>(handle, CUDA_ERROR_INVALID_VALUE)->nodes.size());
    });
}

CUresult cuGraphDestroy(CUgraph handle)
{
    return api(__func__, [&] { withdraw(*lookup<Graph>(handle, CUDA_ERROR_INVALID_VALUE)); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *handle, CUgraph graph, unsigned long long)
{
    return api(__func__, [&] {
        require(handle);
        auto executable = std::make_shared<Executable>();
        executable->context = &current_context();
        executable->nodes = lookup<Graph>(graph, CUDA_ERROR_INVALID_VALUE)->nodes;
        give(handle, publish(executable));
    });
}

CUresult cuGraphExecDestroy(CUgraphExec handle)
{
    return api(__func__, [&] { withdraw(*lookup<Executable>(handle, CUDA_ERROR_INVALID_VALUE)); });
}

CUresult cuGraphUpload(CUgraphExec handle, CUstream stream)
{
    return api(__func__, [&] {
        lookup<Executable>(handle, CUDA_ERROR_INVALID_VALUE);
        stream_from(stream);
    });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle)
{
    return api(__func__, [&] {
        std::shared_ptr<Executable> graph = lookup<Executable>(handle, CUDA_ERROR_INVALID_VALUE);
        std::shared_ptr<Stream> stream = stream_from(stream_handle);
        if (stream->capture)
            invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        require(graph->context == stream->context);
        launch(*graph, *stream);
    });
}

PER_THREAD_TWIN(cuStreamBeginCapture, ptsz);
PER_THREAD_TWIN(cuStreamEndCapture, ptsz);
PER_THREAD_TWIN(cuStreamIsCapturing, ptsz);
PER_THREAD_TWIN(cuStreamGetCaptureInfo, ptsz);
PER_THREAD_TWIN(cuGraphUpload, ptsz);
PER_THREAD_TWIN(cuGraphLaunch, ptsz);

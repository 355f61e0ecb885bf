// Streams, events and host functions.
#include "driver/driver.h"

using namespace gpusim;

namespace
{

struct OwnStream {
    const Context *context;
    u64 generation;
    const void *handle;
};

thread_local bool per_thread_default;
thread_local OwnStream own_streams[max_devices];

void *create_stream(Context &context, bool non_blocking, int priority)
{
    auto stream = std::make_shared<Stream>();
    stream->context = &context;
    stream->non_blocking = non_blocking;
    stream->priority = std::min(std::max(priority, highest_priority), 0);
    if (!non_blocking)
        context.blocking_streams.push_back(stream);
    return publish(stream);
}

CUresult create_stream(const char *name, CUstream *handle, unsigned flags, int priority)
{
    return api(name, [&] {
        require(handle && flags <= CU_STREAM_NON_BLOCKING);
        give(handle, create_stream(current_context(), flags, priority));
    });
}

std::shared_ptr<Stream> per_thread_stream(Context &context)
{
    OwnStream &own = own_streams[context.device];
    if (own.context != &context || own.generation != context.generation)
        own = {&context, context.generation, create_stream(context, false, 0)};
    return lookup<Stream>(own.handle);
}

bool is_pending(const TaskRef &task)
{
    return task && !task->done;
}

// The legacy stream and the blocking streams wait for each other.
std::vector<TaskRef> predecessors(const Stream &stream)
{
    const Context &context = *stream.context;
    std::vector<TaskRef> tasks{stream.last};
    if (&stream == context.legacy.get()) {
        for (const auto &other : context.blocking_streams)
            tasks.push_back(other->last);
    } else if (!stream.non_blocking) {
        tasks.push_back(context.legacy->last);
    }
    return tasks;
}

// What a query or a wait on the host has to cover.
std::vector<TaskRef> outstanding(const Stream &stream)
{
    if (stream.capture)
        invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    refuse_implicit_capture(stream);
    refuse_during_capture();
    if (&stream == stream.context->legacy.get())
        return predecessors(stream);
    return {stream.last};
}

std::shared_ptr<Event> recorded_event(CUevent handle)
{
    std::shared_ptr<Event> event = lookup<Event>(handle);
    check_health(*event->context);
    if (event->capture)
        invalidate(*event->capture, CUDA_ERROR_CAPTURED_EVENT);
    return event;
}

void wait_in_capture(const std::shared_ptr<Stream> &stream, const Event &event)
{
    Capture &capture = *event.capture;
    require(!capture.streams.empty());
    if (stream == stream->context->legacy)
        invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != event.capture)
        invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    if (!stream->capture) {
        stream->capture = event.capture;
        capture.streams.push_back(stream);
    }
    stream->frontier.insert(stream->frontier.end(), event.frontier.begin(), event.frontier.end());
}

CUresult record(const char *name, CUevent handle, CUstream stream_handle, unsigned flags)
{
    return api(name, [&] {
        std::shared_ptr<Event> event = lookup<Event>(handle);
        std::shared_ptr<Stream> stream = stream_from(stream_handle);
        require(event->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
        require(flags <= CU_EVENT_RECORD_EXTERNAL);
        require(!flags || stream->capture, CUDA_ERROR_ILLEGAL_STATE);
        if (flags) {
            capture_work(*stream, marker_work()).records = event;
            return;
        }
        event->task = stream->capture ? nullptr : enqueue(*stream, marker_work());
        event->capture = stream->capture;
        event->frontier = stream->frontier;
    });
}

} // namespace

void gpusim_use_per_thread_stream(bool enabled)
{
    per_thread_default = enabled;
}

namespace gpusim
{

std::shared_ptr<Stream> stream_from(CUstream handle)
{
    if (handle == CU_STREAM_PER_THREAD || (!handle && per_thread_default))
        return per_thread_stream(current_context());
    if (!handle || handle == CU_STREAM_LEGACY)
        return current_context().legacy;
    std::shared_ptr<Stream> stream = lookup<Stream>(handle);
    check_health(*stream->context);
    return stream;
}

TaskRef enqueue(Stream &stream, WorkRef work, const std::vector<TaskRef> &after)
{
    if (stream.capture) {
        capture_work(stream, std::move(work));
        return nullptr;
    }
    refuse_implicit_capture(stream);
    std::vector<TaskRef> all = predecessors(stream);
    all.insert(all.end(), after.begin(), after.end());
    return stream.last = engine::submit(*stream.context, std::move(work), stream.priority, all);
}

void wait_for(const TaskRef &task, const Context &context)
{
    engine::wait_until([&] { return !is_pending(task); });
    check_health(context);
}

WorkRef marker_work()
{
    static const WorkRef *const marker = new WorkRef(std::make_shared<Work>());
    return *marker;
}

} // namespace gpusim

CUresult cuStreamCreate(CUstream *handle, unsigned flags)
{
    return create_stream(__func__, handle, flags, 0);
}

CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority)
{
    return create_stream(__func__, handle, flags, priority);
}

CUresult cuStreamDestroy(CUstream handle)
{
    return api(__func__, [&] {
        std::shared_ptr<Stream> stream = lookup<Stream>(handle);
        withdraw(*stream);
        // The legacy stream still waits for what a destroyed stream has left to do.
        auto &streams = stream->context->blocking_streams;
        for (auto other = streams.begin(); other != streams.end();)
            other = find_object((*other)->handle) || is_pending((*other)->last)
                        ? other + 1
                        : streams.erase(other);
    });
}

CUresult cuStreamSynchronize(CUstream handle)
{
    return api(__func__, [&] {
        std::shared_ptr<Stream> stream = stream_from(handle);
        for (const TaskRef &task : outstanding(*stream))
            wait_for(task, *stream->context);
    });
}

// Programs poll with the queries, so "not ready" must not cost an exception.
CUresult cuStreamQuery(CUstream handle)
{
    bool pending = false;
    CUresult result = api(__func__, [&] {
        for (const TaskRef &task : outstanding(*stream_from(handle)))
            pending |= is_pending(task);
    });
    return pending ? CUDA_ERROR_NOT_READY : result;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags)
{
    return api(__func__, [&] { give(flags, stream_from(handle)->non_blocking); });
}

CUresult cuStreamGetPriority(CUstream handle, int *priority)
{
    return api(__func__, [&] { give(priority, stream_from(handle)->priority); });
}

CUresult cuStreamGetDevice(CUstream handle, CUdevice *device)
{
    return api(__func__, [&] { give(device, stream_from(handle)->context->device); });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context)
{
    return api(__func__,
               [&] { give(context, reinterpret_cast<CUcontext>(stream_from(handle)->context)); });
}

CUresult cuStreamGetId(CUstream handle, unsigned long long *id)
{
    return api(__func__, [&] {
        std::shared_ptr<Stream> stream = stream_from(handle);
        give(id, reinterpret_cast<u64>(stream->handle ? stream->handle : stream->context));
    });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned flags)
{
    return api(__func__, [&] {
        std::shared_ptr<Stream> stream = stream_from(handle);
        std::shared_ptr<Event> event = lookup<Event>(event_handle);
        require(flags <= CU_EVENT_WAIT_EXTERNAL);
        require(!flags || stream->capture, CUDA_ERROR_ILLEGAL_STATE);
        if (flags)
            capture_work(*stream, marker_work()).waits_for = event;
        else if (event->capture)
            wait_in_capture(stream, *event);
        else if (stream->capture && event->task)
            invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
        else if (is_pending(event->task))
            enqueue(*stream, marker_work(), {event->task});
    });
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *argument)
{
    return api(__func__, [&] {
        require(function);
        auto work = std::make_shared<Work>();
        work->kind = Work::host_function;
        work->function = function;
        work->argument = argument;
        enqueue(*stream_from(handle), work);
    });
}

CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
    return api(__func__, [&] {
        require(handle && !(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)));
        auto event = std::make_shared<Event>();
        event->context = &current_context();
        event->timed = !(flags & CU_EVENT_DISABLE_TIMING);
        give(handle, publish(event));
    });
}

CUresult cuEventDestroy(CUevent handle)
{
    return api(__func__, [&] { withdraw(*lookup<Event>(handle)); });
}

CUresult cuEventRecord(CUevent handle, CUstream stream)
{
    return record(__func__, handle, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult cuEventRecordWithFlags(CUevent handle, CUstream stream, unsigned flags)
{
    return record(__func__, handle, stream, flags);
}

CUresult cuEventQuery(CUevent handle)
{
    bool pending = false;
    CUresult result = api(__func__, [&] {
        std::shared_ptr<Event> event = recorded_event(handle);
        refuse_during_capture();
        pending = is_pending(event->task);
    });
    return pending ? CUDA_ERROR_NOT_READY : result;
}

CUresult cuEventSynchronize(CUevent handle)
{
    return api(__func__, [&] {
        std::shared_ptr<Event> event = recorded_event(handle);
        refuse_during_capture();
        wait_for(TaskRef(event->task), *event->context);
    });
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start_handle, CUevent end_handle)
{
    return api(__func__, [&] {
        std::shared_ptr<Event> start = recorded_event(start_handle);
        std::shared_ptr<Event> end = recorded_event(end_handle);
        require(start->timed && end->timed && start->task && end->task, CUDA_ERROR_INVALID_HANDLE);
        require(start->task->done && end->task->done, CUDA_ERROR_NOT_READY);
        give(milliseconds, static_cast<s64>(end->task->done_at - start->task->done_at) * 1e-6);
    });
}

PER_THREAD_TWIN(cuStreamSynchronize, ptsz);
PER_THREAD_TWIN(cuStreamQuery, ptsz);
PER_THREAD_TWIN(cuStreamGetFlags, ptsz);
PER_THREAD_TWIN(cuStreamGetPriority, ptsz);
PER_THREAD_TWIN(cuStreamGetDevice, ptsz);
PER_THREAD_TWIN(cuStreamGetCtx, ptsz);
PER_THREAD_TWIN(cuStreamGetId, ptsz);
PER_THREAD_TWIN(cuStreamWaitEvent, ptsz);
PER_THREAD_TWIN(cuLaunchHostFunc, ptsz);
PER_THREAD_TWIN(cuEventRecord, ptsz);
PER_THREAD_TWIN(cuEventRecordWithFlags, ptsz);

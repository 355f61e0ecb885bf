// The objects behind the driver's handles, and the rules that all its calls share.
// One lock covers them all; a call gives it up only to wait.
#pragma once

#include "driver/engine.h"

#include <unordered_set>

namespace gpusim
{

constexpr u32 default_shared_limit = 48 << 10;
constexpr u32 opt_in_shared_limit = 227 << 10;
constexpr int highest_priority = -5;

// Runs the body of a driver call: takes the lock, applies GPUSIM_FAIL, turns an Error into a code.
CUresult api(const char *name, Callback<void> body);

// Stores a result where the caller asked for it.
template <typename T, typename Value>
void give(T *place, Value value)
{
    require(place);
    *place = static_cast<T>(value);
}

struct Context;

// Handles are never used twice, so a stale one is always noticed.
struct Object {
    void *handle = nullptr;
    Context *context = nullptr; // whose end is also the end of this

    virtual ~Object() = default;
};

void *publish(const std::shared_ptr<Object> &object);
void withdraw(const Object &object);
std::shared_ptr<Object> find_object(const void *handle);

template <typename T>
std::shared_ptr<T> find(const void *handle)
{
    return std::dynamic_pointer_cast<T>(find_object(handle));
}

template <typename T>
std::shared_ptr<T> lookup(const void *handle, CUresult otherwise = CUDA_ERROR_INVALID_HANDLE)
{
    std::shared_ptr<T> object = find<T>(handle);
    require(object != nullptr, otherwise);
    return object;
}

struct Capture;

struct Event : Object {
    bool timed = true;
    TaskRef task;
    std::shared_ptr<Capture> capture; // if it was last recorded in one
    std::vector<size_t> frontier;
};

struct Graph : Object {
    struct Node {
        WorkRef work;
        std::vector<size_t> after;
        // External events: each launch waits for, or records, the event as a stream would then.
        std::shared_ptr<Event> waits_for = nullptr, records = nullptr;
    };

    std::vector<Node> nodes; // each after those it depends on
};

struct Stream;

struct Capture {
    std::shared_ptr<Graph> graph = std::make_shared<Graph>();
    std::vector<std::shared_ptr<Stream>> streams; // the first is where it began
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    const void *thread = nullptr;
    u64 id = 0;
    bool invalidated = false;
};

struct Stream : Object {
    bool non_blocking = false;
    int priority = 0;
    TaskRef last;
    std::shared_ptr<Capture> capture;
    std::vector<size_t> frontier; // the captured nodes that the next one follows
};

// Never freed, as the engine and other threads may still point to it.
struct Context : Queue {
    bool active = false;
    bool primary = false;
    int references = 0;
    unsigned flags = 0;
    u64 generation = 0; // of a primary context that has been reset
    std::shared_ptr<Stream> legacy;
    std::vector<std::shared_ptr<Stream>> blocking_streams;
    std::unordered_set<u64> allocations;
};

// context.cpp
void check_device(CUdevice device);
Context &context_from(CUcontext handle);
// Fails without a current context, or with its sticky error.
Context &current_context();
Context *current_context_if_any();
void check_health(const Context &context);
void synchronize(Context &context);
// For calls that a real driver may hold back until no kernel runs, and other calls behind them.
void may_block_behind_kernels(Context &context);
// Waits for the context's work, for a call that frees what that work may use.
void drain_before_freeing(Context &context);
Context *owner_of_allocation(u64 base);

// stream.cpp
std::shared_ptr<Stream> stream_from(CUstream handle);
// Returns null if the stream captured the work instead.
TaskRef enqueue(Stream &stream, WorkRef work, const std::vector<TaskRef> &after = {});
void wait_for(const TaskRef &task, const Context &context);
WorkRef marker_work();

// graph.cpp
Graph::Node &capture_work(Stream &stream, WorkRef work);
[[noreturn]] void invalidate(Capture &capture, CUresult code);
// For calls that must not be made while a capture is under way.
void refuse_during_capture();
void refuse_if_capturing(const Context &context);
void refuse_implicit_capture(const Stream &stream);

// virtual_memory.cpp
CUmemGenericAllocationHandle publish_allocation(std::shared_ptr<Allocation> allocation);
std::shared_ptr<Allocation> allocation_from(CUmemGenericAllocationHandle handle);

// multicast.cpp
void wait_for_all_devices(MulticastObject &object);

// transfer.cpp
bool cpu_can_read(u64 address, u64 size);

} // namespace gpusim

// Streams, events and graphs, and what the hostile profile takes away from them.
#include "check.h"

#include <pthread.h>

// What --default-stream per-thread turns cudaMemsetAsync into.
extern "C" cudaError_t cudaMemsetAsync_ptsz(void *, int, size_t, cudaStream_t);

namespace
{

// A kernel that runs until the host lets it go.
struct Gate {
    volatile int entered, open;
};

__global__ void wait_at(Gate *gate)
{
    gate->entered = 1;
    while (!gate->open) {
    }
}

__global__ void append(int *number, int digit)
{
    *number = *number * 10 + digit;
}

__global__ void take_ticket(int *counter, int *ticket)
{
    *ticket = atomicAdd(counter, 1) + 1;
}

Gate *occupy(cudaStream_t stream, int blocks = 1)
{
    auto *gate = pinned<Gate>();
    wait_at<<<blocks, 1, 0, stream>>>(gate);
    while (!gate->entered)
        usleep(50);
    return gate;
}

cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking, int priority = 0)
{
    cudaStream_t stream = nullptr;
    OK(cudaStreamCreateWithPriority(&stream, flags, priority));
    return stream;
}

cudaEvent_t new_event()
{
    cudaEvent_t event = nullptr;
    OK(cudaEventCreate(&event));
    return event;
}

// The pause only gives wrong behaviour time to show.
bool is_stuck(cudaStream_t stream)
{
    usleep(20000);
    return cudaStreamQuery(stream) == cudaErrorNotReady;
}

void pass(Gate *gate)
{
    gate->open = 1;
    OK(cudaDeviceSynchronize());
}

void order(cudaStream_t first, cudaStream_t then)
{
    cudaEvent_t event = new_event();
    OK(cudaEventRecord(event, first));
    OK(cudaStreamWaitEvent(then, event));
}

} // namespace

TEST(other_streams_run_while_a_kernel_spins)
{
    int *number = on_device<int>();
    cudaStream_t other = new_stream();
    Gate *gate = occupy(nullptr);
    append<<<1, 1, 0, other>>>(number, 7);
    int seen = 0;
    OK(cudaMemcpyAsync(&seen, number, sizeof seen, cudaMemcpyDefault, other));
    CHECK_EQ(seen, 7);
    CHECK_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
    pass(gate);
}

TEST(blocking_streams_and_the_legacy_stream_wait_for_each_other)
{
    int *number = pinned<int>();
    cudaStream_t blocking = new_stream(cudaStreamDefault);
    Gate *gate = occupy(blocking);
    append<<<1, 1, 0, cudaStreamPerThread>>>(number, 1);
    OK(cudaStreamSynchronize(cudaStreamPerThread));
    append<<<1, 1>>>(number, 2);
    append<<<1, 1, 0, cudaStreamPerThread>>>(number, 3);
    CHECK(is_stuck(cudaStreamPerThread));
    CHECK_EQ(*number, 1);
    pass(gate);
    CHECK_EQ(*number, 123);
}

TEST(per_thread_calls_avoid_the_legacy_stream)
{
    char *byte = pinned<char>();
    Gate *gate = occupy(new_stream(cudaStreamDefault));
    OK(cudaMemsetAsync_ptsz(byte, 9, 1, nullptr));
    OK(cudaStreamSynchronize(cudaStreamPerThread));
    CHECK_EQ(*byte, 9);
    pass(gate);
}

TEST(events_and_host_functions_keep_order)
{
    int *number = pinned<int>();
    cudaStream_t first = new_stream();
    cudaStream_t second = new_stream();
    cudaEvent_t start = new_event();
    cudaEvent_t end = new_event();
    OK(cudaEventRecord(start, first));
    Gate *gate = occupy(first);
    append<<<1, 1, 0, first>>>(number, 1);
    order(first, second);
    auto on_host = [](void *data) {
        CHECK_EQ(cuCtxSynchronize(), CUDA_ERROR_NOT_PERMITTED);
        *static_cast<int *>(data) *= 4;
    };
    OK(cudaLaunchHostFunc(second, on_host, number));
    append<<<1, 1, 0, second>>>(number, 2);
    OK(cudaEventRecord(end, second));
    float elapsed = -1;
    CHECK(is_stuck(second));
    CHECK_EQ(cudaEventElapsedTime(&elapsed, start, end), cudaErrorNotReady);
    gate->open = 1;
    OK(cudaEventSynchronize(end));
    CHECK_EQ(*number, 42);
    OK(cudaEventElapsedTime(&elapsed, start, end));
    CHECK(elapsed > 0);
}

TEST(priority_gives_a_free_sm_but_does_not_preempt)
{
    set("GPUSIM_FREE_SM", "0");
    cudaStream_t urgent = new_stream(cudaStreamNonBlocking, -100);
    int priority = 0;
    OK(cudaStreamGetPriority(urgent, &priority));
    CHECK_EQ(priority, -5);
    int *tickets = pinned<int>(3);
    Gate *gate = occupy(new_stream());
    take_ticket<<<1, 1, 0, new_stream()>>>(tickets, tickets + 2);
    take_ticket<<<1, 1, 0, urgent>>>(tickets, tickets + 1);
    // Markers that end show that the engine has taken on what came before them.
    cudaStream_t idle = new_stream();
    for (int k = 0; k < 5; k++) {
        OK(cudaEventRecord(new_event(), idle));
        OK(cudaStreamSynchronize(idle));
    }
    CHECK(is_stuck(urgent));
    pass(gate);
    CHECK(tickets[1] == 1 && tickets[2] == 2);
}

TEST(a_full_device_starts_nothing_more)
{
    set("GPUSIM_SMS", "1");
    int *number = pinned<int>();
    cudaStream_t late = new_stream();
    Gate *gate = occupy(new_stream(), 4);
    append<<<1, 1, 0, late>>>(number, 1);
    CHECK(is_stuck(late));
    pass(gate);
    CHECK_EQ(*number, 1);
}

TEST(a_stall_is_reported_on_request)
{
    set("GPUSIM_REPORT_STALL", "1");
    expect_output("threads 0 to 0 at 'ld.volatile", [] {
        Gate *gate = occupy(nullptr);
        while (lseek(STDERR_FILENO, 0, SEEK_CUR) == 0)
            usleep(10000);
        pass(gate);
    });
}

TEST(a_pageable_source_is_free_once_the_call_returns)
{
    int *device = on_device<int>();
    cudaStream_t stream = new_stream();
    Gate *gate = occupy(stream);
    volatile int source = 5;
    OK(cudaMemcpyAsync(device, const_cast<int *>(&source), 4, cudaMemcpyDefault, stream));
    source = 6;
    pass(gate);
    CHECK_EQ(fetch(device), 5);
}

TEST(a_captured_graph_replays_with_its_branches)
{
    int *numbers = pinned<int>(2);
    cudaStream_t origin = new_stream();
    cudaStream_t branch = new_stream();
    OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, origin>>>(numbers, 1);
    order(origin, branch);
    cudaStreamCaptureStatus status{};
    OK(cudaStreamIsCapturing(branch, &status));
    CHECK_EQ(status, cudaStreamCaptureStatusActive);
    OK(cudaMemcpyAsync(numbers + 1, numbers, sizeof(int), cudaMemcpyDefault, branch));
    order(branch, origin);
    append<<<1, 1, 0, origin>>>(numbers, 2);
    cudaGraph_t graph = nullptr;
    OK(cudaStreamEndCapture(origin, &graph));
    finish();
    CHECK_EQ(numbers[0], 0);

    cudaGraphExec_t executable = nullptr;
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(executable, origin));
    append<<<1, 1, 0, origin>>>(numbers, 3);
    OK(cudaGraphLaunch(executable, origin));
    OK(cudaGraphLaunch(executable, branch));
    finish();
    CHECK_EQ(numbers[0], 1231212);
    CHECK_EQ(numbers[1], 123121);
}

TEST(external_events_order_graphs_as_they_are_launched)
{
    int *number = pinned<int>();
    cudaStream_t streams[] = {new_stream(), new_stream()};
    cudaEvent_t event = new_event();
    cudaGraphExec_t graphs[2];
    CHECK_EQ(cuStreamWaitEvent(streams[0], event, CU_EVENT_WAIT_EXTERNAL),
             CUDA_ERROR_ILLEGAL_STATE);
    for (int k = 0; k < 2; k++) {
        cudaGraph_t graph;
        OK(cudaStreamBeginCapture(streams[k], cudaStreamCaptureModeGlobal));
        OK(cuStreamWaitEvent(streams[k], event, CU_EVENT_WAIT_EXTERNAL));
        append<<<1, 1, 0, streams[k]>>>(number, k + 1);
        OK(cuEventRecordWithFlags(event, streams[k], CU_EVENT_RECORD_EXTERNAL));
        OK(cudaStreamEndCapture(streams[k], &graph));
        OK(cudaGraphInstantiate(&graphs[k], graph, 0));
    }
    Gate *gate = occupy(streams[1]);
    OK(cudaGraphLaunch(graphs[1], streams[1]));
    OK(cudaGraphLaunch(graphs[0], streams[0]));
    CHECK(is_stuck(streams[0]));
    pass(gate);
    CHECK_EQ(*number, 21);
}

TEST(a_memset_waits_only_with_synchronous_memops)
{
    int *number = on_device<int>();
    Gate *gate = occupy(nullptr);
    OK(cudaMemset(number, 0, sizeof *number));
    OK(cuCtxSetFlags(CU_CTX_SYNC_MEMOPS));
    OK(cudaMemsetAsync(number, 0, sizeof *number));
    auto open = [](void *closed) -> void * {
        usleep(20000);
        static_cast<Gate *>(closed)->open = 1;
        return nullptr;
    };
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, nullptr, open, gate), 0);
    OK(cudaMemset(number, 0, sizeof *number));
    CHECK_EQ(gate->open, 1);
    OK(cudaStreamQuery(nullptr));
    pthread_join(thread, nullptr);
}

TEST(what_a_capture_forbids_invalidates_it)
{
    int *number = pinned<int>();
    cudaStream_t stream = new_stream(cudaStreamDefault);
    cudaGraph_t graph = nullptr;
    void *memory = nullptr;
    auto expect = [&](cudaError_t during, cudaError_t at_end, auto call) {
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        CHECK_EQ(call(), during);
        CHECK_EQ(cudaStreamEndCapture(stream, &graph), at_end);
    };
    const cudaError_t unsupported = cudaErrorStreamCaptureUnsupported;
    const cudaError_t invalidated = cudaErrorStreamCaptureInvalidated;
    expect(unsupported, invalidated, [&] { return cudaStreamSynchronize(stream); });
    expect(unsupported, invalidated, [&] { return cudaDeviceSynchronize(); });
    expect(unsupported, invalidated, [&] { return cudaMalloc(&memory, 4); });
    expect(cudaErrorStreamCaptureImplicit, invalidated, [&] { return cudaMemset(number, 0, 4); });
    expect(cudaSuccess, cudaErrorStreamCaptureUnjoined, [&] {
        cudaStream_t branch = new_stream();
        order(stream, branch);
        return cudaMemsetAsync(number, 0, 4, branch);
    });
    expect(cudaSuccess, cudaSuccess, [&] {
        cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
        OK(cudaThreadExchangeStreamCaptureMode(&mode));
        return cudaMalloc(&memory, 4);
    });
    CHECK_EQ(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal), unsupported);
}

TEST(with_no_free_sm_only_the_copy_engine_works)
{
    set("GPUSIM_FREE_SM", "0");
    int *device = on_device<int>(2);
    int *host = pinned<int>();
    cudaStream_t streams[] = {new_stream(), new_stream(), new_stream()};
    Gate *gate = occupy(new_stream());
    append<<<1, 1, 0, streams[0]>>>(host, 1);
    OK(cudaMemcpyAsync(device, device + 1, 4, cudaMemcpyDefault, streams[1]));
    OK(cudaMemcpyAsync(device, host, 4, cudaMemcpyDefault, streams[2]));
    OK(cudaStreamSynchronize(streams[2]));
    CHECK(is_stuck(streams[0]) && is_stuck(streams[1]));
    pass(gate);
    CHECK_EQ(*host, 1);
}

TEST(in_one_queue_work_waits_behind_that_of_other_streams)
{
    set("GPUSIM_ONE_QUEUE", "1");
    int *numbers = pinned<int>(2);
    cudaStream_t first = new_stream();
    cudaStream_t second = new_stream();
    Gate *gate = occupy(first);
    append<<<1, 1, 0, second>>>(numbers, 1);
    OK(cudaStreamSynchronize(second));
    append<<<1, 1, 0, first>>>(numbers + 1, 1);
    append<<<1, 1, 0, second>>>(numbers, 2);
    CHECK(is_stuck(second));
    pass(gate);
    CHECK_EQ(numbers[0], 12);
}

TEST(a_blocked_call_holds_up_other_threads)
{
    set("GPUSIM_BLOCKING_CALLS", "1");
    static volatile int allocated, answered;
    Gate *gate = occupy(new_stream());
    pthread_t threads[2];
    auto allocate = [](void *) -> void * {
        void *memory = nullptr;
        allocated = cudaMalloc(&memory, 4) == cudaSuccess;
        return memory;
    };
    auto keep_asking = [](void *) -> void * {
        for (int count = 0; !allocated; usleep(100))
            answered = answered + (cudaGetDeviceCount(&count) == cudaSuccess);
        return nullptr;
    };
    OK(pthread_create(&threads[0], nullptr, allocate, nullptr));
    OK(pthread_create(&threads[1], nullptr, keep_asking, nullptr));
    // Ends only if the questions come to a halt.
    for (int before = -1; before != answered; usleep(20000))
        before = answered;
    CHECK(!allocated);
    gate->open = 1;
    for (pthread_t thread : threads)
        OK(pthread_join(thread, nullptr));
    CHECK(allocated);
}

__global__ void watch_for_tears(const volatile unsigned long long *word, Gate *gate, int *torn)
{
    gate->entered = 1;
    while (!gate->open)
        if (unsigned long long seen = *word; seen != 0 && seen != ~0ULL)
            *torn = 1;
}

TEST(copies_tear_only_when_told_to)
{
    for (int tearing = 0; tearing < 2; tearing++) {
        set("GPUSIM_TORN_COPIES", tearing ? "1" : "0");
        CHECK_EQ(status_of(spawn([&] {
                     auto *word = on_device<unsigned long long>();
                     auto *gate = pinned<Gate>();
                     int *torn = pinned<int>();
                     watch_for_tears<<<1, 1, 0, new_stream()>>>(word, gate, torn);
                     while (!gate->entered)
                         usleep(50);
                     unsigned long long value = 0;
                     for (int k = 0; k < 21; k++) {
                         value = ~value;
                         OK(cudaMemcpy(word, &value, sizeof value, cudaMemcpyHostToDevice));
                     }
                     pass(gate);
                     CHECK_EQ(*torn, tearing);
                     CHECK_EQ(fetch(word), value);
                 })),
                 0);
    }
}

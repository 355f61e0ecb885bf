// Runs the work of all streams, a little of each in turn, on one thread per process.
// Everything here is called with the driver's lock held.
#pragma once

#include "base/api_support.h"
#include "exec/machine.h"

#include <atomic>

namespace gpusim
{

// A multiprocessor is smaller than sm_90's in one respect, so that few blocks are resident.
constexpr u32 blocks_per_sm = 4;
constexpr u32 threads_per_sm = 2048;
constexpr u32 shared_bytes_per_sm = 228 << 10;
constexpr u32 registers_per_sm = 64 << 10;

// `registers` is for each thread; 0 sets no limit.
u32 resident_blocks_per_sm(u64 threads, u64 shared_bytes, u32 registers);
u32 resident_threads_per_sm(u32 registers);

// A copy or a fill, of `rows` runs of `width` bytes.
struct Transfer {
    u64 to = 0;
    u64 from = 0;
    u64 width = 0;
    u64 rows = 1;
    u64 to_pitch = 0;
    u64 from_pitch = 0;
    bool to_pageable = false;
    bool from_pageable = false;
    bool needs_sm = false; // a real driver would do it with a kernel
    std::vector<u8> staged;
};

struct Work {
    enum Kind : u8 { marker, kernel, copy, fill, host_function, write_value, wait_value };

    Kind kind = marker;
    LaunchConfig launch;
    Transfer transfer;
    u64 value = 0; // the 8-byte pattern of a fill, or what to write or wait for
    unsigned condition = 0;
    CUhostFn function = nullptr;
    void *argument = nullptr;
};

struct Task;
using TaskRef = std::shared_ptr<Task>;
using WorkRef = std::shared_ptr<const Work>;

// A context, as far as the engine cares.
struct Queue {
    int device = 0;
    std::atomic<CUresult> error{CUDA_SUCCESS}; // once set, work is dropped
    u64 submitted = 0;
    std::deque<bool> completed; // of the tasks from `completed_before` on
    u64 completed_before = 0;
    u64 running_kernels = 0;
    TaskRef newest;
};

struct Task {
    WorkRef work;
    Queue *queue = nullptr;
    u64 serial = 0;
    int priority = 0;
    unsigned blockers = 0;
    bool started = false;
    bool done = false;
    u64 done_at = 0;
    std::vector<TaskRef> after_start, after_end;
};

namespace engine
{

void lock();
void unlock();
// Gives up the lock until the condition holds. It is checked whenever a task ends, and on notify.
void wait_until(Callback<bool> condition);
void notify();

// Null entries of `after` are ignored.
TaskRef submit(Queue &queue, WorkRef work, int priority, const std::vector<TaskRef> &after);

bool in_host_function();

} // namespace engine

// In transfer.cpp, on the engine thread. Bytes [begin, end) of each row.
void run_transfer(const Work &work, u64 begin, u64 end);
// Returns false while a wait has to go on.
bool run_value_operation(const Work &work, int device);

} // namespace gpusim

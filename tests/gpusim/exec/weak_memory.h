// Global memory as weakly ordered as PTX allows, so that missing synchronisation shows.
//
// A store waits in its thread's buffer. Synchronising moves whole buffers outwards: to the warp,
// the block, the device and at last to memory, the only place that other processes, other devices
// and the CPU can see. A thread sees the buffers it belongs to. Moving a store outwards early is
// always allowed, and as a fence takes all that its thread can see, fences are cumulative.
// Weak loads go through a cache per block, which an acquire empties.
#pragma once

#include "exec/machine.h"

namespace gpusim::weak_memory
{

// At most 8 bytes, naturally aligned.
struct Access {
    u8 *data;
    unsigned bytes;
    bool exposed; // something other than this device can look at it
};

u64 load_weak(Thread &thread, Access access);
u64 load_strong(Thread &thread, Access access);
void store_weak(Thread &thread, Access access, u64 value);
void store_strong(Thread &thread, const Instruction &instruction, Access access, u64 value);
// After this, an atomic can work on memory itself.
void prepare_atomic(Thread &thread, const Instruction &instruction, Access access);

// Returns false if the thread has to try again later.
[[nodiscard]] bool release(Thread &thread, Scope scope);
void acquire(Thread &thread, Scope scope);
void share_with_warp(Thread &thread);
void share_with_block(Thread &thread);
// Writes out all that the thread sees, for an engine that reads only memory.
void commit_visible(Thread &thread);

void start_block(Block &block);
void finish_block(Block &block);
// Returns false if the grid has to try again later, which `at_once` rules out.
bool finish_grid(Grid &grid, bool at_once);

// Between rounds: writes out the stores that have waited long enough.
void tick();
void commit_everything();

// Plain accesses that another process cannot see half done.
u64 read(const u8 *data, unsigned bytes);
void write(u8 *data, unsigned bytes, u64 value);

} // namespace gpusim::weak_memory

// The cost meter counts the slow events on the longest chain of dependent events (a critical path).
//
// Every thread carries a clock, and issues its instructions in order. A load from a peer or from
// pinned memory stalls the thread at the first use of its result. Barriers join clocks. A strong
// store leaves its clock beside its value, in a stamp, and a thread that waits for that value joins
// it. docs/simulator.md has the rules.
//
// These are the hooks for the rest of the simulator. Call them on the engine thread, and only
// `if (cost::enabled)`. A null region stands for shared or local memory.
#pragma once

#include "cost/stamps.h"
#include "exec/machine.h"

#include <functional>
#include <mutex>

namespace gpusim::cost
{

// Set by GPUSIM_COST_FILE, or by the first call of cuGpusimCost.
inline bool enabled = false;

// For cuInit, whether enabled or not.
void initialize();
// The engine holds this during each round, whether enabled or not.
std::mutex &round_mutex();

// Whether enabled or not.
void begin_kernel(Grid &grid);

void end_kernel(Grid &grid);
void begin_block(Block &block);
void before_instruction(Thread &thread, const Instruction &i);
void end_slice(Thread &thread, u64 instructions);

// The thread's own clock. Whatever makes a thread wait for an event joins that event's clock here.
Clock &clock_of(Thread &thread);

// After a load has filled its first `i.vector` operands from `data`.
void loaded(Thread &thread, const Instruction &i, const Region *region, const u8 *data);
// Before a store writes its operands from the second on to `data`.
void storing(Thread &thread, const Instruction &i, const Region *region, u8 *data);
// Hold this from before a read-modify-write until updated() returns, so that no other process sees
// the new value without its stamp. It may be called whether enabled or not.
std::unique_lock<stamps::Lock> lock_stamps();
// After a read-modify-write of one element, and after its result, if any, is in its register.
void updated(Thread &thread, const Instruction &i, unsigned element, const Region *region,
             const u8 *data, u64 old, u64 value);
// Counts the bytes of a multimem instruction, which cross this GPU's link once. The hooks above
// give each replica its stamps and round trips, but no bytes.
void multicast_access(Thread &thread, u64 bytes, bool written);
void fenced(Thread &thread, Scope scope);
// An asynchronous copy that a thread starts. Returns the clock at which its source has been read.
Clock copy_started(Thread &thread, const Region *to, const Region *from, u64 bytes);

// Operations of a stream. Call stream_writing before the write, and stream_waited after the wait.
void stream_copied(int device, u64 bytes);
void stream_writing(int device, const Region &region, const u8 *data, unsigned bytes, u64 value);
void stream_waited(int device, const Region &region, const u8 *data, unsigned bytes, u64 seen,
                   const std::function<bool(u64)> &ends_wait);

} // namespace gpusim::cost

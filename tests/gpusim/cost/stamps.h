// The history of strong stores, which the processes of a job share through GPUSIM_COST_FILE.
#pragma once

#include "base/address_space.h"
#include "cost/clock.h"

#include <functional>

namespace gpusim::cost::stamps
{

// Some bytes of an aligned 8-byte word, which is the most that PTX reads or writes at once.
struct Word {
    u64 key = 0;   // the same in every process that maps it
    u64 mask = 0;  // of the bits that are meant
    u64 value = 0; // at their place in the word
};

Word word_at(const Region *region, const u8 *data, unsigned bytes, u64 value);

// Recursive, and shared among processes.
class Lock
{
public:
    void lock();
    void unlock();
};

// Maps the history. Failure ends the process, as a malformed setting does.
void open();
void begin_interval(u32 interval);

// `old` is what those bits of the word held before.
void leave(const Word &written, u64 old, const Clock &clock);

// Joins the clocks of the stores that a reader of `seen` depends on. `would_do` says whether the
// reader would have gone on in the same way with an earlier value of the word; if so, it does not
// depend on the store that replaced that value.
void take(const Word &seen, Clock &clock, const std::function<bool(u64)> &would_do);

// How often in this interval take() could not find what a reader depended on.
struct Failures {
    u64 overwritten = 0; // the history no longer had it
    u64 out_of_step = 0; // it belonged to a later interval

    u64 total() const { return overwritten + out_of_step; }
};

Failures failures_so_far();

} // namespace gpusim::cost::stamps

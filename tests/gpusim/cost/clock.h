// The meter's state that lives in threads and grids; see cost/meter.h.
#pragma once

#include "base/base.h"

#include <array>
#include <vector>

namespace gpusim::cost
{

enum Event : u8 { launch, hop, peer_read, fence, pcie, event_kinds };

// How many slow events of each kind are on the longest chain that leads to some point.
struct Clock {
    std::array<u32, event_kinds> counts{};

    // The weights are rough nanoseconds of an H100. They only choose among chains.
    u64 length() const
    {
        constexpr u64 weights[event_kinds] = {1500, 800, 1300, 700, 1200};
        u64 sum = 0;
        for (unsigned event = 0; event < event_kinds; event++)
            sum += weights[event] * counts[event];
        return sum;
    }
    // A total order, so that the result of several joins does not depend on their order.
    bool is_before(const Clock &other) const
    {
        return length() != other.length() ? length() < other.length() : counts < other.counts;
    }
    void join(const Clock &other)
    {
        if (is_before(other))
            *this = other;
    }
    Clock after(Event event) const
    {
        Clock later = *this;
        if (++later.counts[event] == 0)
            fail(CUDA_ERROR_UNKNOWN, "a chain is too long for the cost meter's 32-bit counts");
        return later;
    }
};

// An interval runs from one call of cuGpusimCost to the next. They count from 1.
inline u32 interval = 0;

// A clock that falls back to zero in each new interval, so that a kernel may outlive one.
class DatedClock
{
public:
    Clock &get()
    {
        if (date != interval)
            clock = {};
        date = interval;
        return clock;
    }

private:
    u32 date = 0;
    Clock clock;
};

struct Timeline {
    // A register whose load is under way.
    struct Pending {
        size_t slot;
        Clock ready;
    };

    // Successive looks at one word of a peer, which may turn out to be a wait.
    struct Looks {
        const u8 *word = nullptr;
        u64 value = 0;
        u64 outcomes = 0;
        Clock first_issued, last_ready;
    };

    u32 date = 0; // the interval that the rest belongs to
    bool moved_data = false;
    Clock now;
    std::vector<Pending> pending;
    Looks looks;
};

struct GridTimes {
    int account = 0;
    DatedClock start, end;
};

} // namespace gpusim::cost

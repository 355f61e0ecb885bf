// Finds out what a thread will do with a value that it has just loaded.
//
// A thread that waits for `flag >= 3` may see 3 or, if the sender is ahead, 4. To charge it the
// same either way, the meter runs its next instructions on the side, once with each value, and
// checks whether the comparisons come out alike.
#pragma once

#include "exec/machine.h"

namespace gpusim::cost
{

struct Prospect {
    bool compared = false;
    bool escapes = false; // into memory, an address, another thread or a function
    u64 outcomes = 0;     // a hash of the comparisons' results

    bool only_compared() const { return compared && !escapes; }
};

// As if operands `first` to `first + count - 1` of the thread's last instruction had received
// `bits`, lowest element first. Leaves the thread as it was.
Prospect look_ahead(Thread &thread, const Instruction &load, unsigned first, unsigned count,
                    u64 bits);

} // namespace gpusim::cost

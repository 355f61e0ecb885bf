// What each device has done in the current interval, until cuGpusimCost reports it.
#pragma once

#include "cost/clock.h"

namespace gpusim::cost
{

// Whose memory, as a device sees it.
enum Place : u8 { own, peer, host, places };

// gshmem's service kernel runs beside the program's, so it has an account of its own.
constexpr int service_account = 100;

struct Account {
    Clock finished; // the kernels and stream operations that have ended; the next starts here
    Clock longest;  // those and the running ones
    u64 grids = 0, blocks = 0;
    std::string shapes; // of the first few grids
    u64 movers = 0;     // threads that touched a peer's or pinned memory
    u64 fences = 0;
    u64 read[places] = {}, written[places] = {};
    u64 copies = 0, copy_bytes = 0, stream_operations = 0;
    u64 pinned_polls = 0;
    u64 instructions = 0;
};

// `number` is a device, or that plus service_account.
Account &account(int number);

} // namespace gpusim::cost

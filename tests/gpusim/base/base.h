// What every part of the simulator uses: errors, time, random numbers and the settings.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <cstring>
#include <string>

namespace gpusim
{

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s64 = std::int64_t;

constexpr int max_devices = 16;
constexpr u64 max_buffered_stores = 1 << 16;
constexpr u64 microsecond = 1000;
constexpr u64 millisecond = 1000 * microsecond;

// Ends a driver call or a kernel. A message, if there is one, is printed where this is caught.
struct Error {
    CUresult code;
    std::string message;
};

[[noreturn]] void fail(CUresult code);
[[noreturn]] void fail(CUresult code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

inline void require(bool condition, CUresult code = CUDA_ERROR_INVALID_VALUE)
{
    if (!condition)
        fail(code);
}

u64 now_ns();

constexpr u64 round_up(u64 value, u64 unit)
{
    return (value + unit - 1) / unit * unit;
}

constexpr u64 low_bits(u64 count)
{
    return count >= 64 ? ~u64{0} : (u64{1} << count) - 1;
}

// SplitMix64's finaliser.
constexpr u64 hash(u64 x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

// The sequence that GPUSIM_SEED selects. For the engine thread only.
u64 random_bits();

inline u64 random_below(u64 limit)
{
    return static_cast<u64>((static_cast<unsigned __int128>(random_bits()) * limit) >> 64);
}

template <typename Vector>
void shuffle(Vector &items)
{
    for (size_t count = items.size(); count > 1; count--)
        std::swap(items[count - 1], items[random_below(count)]);
}

// docs/simulator.md describes each of these.
struct Settings {
    u64 seed;
    int devices;         // those that CUDA_VISIBLE_DEVICES leaves
    int machine_devices; // all of them
    // The machine's number for each of this process's. The hidden devices come last.
    int device_order[max_devices];
    u64 memory;
    int multiprocessors;
    u32 architecture;
    bool weak_memory, warp_drift;
    u64 buffered_stores; // a power of two
    bool peer_access;
    bool peer_atomics;
    bool multicast;
    bool rdma, orders_rdma;
    u64 clique; // 0: none
    bool imex;
    bool isolated;
    bool nvml;
    bool host_atomics;
    bool free_sm;
    bool one_queue;
    bool blocking_calls;
    bool torn_copies;
    u64 stall_report; // nanoseconds; 0: never
    std::string failing_call;
    u64 failing_occurrence; // 0: every one
    u64 clock_divisor;
    std::string ptxas;
    std::string cost_file;
    u64 cost_stamps;
    bool cost_weak_flags;
    bool cost_at_exit;
};

// Read from the environment on first use. A malformed value ends the process.
const Settings &settings();

// What is shared between processes names a device by the machine's number.
inline int machine_device(int device)
{
    return settings().device_order[device];
}
int process_device(int machine_number);
// Whether a device is not merely hidden, but closed to this process.
inline bool is_isolated(int machine_number)
{
    return settings().isolated && process_device(machine_number) >= settings().devices;
}

// A device's UUID, as nvidia-smi and NVML print it.
CUuuid uuid_of(int machine_number);
std::string uuid_text(int machine_number);

} // namespace gpusim

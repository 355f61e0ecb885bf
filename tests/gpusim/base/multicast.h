// What processes share about multicast: the object itself, and a log beside each bound memory.
#pragma once

#include "base/base.h"

#include <pthread.h>

#include <atomic>

namespace gpusim
{

// Where another process finds physical memory.
struct MemoryName {
    u64 id;
    int process, descriptor;
};

// The bytes of a multicast object's file. Devices are numbered as the machine numbers them.
struct MulticastObject {
    static constexpr unsigned most_bindings = 4096;

    struct Binding {
        int device;
        u64 offset, size, memory_offset;
        MemoryName memory;
    };

    pthread_mutex_t mutex;
    u64 size;
    u32 team_size;
    u32 added; // one bit per device
    std::atomic<u64> version;
    u32 binding_count;
    Binding bindings[most_bindings];

    void lock() { pthread_mutex_lock(&mutex); }
    void unlock() { pthread_mutex_unlock(&mutex); }
};

// A multicast address and a plain one are aliases, and PTX orders a store through one before a
// load through the other only if a fence.proxy.alias lies somewhere on the way. This remembers
// recent stores until any process that maps the memory makes such a fence, or starts or ends a
// kernel. So it can miss a mistake, but never blames a correct program.
struct AliasLog {
    enum Proxy : u8 { plain, multicast };

    std::atomic<u32> bindings;
    std::atomic<u64> epoch;
    std::atomic<u64> stores[4096];

    void note(Proxy proxy, u64 offset, unsigned bytes)
    {
        for (u64 word = offset / 4; word * 4 < offset + bytes; word++)
            entry(word).store(signature(proxy, word), std::memory_order_relaxed);
    }
    bool holds(Proxy proxy, u64 offset, unsigned bytes)
    {
        for (u64 word = offset / 4; word * 4 < offset + bytes; word++)
            if (entry(word).load(std::memory_order_relaxed) == signature(proxy, word))
                return true;
        return false;
    }

private:
    std::atomic<u64> &entry(u64 word) { return stores[(word + (word >> 12)) % std::size(stores)]; }
    u64 signature(Proxy proxy, u64 word) const
    {
        return (2 * word + proxy + 1) ^ epoch.load(std::memory_order_relaxed) << 40;
    }
};

} // namespace gpusim

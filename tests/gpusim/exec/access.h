// The parts of a load, a store or an atomic, for the instructions that memory.cpp does not hold.
#pragma once

#include "exec/weak_memory.h"

namespace gpusim
{

enum class Use : u8 { read, write };

struct Location {
    u8 *data;
    const Region *region; // null outside global memory

    bool is_weakly_ordered() const { return region && settings().weak_memory; }
    weak_memory::Access element(unsigned index, unsigned bytes) const
    {
        bool exposed = region->origin == Origin::mapped || region->is_shared ||
                       region->readers & (region->readers - 1);
        return {data + size_t{index} * bytes, bytes, exposed};
    }
};

// Faults unless the address is aligned and accessible, and a multicast address exactly if asked.
Location locate(Thread &thread, const Instruction &i, u64 address, unsigned bytes, Use use,
                bool multicast = false);

// Returns false after arranging for the instruction to run again.
bool release_first(Thread &thread, const Instruction &i);
void acquire_last(Thread &thread, const Instruction &i);

// Element k of the instruction's vector.
u64 load_element(Thread &thread, const Instruction &i, Location at, unsigned k);
void store_element(Thread &thread, const Instruction &i, Location at, unsigned k);
// If the instruction has results, gives it the old value.
void update_element(Thread &thread, const Instruction &i, Location at, unsigned k, u64 b, u64 c);
u64 atomic_result(const Instruction &i, u64 old, u64 b, u64 c, bool in_global);

// In multimem.cpp.
void fence_copies(MulticastObject &object);
void forget_multicast_bindings();
[[noreturn]] void fail_on_alias(AliasLog::Proxy reader);

// Null unless the memory is bound to a multicast object.
inline AliasLog *alias_log_of(Location at)
{
    if (!at.region || at.region->origin != Origin::mapped || !settings().weak_memory)
        return nullptr;
    AliasLog &log = at.region->bytes->alias_log();
    return log.bindings.load(std::memory_order_relaxed) ? &log : nullptr;
}

inline void note_alias(Location at, unsigned bytes, AliasLog::Proxy writer)
{
    if (AliasLog *log = alias_log_of(at))
        log->note(writer, at.data - at.region->bytes->data, bytes);
}

inline void check_alias(Location at, unsigned bytes, AliasLog::Proxy reader)
{
    AliasLog *log = alias_log_of(at);
    AliasLog::Proxy other = reader == AliasLog::plain ? AliasLog::multicast : AliasLog::plain;
    if (log && log->holds(other, at.data - at.region->bytes->data, bytes))
        fail_on_alias(reader);
}

} // namespace gpusim

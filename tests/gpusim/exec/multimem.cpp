// The multimem instructions: each is one access to every device's copy of a multicast address.
#include "cost/meter.h"
#include "exec/access.h"
#include "exec/handlers.h"

#include <cinttypes>
#include <map>
#include <mutex>

namespace gpusim
{
namespace
{

// A multicast object's bindings, each as a region whose base is its offset in the object.
struct Bindings {
    u64 version = ~u64{0};
    std::vector<Region> regions;
};

auto &known_bindings = *new std::map<const MulticastObject *, Bindings>;

const std::vector<Region> &bindings_of(MulticastObject &object)
{
    Bindings &known = known_bindings[&object];
    if (known.version == object.version)
        return known.regions;
    weak_memory::commit_everything(); // some may be for memory that is about to go
    std::lock_guard lock(object);
    std::vector<Region> regions;
    for (u32 at = 0; at < object.binding_count; at++) {
        const MulticastObject::Binding &binding = object.bindings[at];
        Region region;
        region.base = binding.offset;
        region.size = binding.size;
        region.origin = Origin::mapped;
        region.is_replica = true;
        region.device = process_device(binding.device);
        region.bytes = address_space::open_memory(binding.memory);
        if (region.bytes) {
            region.data = region.bytes->data + binding.memory_offset;
            regions.push_back(std::move(region));
        }
    }
    known = {object.version, std::move(regions)};
    return known.regions;
}

// In a new random order each time, since the switch promises none.
const std::vector<Location> &copies_at(Thread &thread, const Instruction &i, u64 address, Use use)
{
    static auto &copies = *new std::vector<Location>;
    const Region *view = locate(thread, i, address, i.type.bytes() * i.vector, use, true).region;
    if (!view)
        fail(CUDA_ERROR_INVALID_ADDRESS_SPACE, "multimem on memory that is not global");
    MulticastObject &object = *view->bytes->multicast();
    u64 offset = address - view->base;
    copies.clear();
    for (const Region &region : bindings_of(object))
        if (region.holds(offset, 1))
            copies.push_back({region.data + (offset - region.base), &region});
    if (copies.size() != object.team_size)
        fail(CUDA_ERROR_ILLEGAL_ADDRESS,
             "only %zu of %u devices have bound memory at offset %" PRIu64 " of a multicast object",
             copies.size(), object.team_size, offset);
    shuffle(copies);
    if (cost::enabled)
        cost::multicast_access(thread, u64{i.vector} * i.type.bytes(), use == Use::write);
    return copies;
}

u64 reduce(const Instruction &i, const std::vector<u64> &values)
{
    if (i.has(Flag::acc_f32))
        return float_sum_as_f32(values, i.type);
    u64 result = values[0];
    for (size_t at = 1; at < values.size(); at++)
        result = atomic_result(i, result, values[at], 0, false);
    return result;
}

void load_reduce(Thread &thread, const Instruction &i)
{
    static auto &values = *new std::vector<u64>;
    const std::vector<Location> &copies = copies_at(thread, i, thread.get(i, i.vector), Use::read);
    unsigned bytes = i.type.bytes();
    for (Location copy : copies)
        check_alias(copy, bytes * i.vector, AliasLog::multicast);
    for (unsigned k = 0; k < i.vector; k++) {
        values.clear();
        for (Location copy : copies)
            values.push_back(load_element(thread, i, copy, k));
        thread.put(i, k, i.type.extend(reduce(i, values)));
    }
    for (size_t at = 0; cost::enabled && at < copies.size(); at++)
        cost::loaded(thread, i, copies[at].region, copies[at].data);
    acquire_last(thread, i);
}

template <bool Reduces>
void write(Thread &thread, const Instruction &i)
{
    if (!release_first(thread, i))
        return;
    for (Location copy : copies_at(thread, i, thread.get(i, 0), Use::write)) {
        note_alias(copy, i.type.bytes() * i.vector, AliasLog::multicast);
        if (!Reduces && cost::enabled)
            cost::storing(thread, i, copy.region, copy.data);
        for (unsigned k = 0; k < i.vector; k++) {
            if (Reduces)
                update_element(thread, i, copy, k, thread.get(i, 1 + k), 0);
            else
                store_element(thread, i, copy, k);
        }
    }
}

// The forms that ptxas accepts for sm_90.
bool is_valid(const Instruction &i, bool stores, bool loads)
{
    bool bitwise = i.has(Flag::bit_and) || i.has(Flag::bit_or) || i.has(Flag::bit_xor);
    bool orders = i.has(Flag::min) || i.has(Flag::max);
    bool adds = i.has(Flag::add);
    unsigned bytes = i.type.bytes() * i.vector;
    if (i.count != i.vector + 1 || bytes < 4 || bytes > 16 || stores == (bitwise || orders || adds))
        return false;
    if (i.has(Flag::acc_f32) && !(loads && adds && i.type.is_float() && i.type.bits == 16))
        return false;
    if (!i.type.is_float())
        return i.vector == 1 && !(adds && i.type.is(Type::signed_int, 64));
    if (bitwise || (i.type.bits == 64 && i.vector > 1))
        return false;
    return !orders || (i.type.bits == 16 && (loads || i.vector > 1));
}

} // namespace

void fence_copies(MulticastObject &object)
{
    for (const Region &region : bindings_of(object))
        region.bytes->alias_log().epoch++;
}

void forget_multicast_bindings()
{
    if (!known_bindings.empty())
        weak_memory::commit_everything();
    known_bindings.clear();
}

void fail_on_alias(AliasLog::Proxy reader)
{
    bool plain = reader == AliasLog::plain;
    fail(CUDA_ERROR_ILLEGAL_ADDRESS,
         "%s load reads a %s store, with no fence.proxy.alias between them",
         plain ? "a plain" : "a multicast", plain ? "multicast" : "plain");
}

Handler select_multimem(std::string_view opcode, Instruction &i)
{
    if (opcode == "multimem.ld_reduce")
        return is_valid(i, false, true) ? load_reduce : nullptr;
    if (opcode == "multimem.st")
        return is_valid(i, true, false) ? write<false> : nullptr;
    if (opcode != "multimem.red" || !is_valid(i, false, false))
        return nullptr;
    if (i.order == Order::weak) {
        i.order = Order::relaxed;
        i.scope = Scope::system;
    }
    return write<true>;
}

} // namespace gpusim

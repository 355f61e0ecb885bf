// Bulk asynchronous copies between global and shared memory, and the mbarriers that track them.
//
// A copy does each of its steps as late as PTX allows: when a thread waits for that step. It runs
// in the async proxy, which sees plain stores only after a fence.proxy.async: it has its own image
// of shared memory, and reads global memory past all store buffers.
#include "cost/meter.h"
#include "exec/access.h"
#include "exec/handlers.h"

#include <algorithm>
#include <map>
#include <utility>

namespace gpusim
{

struct AsyncProxy {
    struct Copy {
        u64 global;
        u32 shared, bytes;
        cost::DatedClock read_at;
    };

    struct Mbarrier {
        u32 expected = 0, pending = 0;
        s64 bytes = 0; // expected, less those that have come
        u64 phase = 0;
        std::vector<Copy> loads;
        cost::DatedClock latest;
    };

    struct Store : Copy {
        u64 group;
        std::vector<u8> data; // empty until the source has been read
    };

    struct Groups {
        u64 committed = 0;
        std::vector<Store> stores;
    };

    std::vector<u8> shared;
    std::map<u32, Mbarrier> mbarriers; // by address
    std::map<u32, Groups> groups;      // by thread
};

namespace
{

constexpr unsigned unit = 16;
constexpr s64 count_limit = (1 << 20) - 1;

AsyncProxy &proxy_of(Block &block)
{
    if (!block.async_proxy) {
        block.async_proxy = std::make_shared<AsyncProxy>();
        block.async_proxy->shared.assign(block.shared.size(), 0xa5);
    }
    return *block.async_proxy;
}

Location locate_in(Space space, Thread &thread, u64 address, unsigned bytes, Use use)
{
    static Instruction access;
    access.space = space;
    return locate(thread, access, address, bytes, use);
}

u32 mbarrier_address(Thread &thread, const Instruction &i, unsigned operand)
{
    Space space = i.space == Space::generic ? Space::generic : Space::shared;
    u64 address = thread.get(i, operand);
    if (space == Space::generic && address - shared_window >= window_size)
        fail(CUDA_ERROR_INVALID_ADDRESS_SPACE, "an mbarrier must be in shared memory");
    if (address % window_size >= thread.block->shared.size() &&
        thread.block->cluster->blocks.size() > 1)
        fail(CUDA_ERROR_ILLEGAL_ADDRESS, "the mbarrier is not in this block's shared memory, and "
                                         "another block's is not simulated");
    return locate_in(space, thread, address, 8, Use::read).data - thread.block->shared.data();
}

AsyncProxy::Mbarrier &mbarrier_at(Thread &thread, const Instruction &i, unsigned operand)
{
    auto &mbarriers = proxy_of(*thread.block).mbarriers;
    auto found = mbarriers.find(mbarrier_address(thread, i, operand));
    if (found == mbarriers.end())
        fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the mbarrier is not initialised");
    return found->second;
}

void update(Thread &thread, AsyncProxy::Mbarrier &mbarrier, u32 arrivals, s64 bytes)
{
    mbarrier.bytes += bytes;
    if (arrivals > mbarrier.pending || std::abs(mbarrier.bytes) > count_limit)
        fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "too many arrivals or bytes for the mbarrier's phase");
    mbarrier.pending -= arrivals;
    if (mbarrier.pending == 0 && mbarrier.bytes == 0) {
        mbarrier.phase++;
        mbarrier.pending = mbarrier.expected;
    }
    thread.block->progressed = true;
}

void initialize(Thread &thread, const Instruction &i)
{
    u32 count = thread.get32(i, 1);
    if (count == 0 || count > count_limit)
        fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "an mbarrier cannot expect %u arrivals", count);
    auto &mbarrier = proxy_of(*thread.block).mbarriers[mbarrier_address(thread, i, 0)];
    if (!mbarrier.loads.empty())
        fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a bulk copy is still using the mbarrier");
    mbarrier = {};
    mbarrier.expected = mbarrier.pending = count;
}

void invalidate(Thread &thread, const Instruction &i)
{
    if (!mbarrier_at(thread, i, 0).loads.empty())
        fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a bulk copy is still using the mbarrier");
    proxy_of(*thread.block).mbarriers.erase(mbarrier_address(thread, i, 0));
}

void expect_bytes(Thread &thread, const Instruction &i)
{
    update(thread, mbarrier_at(thread, i, 0), 0, thread.get32(i, 1));
}

// The state that it returns is the phase.
void arrive(Thread &thread, const Instruction &i)
{
    AsyncProxy::Mbarrier &mbarrier = mbarrier_at(thread, i, 1);
    u32 operand = i.count > 2 ? thread.get32(i, 2) : 1;
    bool expects = i.has(Flag::expect_tx);
    if (i.order != Order::relaxed)
        weak_memory::share_with_block(thread);
    if (cost::enabled)
        mbarrier.latest.get().join(cost::clock_of(thread));
    thread.put(i, 0, mbarrier.phase);
    update(thread, mbarrier, expects ? 1 : operand, expects ? operand : 0);
}

void finish_a_load(Thread &thread, AsyncProxy::Mbarrier &mbarrier)
{
    std::swap(mbarrier.loads[random_below(mbarrier.loads.size())], mbarrier.loads.back());
    AsyncProxy::Copy load = mbarrier.loads.back();
    mbarrier.loads.pop_back();
    u8 *image = &proxy_of(*thread.block).shared[load.shared];
    for (u32 at = 0; at < load.bytes; at += unit)
        std::memcpy(image + at,
                    locate_in(Space::global, thread, load.global + at, unit, Use::read).data, unit);
    std::memcpy(&thread.block->shared[load.shared], image, load.bytes);
    mbarrier.latest.get().join(load.read_at.get());
    update(thread, mbarrier, 0, -s64{load.bytes});
}

// try_wait may give up at any time, so it is the same as test_wait.
void test_wait(Thread &thread, const Instruction &i)
{
    AsyncProxy::Mbarrier &mbarrier = mbarrier_at(thread, i, 1);
    auto is_over = [&] { return (mbarrier.phase ^ thread.get(i, 2)) & 1; };
    if (!is_over() && !mbarrier.loads.empty()) {
        thread.block->progressed = true;
        if (random_below(2))
            finish_a_load(thread, mbarrier);
    }
    bool over = is_over();
    thread.put(i, 0, over);
    if (!over)
        thread.poll();
    else if (cost::enabled)
        cost::clock_of(thread).join(mbarrier.latest.get());
}

AsyncProxy::Copy begin_copy(Thread &thread, const Instruction &i, bool loads)
{
    AsyncProxy::Copy copy{thread.get(i, loads), thread.get32(i, !loads), thread.get32(i, 2), {}};
    if (copy.bytes == 0 || copy.bytes % unit)
        fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a bulk copy of %u bytes, which is no multiple of 16",
             copy.bytes);
    const Region *region = nullptr;
    for (u32 at : {copy.bytes - unit, 0U}) {
        locate_in(Space::shared, thread, copy.shared + at, unit, Use::read);
        region =
            locate_in(Space::global, thread, copy.global + at, unit, loads ? Use::read : Use::write)
                .region;
    }
    if (cost::enabled)
        copy.read_at.get() = cost::copy_started(thread, loads ? nullptr : region,
                                                loads ? region : nullptr, copy.bytes);
    thread.block->progressed = true;
    return copy;
}

void begin_load(Thread &thread, const Instruction &i)
{
    AsyncProxy::Mbarrier &mbarrier = mbarrier_at(thread, i, 3);
    mbarrier.loads.push_back(begin_copy(thread, i, true));
}

AsyncProxy::Groups &groups_of(Thread &thread)
{
    return proxy_of(*thread.block).groups[thread.index];
}

void begin_store(Thread &thread, const Instruction &i)
{
    AsyncProxy::Groups &groups = groups_of(thread);
    groups.stores.push_back({begin_copy(thread, i, false), groups.committed, {}});
}

void commit_group(Thread &thread, const Instruction &)
{
    groups_of(thread).committed++;
}

// The bytes become this thread's own weak stores, which others see only after its release.
void write_out(Thread &thread, const AsyncProxy::Store &store)
{
    for (u32 at = 0; at < store.bytes; at += 8) {
        Location to = locate_in(Space::global, thread, store.global + at, 8, Use::write);
        u64 value = 0;
        std::memcpy(&value, &store.data[at], 8);
        if (to.is_weakly_ordered())
            weak_memory::store_weak(thread, to.element(0, 8), value);
        else
            weak_memory::write(to.data, 8, value);
    }
}

void wait_group(Thread &thread, const Instruction &i)
{
    AsyncProxy::Groups &groups = groups_of(thread);
    auto end = std::find_if(groups.stores.begin(), groups.stores.end(), [&](const auto &store) {
        return store.group + thread.get32(i, 0) >= groups.committed;
    });
    for (auto store = groups.stores.begin(); store != end; ++store) {
        const u8 *source = &proxy_of(*thread.block).shared[store->shared];
        if (store->data.empty())
            store->data.assign(source, source + store->bytes);
    }
    if (i.has(Flag::read))
        return;
    // Nothing orders the copies among themselves.
    std::for_each(std::make_reverse_iterator(end), groups.stores.rend(),
                  [&](const auto &store) { write_out(thread, store); });
    groups.stores.erase(groups.stores.begin(), end);
}

} // namespace

void fence_async_proxy(Thread &thread, const Instruction &i)
{
    Block &block = *thread.block;
    if (i.space != Space::global && std::exchange(block.wrote_shared, false))
        proxy_of(block).shared = block.shared;
    if (i.space != Space::shared)
        weak_memory::commit_visible(thread);
}

void end_async_proxy(Thread &last)
{
    std::shared_ptr<AsyncProxy> proxy = std::move(last.block->async_proxy);
    bool in_use = false;
    for (const auto &[address, mbarrier] : proxy->mbarriers)
        in_use |= !mbarrier.loads.empty();
    for (const auto &[thread, groups] : proxy->groups) {
        for (const AsyncProxy::Store &store : groups.stores) {
            in_use |= store.data.empty();
            if (!store.data.empty())
                write_out(last, store);
        }
    }
    if (in_use)
        fail(CUDA_ERROR_LAUNCH_FAILED, "the block ends while a bulk copy uses its shared memory");
}

Handler select_bulk_copy(std::string_view opcode, Instruction &i)
{
    if (opcode == "cp.async.bulk") {
        // The instruction's space is the source's, which comes last.
        if (i.space == Space::global && i.has(Flag::complete_tx) && i.count == 4)
            return begin_load;
        bool stores = i.space == Space::shared && i.has(Flag::bulk_group) && i.count == 3;
        return stores ? begin_store : nullptr;
    }
    if (opcode == "cp.async.bulk.commit_group")
        return commit_group;
    if (opcode == "cp.async.bulk.wait_group")
        return wait_group;
    if (opcode == "mbarrier.init")
        return initialize;
    if (opcode == "mbarrier.inval")
        return invalidate;
    if (opcode == "mbarrier.expect_tx")
        return expect_bytes;
    if (opcode == "mbarrier.arrive")
        return arrive;
    if (opcode == "mbarrier.test_wait" || opcode == "mbarrier.try_wait")
        return test_wait;
    return nullptr;
}

} // namespace gpusim

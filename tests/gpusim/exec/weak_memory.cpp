#include "exec/weak_memory.h"

namespace gpusim
{

// Some bytes of one aligned 8-byte word.
struct Store {
    u8 *word;
    u64 value;
    u64 mask;
    u64 issued;
    StoreBuffer *buffer; // null once it has left
    Store *next_in_buffer, **link_in_buffer;
    Store *older; // in its hash bucket
    Grid *grid;
    bool strong, exposed;
};

namespace weak_memory
{
namespace
{

constexpr size_t bucket_count = 1 << 14;
constexpr unsigned max_stores_per_word = 4;
// Hardware shows even an unsynchronised weak store in the end.
constexpr u64 weak_store_lifetime = 20 * millisecond;
constexpr u64 strong_store_lifetime = 5 * microsecond;
// Long enough for another process to wake up, see a flag and read what it should have covered.
constexpr u64 hold_time = 2 * millisecond;

struct Device {
    StoreBuffer stores;
    u64 releases;
};

Store ring[max_buffered_stores]; // in the order of issue
u64 oldest, issued_count;
Store *buckets[bucket_count];
Device devices[max_devices];
u64 clock;

Store &in_ring(u64 number)
{
    static const u64 mask = settings().buffered_stores - 1;
    return ring[number & mask];
}

std::vector<Store *> &delayed_strong_stores()
{
    static auto *const list = new std::vector<Store *>;
    return *list;
}

// An access as a part of its word.
struct Part {
    u8 *word;
    unsigned shift;
    u64 mask;

    explicit Part(Access access)
    {
        unsigned offset = reinterpret_cast<u64>(access.data) % 8;
        word = access.data - offset;
        shift = 8 * offset;
        mask = low_bits(u64{8} * access.bytes) << shift;
    }
    u64 of(u64 whole) const { return (whole & mask) >> shift; }
};

// Keeps neighbours together, but spreads arrays that are a power of two apart.
u64 word_hash(const u8 *word)
{
    u64 index = reinterpret_cast<u64>(word) / 8;
    return index + (index >> 9) * 0x9e37;
}

Store *&bucket(const u8 *word)
{
    return buckets[word_hash(word) % bucket_count];
}

ReadCache::Line &cache_line(Thread &thread, const u8 *word)
{
    return thread.block->cache.line[word_hash(word) % ReadCache::lines];
}

void forget(Thread &thread, const u8 *word)
{
    if (ReadCache::Line &line = cache_line(thread, word); line.word == word)
        line.word = nullptr;
}

Device &device_of(const Thread &thread)
{
    return devices[thread.block->grid->device];
}

bool sees(const Thread &thread, const Store &store)
{
    return store.buffer == &thread.stores || store.buffer == &thread.warp->stores ||
           store.buffer == &thread.block->stores || store.buffer == &device_of(thread).stores;
}

void join(Store &store, StoreBuffer &buffer)
{
    store.buffer = &buffer;
    store.next_in_buffer = buffer.first;
    store.link_in_buffer = &buffer.first;
    if (buffer.first)
        buffer.first->link_in_buffer = &store.next_in_buffer;
    buffer.first = &store;
}

void leave(Store &store)
{
    *store.link_in_buffer = store.next_in_buffer;
    if (store.next_in_buffer)
        store.next_in_buffer->link_in_buffer = store.link_in_buffer;
    store.buffer = nullptr;
}

void move(StoreBuffer &from, StoreBuffer &to)
{
    while (Store *store = from.first) {
        leave(*store);
        join(*store, to);
    }
}

// In the widest aligned pieces, so that a flag never tears.
void write_masked(u8 *data, unsigned bytes, u64 value, u64 mask)
{
    u64 all = low_bits(u64{8} * bytes);
    if ((mask & all) == all) {
        write(data, bytes, value);
    } else if (mask & all) {
        unsigned half = bytes / 2;
        write_masked(data, half, value, mask);
        write_masked(data + half, half, value >> 8 * half, mask >> 8 * half);
    }
}

void commit(Store &store)
{
    write_masked(store.word, 8, store.value, store.mask);
    // Older stores to these bytes count as overwritten, so buffers can be emptied in any order.
    for (Store *older = store.older; older; older = older->older)
        if (older->word == store.word)
            older->mask &= ~store.mask;
    Store **link = &bucket(store.word);
    while (*link != &store)
        link = &(*link)->older;
    *link = store.older;
    store.grid->exposed_stores -= store.exposed;
    leave(store);
}

void commit(StoreBuffer &buffer)
{
    while (buffer.first)
        commit(*buffer.first);
}

void retire_oldest()
{
    if (Store &store = in_ring(oldest++); store.buffer)
        commit(store);
}

// Repeated stores to one word must not make its bucket long.
void limit_stores_to(const u8 *word)
{
    unsigned count = 0;
    for (Store *store = bucket(word); store; store = store->older)
        if (store->word == word && ++count == max_stores_per_word)
            return commit(*store);
}

Store &buffer_store(Thread &thread, Access access, u64 value, bool strong)
{
    Part part(access);
    forget(thread, part.word);
    if (issued_count - oldest == settings().buffered_stores)
        retire_oldest();
    limit_stores_to(part.word);
    Store &store = in_ring(issued_count++);
    store.word = part.word;
    store.value = value << part.shift;
    store.mask = part.mask;
    store.issued = clock;
    store.grid = thread.block->grid;
    store.strong = strong;
    store.exposed = access.exposed;
    store.grid->exposed_stores += store.exposed;
    store.older = bucket(part.word);
    bucket(part.word) = &store;
    join(store, thread.stores);
    return store;
}

// The word as the thread sees it. `buffered` tells if anyone has a store to it waiting.
u64 view(const Thread &thread, const u8 *word, bool &buffered)
{
    u64 value = read(word, 8);
    u64 settled = 0;
    for (const Store *store = bucket(word); store; store = store->older) {
        if (store->word != word)
            continue;
        buffered = true;
        if (sees(thread, *store)) {
            u64 fresh = store->mask & ~settled;
            value = (value & ~fresh) | (store->value & fresh);
            settled |= fresh;
        }
    }
    return value;
}

// What the thread sees of these bytes has to reach memory before the thread writes there directly.
void write_back(Thread &thread, Access access)
{
    Part part(access);
    forget(thread, part.word);
    for (Store *store = bucket(part.word); store; store = store->older)
        if (store->word == part.word && store->mask & part.mask && sees(thread, *store))
            commit(*store);
}

bool is_held(const Grid &grid)
{
    return clock < grid.hold_until;
}

// A flag that passes buffered stores would do no harm if a fence or the kernel's end wrote them
// out a microsecond later, so the grid is kept from doing that for a while. Correct code gets
// here too; it pays only on an instruction's 1st, 2nd, 4th, 16th, 64th... occasion.
void consider_holding(Grid &grid, const Instruction &instruction, Access access)
{
    if (!access.exposed || !grid.exposed_stores || is_held(grid))
        return;
    u32 count = ++instruction.overtakes;
    if (count == 2 || ((count & (count - 1)) == 0 && (count & 0x55555555)))
        grid.hold_until = now_ns() + hold_time;
}

void empty_cache(Block &block)
{
    block.cache.epoch++;
    block.cache.releases_seen = devices[block.grid->device].releases;
}

} // namespace

u64 read(const u8 *data, unsigned bytes)
{
    switch (bytes) {
    case 1: return __atomic_load_n(data, __ATOMIC_ACQUIRE);
    case 2: return __atomic_load_n(reinterpret_cast<const u16 *>(data), __ATOMIC_ACQUIRE);
    case 4: return __atomic_load_n(reinterpret_cast<const u32 *>(data), __ATOMIC_ACQUIRE);
    default: return __atomic_load_n(reinterpret_cast<const u64 *>(data), __ATOMIC_ACQUIRE);
    }
}

void write(u8 *data, unsigned bytes, u64 value)
{
    switch (bytes) {
    case 1: return __atomic_store_n(data, value, __ATOMIC_RELEASE);
    case 2: return __atomic_store_n(reinterpret_cast<u16 *>(data), value, __ATOMIC_RELEASE);
    case 4: return __atomic_store_n(reinterpret_cast<u32 *>(data), value, __ATOMIC_RELEASE);
    default: return __atomic_store_n(reinterpret_cast<u64 *>(data), value, __ATOMIC_RELEASE);
    }
}

u64 load_weak(Thread &thread, Access access)
{
    Part part(access);
    ReadCache::Line &line = cache_line(thread, part.word);
    u64 epoch = thread.block->cache.epoch;
    if (line.word == part.word && line.epoch == epoch)
        return part.of(line.value);
    // A buffered store can become visible through a barrier, which leaves the cache alone.
    bool buffered = false;
    u64 value = view(thread, part.word, buffered);
    if (!buffered)
        line = {part.word, value, epoch};
    return part.of(value);
}

u64 load_strong(Thread &thread, Access access)
{
    Part part(access);
    // Later weak loads may not go back to an older value.
    forget(thread, part.word);
    bool buffered = false;
    return part.of(view(thread, part.word, buffered));
}

void store_weak(Thread &thread, Access access, u64 value)
{
    buffer_store(thread, access, value, false);
}

void store_strong(Thread &thread, const Instruction &instruction, Access access, u64 value)
{
    Grid &grid = *thread.block->grid;
    consider_holding(grid, instruction, access);
    // Most wait for a few rounds, so that relaxed stores pass each other too.
    if (instruction.order == Order::relaxed && !is_held(grid) && random_below(4) != 0) {
        delayed_strong_stores().push_back(&buffer_store(thread, access, value, true));
    } else {
        write_back(thread, access);
        write(access.data, access.bytes, value);
    }
}

void prepare_atomic(Thread &thread, const Instruction &instruction, Access access)
{
    write_back(thread, access);
    consider_holding(*thread.block->grid, instruction, access);
}

void share_with_warp(Thread &thread)
{
    move(thread.stores, thread.warp->stores);
}

void share_with_block(Thread &thread)
{
    move(thread.stores, thread.block->stores);
    move(thread.warp->stores, thread.block->stores);
}

bool release(Thread &thread, Scope scope)
{
    Block &block = *thread.block;
    Device &device = device_of(thread);
    share_with_block(thread);
    if (scope == Scope::block)
        return true;
    if (scope == Scope::device) {
        move(block.stores, device.stores);
    } else {
        if (is_held(*block.grid) && (block.stores.first || device.stores.first))
            return false;
        commit(block.stores);
        commit(device.stores);
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    }
    // A block learns nothing from its own release.
    if (block.cache.releases_seen == device.releases++)
        block.cache.releases_seen++;
    return true;
}

void commit_visible(Thread &thread)
{
    share_with_block(thread);
    commit(thread.block->stores);
    commit(device_of(thread).stores);
}

void acquire(Thread &thread, Scope scope)
{
    // At device scope, only a release on this device can be the other half.
    if (scope == Scope::system ||
        (scope == Scope::device && thread.block->cache.releases_seen != device_of(thread).releases))
        empty_cache(*thread.block);
}

void start_block(Block &block)
{
    empty_cache(block);
}

void finish_block(Block &block)
{
    StoreBuffer &finished = block.grid->finished;
    for (u64 at = 0; at < block.grid->config->block.volume(); at++)
        move(block.threads[at].stores, finished);
    for (Warp &warp : block.warps)
        move(warp.stores, finished);
    move(block.stores, finished);
}

bool finish_grid(Grid &grid, bool at_once)
{
    if (!at_once && is_held(grid) && grid.exposed_stores)
        return false;
    commit(grid.finished);
    commit(devices[grid.device].stores);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return true;
}

void tick()
{
    clock = now_ns();
    std::vector<Store *> &delayed = delayed_strong_stores();
    shuffle(delayed);
    size_t kept = 0;
    for (Store *store : delayed) {
        if (!store->buffer || !store->strong)
            continue;
        if (is_held(*store->grid) ||
            (clock - store->issued < strong_store_lifetime && random_below(4) != 0))
            delayed[kept++] = store;
        else
            commit(*store);
    }
    delayed.resize(kept);

    while (oldest < issued_count &&
           (!in_ring(oldest).buffer || clock - in_ring(oldest).issued > weak_store_lifetime))
        retire_oldest();
}

void commit_everything()
{
    while (oldest < issued_count)
        retire_oldest();
}

} // namespace weak_memory
} // namespace gpusim

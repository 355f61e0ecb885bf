// What each event does to a clock and to its device's account.
#include "cost/meter.h"

#include "cost/ledger.h"
#include "cost/lookahead.h"
#include "exec/weak_memory.h"

#include <algorithm>
#include <utility>

namespace gpusim::cost
{
namespace
{

constexpr std::string_view service_kernel = "gshmemi_serve_inbox";
constexpr u64 listed_grids = 8;

// What this process last saw in the words of pinned memory that it has looked at.
auto &pinned_values = *new std::unordered_map<u64, u64>;

Place place_of(int device, const Region *region)
{
    return !region ? own : region->is_host() ? host : region->device == device ? own : peer;
}

Account &account_of(const Thread &thread)
{
    return account(thread.block->grid->times.account);
}

void restart(Timeline &timeline, const Clock &start)
{
    timeline.date = interval;
    timeline.moved_data = false;
    timeline.now = start;
    timeline.pending.clear();
    timeline.looks = {};
}

Timeline &timeline_of(Thread &thread)
{
    if (thread.timeline.date != interval)
        restart(thread.timeline, {});
    return thread.timeline;
}

// Counts the bytes of an access to another's memory.
void count_traffic(Thread &thread, Place place, u64 bytes, bool written)
{
    if (place == own)
        return;
    Account &sums = account_of(thread);
    (written ? sums.written : sums.read)[place] += bytes;
    sums.movers += !std::exchange(timeline_of(thread).moved_data, true);
}

void count_traffic(Thread &thread, const Region *region, u64 bytes, bool written)
{
    if (region && !region->is_replica)
        count_traffic(thread, place_of(thread.block->grid->device, region), bytes, written);
}

Clock after_round_trip(const Clock &clock, Place place)
{
    return place == own ? clock : clock.after(place == peer ? peer_read : pcie);
}

Clock after_store(const Clock &clock, Place place)
{
    return place == peer ? clock.after(hop) : clock;
}

size_t register_of(const Thread &thread, const Instruction &i, unsigned operand)
{
    return thread.slots - thread.slot_stack.data() + i.operands[operand].slot;
}

// The elements of an access that share one word. So each half of a 16-byte vector is a flag.
struct Elements {
    unsigned first, count;

    unsigned bytes(const Instruction &i) const { return count * i.type.bytes(); }
    u64 bits(const Thread &thread, const Instruction &i, unsigned first_operand) const
    {
        u64 packed = 0;
        for (unsigned k = 0; k < count; k++)
            packed |= (thread.get(i, first_operand + first + k) & low_bits(8 * i.type.bytes()))
                      << 8 * k * i.type.bytes();
        return packed;
    }
};

template <typename Visit>
void for_each_word(const Instruction &i, Visit visit)
{
    unsigned count = std::clamp<unsigned>(8 / i.type.bytes(), 1, i.vector);
    for (unsigned first = 0; first < i.vector; first += count)
        visit(Elements{first, count}, size_t{first} * i.type.bytes());
}

// One word of a strong load, or of an atomic that returns a value.
class Look
{
public:
    Look(Thread &reader, const Instruction &load, Elements part, const Region *region,
         const u8 *address)
        : thread(reader), i(load), elements(part), data(address),
          word(stamps::word_at(region, address, part.bytes(load), part.bits(reader, load, 0)))
    {
    }

    // Joins the stores that the thread waited for, or whose data it uses.
    void take_stamps(Clock &clock)
    {
        stamps::take(word, clock, [&](u64 earlier) {
            if (!prospect().only_compared())
                return false;
            Prospect other = prospect_of(earlier);
            return other.compared && other.outcomes == prospect().outcomes;
        });
    }

    // When the look at a peer's word is issued. The length of a wait is up to the scheduler, so the
    // look that ends one counts as if it had been the first.
    Clock issue_to_peer()
    {
        Timeline &timeline = timeline_of(thread);
        Timeline::Looks &looks = timeline.looks;
        if (!prospect().compared)
            return timeline.now;
        bool continues = looks.word == data && !looks.last_ready.is_before(timeline.now);
        bool same_result = looks.outcomes == prospect().outcomes;
        if (continues && !same_result && looks.value != word.value)
            timeline.now = looks.first_issued;
        if (!continues || !same_result)
            looks.first_issued = timeline.now;
        Clock issued = timeline.now;
        take_stamps(issued);
        looks = {data, word.value, prospect().outcomes, looks.first_issued,
                 issued.after(peer_read)};
        return issued;
    }

    // A look that finds pinned memory as it was is a poll, unless the value is used as data.
    bool polls_pinned_memory()
    {
        u64 &last = pinned_values[word.key];
        bool unchanged = (last & word.mask) == word.value;
        last = (last & ~word.mask) | word.value;
        return unchanged && (prospect().compared || !prospect().escapes);
    }

private:
    Prospect prospect_of(u64 value) const
    {
        return look_ahead(thread, i, elements.first, elements.count,
                          value >> __builtin_ctzll(word.mask));
    }

    const Prospect &prospect()
    {
        if (!actual)
            actual = prospect_of(word.value);
        return *actual;
    }

    Thread &thread;
    const Instruction &i;
    Elements elements;
    const u8 *data;
    stamps::Word word;
    std::optional<Prospect> actual;
};

// Returns when a word that the thread has asked another's memory for is in its registers.
Clock fetch(Thread &thread, const Instruction &i, Elements elements, Place place, Clock issued)
{
    Clock ready = after_round_trip(issued, place);
    for (unsigned k = elements.first; k < elements.first + elements.count; k++)
        if (i.operands[k].slot >= first_free_slot)
            timeline_of(thread).pending.push_back({register_of(thread, i, k), ready});
    return ready;
}

bool acquires(const Instruction &i)
{
    return i.order == Order::acquire || i.order == Order::acq_rel;
}

void finish_stream_operation(Account &sums)
{
    sums.stream_operations++;
    sums.longest.join(sums.finished);
}

} // namespace

void begin_kernel(Grid &grid)
{
    const LaunchConfig &config = *grid.config;
    bool serves = config.program->name.compare(0, service_kernel.size(), service_kernel) == 0;
    grid.times.account = grid.device + (serves ? service_account : 0);
    if (!enabled)
        return;
    Account &sums = account(grid.times.account);
    grid.times.start.get() = sums.finished.after(launch);
    sums.blocks += config.grid.volume();
    if (sums.grids < listed_grids)
        sums.shapes += (sums.grids ? "+" : "") + std::to_string(config.grid.volume()) + "x" +
                       std::to_string(config.block.volume());
    else if (sums.grids == listed_grids)
        sums.shapes += "+...";
    sums.grids++;
}

void end_kernel(Grid &grid)
{
    // A kernel that did all its work in an earlier interval opens no account in this one.
    if (grid.times.end.get().length())
        account(grid.times.account).finished.join(grid.times.end.get());
}

void begin_block(Block &block)
{
    for (u32 at = 0; at < block.grid->config->block.volume(); at++)
        restart(block.threads[at].timeline, block.grid->times.start.get());
}

// A mov only renames a register, so it passes a pending load on without waiting for it.
void before_instruction(Thread &thread, const Instruction &i)
{
    Timeline &timeline = timeline_of(thread);
    std::vector<Timeline::Pending> &pending = timeline.pending;
    for (size_t at = pending.size(); at-- > 0;) {
        Timeline::Pending load = pending[at];
        unsigned k = 0;
        while (k < i.count && register_of(thread, i, k) != load.slot)
            k++;
        if (k == i.count)
            continue;
        if (i.role == Role::move && k >= i.results) {
            for (unsigned result = 0; result < i.results; result++)
                if (i.operands[result].slot >= first_free_slot)
                    pending.push_back({register_of(thread, i, result), load.ready});
            continue;
        }
        if (i.role != Role::move)
            timeline.now.join(load.ready);
        pending.erase(pending.begin() + static_cast<s64>(at));
    }
}

void end_slice(Thread &thread, u64 instructions)
{
    Account &sums = account_of(thread);
    sums.instructions += instructions;
    // Successive looks at a peer may yet be taken back, if they turn out to be a wait.
    const Timeline &timeline = timeline_of(thread);
    bool ended = thread.state == Thread::exited;
    sums.longest.join(timeline.looks.word && !ended ? timeline.looks.first_issued : timeline.now);
    if (ended)
        thread.block->grid->times.end.get().join(timeline.now);
}

Clock &clock_of(Thread &thread)
{
    return timeline_of(thread).now;
}

void loaded(Thread &thread, const Instruction &i, const Region *region, const u8 *data)
{
    Place place = place_of(thread.block->grid->device, region);
    bool strong = i.order != Order::weak;
    if (place == own && !strong)
        return;
    Clock ready;
    for_each_word(i, [&](Elements elements, size_t offset) {
        Look look(thread, i, elements, region, data + offset);
        if (place == own)
            return look.take_stamps(clock_of(thread));
        if (strong && place == host && look.polls_pinned_memory()) {
            account_of(thread).pinned_polls++;
            return;
        }
        count_traffic(thread, region, elements.bytes(i), false);
        Clock issued = strong && place == peer ? look.issue_to_peer() : clock_of(thread);
        ready.join(fetch(thread, i, elements, place, issued));
    });
    if (acquires(i))
        clock_of(thread).join(ready);
}

void storing(Thread &thread, const Instruction &i, const Region *region, u8 *data)
{
    Place place = place_of(thread.block->grid->device, region);
    count_traffic(thread, region, u64{i.vector} * i.type.bytes(), true);
    if (region)
        timeline_of(thread).looks = {};
    if (place == host || (i.order == Order::weak && !(place == peer && settings().cost_weak_flags)))
        return;
    for_each_word(i, [&](Elements elements, size_t offset) {
        u8 *at = data + offset;
        unsigned bytes = elements.bytes(i);
        // The thread's view, as its own earlier store may not have reached memory.
        u64 old = region && settings().weak_memory
                      ? weak_memory::load_strong(thread, {at, bytes, false})
                      : weak_memory::read(at, bytes);
        stamps::leave(stamps::word_at(region, at, bytes, elements.bits(thread, i, 1)),
                      stamps::word_at(region, at, bytes, old).value,
                      after_store(clock_of(thread), place));
    });
}

std::unique_lock<stamps::Lock> lock_stamps()
{
    static stamps::Lock lock;
    return enabled ? std::unique_lock(lock) : std::unique_lock<stamps::Lock>();
}

void updated(Thread &thread, const Instruction &i, unsigned element, const Region *region,
             const u8 *data, u64 old, u64 value)
{
    Place place = place_of(thread.block->grid->device, region);
    unsigned bytes = i.type.bytes();
    count_traffic(thread, region, bytes, true);
    Clock issued = clock_of(thread);
    if (i.results) {
        Look look(thread, i, {element, 1}, region, data);
        if (place == own)
            look.take_stamps(clock_of(thread));
        issued = place == peer ? look.issue_to_peer() : clock_of(thread);
        if (place != own) {
            Clock ready = fetch(thread, i, {element, 1}, place, issued);
            if (acquires(i) && element + 1 == i.vector)
                clock_of(thread).join(ready);
        }
    }
    if (place == host || value == old)
        return;
    timeline_of(thread).looks = {};
    // The new value also depends on the stores that made the old one, as a counter's does.
    Clock arrival = after_store(issued, place);
    stamps::Word before = stamps::word_at(region, data, bytes, old);
    if (!i.has(Flag::exch))
        stamps::take(before, arrival, [](u64) { return false; });
    stamps::leave(stamps::word_at(region, data, bytes, value), before.value, arrival);
}

void multicast_access(Thread &thread, u64 bytes, bool written)
{
    count_traffic(thread, peer, bytes, written);
}

void fenced(Thread &thread, Scope scope)
{
    if (scope != Scope::system)
        return;
    account_of(thread).fences++;
    clock_of(thread) = clock_of(thread).after(fence);
}

Clock copy_started(Thread &thread, const Region *to, const Region *from, u64 bytes)
{
    int device = thread.block->grid->device;
    count_traffic(thread, to, bytes, true);
    count_traffic(thread, from, bytes, false);
    return after_round_trip(clock_of(thread), place_of(device, from));
}

void stream_copied(int device, u64 bytes)
{
    account(device).copies++;
    account(device).copy_bytes += bytes;
}

void stream_writing(int device, const Region &region, const u8 *data, unsigned bytes, u64 value)
{
    Account &sums = account(device);
    Place place = place_of(device, &region);
    sums.written[place] += bytes;
    if (place != host)
        stamps::leave(stamps::word_at(&region, data, bytes, value),
                      stamps::word_at(&region, data, bytes, weak_memory::read(data, bytes)).value,
                      after_store(sums.finished, place));
    finish_stream_operation(sums);
}

void stream_waited(int device, const Region &region, const u8 *data, unsigned bytes, u64 seen,
                   const std::function<bool(u64)> &ends_wait)
{
    Account &sums = account(device);
    stamps::Word word = stamps::word_at(&region, data, bytes, seen);
    stamps::take(word, sums.finished,
                 [&](u64 earlier) { return ends_wait(earlier >> __builtin_ctzll(word.mask)); });
    sums.finished = after_round_trip(sums.finished, place_of(device, &region));
    finish_stream_operation(sums);
}

} // namespace gpusim::cost

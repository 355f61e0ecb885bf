/* One-shot LL (low latency, or flag-in-data), for short collectives of a mapped team.
 *   1. Each member stores its blocks into its slot on every receiver, itself included. Each 8-byte
 *      word holds 4 bytes of data and the call's epoch.
 *   2. Each receiver polls its own slots, and copies or combines the data into its dest.
 * It costs one hop and no fence, since PTX moves a word whole, and sends twice the bytes. No PE
 * touches another's buffers, so nothing waits for them to be ready. The headers of workspace.cuh
 * keep a sender from overwriting a slot that is still in use.
 *
 * A block of a grid sends and receives one range of every slot, and sends all of it before it
 * waits. The ranges follow the order in which the blocks start, so the earliest unfinished block of
 * all PEs always has its data, however few blocks are resident. */
#ifndef GSHMEM_DEVICE_COLL_LL_CUH
#define GSHMEM_DEVICE_COLL_LL_CUH

#include <gshmem/device/coll/callers.cuh>
#include <gshmem/device/coll/packs.cuh>

GSHMEMI_BEGIN

/* A unit is the data in two words, which travel in one store. */
constexpr int ll_unit_bytes = 8;

struct ll_range {
    int first, end; /* units */
};

template <class Callers>
GSHMEMI_INLINE ll_range ll_range_of(Callers callers, size_t bytes)
{
    unsigned units = ((unsigned)bytes + ll_unit_bytes - 1) / ll_unit_bytes;
    if (callers.parts() == 1)
        return {0, (int)units};
    unsigned each = (units + 32 * callers.parts() - 1) / (32 * callers.parts()) * 32;
    return {(int)(callers.part() * each), (int)min((callers.part() + 1) * each, units)};
}

/* Never 0, which a cleared slot holds. */
GSHMEMI_INLINE uint32_t ll_flag(const workspace &space)
{
    return (uint32_t)space.epoch | 1u << 31;
}

/* Loads the aligned words that hold the unit. Their other bytes are in the heap too. */
GSHMEMI_INLINE uint64_t load_unit(const char *address, int bytes)
{
    unsigned skew = (unsigned)(uintptr_t)address % ll_unit_bytes;
#ifdef GSHMEMI_LIBRARY
    /* On a stream the buffer may be the program's own, so nothing around it is read. */
    if (skew > 0 || bytes < ll_unit_bytes) {
        uint64_t unit = 0;
#pragma unroll
        for (int i = 0; i < ll_unit_bytes; i++)
            unit |= (uint64_t)(i < bytes ? (uint8_t)address[i] : 0) << 8 * i;
        return unit;
    }
#endif
    auto *words = (const uint64_t *)(address - skew);
    uint64_t low = words[0], high = skew > 0 && (int)skew + bytes > ll_unit_bytes ? words[1] : 0;
    return low >> 8 * skew | high << 1 << (63 - 8 * skew);
}

GSHMEMI_INLINE void store_unit(char *address, int bytes, uint2 unit)
{
    if (bytes >= ll_unit_bytes && is_aligned(address, ll_unit_bytes))
        *(uint2 *)address = unit;
    else
        store_bytes(address, {unit.x, unit.y, 0, 0},
                    first_bytes(bytes) & first_bytes(ll_unit_bytes));
}

/* Step 1, and the headers. On return the source has been read, so dest may be source. */
template <class Callers>
GSHMEMI_INLINE void ll_send(Callers callers, const operands &what)
{
    using Scope = typename Callers::scope;
    Scope::sync();
    group members = callers.members();
    workspace space = callers.space();
    ll_range range = ll_range_of(callers, what.bytes);
    uint64_t flag = (uint64_t)ll_flag(space) << 32;
    /* A task is a unit for a receiver, so that even one unit goes to all of them at once. */
    int bits = gshmemi_bits_below(max(range.end - range.first, 1));
#pragma unroll 1
    for (int task = (int)Scope::rank(); task >> bits < what.receivers(members);
         task += (int)Scope::size()) {
        int unit = range.first + (task & ((1 << bits) - 1)), at = unit * ll_unit_bytes;
        if (unit >= range.end)
            continue;
        int member = what.receiver(members, task >> bits);
        uint64_t data = load_unit(what.source_for(member) + at, (int)what.bytes - at);
        store_pair((uint64_t *)mapped_view(space.slot(members.me) + 2 * at, members.pe(member)),
                   flag | (uint32_t)data, flag | data >> 32);
    }
    send_headers<true>(callers, what.bytes);
    Scope::sync();
    await_headers<true>(callers, what.bytes);
}

template <class Callers, class Arguments>
GSHMEMI_OUTLINE void call_ll_send(Callers callers, Arguments call)
{
    ll_send(callers, call.open());
}

/* Step 2 for one unit. Calls take(member, data) for `senders` members from `first` on, in order.
 * The loads of several are in flight together. A wait that lasts needs the registers, so it calls
 * `restart`, and the unit begins again. */
template <bool Unrolls, class Callers, class Take, class Restart>
GSHMEMI_INLINE void ll_receive(Callers callers, const workspace &space, int unit, int first,
                               int senders, Take take, Restart restart)
{
    constexpr int in_flight = Callers::in_flight, unrolled = Unrolls ? in_flight : 1;
    waiter wait;
#pragma unroll 1
    for (int member = first, end = first + senders; member < end;) {
        const char *slot = space.slot(member) + 2 * ll_unit_bytes * unit;
        ulonglong2 words[in_flight] = {};
#pragma unroll
        for (int i = 0; i < in_flight; i++)
            if (member + i < end)
                words[i] = load_pair((const uint64_t *)(slot + (size_t)(i * space.cell_bytes())));
        int late = -1;
        uint2 data[in_flight];
#pragma unroll
        for (int i = in_flight - 1; i >= 0; i--) {
            if (member + i < end &&
                (words[i].x >> 32 != ll_flag(space) || words[i].y >> 32 != ll_flag(space)))
                late = member + i;
            data[i] = {(uint32_t)words[i].x, (uint32_t)words[i].y};
        }
        if (late >= 0) {
            wait.pause_for<true>(callers.members().call, [&] {
                restart(), member = first;
                return callers.members().pe(late);
            });
            continue;
        }
#pragma unroll unrolled
        for (int i = 0; i < in_flight; i++) {
            if (member == end)
                break;
            take(member++, data[0]);
#pragma unroll
            for (int next = 1; next < in_flight; next++)
                data[next - 1] = data[next];
        }
    }
}

/* Step 2 of the collectives that only move data. */
template <class Callers, class Arguments>
GSHMEMI_INLINE void ll_deliver(Callers callers, Arguments &call)
{
    using Scope = typename Callers::scope;
    operands what = call.open();
    workspace space = callers.space();
    ll_range range = ll_range_of(callers, what.bytes);
    int senders = what.senders(callers.members());
#pragma unroll 1
    for (int unit = range.first + (int)Scope::rank(); unit < range.end; unit += (int)Scope::size())
        ll_receive<false>(
            callers, space, unit, what.first_sender(), senders,
            [&](int member, uint2 data) {
                int at = unit * ll_unit_bytes;
                store_unit(what.dest_for(member) + at, (int)what.bytes - at, data);
            },
            [] {});
    callers.end_epoch();
}

/* Step 2 of reductions. Every member adds the same terms in rank order, and gets the same bits. */
template <class Callers, class Arguments, class Accumulator>
GSHMEMI_INLINE void ll_reduce(Callers callers, Arguments &call, const Accumulator &zero)
{
    using Scope = typename Callers::scope;
    operands what = call.open();
    group members = callers.members();
    workspace space = callers.space();
    ll_range range = ll_range_of(callers, what.bytes);
    int terms = members.me + (what.pattern == GSHMEMI_INCLUSIVE_SCAN);
#pragma unroll 1
    for (int unit = range.first + (int)Scope::rank(); unit < range.end;
         unit += (int)Scope::size()) {
        Accumulator total = zero;
        ll_receive<Accumulator::unrolls>(
            callers, space, unit, 0, members.size,
            [&](int member, uint2 data) {
                if (!what.is_scan() || member < terms)
                    total.add({data.x, data.y, 0, 0}, member == 0);
            },
            [&] { total = zero; });
        total.divide(zero.averages() ? members.size : 1);
        uint4 result = total.result();
        int at = unit * ll_unit_bytes;
        store_unit(what.dest + at, (int)what.bytes - at, {result.x, result.y});
    }
    callers.end_epoch();
}

GSHMEMI_END

#endif

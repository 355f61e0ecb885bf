/* The inner loops of reductions. A thread keeps one pack of the result in registers, so nothing is
 * staged for mapped peers. */
#ifndef GSHMEM_DEVICE_COLL_FOLD_CUH
#define GSHMEM_DEVICE_COLL_FOLD_CUH

#include <gshmem/device/coll/accumulator.cuh>
#include <gshmem/device/coll/operands.cuh>

GSHMEMI_BEGIN

/* Combines a range from the sources of `terms` members of `level`, `step` apart from `first` on. A
 * scan gives each of them its result. Otherwise the result goes to `copies` members from this one
 * on. */
struct fold {
    group level;
    operands range;
    int first, step, terms, copies;
    int divisor; /* of the result */
    bool is_far;

    GSHMEMI_INLINE int giver(int term) const
    {
        int member = first + term * step;
        return member - (member < level.size ? 0 : level.size);
    }
};

/* Whether fold_mapped can do it. */
GSHMEMI_INLINE bool is_mapped(const fold &work, unsigned width)
{
    return !work.is_far && (p2p_only || state().nodes_are_mapped) && work.range.are_in_gpu_heap() &&
           is_aligned(work.range.source, width);
}

/* Where a card has put the terms of the members that are not mapped. */
struct landed_terms {
    const char *first;
    unsigned pitch;

    GSHMEMI_INLINE const char *at(int term) const { return first + (unsigned)term * pitch; }
};

GSHMEMI_INLINE const char *term_at(const fold &work, int term, const char *source)
{
    return mapped_view(source, work.level.pe(work.giver(term)));
}

GSHMEMI_INLINE const char *term_at(const fold &work, int term, const char *source,
                                   const landed_terms &landed)
{
    uint64_t heap = heap_of(work.level.pe(work.giver(term)));
    return heap ? view_in(heap, source) : landed.at(term) + (source - work.range.source);
}

/* Up to `InFlight` terms are loaded before one is used, so that they cost one round trip. The packs
 * are aligned in the source. Those at the ends are loaded whole, which is safe in the heap, and
 * stored in part; so an odd length or address has no slower tail. With `landed` terms, members that
 * are not mapped get no copy. */
template <class Movers, int InFlight, bool Scans = false, class Accumulator, class... Landed>
GSHMEMI_INLINE void fold_mapped(const fold &work, Accumulator total, const Landed &...landed)
{
    const operands &range = work.range;
    const group &level = work.level;
    constexpr int unrolled = Accumulator::unrolls && !Scans ? InFlight : 1;
    int at = (int)(Movers::rank() * pack_bytes - (unsigned)(uintptr_t)range.source % pack_bytes);
    const char *source = range.source + at;
    char *dest = range.dest + at;
    unsigned skipped = first_bytes(-at);
#pragma unroll 1
    for (int64_t left = range.bytes > 0 ? (int64_t)range.bytes - at : 0; left > 0;) {
        auto store = [&](int member, uint4 pack) {
            store_bytes(mapped_view(dest, level.pe(member)), pack,
                        first_bytes((int)min(left, (int64_t)pack_bytes)) & ~skipped);
        };
#pragma unroll 1
        for (int term = 0; term < work.terms;) {
            uint4 queue[InFlight] = {};
#pragma unroll
            for (int i = 0; i < InFlight; i++)
                if (i == 0 || term + i < work.terms)
                    queue[i] = *(const uint4 *)term_at(work, term + i, source, landed...);
#pragma unroll unrolled
            for (int i = 0; i < InFlight; i++) {
                if (Scans && range.pattern == GSHMEMI_EXCLUSIVE_SCAN)
                    store(term, term > 0 ? total.result() : uint4{});
                total.add(queue[0], i == 0 && term == 0);
                if (Scans && range.pattern == GSHMEMI_INCLUSIVE_SCAN)
                    store(term, total.result());
#pragma unroll
                for (int later = 1; later < InFlight; later++)
                    queue[later - 1] = queue[later];
                if (++term == work.terms)
                    break;
            }
        }
        total.divide(work.divisor);
        uint4 result = total.result();
#pragma unroll 1
        for (int copy = Scans ? 0 : work.copies; copy-- > 0;)
            if (sizeof...(landed) == 0 || heap_of(level.pe(level.after_me(copy))) != 0)
                store(level.after_me(copy), result);
        unsigned stride = Movers::size() * pack_bytes;
        source += stride, dest += stride, left -= stride, skipped = 0;
        forget(source), forget(dest), forget(left);
    }
}

/* For any members and any symmetric memory, where a crew moves a stretch of one pack for each of
 * its threads through the host. Each step gets one term or puts one copy. It calls `describe` for
 * the fold anew, since few values can stay in registers across a wait. */
template <class Movers, class Describe, class Accumulator>
GSHMEMI_INLINE void fold_through_host(Describe describe, Accumulator total)
{
    using Crew = typename Movers::crew;
    uint4 before = {};
    int step = 0;
#pragma unroll 1
    for (unsigned turn = 0;;) {
        size_t at =
            ((size_t)opaque(turn) * Movers::size() + Movers::rank() - Crew::rank()) * pack_bytes;
        fold work = describe();
        const operands &range = work.range;
        if (at >= range.bytes)
            return;
        unsigned call = work.level.call;
        int bytes = opaque((int)min(range.bytes - at, (size_t)Crew::size() * pack_bytes));
        int term = range.is_scan() ? step / 2 : step;
        bool gets = range.is_scan() ? step % 2 == 0 : step < work.terms;
        int pe = work.level.pe(gets || range.is_scan() ? work.giver(term)
                                                       : work.level.after_me(step - work.terms));
        char *start = (gets ? (char *)range.source : range.dest) + at;
        if (step == work.terms)
            total.divide(work.divisor);
        if (++step == work.terms + (range.is_scan() ? work.terms : work.copies))
            step = 0, turn++;

        /* The place of the stretch: the member's memory, or a slot's payload. */
        view there = view_of(start, (unsigned)bytes, pe);
        constexpr unsigned no_slot = ~0u;
        unsigned slot = no_slot;
        if (!there.exists) {
            slot = gets ? begin_get_piece<Crew>(call, start, bytes, pe) : begin_put_piece<Crew>();
            there.address = payload_of(slot);
        }
        char *own = there.address + Crew::rank() * pack_bytes;
        unsigned own_bytes = first_bytes(bytes - (int)Crew::rank() * pack_bytes);
        bool keeps_before = range.pattern == GSHMEMI_EXCLUSIVE_SCAN;
        if (gets && keeps_before)
            before = term > 0 ? total.result() : uint4{};
        if (gets)
            total.add(load_bytes(own, own_bytes), term == 0);
        else
            store_bytes(own, keeps_before ? before : total.result(), own_bytes);
        if (opaque(slot) == no_slot)
            continue;
        if (gets)
            end_get_piece<Crew>(slot);
        else
            end_put_piece<Crew>(describe().level.call, slot, start, bytes, pe);
    }
}

GSHMEMI_END

#endif

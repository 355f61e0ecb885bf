/* The inner loops of reductions. A thread keeps one pack of the result in registers, so nothing is
 * staged for mapped peers. */
#ifndef GSHMEM_DEVICE_COLL_FOLD_CUH
#define GSHMEM_DEVICE_COLL_FOLD_CUH

#include <gshmem/device/coll/accumulator.cuh>
#include <gshmem/device/coll/operands.cuh>

GSHMEMI_BEGIN

/* Combines a range from the sources of `terms` members of `level`, `step` apart from `first` on. A
 * scan gives each of them its result. Otherwise the result goes to `copies` members from this one
 * on, but a broadcast's not to its root. */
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

/* The packs are aligned in the source. Those at the ends are loaded whole, which is safe in the
 * heap, and stored in part; so an odd length or address has no slower tail. A thread's loads are
 * the terms of its first pack, then those of its next. `InFlight` of them go out before it uses
 * one, however many members there are. */
template <class Movers, int InFlight, class Accumulator>
GSHMEMI_INLINE void fold_mapped(const fold &work, Accumulator total)
{
    const operands &range = work.range;
    const group &level = work.level;
    int64_t bytes = (int64_t)range.bytes, stride = (int64_t)Movers::size() * pack_bytes;
    int64_t at =
        (int)(Movers::rank() * pack_bytes - (unsigned)(uintptr_t)range.source % pack_bytes);
#pragma unroll 1
    for (int term = 0; at < bytes && bytes > 0;) {
        uint4 queue[InFlight] = {};
        int64_t next_at = at;
#pragma unroll
        for (int i = 0, next = term; i < InFlight; i++) {
            if (next_at < bytes)
                queue[i] =
                    *(const uint4 *)mapped_view(range.source + next_at, level.pe(work.giver(next)));
            if (++next == work.terms)
                next = 0, next_at += stride;
        }
#pragma unroll 1
        for (int i = 0; i < InFlight && at < bytes; i++) {
            uint4 result = {};
            if (range.pattern == GSHMEMI_EXCLUSIVE_SCAN && term > 0)
                result = total.result();
            total.add(queue[0], term == 0);
#pragma unroll
            for (int later = 1; later < InFlight; later++)
                queue[later - 1] = queue[later];
            bool is_last = ++term == work.terms;
            if (!is_last && !range.is_scan())
                continue;
            total.divide(work.divisor);
            if (range.pattern != GSHMEMI_EXCLUSIVE_SCAN)
                result = total.result();
            int begin = at < 0 ? -(int)at : 0, end = (int)min(bytes - at, (int64_t)pack_bytes);
#pragma unroll 1
            for (int copy = range.is_scan() ? 1 : work.copies; copy-- > 0;) {
                int member = range.is_scan() ? term - 1 : level.after_me(copy);
                if (!range.from_root() || member != range.root)
                    store_bytes(mapped_view(range.dest + at, level.pe(member)), result, begin, end);
            }
            if (is_last)
                term = 0, at += stride;
        }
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
    for (size_t at = (size_t)(Movers::rank() - Crew::rank()) * pack_bytes;;) {
        fold work = describe();
        const operands &range = work.range;
        if (at >= range.bytes)
            return;
        unsigned call = work.level.call;
        int bytes = (int)min(range.bytes - at, (size_t)Crew::size() * pack_bytes);
        int term = range.is_scan() ? step / 2 : step;
        bool gets = range.is_scan() ? step % 2 == 0 : step < work.terms;
        int pe = work.level.pe(gets || range.is_scan() ? work.giver(term)
                                                       : work.level.after_me(step - work.terms));
        char *start = (gets ? (char *)range.source : range.dest) + at;
        if (step == work.terms)
            total.divide(work.divisor);
        if (++step == work.terms + (range.is_scan() ? work.terms : work.copies))
            step = 0, at += (size_t)Movers::size() * pack_bytes;

        view there = view_of(start, bytes, pe);
        auto own = [&](unsigned slot) {
            return (there.exists ? there.address : payload_of(slot)) + Crew::rank() * pack_bytes;
        };
        auto own_bytes = [&] { return min(bytes - (int)Crew::rank() * pack_bytes, pack_bytes); };
        if (gets) {
            unsigned slot = there.exists ? 0 : begin_get_piece<Crew>(call, start, bytes, pe);
            if (range.pattern == GSHMEMI_EXCLUSIVE_SCAN)
                before = term > 0 ? total.result() : uint4{};
            total.add(load_bytes(own(slot), own_bytes()), term == 0);
            if (!there.exists)
                end_get_piece<Crew>(slot);
        } else {
            unsigned slot = there.exists ? 0 : begin_put_piece<Crew>();
            store_bytes(own(slot),
                        range.pattern == GSHMEMI_EXCLUSIVE_SCAN ? before : total.result(), 0,
                        own_bytes());
            if (!there.exists)
                end_put_piece<Crew>(call, slot, start, bytes, pe);
        }
    }
}

GSHMEMI_END

#endif

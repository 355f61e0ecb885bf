/* The inner loops of reductions. A thread keeps 16 bytes of the result in registers, so nothing is
 * staged for mapped peers. */
#ifndef GSHMEM_DEVICE_FOLD_CUH
#define GSHMEM_DEVICE_FOLD_CUH

#include <gshmem/device/coll/accumulator.cuh>
#include <gshmem/device/team.cuh>

GSHMEMI_BEGIN

enum reduction { to_all, inclusive_scan, exclusive_scan, to_owners };

/* Combines a range from the sources of `terms` members, `step` apart from `first` on. A scan gives
 * each of them its result. Otherwise the result goes to `copies` members from this one on. */
struct fold {
    char *dest;
    const char *source;
    size_t bytes;
    int first, step, terms, copies;
    int divisor; /* of the result */
    reduction kind;

    GSHMEMI_INLINE bool is_scan() const { return kind == inclusive_scan || kind == exclusive_scan; }
    GSHMEMI_INLINE int after(int member, int size) const
    {
        return member + step - (member + step < size ? 0 : size);
    }
};

/* For mapped members and whole, aligned packs. */
template <class Movers, class Accumulator>
GSHMEMI_INLINE void fold_in_place(const group &level, const fold &work, size_t bytes,
                                  Accumulator total)
{
    using Pack = pack<typename Accumulator::element>;
    constexpr int in_flight = 4;
#pragma unroll 1
    for (size_t offset = Movers::rank() * pack_bytes; offset < bytes;
         offset += Movers::size() * pack_bytes) {
#pragma unroll 1
        for (int done = 0, member = work.first; done < work.terms;) {
            uint4 terms[in_flight] = {};
#pragma unroll
            for (int i = 0; i < in_flight; i++, member = work.after(member, level.size))
                if (done + i < work.terms)
                    terms[i] = *(const uint4 *)mapped_view(work.source + offset, level.pe(member));
#pragma unroll 1
            do {
                total.add(reinterpret<Pack>(terms[0]), done == 0);
#pragma unroll
                for (int i = 1; i < in_flight; i++)
                    terms[i - 1] = terms[i];
            } while (++done % in_flight != 0 && done < work.terms);
        }
        total.divide(work.divisor);
        uint4 result = reinterpret<uint4>(total.result());
#pragma unroll 1
        for (int i = work.copies; i-- > 0;)
            store_whole(mapped_view(work.dest + offset, level.pe(level.after_me(i))), result);
    }
}

/* A crew works on a stretch of `bytes` at a time, with a pack for each of its threads. */

template <class Crew, class Accumulator>
GSHMEMI_INLINE pack<typename Accumulator::element> read_pack(unsigned call, const char *start,
                                                             unsigned bytes, int pe)
{
    view there = view_of(start, bytes, pe);
    unsigned slot = there.exists ? 0 : begin_get_piece<Crew>(call, start, bytes, pe);
    int own = Crew::rank() * pack_bytes;
    auto part = Accumulator::load((there.exists ? there.address : payload_of(slot)) + own,
                                  (int)bytes - own);
    if (!there.exists)
        end_get_piece<Crew>(slot);
    return part;
}

template <class Crew, class Accumulator>
GSHMEMI_INLINE void write_pack(unsigned call, char *start, unsigned bytes,
                               const pack<typename Accumulator::element> &part, int pe)
{
    view there = view_of(start, bytes, pe);
    unsigned slot = there.exists ? 0 : begin_put_piece<Crew>();
    int own = Crew::rank() * pack_bytes;
    Accumulator::store((there.exists ? there.address : payload_of(slot)) + own, (int)bytes - own,
                       part);
    if (!there.exists)
        end_put_piece<Crew>(call, slot, start, bytes, pe);
}

template <class Crew, class Accumulator>
GSHMEMI_INLINE void fold_stretch(const group &level, fold &work, Accumulator total)
{
    auto bytes = [&] {
        forget(work.bytes);
        return (unsigned)min(work.bytes, (size_t)Crew::size() * pack_bytes);
    };
#pragma unroll 1
    for (int done = 0, member = work.first; done < work.terms;
         member = work.after(member, level.size)) {
        auto before = total.result();
        forget(work.source);
        total.add(read_pack<Crew, Accumulator>(level.call, work.source, bytes(), level.pe(member)),
                  done == 0);
        bool is_last = ++done == work.terms;
        if (is_last)
            total.divide(work.divisor);
#pragma unroll 1
        for (int i = work.is_scan() ? 1 : is_last ? work.copies : 0; i-- > 0;) {
            forget(work.dest);
            write_pack<Crew, Accumulator>(level.call, work.dest, bytes(),
                                          work.kind == exclusive_scan ? before : total.result(),
                                          level.pe(work.is_scan() ? member : level.after_me(i)));
        }
    }
}

template <class Movers, class Accumulator>
GSHMEMI_INLINE void run_fold(const group &level, bool is_far, fold work, const Accumulator &zero)
{
    using Crew = typename Movers::crew;
    bool in_place = !is_far && (p2p_only || state().nodes_are_mapped) && !work.is_scan() &&
                    in_gpu_heap(work.dest, work.bytes) && in_gpu_heap(work.source, work.bytes) &&
                    is_aligned(work.dest, pack_bytes) && is_aligned(work.source, pack_bytes);
    size_t skip = in_place ? work.bytes / pack_bytes * pack_bytes : 0;
    fold_in_place<Movers>(level, work, skip, zero);
#pragma unroll 1
    for (skip += (Movers::rank() - Crew::rank()) * pack_bytes; skip < work.bytes;
         skip = Movers::size() * pack_bytes) {
        work.dest += skip, work.source += skip, work.bytes -= skip;
        fold_stretch<Crew>(level, work, zero);
    }
}

GSHMEMI_END

#endif

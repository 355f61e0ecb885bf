/* Reductions and scans. Each element of a result is computed once, in an order that depends only on
 * the members and their nodes, so all get the same bits. dest may be source. */
#ifndef GSHMEM_DEVICE_REDUCE_CUH
#define GSHMEM_DEVICE_REDUCE_CUH

#include <gshmem/device/coll/collectives.cuh>
#include <gshmem/device/coll/fold.cuh>

GSHMEMI_BEGIN

/* Here every PE computes its own result, from the same terms in the same order. */
template <class Scope, class Handle, class Accumulator>
GSHMEMI_INLINE void reduce_small(Handle handle, const fold &whole, const Accumulator &zero)
{
    gshmemi_small_slot *slots =
        exchange<Scope>(handle, {whole.dest, whole.source, whole.bytes, everyone, everyone,
                                 whole.kind == to_owners});
    group members = handle.open();
    int terms = whole.is_scan() ? members.me + (whole.kind == inclusive_scan) : members.size;
#pragma unroll 1
    for (int offset = Scope::rank() * pack_bytes; offset < (int)whole.bytes;
         offset += Scope::size() * pack_bytes) {
        Accumulator total = zero;
#pragma unroll 1
        for (int member = 0; member < members.size; member++) {
            auto term = take_pack<typename Accumulator::element>(slots[member], offset);
            if (member < terms)
                total.add(term, member == 0);
        }
        total.divide(whole.divisor);
        Accumulator::store(whole.dest + offset, (int)whole.bytes - offset, total.result());
    }
    Scope::sync();
}

/* A move of the first pass, or the only move. A member keeps its own slice and those after it, up
 * to the round's distance, and fetches what its partners have of them. In the last round it keeps
 * one, and writes that to the partners as well, which begins the second pass.
 * This does the slices from `ahead` on that are alike. It returns where to go on, or 0. */
template <class Movers, class Accumulator>
GSHMEMI_INLINE int fold_slices(const group &members, gshmemi_plan plan, int number, int ahead,
                               const fold &whole, const Accumulator &zero)
{
    bool is_direct = plan == GSHMEMI_DIRECT;
    bool is_last = is_direct || number == rounds_of(members) - 1;
    sync_round now =
        is_direct ? sync_round{members, false, 0, GSHMEMI_ONE_NODE, 0} : round_of(members, number);
    const group &level = now.level;
    /* The slices before `shorter` have one more term than the rest. */
    int distance = now.distance(), shorter = now.span() & (distance - 1);
    int member = level.after_me(ahead);
    int count = min((ahead < shorter ? shorter : distance) - ahead, level.size - member);
    fold work = whole;
    work.step = distance;
    work.terms = (now.span() >> now.distance_bits) + (ahead < shorter);
    work.first = is_direct ? 0 : level.before_me((work.terms - 1) * distance);
    /* A sum of 16-bit floats could overflow on its way, where their mean does not. */
    work.divisor = (zero.narrows() ? number == 0 : is_last) ? whole.divisor : 1;
    if (whole.kind == to_owners) {
        work.source += members.me * whole.bytes;
        work.copies = 1;
    } else {
        slices cut = slices_of(members, now, whole.bytes);
        size_t begin = cut.at(member);
        work.dest += begin;
        work.source = number == 0 ? whole.source + begin : work.dest;
        work.bytes = cut.at(member + count) - begin;
        work.copies = is_last ? now.span() : 1;
    }
    int next = opaque(ahead + count < distance ? ahead + count : 0);
    run_fold<Movers>(level, now.is_far || (is_direct && near_bits_of(members) != GSHMEMI_ONE_NODE),
                     work, zero);
    return next;
}

template <class Scope, class Movers, class Handle, class Accumulator>
GSHMEMI_INLINE void combine(Handle handle, fold whole, const Accumulator &zero, stages part)
{
    group members = handle.open();
    if (can_exchange(members, whole.dest, whole.source, whole.bytes))
        return reduce_small<Scope>(handle, whole, zero);
    gshmemi_plan plan =
        whole.kind == to_all
            ? gshmemi_reduction_plan(members.size, near_bits_of(members), zero.narrows())
            : GSHMEMI_DIRECT;
    run_stages<Scope>(handle, plan, part, [&](int number) {
        if (plan != GSHMEMI_DIRECT && number >= rounds_of(handle.open()))
            return pass_slices_on<Movers>(handle, number + 1, whole.dest, whole.dest, whole.bytes,
                                          everyone);
        int ahead = 0;
#pragma unroll 1
        do {
            forget(whole.bytes);
            ahead = fold_slices<Movers>(handle.open(), plan, opaque(number), ahead, whole, zero);
        } while (ahead > 0);
    });
}

GSHMEMI_INLINE fold whole_fold(const group &members, reduction kind, bool averages, void *dest,
                               const void *source, size_t bytes)
{
    return {(char *)dest, (const char *)source,        bytes, 0, 1, members.size,
            members.size, averages ? members.size : 1, kind};
}

template <class Scope, class Op, reduction Kind, class Handle, class T>
GSHMEMI_OUTLINE void combine_typed(Handle handle, T *dest, const T *source, size_t bytes)
{
    combine<Scope, Scope>(handle,
                          whole_fold(handle.open(), Kind, Op::averages, dest, source, bytes),
                          accumulator<T, Op>{}, {});
}

template <class Scope, class Op, reduction Kind = to_all, class Handle, class T>
GSHMEMI_INLINE int reduce(Handle handle, T *dest, const T *source, size_t count)
{
    group members = handle.open();
    unsigned call = members.call;
    size_t bytes = product(count, sizeof(T));
    size_t source_bytes = Kind == to_owners ? product(bytes, (size_t)members.size) : bytes;
    require_buffers(call, dest, bytes, source, source_bytes);
    const T *odd = is_aligned(dest, sizeof(T)) ? source : dest;
    require(is_aligned(odd, sizeof(T)), call, GSHMEMI_MISALIGNED, (int64_t)odd);
    if (Kind == to_owners || dest != source)
        require_apart(call, dest, bytes, source, source_bytes);
    check_collective<Scope>(members, bytes, everyone, dest, bytes, source, source_bytes);
    combine_typed<Scope, Op, Kind>(handle, dest, source, bytes);
    return 0;
}

GSHMEMI_END

#endif

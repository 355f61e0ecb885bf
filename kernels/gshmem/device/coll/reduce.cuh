/* Reductions and scans: from a call to its algorithm. All members get the same bits. On one node,
 * the terms are added in rank order unless the user lets multicast add them, so neither the length
 * nor an element's position changes those bits. dest may be source. */
#ifndef GSHMEM_DEVICE_COLL_REDUCE_CUH
#define GSHMEM_DEVICE_COLL_REDUCE_CUH

#include <gshmem/device/coll/collectives.cuh>
#include <gshmem/device/coll/landing.cuh>

GSHMEMI_BEGIN

template <class Callers, class Accumulator>
__host__ __device__ constexpr int in_flight()
{
    return Callers::in_flight / (Accumulator::is_heavy && !Callers::is_grid ? 2 : 1);
}

/* A move of an allreduce's first pass across nodes. */
template <class Callers, class Arguments, class Accumulator>
GSHMEMI_INLINE void fold_round(Callers callers, Arguments &call, const Accumulator &zero,
                               int number)
{
    using Movers = typename Callers::movers;
    int ahead = 0;
    auto describe_with = [&](int &next) {
        return knomial_fold(callers.members(), call.open(), opaque(number), opaque(ahead),
                            zero.averages(), zero.narrows(), next);
    };
    auto describe = [&] {
        int unused;
        return describe_with(unused);
    };
#pragma unroll 1
    do {
        fold work = describe();
        /* The later rounds need registers too. */
        if (is_mapped(work, zero.width()))
            fold_mapped<Movers, in_flight<Callers, Accumulator>() / 2>(work, zero);
        else if (suits_rdma(work, zero.width()))
            fold_by_rdma<Callers>(describe, zero);
        else
            fold_through_host<Movers>(describe, zero);
        describe_with(ahead); /* anew, since keeping it would take a register */
    } while (ahead > 0);
}

template <class Callers, class Arguments, class Accumulator>
GSHMEMI_INLINE void combine(Callers callers, Arguments &call, const Accumulator &zero)
{
    using Movers = typename Callers::movers;
    gshmemi_algorithm algorithm = callers.choose(call.open(), zero.narrows());
    if (callers.members().is_team && algorithm == GSHMEMI_LL) {
        call_ll_send(callers, call);
        return ll_reduce(callers, call, zero);
    }
    if (!Callers::are_mapped && call.open().pattern == GSHMEMI_REDUCE && !moves_once(algorithm))
        return run_rounds(callers, call, GSHMEMI_KNOMIAL, [&](int number) {
            if (number < rounds_of(callers.members()))
                fold_round(callers, call, zero, number);
            else
                pass_slices_on(callers, call, number + 1, false);
        });
    bool can_multicast = callers.members().is_team && !call.open().is_scan();
    if (algorithm == GSHMEMI_MULTICAST &&
        !(can_multicast && switch_reduces<Accumulator>(callers.members(), call.open())))
        algorithm = GSHMEMI_TWO_SHOT;
    auto describe = [&] { return two_shot_fold(callers.members(), call.open(), zero.averages()); };
    run_move(callers, call, algorithm, [&] {
        fold work = describe();
        if (has_multimem && can_multicast && zero.has_multimem_form() &&
            algorithm == GSHMEMI_MULTICAST) {
            size_t done = reduce_in_switch<Movers, Accumulator>(work.level, work.range);
            work = describe();
            work.range = slice_of(work.range, done, work.range.bytes);
        }
        bool is_far = !Callers::are_mapped && !is_mapped(work, zero.width());
        /* A second copy of that loop would cost every program's kernels too many registers. */
        if (is_far && Callers::is_grid && suits_rdma(work, zero.width()))
            fold_by_rdma<Callers>(describe, zero);
        else if (is_far)
            fold_through_host<Movers>(describe, zero);
        else if (work.range.is_scan())
            fold_mapped<Movers, in_flight<Callers, Accumulator>() / 2, true>(work, zero);
        else
            fold_mapped<Movers, in_flight<Callers, Accumulator>()>(work, zero);
    });
}

template <class T, class Op, class Callers, class Arguments>
GSHMEMI_OUTLINE void combine_typed(Callers callers, Arguments call)
{
    /* Around the call to this function, the claim would take a register that some types lack. */
    with_team<typename Callers::scope>(callers.handle,
                                       [&] { combine(callers, call, accumulator<T, Op>{}); });
}

template <class Scope, class Op, gshmemi_pattern Pattern = GSHMEMI_REDUCE, class Handle, class T>
GSHMEMI_INLINE int reduce(Handle handle, T *dest, const T *source, size_t count)
{
    group members = handle.open();
    arguments<Pattern> call = {(char *)dest, (const char *)source, product(count, sizeof(T)),
                               no_root};
    const T *odd = is_aligned(dest, sizeof(T)) ? source : dest;
    require(is_aligned(odd, sizeof(T)), members.call, GSHMEMI_MISALIGNED, (int64_t)odd);
    check_operands<Scope>(members, {Pattern, call.dest, call.source, call.bytes, no_root});
    combine_typed<T, Op>(callers_of<Scope>(handle), call);
    return 0;
}

GSHMEMI_END

#endif

/* Barriers, and the collectives that only move data: from a call to its algorithm. The buffers are
 * symmetric, on the GPU or on the host. */
#ifndef GSHMEM_DEVICE_COLL_COLLECTIVES_CUH
#define GSHMEM_DEVICE_COLL_COLLECTIVES_CUH

#include <gshmem/device/coll/check.cuh>
#include <gshmem/device/coll/collect.cuh>
#include <gshmem/device/coll/knomial.cuh>
#include <gshmem/device/coll/ll.cuh>
#include <gshmem/device/coll/multicast.cuh>

GSHMEMI_BEGIN

template <class Scope, class Handle>
GSHMEMI_INLINE int sync(Handle handle, bool completes = false)
{
    check_collective<Scope>(handle.open());
    return with_team<Scope>(handle, [=] {
        if (p2p_only)
            take_rounds<Scope, false>(handle, whole_pass, completes);
        else
            call_to_take_rounds<Scope, false>(handle, whole_pass, completes);
    });
}

template <class Scope, class Handle>
GSHMEMI_INLINE int barrier(Handle handle)
{
    return sync<Scope>(handle, true);
}

/* How this member sends its block, given the table's choice and its own buffers. */
GSHMEMI_INLINE gshmemi_algorithm own_way(gshmemi_algorithm algorithm, const group &members,
                                         const operands &what)
{
    bool is_broadcast = what.pattern == GSHMEMI_BROADCAST;
    if (!members.is_team || !(is_broadcast || what.pattern == GSHMEMI_FCOLLECT))
        return GSHMEMI_DIRECT;
    if (algorithm == GSHMEMI_MULTICAST && can_multicast_block(members, what))
        return GSHMEMI_MULTICAST;
    return is_broadcast && algorithm != GSHMEMI_DIRECT && members.size > 2 && what.are_in_gpu_heap()
               ? GSHMEMI_TWO_SHOT
               : GSHMEMI_DIRECT;
}

/* Any collective that only moves whole blocks of equal length. */
template <class Callers, class Arguments>
GSHMEMI_OUTLINE void deliver(Callers callers, Arguments call)
{
    gshmemi_algorithm algorithm = callers.choose(call.open());
    if (callers.members().is_team && algorithm == GSHMEMI_LL) {
        call_ll_send(callers, call);
        return ll_deliver(callers, call);
    }
    if (call.open().pattern == GSHMEMI_BROADCAST && !moves_once(algorithm))
        return run_rounds(callers, call, algorithm, [&](int number) {
            if (number == 0 && callers.members().me == call.open().root)
                put_blocks(callers, call, own_block);
            pass_slices_on(callers, call, number, algorithm == GSHMEMI_TREE);
        });
    gshmemi_algorithm way = own_way(algorithm, callers.members(), call.open());
    /* The root of such a broadcast decides for all whether they pass it on. */
    auto may_relay = [&] {
        return callers.members().is_team && call.open().pattern == GSHMEMI_BROADCAST &&
               algorithm != GSHMEMI_DIRECT;
    };
    if (may_relay() && callers.members().me == call.open().root)
        offer_source(callers, way == GSHMEMI_TWO_SHOT ? heap_offset(call.open().source) : 0);
    run_move(callers, call, algorithm, [&] {
        group members = callers.members();
        operands what = call.open();
        if (may_relay() && members.me != what.root)
            return relay_slice(callers, call);
        size_t sent =
            way == GSHMEMI_MULTICAST ? multicast_block<typename Callers::movers>(members, what) : 0;
        put_blocks(callers, call, way == GSHMEMI_TWO_SHOT ? own_block : all_blocks, sent);
    });
}

template <class Callers, gshmemi_pattern Pattern>
GSHMEMI_INLINE void run_in_kernel(Callers callers, arguments<Pattern> call)
{
    if (gshmemi_has(Pattern, GSHMEMI_MAY_OVERLAP))
        call.source = settle_source<typename Callers::scope>(callers.members(), call.open());
    deliver(callers, call);
}

template <class Callers>
GSHMEMI_INLINE void run_in_kernel(Callers callers, arguments<GSHMEMI_COLLECT> call)
{
    finish_collect(callers, call, concatenate(callers, call));
}

template <class Scope, gshmemi_pattern Pattern, class Handle>
GSHMEMI_INLINE int move_blocks(Handle handle, void *dest, const void *source, size_t bytes,
                               int root = no_root)
{
    arguments<Pattern> call = {(char *)dest, (const char *)source, bytes, root};
    check_operands<Scope>(handle.open(), {Pattern, call.dest, call.source, bytes, root});
    return with_team<Scope>(handle, [=] { run_in_kernel(callers_of<Scope>(handle), call); });
}

template <class Callers, class Arguments>
GSHMEMI_OUTLINE void transpose(Callers callers, Arguments call, strides apart)
{
    run_move(callers, call, GSHMEMI_DIRECT, [&] { put_elements(callers, call, apart); });
}

template <class Scope, class Handle>
GSHMEMI_INLINE int alltoalls(Handle handle, void *dest, const void *source, ptrdiff_t dest_stride,
                             ptrdiff_t source_stride, size_t count, size_t size)
{
    group members = handle.open();
    unsigned call = members.call;
    require(dest_stride >= 1 && source_stride >= 1, call, GSHMEMI_BAD_STRIDE,
            min(dest_stride, source_stride));
    size_t elements = product(count, (size_t)members.size);
    require_length(call, product(elements, size));
    size_t dest_bytes = extent_of(call, dest, dest_stride, size, size, elements).bytes;
    size_t source_bytes = extent_of(call, source, source_stride, size, size, elements).bytes;
    require_buffers(call, dest, dest_bytes, source, source_bytes);
    check_collective<Scope>(members, count * size, no_root, dest, dest_bytes, source, source_bytes);
    arguments<GSHMEMI_ALLTOALLS> blocks = {(char *)dest, (const char *)source, count * size,
                                           no_root};
    strides apart = {dest_stride * size, source_stride * size, (unsigned)size};
    return with_team<Scope>(handle, [=] { transpose(callers_of<Scope>(handle), blocks, apart); });
}

GSHMEMI_END

#endif

/* Collectives through the NVLink switch, between the two barriers of the other algorithms.
 *   Broadcast, fcollect   A sender stores its block once, and the switch copies it to every dest.
 *   Allreduce             Member i has the switch reduce slice i of all sources, and stores the
 *                         result in the same way. A reduce-scatter keeps it instead.
 * An allreduce then sends and receives about `bytes` on each GPU, half of what a two-shot does.
 *
 * The switch adds in an order of its own, so floating-point sums need the user's consent. A member
 * whose code lacks the instructions does its share with plain loads and stores. */
#ifndef GSHMEM_DEVICE_COLL_MULTICAST_CUH
#define GSHMEM_DEVICE_COLL_MULTICAST_CUH

#include <gshmem/device/arch/multimem.cuh>
#include <gshmem/device/coll/operands.cuh>
#include <gshmem/device/coll/packs.cuh>

GSHMEMI_BEGIN

GSHMEMI_INLINE size_t heap_offset(const void *address)
{
    return (uintptr_t)address - (uintptr_t)state().heap;
}

GSHMEMI_INLINE bool are_aligned_alike(const void *dest, const void *source, unsigned width)
{
    return ((unsigned)(uintptr_t)dest - (unsigned)(uintptr_t)source) % width == 0;
}

/* For a team that has a view. The answer is the same on all members. */
GSHMEMI_INLINE bool has_multicast_view(const group &members, const operands &what)
{
    size_t all = what.bytes * (unsigned)members.size;
    return what.are_in_gpu_heap() &&
           max(heap_offset(what.dest) + (what.joins() ? all : what.bytes),
               heap_offset(what.source) + (what.splits() ? all : what.bytes)) <=
               load_relaxed(&members.team->multicast->bytes, 8);
}

template <class Accumulator>
GSHMEMI_INLINE bool switch_reduces(const group &members, const operands &what)
{
    return Accumulator::has_multimem_form() && has_multicast_view(members, what) &&
           (Accumulator::multimem_as() < multimem_type::f32 ||
            members.team->multicast->sums_floats) &&
           is_aligned(what.source, Accumulator::width()) &&
           (what.splits() ||
            are_aligned_alike(what.dest, what.source, multimem_bytes(Accumulator::multimem_as())));
}

/* Moves a range in words of `width` bytes, aligned in the source, which load(offset) gives. As in
 * fold_mapped, those at the ends are loaded whole; their parts go to each member in turn. */
template <class Movers, int InFlight, class Load>
GSHMEMI_INLINE void multicast_words(const group &members, const operands &range, int width,
                                    Load load)
{
    char *view = members.team->multicast->heap + heap_offset(range.dest);
    int64_t bytes = (int64_t)range.bytes, stride = (int64_t)Movers::size() * width;
    int64_t at = (int)(Movers::rank() * width - ((unsigned)(uintptr_t)range.source & (width - 1)));
#pragma unroll 1
    while (at < bytes && bytes > 0) {
        uint4 queue[InFlight] = {};
#pragma unroll
        for (int i = 0; i < InFlight; i++)
            if (at + i * stride < bytes)
                queue[i] = load(at + i * stride);
#pragma unroll 1
        for (int i = 0; i < InFlight && at < bytes; i++, at += stride) {
            int begin = at < 0 ? -(int)at : 0, end = (int)min(bytes - at, (int64_t)width);
            if (!range.splits() && end - begin == width) {
                multimem_store(view + at, queue[0], width);
            } else {
#pragma unroll 1
                for (int copy = range.splits() ? 1 : members.size; copy-- > 0;)
                    store_bytes(mapped_view(range.dest + at, members.pe(members.after_me(copy))),
                                queue[0], begin, end);
            }
#pragma unroll
            for (int later = 1; later < InFlight; later++)
                queue[later - 1] = queue[later];
        }
    }
}

/* For a block whose dest is aligned like its source. */
template <class Callers, class Arguments>
GSHMEMI_OUTLINE void multicast_block(Callers callers, Arguments call)
{
    group members = callers.members();
    operands what = call.open();
    what.dest = what.dest_for(members.me);
    multicast_words<typename Callers::movers, 4>(
        members, what, pack_bytes, [&](int64_t at) { return *(const uint4 *)(what.source + at); });
}

template <class Movers, class Accumulator>
GSHMEMI_INLINE void reduce_in_switch(const group &members, const operands &range)
{
    const char *view = members.team->multicast->heap + heap_offset(range.source);
    multimem_type type = Accumulator::multimem_as();
    multicast_words<Movers, 4>(members, range, multimem_bytes(type), [&](int64_t at) {
        return multimem_load_reduce(view + at, type, Accumulator::multimem_by());
    });
}

GSHMEMI_END

#endif

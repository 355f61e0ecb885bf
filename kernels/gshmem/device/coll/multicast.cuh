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

/* For a team that has a view. The answer is the same on all members. */
GSHMEMI_INLINE bool is_in_multicast_view(const group &members, const void *buffer, size_t bytes)
{
    return in_gpu_heap(buffer, bytes) &&
           heap_offset(buffer) + bytes <= load_relaxed(&members.team->multicast->bytes, 8);
}

GSHMEMI_INLINE bool are_aligned(const void *dest, const void *source, unsigned width)
{
    return is_aligned(dest, width) && is_aligned(source, width);
}

/* Likewise. */
template <class Accumulator>
GSHMEMI_INLINE bool switch_reduces(const group &members, const operands &what)
{
    int width = multimem_bytes(Accumulator::multimem_as());
    return Accumulator::has_multimem_form() &&
           is_in_multicast_view(members, what.dest, what.bytes) &&
           is_in_multicast_view(members, what.source_for(members.size - 1), what.bytes) &&
           (Accumulator::multimem_as() < multimem_type::f32 ||
            members.team->multicast->sums_floats) &&
           are_aligned(what.dest, what.source, width) &&
           (!what.splits() || ((unsigned)what.bytes & (width - 1)) == 0);
}

GSHMEMI_INLINE char *multicast_view(const group &members, const void *address)
{
    return members.team->multicast->heap + heap_offset(address);
}

/* Moves the whole words of a range, with several loads in flight. The caller does the rest. */
template <class Movers, class Load, class Store>
GSHMEMI_INLINE void move_words(char *to, const char *from, size_t bytes, int width, Load load,
                               Store store)
{
    constexpr int in_flight = 4;
    unsigned first = Movers::rank() * width, stride = Movers::size() * width;
    to += first, from += first;
#pragma unroll 1
    for (int64_t left = (int64_t)bytes - first; left >= width;) {
        unsigned room = (unsigned)min(left - width, (int64_t)1 << 30);
        uint4 words[in_flight] = {};
#pragma unroll
        for (unsigned i = 0; i < in_flight; i++)
            if (i * stride <= room)
                words[i] = load(from + i * stride);
#pragma unroll
        for (unsigned i = 0; i < in_flight; i++)
            if (i * stride <= room)
                store(to + i * stride, words[i]);
        to += in_flight * stride, from += in_flight * stride, left -= in_flight * stride;
        forget(to), forget(from), forget(left);
    }
}

/* Whether this member can send its block. No other member needs to know. */
GSHMEMI_INLINE bool can_multicast_block(const group &members, const operands &what)
{
    if (!has_multimem)
        return false;
    char *dest = what.dest_for(members.me);
    return is_in_multicast_view(members, dest, what.bytes) &&
           in_gpu_heap(what.source, what.bytes) && are_aligned(dest, what.source, pack_bytes);
}

/* Sends its whole packs, and returns their length. */
template <class Movers>
GSHMEMI_INLINE size_t multicast_block(const group &members, const operands &what)
{
    char *dest = what.dest_for(members.me);
    move_words<Movers>(
        multicast_view(members, dest), what.source, what.bytes, pack_bytes,
        [](const char *address) { return *(const uint4 *)address; },
        [](char *address, uint4 pack) { multimem_store(address, pack, pack_bytes); });
    return what.bytes / pack_bytes * pack_bytes;
}

GSHMEMI_INLINE void store_word(char *address, uint4 word, int width)
{
    if (width == 4)
        *(uint32_t *)address = word.x;
    else if (width == 8)
        *(uint2 *)address = {word.x, word.y};
    else
        store_whole(address, word);
}

/* Reduces the whole words of this member's slice. Returns their length. */
template <class Movers, class Accumulator>
GSHMEMI_INLINE size_t reduce_in_switch(const group &members, const operands &slice)
{
    multimem_type type = Accumulator::multimem_as();
    int width = multimem_bytes(type);
    move_words<Movers>(
        slice.splits() ? slice.dest : multicast_view(members, slice.dest),
        multicast_view(members, slice.source), slice.bytes, width,
        [&](const char *address) {
            return multimem_load_reduce(address, type, Accumulator::multimem_by());
        },
        [&](char *address, uint4 word) {
            if (slice.splits())
                store_word(address, word, width);
            else
                multimem_store(address, word, width);
        });
    return slice.bytes & ~(size_t)(width - 1);
}

GSHMEMI_END

#endif

/* How collectives across nodes cut a buffer: into a slice for each member of a run, and each of
 * those into one for each member of a lane. */
#ifndef GSHMEM_DEVICE_SLICES_CUH
#define GSHMEM_DEVICE_SLICES_CUH

#include <gshmem/device/coll/sync.cuh>
#include <gshmem/device/rma/transfer.cuh>

GSHMEMI_BEGIN

struct slices {
    size_t begin, end, each;

    /* Where a member's slice starts. The last ones may be empty. */
    GSHMEMI_INLINE size_t at(int member) const { return min(begin + (unsigned)member * each, end); }
};

GSHMEMI_INLINE slices slices_of(const group &members, const sync_round &now, size_t bytes)
{
    slices cut = {0, bytes, bytes};
    if (now.is_far) {
        unsigned run = 1u << members.near_bits, position = members.me & (run - 1);
        cut.each = GSHMEMI_SLICE_BYTES(bytes, (size_t)1 << members.near_bits);
        cut = {cut.at(position), cut.at(position + 1), cut.each};
    }
    cut.each = GSHMEMI_SLICE_BYTES(cut.each, (unsigned)now.level.size);
    return cut;
}

/* Sends the slices of `count` members from `first` on, wrapping round. */
template <class Scope>
GSHMEMI_INLINE void push_slices(const group &level, const slices &cut, char *dest,
                                const char *source, int first, int count, int pe)
{
    size_t begin = cut.at(first), end = cut.at(min(first + count, level.size));
    size_t wrapped_end = cut.at(max(first + count - level.size, 0));
#pragma unroll 1
    for (int part = 0; part < 2; part++, begin = cut.begin, end = wrapped_end)
        if (begin < end)
            forward<Scope>(level.call, dest + begin, source + begin, end - begin, pe);
}

/* A move of the second pass. Each member has its own slice and those before it, up to the round's
 * distance; it sends each partner those that the partner lacks. */
template <class Scope, class Handle>
GSHMEMI_OUTLINE void pass_slices_on(Handle handle, int number, char *dest, const char *source,
                                    size_t bytes, int except_pe)
{
#pragma unroll 1
    for (int partner = 1;; partner++) {
        forget(bytes);
        group members = handle.open();
        sync_round now = round_of(members, in_first_pass(opaque(number), rounds_of(members)));
        if (partner > now.partners())
            return;
        const group &level = now.level;
        int ahead = partner << now.distance_bits;
        int count = min(now.distance(), level.size - ahead), pe = level.pe(level.after_me(ahead));
        if (pe != except_pe)
            push_slices<Scope>(level, slices_of(members, now, bytes), dest, source,
                               level.before_me(count - 1), count, pe);
    }
}

GSHMEMI_END

#endif

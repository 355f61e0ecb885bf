/* How collectives cut a buffer: into a slice for each member of a run, and across nodes each of
 * those into one for each member of a rail. */
#ifndef GSHMEM_DEVICE_COLL_SLICES_CUH
#define GSHMEM_DEVICE_COLL_SLICES_CUH

#include <gshmem/device/coll/barrier.cuh>

GSHMEMI_BEGIN

/* GSHMEMI_SLICE_BYTES by long division, since dividing 64 bits is a call. The lines fit 41 bits,
 * and the members 21. */
GSHMEMI_INLINE size_t slice_bytes(size_t bytes, unsigned members)
{
    constexpr unsigned low_bits = 10;
    size_t lines = (bytes + 127) / 128 + members - 1;
    unsigned high = (unsigned)(lines >> low_bits), low = (unsigned)lines % (1u << low_bits);
    return (((size_t)(high / members) << low_bits) + (high % members << low_bits | low) / members) *
           128;
}

struct slices {
    size_t begin, end, each;

    /* Where a member's slice starts. The last ones may be empty. */
    GSHMEMI_INLINE size_t at(int member) const { return min(begin + (unsigned)member * each, end); }
};

GSHMEMI_INLINE slices slices_of(size_t bytes, int members)
{
    return {0, bytes, slice_bytes(bytes, (unsigned)members)};
}

/* Those of a round's level. */
GSHMEMI_INLINE slices slices_of(const group &members, const sync_round &now, size_t bytes)
{
    placement mine = placement_of(members, members.me);
    slices cut = slices_of(bytes, mine.run);
    if (!now.is_far)
        return cut;
    return {cut.at(mine.position), cut.at(mine.position + 1),
            slice_bytes(cut.each, (unsigned)mine.runs)};
}

GSHMEMI_END

#endif

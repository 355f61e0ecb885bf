/* The collectives of the GPU, how their algorithm is chosen, and a team's workspace.
 *
 * Two members may make one call from modules of different ages, and one may call from a thread
 * while another has a grid. So all that travels between PEs is part of the ABI: what this file
 * names, and what the files in gshmem/device/coll/ say that each algorithm sends. The host makes
 * the choices, so that a later release can move a threshold for old modules too. */
#ifndef GSHMEM_ABI_COLLECTIVES_H
#define GSHMEM_ABI_COLLECTIVES_H

#include <gshmem/abi/base.h>
#include <gshmem/abi/shapes.h>

/* Each has a file in gshmem/device/coll/. */
enum gshmemi_algorithm {
    GSHMEMI_LL,
    /* These move the data once, between two barriers. */
    GSHMEMI_DIRECT,
    GSHMEMI_TWO_SHOT,
    GSHMEMI_MULTICAST,
    /* These move it in each round of a barrier, on the pSync. */
    GSHMEMI_TREE,
    GSHMEMI_SCATTER_ALLGATHER,
    GSHMEMI_KNOMIAL
};

enum {
    GSHMEMI_PATTERN_ROOM = 16,
    GSHMEMI_CHOICE_UNIT = 16,
    /* Partial results have the elements' type. Groups up to this size do without them where that
     * would round. */
    GSHMEMI_UNROUNDED_MEMBERS = 8,

    GSHMEMI_MOST_PARTS = 64, /* into which a member may cut its work, one for each block */
    GSHMEMI_EPOCH_SHIFT = 7,
    GSHMEMI_HEADER_LL_BIT = 47,
    GSHMEMI_HEADER_EPOCH_SHIFT = 48,
    /* An LL flag holds 31 bits of an epoch, so the slots are cleared before those come round. */
    GSHMEMI_CLEARING_PERIOD = 1 << 30
};

/* One algorithm up to a length, and another beyond. */
struct GSHMEMI_ALIGNED(4) gshmemi_choice {
    uint16_t small_units;
    uint8_t small, large;
};

/* `bytes` is what one member gives another. LL needs buffers that kernels can address. */
GSHMEMI_SHARED_CODE enum gshmemi_algorithm gshmemi_choose(struct gshmemi_choice choice,
                                                          size_t bytes, int in_gpu_heap,
                                                          int members, int sums_would_round)
{
    int is_small = bytes <= (size_t)choice.small_units * GSHMEMI_CHOICE_UNIT &&
                   (choice.small != GSHMEMI_LL || in_gpu_heap || bytes == 0);
    unsigned algorithm = is_small ? choice.small : choice.large;
    if (algorithm == GSHMEMI_KNOMIAL && sums_would_round && members <= GSHMEMI_UNROUNDED_MEMBERS)
        return GSHMEMI_TWO_SHOT;
    if (algorithm == GSHMEMI_SCATTER_ALLGATHER && members <= 2)
        return GSHMEMI_DIRECT;
    return (enum gshmemi_algorithm)algorithm;
}

/* In a collect or fcollect, a member's source may lie `distance` bytes after the start of its dest.
 * It is *displaced* if another member's block would land on it, and must then move to its own
 * block, at `offset`, before any is sent. That is so if this result is less than the length of
 * dest. */
GSHMEMI_SHARED_CODE size_t gshmemi_displacement(int64_t distance, size_t bytes, size_t offset)
{
    if (bytes == 0 || distance == (int64_t)offset || distance <= -(int64_t)bytes)
        return ~(size_t)0;
    return distance < 0 ? 0 : (size_t)distance;
}

/* A workspace has a cell for each member, which only that member writes, and two LL slots follow
 * each cell. A call's epoch counts the team's calls that used the workspace, from 1; its lowest
 * bit picks the header and the slot. */
struct GSHMEMI_ALIGNED(128) gshmemi_cell {
    /* By part: the epoch, shifted, plus the number of parts. A PE's own cell is private. */
    uint64_t done[GSHMEMI_MOST_PARTS];
    /* The epoch's low bits, whether the member uses LL, and its length. */
    uint64_t headers[2];
    /* From the root of a two-shot or multicast broadcast: the offset in its heap from which the
     * others are to fetch their slices, or 0 if it sends everything itself. In a collect: how far
     * the source lies after dest. */
    uint64_t sources[2];
};

struct gshmemi_workspace {
    char *start; /* NULL if the team has none */
    uint32_t slot_bytes;
};

/* The bytes of a reduction that each member computes, on its CPU or its GPU: whole 128-byte lines,
 * so that two PEs seldom write to one. */
#define GSHMEMI_SLICE_BYTES(bytes, members) ((((bytes) + 127) / 128 + (members)-1) / (members)*128)

/* A float's bits, to nearest even. */
#define GSHMEMI_ROUND_TO_BFLOAT16(bits)                                                            \
    (((bits)&0x7fffffff) > 0x7f800000 ? 0x7fff : ((bits) + 0x7fff + ((bits) >> 16 & 1)) >> 16)

#endif

/* The steps of a collective, for kernels and for the host, which enqueues them. Valid as C and
 * CUDA.
 *
 * A group has two levels. Its members fall into runs of 2^near_bits that share a node, and those at
 * one position in each run form a lane across the nodes. On each level a member signals those 1, 2,
 * 3... times a distance ahead, and the distance grows by the radix from round to round. Once
 * through all rounds, in any order, is a sync. A collective alternates between meeting, for some
 * rounds, and moving data; it begins and ends by meeting. */
#ifndef GSHMEM_ABI_SCHEDULE_H
#define GSHMEM_ABI_SCHEDULE_H

#include <gshmem/abi/team.h>

#ifdef __CUDACC__
#define GSHMEMI_SHARED_CODE static __device__ __forceinline__
#define GSHMEMI_LEADING_ZEROS(word) __clz((int)(word))
#else
#define GSHMEMI_SHARED_CODE static inline
#define GSHMEMI_LEADING_ZEROS(word) __builtin_clz(word)
#endif

enum {
    GSHMEMI_NEAR_RADIX_BITS = 3,
    GSHMEMI_FAR_RADIX_BITS = 2,
    GSHMEMI_ONE_NODE = 21,      /* as near_bits or node_bits */
    GSHMEMI_MOST_NODE_BITS = 9, /* otherwise, so that both levels' flags fit a pSync */
    GSHMEMI_TREE_BYTES = 8192
};

enum gshmemi_plan {
    GSHMEMI_DIRECT,         /* one move, straight between all buffers */
    GSHMEMI_TREE,           /* a broadcast: those who have the data pass all of it on */
    GSHMEMI_SCATTER_GATHER, /* a broadcast: they pass slices on, and then all gather them */
    GSHMEMI_FOLD_GATHER     /* a reduction: partial results narrow to a slice, then all gather */
};

/* How many bits the numbers below `count` need. */
GSHMEMI_SHARED_CODE int gshmemi_bits_below(int count)
{
    return 31 - GSHMEMI_LEADING_ZEROS(2u * (unsigned)count - 1);
}

GSHMEMI_SHARED_CODE int gshmemi_near_bits(int start, int stride, int size, int node_bits)
{
    if ((start ^ (start + (size - 1) * stride)) >> node_bits == 0)
        return GSHMEMI_ONE_NODE;
    if (stride < 0 || (stride & (stride - 1)) != 0 || stride >> node_bits != 0)
        return 0;
    int stride_bits = gshmemi_bits_below(stride);
    int uneven = size | start >> stride_bits | 1 << (node_bits - stride_bits);
    return gshmemi_bits_below(uneven & -uneven);
}

GSHMEMI_SHARED_CODE int gshmemi_near_size(int size, int near_bits)
{
    return near_bits == GSHMEMI_ONE_NODE ? size : 1 << near_bits;
}

GSHMEMI_SHARED_CODE int gshmemi_near_rounds(int size, int near_bits)
{
    unsigned bits = (unsigned)gshmemi_bits_below(gshmemi_near_size(size, near_bits));
    return (int)((bits + GSHMEMI_NEAR_RADIX_BITS - 1) / GSHMEMI_NEAR_RADIX_BITS);
}

GSHMEMI_SHARED_CODE int gshmemi_far_rounds(int size, int near_bits)
{
    unsigned bits = (unsigned)gshmemi_bits_below(((size - 1) >> near_bits) + 1);
    return (int)((bits + GSHMEMI_FAR_RADIX_BITS - 1) / GSHMEMI_FAR_RADIX_BITS);
}

GSHMEMI_SHARED_CODE int gshmemi_rounds(int size, int near_bits)
{
    return gshmemi_near_rounds(size, near_bits) + gshmemi_far_rounds(size, near_bits);
}

GSHMEMI_SHARED_CODE enum gshmemi_plan gshmemi_broadcast_plan(int near_bits, size_t bytes)
{
    return near_bits == GSHMEMI_ONE_NODE ? GSHMEMI_DIRECT
           : bytes <= GSHMEMI_TREE_BYTES ? GSHMEMI_TREE
                                         : GSHMEMI_SCATTER_GATHER;
}

/* Partial results have the elements' type. Where that would round them (`narrows`), a small team
 * does without. */
GSHMEMI_SHARED_CODE enum gshmemi_plan gshmemi_reduction_plan(int size, int near_bits, int narrows)
{
    return near_bits == GSHMEMI_ONE_NODE || (narrows && size <= GSHMEMI_SMALL_MEMBERS)
               ? GSHMEMI_DIRECT
               : GSHMEMI_FOLD_GATHER;
}

/* Stages count from 0. The even ones meet, and the odd ones move. */
GSHMEMI_SHARED_CODE int gshmemi_last_stage(enum gshmemi_plan plan, int rounds)
{
    return 2 * (plan == GSHMEMI_DIRECT           ? 1
                : plan == GSHMEMI_TREE           ? rounds
                : plan == GSHMEMI_SCATTER_GATHER ? 2 * rounds
                                                 : 2 * rounds - 1);
}

#endif

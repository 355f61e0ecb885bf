/* The rounds of a group's barrier, and the stages of a collective, for kernels and for the host,
 * which enqueues them.
 *
 * A group has two levels. Its members fall into runs of one length that each share a node, and
 * those at one position in every run form a rail across the nodes. A group on one node is one run.
 * On each level a member signals those 1, 2, 3... times a distance ahead, and the distance grows by
 * the radix from round to round. Once through all rounds, in any order, is a barrier. A collective
 * alternates between waiting, for some rounds, and moving data; it begins and ends by waiting. */
#ifndef GSHMEM_ABI_SCHEDULE_H
#define GSHMEM_ABI_SCHEDULE_H

#include <gshmem/abi/team.h>

#ifdef __CUDACC__
#define GSHMEMI_LEADING_ZEROS(word) __clz((int)(word))
#else
#define GSHMEMI_LEADING_ZEROS(word) __builtin_clz(word)
#endif

enum {
    GSHMEMI_NEAR_RADIX_BITS = 3,
    GSHMEMI_FAR_RADIX_BITS = 2,
    GSHMEMI_LONGEST_RUN = 512 /* of several, so that both levels' flags fit a pSync */
};

/* How many bits the numbers below `count` need. */
GSHMEMI_SHARED_CODE int gshmemi_bits_below(int count)
{
    return 31 - GSHMEMI_LEADING_ZEROS(2u * (unsigned)count - 1);
}

GSHMEMI_SHARED_CODE unsigned gshmemi_gcd(unsigned a, unsigned b)
{
    while (b != 0) {
        unsigned rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The run of an active set, where each aligned run of `node_run` PEs shares a node. */
GSHMEMI_SHARED_CODE unsigned gshmemi_run_of_set(unsigned start, unsigned log_stride, unsigned size,
                                                unsigned node_run)
{
    unsigned position = start % node_run;
    if (position + ((size - 1) << log_stride) < node_run)
        return size;
    if (node_run >> log_stride << log_stride != node_run)
        return 1;
    return gshmemi_gcd(gshmemi_gcd(node_run >> log_stride, position >> log_stride), size);
}

GSHMEMI_SHARED_CODE int gshmemi_near_rounds(int run)
{
    unsigned bits = (unsigned)gshmemi_bits_below(run);
    return (int)((bits + GSHMEMI_NEAR_RADIX_BITS - 1) / GSHMEMI_NEAR_RADIX_BITS);
}

GSHMEMI_SHARED_CODE int gshmemi_far_rounds(int runs)
{
    unsigned bits = (unsigned)gshmemi_bits_below(runs);
    return (int)((bits + GSHMEMI_FAR_RADIX_BITS - 1) / GSHMEMI_FAR_RADIX_BITS);
}

/* Stages count from 0. The even ones wait, and the odd ones move. */
GSHMEMI_SHARED_CODE int gshmemi_last_stage(enum gshmemi_algorithm algorithm, int rounds)
{
    return 2 * (algorithm < GSHMEMI_TREE                 ? 1
                : algorithm == GSHMEMI_TREE              ? rounds
                : algorithm == GSHMEMI_SCATTER_ALLGATHER ? 2 * rounds
                                                         : 2 * rounds - 1);
}

#endif

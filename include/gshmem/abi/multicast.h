/* The multicast view of a node's GPU heaps. */
#ifndef GSHMEM_ABI_MULTICAST_H
#define GSHMEM_ABI_MULTICAST_H

#include <gshmem/abi/base.h>

/* One lies in each PE's GPU memory. Only multimem instructions may use the view. */
struct gshmemi_multicast {
    char *heap;
    /* The start of the heap that the view covers. It only grows, and covers a block on all PEs of
     * the node or on none from the time that the block is allocated. */
    uint64_t bytes;
    uint32_t sums_floats; /* GSHMEM_MULTICAST=float */
};

#endif

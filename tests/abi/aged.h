/* Kernels that are compiled twice: with the oldest headers of the device ABI, and with today's. */
#ifndef GSH_TESTS_ABI_AGED_H
#define GSH_TESTS_ABI_AGED_H

#include <gshmem.h>

enum aged_collective {
    AGED_BARRIER,
    AGED_BROADCAST,
    AGED_FCOLLECT,
    AGED_ALLTOALL,
    AGED_REDUCE,
    AGED_WARP_REDUCE,
    AGED_SET_BARRIER
};

/* Each returns when its kernel has ended, with CUDA's status. */
struct aged_kernels {
    const char *release; /* of the headers */
    /* The barriers complete a put of the source to the next member. */
    int (*collective)(aged_collective which, gshmem_team_t team, long *dest, const long *source,
                      size_t count, long *psync);
    /* Passes `source` to the next PE's `dest` with a signal, and waits for the previous PE's.
     * Then counts itself in two words on PE 0: by an atomic, and under a lock. */
    int (*pass_on)(long *dest, const long *source, size_t count, uint64_t *signal, long *counts,
                   long *lock);
    int (*put_to_nobody)(long *dest);
};

extern const aged_kernels oldest_kernels, current_kernels;

#endif

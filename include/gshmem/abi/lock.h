/* Locks, which hosts and kernels may share. */
#ifndef GSHMEM_ABI_LOCK_H
#define GSHMEM_ABI_LOCK_H

#include <gshmem/abi/base.h>

/* A lock is a word on one PE: the next ticket in its high half, and the one being served in its
 * low half. The offset in a page picks that PE, since it is the same on all of them. */
#define GSHMEMI_LOCK_HOME(lock, n_pes) ((int)((uintptr_t)(lock) % 4096 / 8) % (n_pes))
#define GSHMEMI_LOCK_TICKET (1ull << 32)
#define GSHMEMI_LOCK_NEXT(word) ((uint32_t)((word) >> 32))
#define GSHMEMI_LOCK_SERVING(word) ((uint32_t)(word))
/* What to add to serve the next ticket, without a carry into the high half. */
#define GSHMEMI_LOCK_RELEASE(word) ((uint32_t)(word) == ~0u ? 1 - GSHMEMI_LOCK_TICKET : 1)

#endif

/* The ticket lock that src/rma/lock.c describes, by one thread. Hosts and kernels may share one. */
#ifndef GSHMEM_DEVICE_LOCK_CUH
#define GSHMEM_DEVICE_LOCK_CUH

#include <gshmem/abi/lock.h>
#include <gshmem/device/rma/order.cuh>
#include <gshmem/device/rma/wait.cuh>

GSHMEMI_BEGIN

/* An acquire, which pairs with the last holder's quiet. */
GSHMEMI_INLINE uint64_t at_home(unsigned call, long *lock, unsigned op, uint64_t operand = 0,
                                uint64_t compare = 0)
{
    return fetch_bits(call, op, lock, 8, operand, compare, GSHMEMI_LOCK_HOME(lock, n_pes()));
}

GSHMEMI_INLINE void set_lock(unsigned call, long *lock)
{
    check_range(call, GSHMEMI_ARG_WORD, lock, 8);
    uint64_t word = at_home(call, lock, GSHMEMI_OP_ADD, GSHMEMI_LOCK_TICKET);
    uint32_t ticket = GSHMEMI_LOCK_NEXT(word);
    for (waiter wait; GSHMEMI_LOCK_SERVING(word) != ticket;
         word = at_home(call, lock, GSHMEMI_OP_LOAD))
        if (wait.pause())
            report_wait(wait_note(call, GSHMEMI_WAITS_FOR_LOCK, 8, 0), lock, word, ticket);
}

GSHMEMI_INLINE int test_lock(unsigned call, long *lock)
{
    check_range(call, GSHMEMI_ARG_WORD, lock, 8);
    uint64_t word = at_home(call, lock, GSHMEMI_OP_LOAD);
    if (GSHMEMI_LOCK_NEXT(word) != GSHMEMI_LOCK_SERVING(word) ||
        at_home(call, lock, GSHMEMI_OP_COMPARE_SWAP, word + GSHMEMI_LOCK_TICKET, word) != word) {
        poll_failed();
        return 1;
    }
    return 0;
}

GSHMEMI_INLINE void clear_lock(unsigned call, long *lock)
{
    quiet<thread_scope>(call, GSHMEM_CTX_DEFAULT);
    uint64_t word = at_home(call, lock, GSHMEMI_OP_LOAD);
    require(GSHMEMI_LOCK_NEXT(word) != GSHMEMI_LOCK_SERVING(word), call, GSHMEMI_LOCK_NOT_HELD,
            (int64_t)lock);
    at_home(call, lock, GSHMEMI_OP_ADD, GSHMEMI_LOCK_RELEASE(word));
}

GSHMEMI_END

#endif

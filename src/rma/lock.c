/* A ticket lock (Mellor-Crummey and Scott), in the word of one PE, its home.
 *   1. To set it, add 1 to the high half. The old value is the ticket.
 *   2. Poll until the low half, the ticket being served, equals it.
 *   3. To clear it, complete the holder's operations, and add 1 to the low half.
 * Without contention, setting takes one round trip and clearing two. Grants are in ticket order.
 * Kernels follow the same steps (device/rma/lock.cuh); tests/models/lock.pml checks them. */
#include "rma/lock.h"

#include <gshmem/abi/lock.h>

#include "base/error.h"
#include "base/wait.h"
#include "rma/atomic.h"
#include "rma/order.h"

static uint64_t ask_home(const char *call, long *lock, enum gshmemi_op op, uint64_t operand,
                         uint64_t compare)
{
    struct gsh_place place = gsh_rma_require_words(call, "lock", lock, 1, sizeof *lock);
    uint64_t old;
    gsh_rma_update(call, place, (struct gsh_word_op){op, sizeof *lock, operand, compare}, &old,
                   GSHMEMI_LOCK_HOME(lock, gsh_symmetric.n_pes), GSH_BLOCKING);
    return old;
}

GSH_INLINE uint64_t at_home(const char *call, long *lock, enum gshmemi_op op, uint64_t operand,
                            uint64_t compare)
{
    char *view;
    if (GSH_LIKELY(gsh_symmetric.fast_pes > 0 &&
                   gsh_segments_reach_word(lock, sizeof *lock,
                                           GSHMEMI_LOCK_HOME(lock, gsh_symmetric.n_pes), &view)))
        return gsh_word_apply(view, (struct gsh_word_op){op, sizeof *lock, operand, compare});
    return ask_home(call, lock, op, operand, compare);
}

void gsh_rma_set_lock(const char *call, long *lock)
{
    uint64_t word = at_home(call, lock, GSHMEMI_OP_ADD, GSHMEMI_LOCK_TICKET, 0);
    uint32_t ticket = GSHMEMI_LOCK_NEXT(word);
    for (struct gsh_wait wait = {0}; GSHMEMI_LOCK_SERVING(word) != ticket;) {
        /* Those further back ask less often, which spares the home PE. */
        uint32_t ahead = ticket - GSHMEMI_LOCK_SERVING(word);
        for (size_t i = gsh_min(ahead, 64); i > 0; i--)
            if (gsh_wait_pause(&wait))
                gsh_wait_report(call, "the lock at %p, with %u ahead; it must start as 0",
                                (void *)lock, ahead);
        word = at_home(call, lock, GSHMEMI_OP_LOAD, 0, 0);
    }
}

int gsh_rma_test_lock(const char *call, long *lock)
{
    uint64_t word = at_home(call, lock, GSHMEMI_OP_LOAD, 0, 0);
    if (GSHMEMI_LOCK_NEXT(word) == GSHMEMI_LOCK_SERVING(word) &&
        at_home(call, lock, GSHMEMI_OP_COMPARE_SWAP, word + GSHMEMI_LOCK_TICKET, word) == word)
        return 0;
    gsh_wait_poll_failed(1);
    return 1;
}

void gsh_rma_clear_lock(const char *call, long *lock)
{
    /* The update below is the full fence of this quiet. */
    if (gsh_remote_may_be_busy())
        gsh_rma_quiet_connection(call, GSH_DEFAULT_CONNECTION);
    uint64_t word = at_home(call, lock, GSHMEMI_OP_LOAD, 0, 0);
    if (GSHMEMI_LOCK_NEXT(word) == GSHMEMI_LOCK_SERVING(word))
        gsh_error_refuse(call, "the lock at %p is not held", (void *)lock);
    at_home(call, lock, GSHMEMI_OP_ADD, GSHMEMI_LOCK_RELEASE(word), 0);
}

/* A ticket lock (Mellor-Crummey and Scott), in the word of one PE, its home.
 *   1. To set it, add 1 to the high half. The old value is the ticket.
 *   2. Poll until the low half, the ticket being served, equals it.
 *   3. To clear it, complete the holder's operations, and add 1 to the low half.
 * Without contention, each of the two takes one round trip. Grants are in ticket order.
 * Kernels follow the same steps (device/rma/lock.cuh); tests/models/lock.pml checks them. */
#include "rma/lock.h"

#include <gshmem/abi/lock.h>

#include "base/error.h"
#include "base/wait.h"
#include "rma/atomic.h"
#include "rma/order.h"

/* The word of the lock that this thread set last, as it then was. It is only a guess for step 3. */
static GSH_FAST_TLS uint64_t last_set;

static bool is_held(uint64_t word)
{
    return GSHMEMI_LOCK_NEXT(word) != GSHMEMI_LOCK_SERVING(word);
}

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
    word += GSHMEMI_LOCK_TICKET;
    for (struct gsh_wait wait = {0}; GSHMEMI_LOCK_SERVING(word) != ticket;) {
        /* Those further back ask less often, which spares the home PE. */
        uint32_t ahead = ticket - GSHMEMI_LOCK_SERVING(word);
        for (size_t i = gsh_min(ahead, 64); i > 0; i--)
            if (gsh_wait_pause(&wait))
                gsh_wait_report(call, "the lock at %p, with %u ahead; it must start as 0",
                                (void *)lock, ahead);
        word = at_home(call, lock, GSHMEMI_OP_LOAD, 0, 0);
    }
    last_set = word;
}

int gsh_rma_test_lock(const char *call, long *lock)
{
    uint64_t word = at_home(call, lock, GSHMEMI_OP_LOAD, 0, 0);
    if (!is_held(word) &&
        at_home(call, lock, GSHMEMI_OP_COMPARE_SWAP, word + GSHMEMI_LOCK_TICKET, word) == word) {
        last_set = word + GSHMEMI_LOCK_TICKET;
        return 0;
    }
    gsh_wait_poll_failed(1);
    return 1;
}

void gsh_rma_clear_lock(const char *call, long *lock)
{
    /* The update below is the full fence of this quiet. */
    if (gsh_remote_may_be_busy())
        gsh_rma_quiet_connection(call, GSH_DEFAULT_CONNECTION);
    /* Step 3 depends on the word. A wrong guess at it changes nothing, and returns the word. */
    uint64_t guess = last_set;
    uint64_t next = is_held(guess) ? guess + GSHMEMI_LOCK_RELEASE(guess) : guess;
    uint64_t word = at_home(call, lock, GSHMEMI_OP_COMPARE_SWAP, next, guess);
    if (!is_held(word))
        gsh_error_refuse(call, "the lock at %p is not held", (void *)lock);
    if (word != guess)
        at_home(call, lock, GSHMEMI_OP_ADD, GSHMEMI_LOCK_RELEASE(word), 0);
}

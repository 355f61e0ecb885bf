/* Waiting for and testing words in this PE's symmetric memory. A wait that succeeds is an acquire.
 * Mistakes end the job. */
#ifndef GSH_RMA_AWAIT_H
#define GSH_RMA_AWAIT_H

#include <stdlib.h>

#include <gshmem/common.h>

#include "base/wait.h"
#include "base/word.h"
#include "heap/segments.h"

/* An integer type: its width in bytes, negated if it is signed. */
#define GSH_INTEGER(T) ((T)-1 < (T)1 ? -(int)sizeof(T) : (int)sizeof(T))

/* Reads a word in host or GPU memory, without tearing. */
uint64_t gsh_rma_read_own(const char *call, struct gsh_place place, size_t width);

GSH_INLINE uint64_t gsh_integer_extend(uint64_t bits, int type)
{
    if (type >= 0)
        return bits;
    uint64_t sign = 1ull << (8 * -type - 1);
    return (bits ^ sign) - sign;
}

/* Both are extended, and the comparison is valid. */
GSH_INLINE bool gsh_integers_compare(uint64_t seen, int cmp, uint64_t value, int type)
{
    enum { BELOW = 1, EQUAL = 2, ABOVE = 4 };
    static const unsigned char outcomes[] = {
        [GSHMEM_CMP_EQ] = EQUAL, [GSHMEM_CMP_NE] = BELOW | ABOVE,
        [GSHMEM_CMP_GT] = ABOVE, [GSHMEM_CMP_GE] = EQUAL | ABOVE,
        [GSHMEM_CMP_LT] = BELOW, [GSHMEM_CMP_LE] = BELOW | EQUAL};
    bool is_below = type < 0 ? (int64_t)seen < (int64_t)value : seen < value;
    return outcomes[cmp] & (seen == value ? EQUAL : is_below ? BELOW : ABOVE);
}

GSH_INLINE bool gsh_is_comparison(int cmp)
{
    return cmp >= GSHMEM_CMP_EQ && cmp <= GSHMEM_CMP_LE;
}

uint64_t gsh_rma_wait_slow(const void *ivar, int cmp, uint64_t value, int type, const char *call);

/* `value` is extended to 64 bits as its type has it. The wait returns what it found. */
GSH_INLINE uint64_t gsh_rma_wait(const char *call, const void *ivar, int cmp, uint64_t value,
                                 int type)
{
    char *view;
    size_t width = (size_t)abs(type);
    if (GSH_LIKELY(gsh_is_comparison(cmp) &&
                   gsh_segments_reach_word(ivar, width, gsh_symmetric.me, &view))) {
        unsigned spins = atomic_load_explicit(&gsh_wait_spins, memory_order_relaxed);
        do {
            uint64_t seen = gsh_integer_extend(gsh_word_load(ivar, width), type);
            if (gsh_integers_compare(seen, cmp, value, type))
                return seen;
            gsh_wait_relax();
        } while (spins-- > 0);
    }
    return gsh_rma_wait_slow(ivar, cmp, value, type, call);
}

/* Returns a status, also for a mistake. */
int gsh_rma_wait_timed(const char *call, const uint64_t *signal, int cmp, uint64_t value,
                       double seconds);

int gsh_rma_test(const char *call, const void *ivar, int cmp, uint64_t value, int type);

uint64_t gsh_rma_peek(const char *call, const uint64_t *signal);

struct gsh_wait_set {
    const void *ivars;
    size_t count;
    const int *status; /* NULL, or non-zero for each word to leave out */
    int cmp;
    const void *values;
    bool vector; /* a value for each word, not one for all */
    int type;
};

#define GSH_ONE_WORD(ivar, cmp, value, type)                                                       \
    ((struct gsh_wait_set){ivar, 1, NULL, cmp, &(value), false, type})

int gsh_check_wait_set(const char *call, const struct gsh_wait_set *set, struct gsh_place *place);

/* With `block` they wait, else they test. They return what the standard says. */
int gsh_rma_await_all(const char *call, const struct gsh_wait_set *set, bool block);
size_t gsh_rma_await_any(const char *call, const struct gsh_wait_set *set, bool block);
size_t gsh_rma_await_some(const char *call, const struct gsh_wait_set *set, size_t *indices,
                          bool block);

#endif

/* Waiting for and testing a word of this PE. Each look at it is a system-scope acquire. */
#ifndef GSHMEM_DEVICE_WAIT_CUH
#define GSHMEM_DEVICE_WAIT_CUH

#include <gshmem/device/rma/atomic.cuh>

GSHMEMI_BEGIN

GSHMEMI_OUTLINE void tell_host(uint64_t head, const void *word, uint64_t seen, uint64_t wanted)
{
    post(take_slot(), head, word, seen, wanted);
}

/* Paces a wait on other PEs. */
class waiter
{
    unsigned spins = 0;
    uint32_t started = 0;

public:
    /* Returns true when the wait has outlasted its patience, and the host should be told. */
    GSHMEMI_INLINE bool pause()
    {
        gshmemi::pause(spins);
        if (p2p_only || spins % 64 != 63)
            return false;
        if (started == 0)
            started = coarse_time();
        if (coarse_time() - started < state().patience)
            return false;
        started = 0;
        return true;
    }

    /* `awaited` gives the PE, only once that is needed. */
    template <class Pe>
    GSHMEMI_INLINE void pause_for(unsigned call, Pe awaited)
    {
        if (!pause())
            return;
        unsigned slot = take_slot();
        post(slot, head_of(call, GSHMEMI_WAITS_FOR_PE, 0, false, awaited()), nullptr, 0, 0);
    }
};

GSHMEMI_INLINE uint64_t peek_bits(unsigned call, const void *word, unsigned width)
{
    if (p2p_only || (in_gpu_heap(word, 1) && is_aligned(word, width)))
        return load_acquire(word, width);
    return fetch_through_ring(head_of(call, GSHMEMI_OP_LOAD, width, true, state().me), word, 0, 0);
}

template <class T>
GSHMEMI_INLINE T peek(unsigned call, const T *word)
{
    return (T)peek_bits(call, word, sizeof(T));
}

GSHMEMI_INLINE void require_comparison(unsigned call, int cmp)
{
    require(cmp >= GSHMEM_CMP_EQ && cmp <= GSHMEM_CMP_LE, call, GSHMEMI_BAD_COMPARISON, cmp);
}

/* A comparison that is negated for signed words. */
template <class T>
GSHMEMI_INLINE int comparison_of(int cmp)
{
    return (T)-1 < (T)1 ? -cmp : cmp;
}

/* With its top bit at the top, and flipped if it is a sign, any word compares as an unsigned one.
 */
GSHMEMI_INLINE bool compares(uint64_t seen, int comparison, uint64_t value, unsigned width)
{
    uint64_t sign = (uint64_t)(comparison < 0) << 63;
    seen = seen << (64 - 8 * width) ^ sign;
    value = value << (64 - 8 * width) ^ sign;
    constexpr unsigned if_less = 1 << GSHMEM_CMP_NE | 1 << GSHMEM_CMP_LT | 1 << GSHMEM_CMP_LE;
    constexpr unsigned if_equal = 1 << GSHMEM_CMP_EQ | 1 << GSHMEM_CMP_GE | 1 << GSHMEM_CMP_LE;
    constexpr unsigned if_more = 1 << GSHMEM_CMP_NE | 1 << GSHMEM_CMP_GT | 1 << GSHMEM_CMP_GE;
    return (seen < value ? if_less : seen == value ? if_equal : if_more) >> abs(comparison) & 1;
}

/* `note` is what the host is told if it takes too long. */
GSHMEMI_OUTLINE uint64_t keep_waiting(uint64_t note, const void *word, int comparison,
                                      uint64_t value)
{
    unsigned call = (uint16_t)(note >> GSHMEMI_HEAD_CALL), width = note >> GSHMEMI_HEAD_WIDTH & 15;
    for (waiter wait;;) {
        uint64_t seen = peek_bits(call, word, width);
        if (compares(seen, comparison, value, width))
            return seen;
        if (wait.pause())
            tell_host(note, word, seen, value);
    }
}

GSHMEMI_INLINE uint64_t await_bits(unsigned call, gshmemi_note reason, int subject,
                                   const void *word, unsigned width, int comparison, uint64_t value)
{
    uint64_t seen;
    do {
        seen = p2p_only ? load_acquire(word, width)
                        : keep_waiting(head_of(call, reason, width, false, subject), word,
                                       comparison, value);
    } while (p2p_only && !compares(seen, comparison, value, width));
    return seen;
}

template <class T>
GSHMEMI_INLINE T wait_alone(unsigned call, const T *word, int cmp, T value)
{
    require_comparison(call, cmp);
    check_range(call, GSHMEMI_ARG_WORD, word, sizeof(T));
    int comparison = comparison_of<T>(cmp);
    return (T)await_bits(call, GSHMEMI_WAITS_FOR_WORD, comparison, word, sizeof(T), comparison,
                         (uint64_t)value);
}

template <class T>
GSHMEMI_INLINE bool is_ready(unsigned call, const T *word, int cmp, T value)
{
    return compares(peek_bits(call, word, sizeof(T)), comparison_of<T>(cmp), (uint64_t)value,
                    sizeof(T));
}

/* The barrier hands the leader's acquire on to the other threads. */
template <class Scope, class T>
GSHMEMI_INLINE void wait_until(unsigned call, const T *word, int cmp, T value)
{
    Scope::sync();
    if (Scope::leads())
        wait_alone(call, word, cmp, value);
    Scope::sync();
}

template <class Scope>
GSHMEMI_INLINE uint64_t wait_for_signal(unsigned call, const uint64_t *word, int cmp,
                                        uint64_t value)
{
    Scope::sync();
    return Scope::share(Scope::leads() ? wait_alone(call, word, cmp, value) : 0);
}

GSHMEMI_INLINE uint64_t fetch_signal(unsigned call, const uint64_t *word)
{
    require_initialized();
    check_range(call, GSHMEMI_ARG_WORD, word, 8);
    poll_failed();
    return peek(call, word);
}

template <class T>
GSHMEMI_INLINE int test(unsigned call, const T *word, int cmp, T value)
{
    require_comparison(call, cmp);
    check_range(call, GSHMEMI_ARG_WORD, word, sizeof(T));
    if (is_ready(call, word, cmp, value))
        return 1;
    poll_failed();
    return 0;
}

GSHMEMI_END

#endif

/* Waiting for and testing a word of this PE. Each look at it is a system-scope acquire. */
#ifndef GSHMEM_DEVICE_WAIT_CUH
#define GSHMEM_DEVICE_WAIT_CUH

#include <gshmem/device/rma/atomic.cuh>

GSHMEMI_BEGIN

GSHMEMI_INLINE uint64_t peek_bits(unsigned call, const void *word, unsigned width)
{
    if (p2p_only || (in_gpu_heap(word, 1) && is_aligned(word, width)))
        return load_acquire(word, width);
    return post_fetch(call, GSHMEMI_OP_LOAD, word, width, 0, 0, state().me);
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

/* Shifted to the top, and with any sign bit flipped, words of all types compare as uint64_t. */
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

/* The crew's leader looks at the word. The others are there to serve the inbox with it. */
template <class Crew>
GSHMEMI_INLINE uint64_t spin_until(wait_note note, const void *word, int comparison, uint64_t value)
{
    for (waiter wait;;) {
        uint64_t seen = Crew::share(Crew::leads() ? peek_bits(note.call(), word, note.width()) : 0);
        if (compares(seen, comparison, value, note.width()))
            return seen;
        if (wait.pause() && Crew::leads())
            report_wait(note, word, seen, value);
    }
}

template <class Crew>
GSHMEMI_OUTLINE uint64_t keep_waiting(wait_note note, const void *word, int comparison,
                                      uint64_t value)
{
    GSHMEMI_KEEP_LIMIT(keep_waiting<Crew>);
    return spin_until<Crew>(note, word, comparison, value);
}

template <class Crew = thread_scope>
GSHMEMI_INLINE uint64_t await_bits(unsigned call, gshmemi_note reason, int subject,
                                   const void *word, unsigned width, int comparison, uint64_t value)
{
    wait_note note(call, reason, width, subject);
    return p2p_only ? spin_until<Crew>(note, word, comparison, value)
                    : keep_waiting<Crew>(note, word, comparison, value);
}

template <class Crew, class T>
GSHMEMI_INLINE T await_word(unsigned call, const T *word, int cmp, T value)
{
    require_comparison(call, cmp);
    if (Crew::leads())
        check_range(call, GSHMEMI_ARG_WORD, word, sizeof(T));
    int comparison = comparison_of<T>(cmp);
    return (T)await_bits<Crew>(call, GSHMEMI_WAITS_FOR_WORD, comparison, word, sizeof(T),
                               comparison, (uint64_t)value);
}

template <class T>
GSHMEMI_INLINE bool is_ready(unsigned call, const T *word, int cmp, T value)
{
    return compares(peek_bits(call, word, sizeof(T)), comparison_of<T>(cmp), (uint64_t)value,
                    sizeof(T));
}

/* A block's first warp waits for it. The barrier hands the acquire on to the other threads. */
template <class Scope, class T>
GSHMEMI_INLINE void wait_until(unsigned call, const T *word, int cmp, T value)
{
    Scope::sync();
    if (Scope::crew_index() == 0)
        await_word<typename Scope::crew>(call, word, cmp, value);
    Scope::sync();
}

template <class Scope>
GSHMEMI_INLINE uint64_t wait_for_signal(unsigned call, const uint64_t *word, int cmp,
                                        uint64_t value)
{
    Scope::sync();
    return Scope::share(
        Scope::crew_index() == 0 ? await_word<typename Scope::crew>(call, word, cmp, value) : 0);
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

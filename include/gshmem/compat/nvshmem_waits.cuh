/* NVSHMEM's waits and tests in kernels. Include nvshmem.h instead.
 *
 * They take a word of any memory that the caller can address, where gshmem's report one that is not
 * symmetric as a mistake. */
#ifndef GSHMEM_COMPAT_NVSHMEM_WAITS_CUH
#define GSHMEM_COMPAT_NVSHMEM_WAITS_CUH

#include "nvshmem_device.cuh"

GSHMEMI_BEGIN
namespace nvshmem
{

/* Acquire: pairs with the release of whoever sets the word. It may be in shared memory. */
template <class T>
GSHMEMI_INLINE T peek_privately(const T *word)
{
    if (__isGlobal(word))
        return (T)load_acquire(word, sizeof(T));
    T seen = *(const volatile T *)word;
    __threadfence_block();
    return seen;
}

/* Notes the indices of up to `most` words that compare true, and returns how many. With `all`, a
 * word that does not ends the search with 0, and otherwise the result is 1. */
template <class T, class Values>
GSHMEMI_INLINE size_t search_privately(unsigned call, const T *words, size_t count, size_t *indices,
                                       size_t most, const int *status, int cmp, Values values,
                                       bool all, bool block)
{
    require_comparison(call, cmp);
    for (waiter wait;;) {
        size_t found = 0, included = 0, i = 0;
        for (; i < count && found < most; i++) {
            if (!includes(status, i))
                continue;
            included++;
            if (compares((uint64_t)peek_privately(&words[i]), comparison_of<T>(cmp),
                         (uint64_t)value_at(call, values, i), sizeof(T))) {
                if (!all)
                    indices[found++] = i;
            } else if (all) {
                break;
            }
        }
        found = all ? i == count : found;
        if (found > 0 || included == 0 || !block)
            return found;
        if (wait.pause())
            report_wait(wait_note(call, GSHMEMI_WAITS_FOR_ANY, sizeof(T), comparison_of<T>(cmp)),
                        words, (uint64_t)peek_privately(words),
                        (uint64_t)value_at(call, values, 0));
    }
}

template <class T, class Values>
GSHMEMI_INLINE int await_all(unsigned call, const T *words, size_t count, const int *status,
                             int cmp, Values values, bool block)
{
    if (!is_private(words, state().me))
        return gshmemi::await_all(call, words, count, status, cmp, values, block);
    return (int)search_privately(call, words, count, nullptr, 1, status, cmp, values, true, block);
}

template <class T, class Values>
GSHMEMI_INLINE size_t await_any(unsigned call, const T *words, size_t count, const int *status,
                                int cmp, Values values, bool block)
{
    if (!is_private(words, state().me))
        return gshmemi::await_any(call, words, count, status, cmp, values, block);
    size_t index = ~(size_t)0;
    search_privately(call, words, count, &index, 1, status, cmp, values, false, block);
    return index;
}

template <class T, class Values>
GSHMEMI_INLINE size_t await_some(unsigned call, const T *words, size_t count, size_t *indices,
                                 const int *status, int cmp, Values values, bool block)
{
    if (!is_private(words, state().me))
        return gshmemi::await_some(call, words, count, indices, status, cmp, values, block);
    return search_privately(call, words, count, indices, count, status, cmp, values, false, block);
}

template <class Scope, class T>
GSHMEMI_INLINE void wait_until(unsigned call, const T *word, int cmp, T value)
{
    if (!is_private(word, state().me))
        return gshmemi::wait_until<Scope>(call, word, cmp, value);
    Scope::sync();
    if (Scope::leads())
        search_privately(call, word, 1, nullptr, 1, nullptr, cmp, value, true, true);
    Scope::sync();
}

template <class T>
GSHMEMI_INLINE int test(unsigned call, const T *word, int cmp, T value)
{
    if (!is_private(word, state().me))
        return gshmemi::test(call, word, cmp, value);
    return (int)search_privately(call, word, 1, nullptr, 1, nullptr, cmp, value, true, false);
}

GSHMEMI_INLINE uint64_t fetch_signal(unsigned call, const uint64_t *word)
{
    return is_private(word, state().me) ? peek_privately(word) : gshmemi::fetch_signal(call, word);
}

template <class Scope>
GSHMEMI_INLINE uint64_t wait_for_signal(unsigned call, const uint64_t *word, int cmp,
                                        uint64_t value)
{
    if (!is_private(word, state().me))
        return gshmemi::wait_for_signal<Scope>(call, word, cmp, value);
    /* The word may change again, and the result must be a value that compared true. */
    uint64_t seen = 0;
    Scope::sync();
    while (Scope::leads() && !compares(seen = peek_privately(word), cmp, value, sizeof seen))
        search_privately(call, word, 1, nullptr, 1, nullptr, cmp, value, true, true);
    return Scope::share(seen);
}

} // namespace nvshmem
GSHMEMI_END

#endif

/* Waiting for (with `block`) and testing all, any or some of an array of words, by one thread.
 * `values` is one value for all, or a pointer to one for each. */
#ifndef GSHMEM_DEVICE_WAIT_SETS_CUH
#define GSHMEM_DEVICE_WAIT_SETS_CUH

#include <gshmem/device/rma/wait.cuh>

GSHMEMI_BEGIN

template <class T>
GSHMEMI_INLINE T value_at(unsigned, T value, size_t)
{
    return value;
}

template <class T>
GSHMEMI_INLINE T value_at(unsigned call, const T *values, size_t index)
{
    require_buffer(call, GSHMEMI_ARG_VALUES, values);
    return values[index];
}

GSHMEMI_INLINE bool includes(const int *status, size_t index)
{
    return !status || status[index] == 0;
}

template <class T, class Values>
GSHMEMI_INLINE int await_all(unsigned call, const T *words, size_t count, const int *status,
                             int cmp, Values values, bool block)
{
    require_length(call, product(count, sizeof(T)));
    for (size_t i = 0; i < count; i++) {
        if (includes(status, i) && block)
            await_word<thread_scope>(call, &words[i], cmp, value_at(call, values, i));
        else if (includes(status, i) && !test(call, &words[i], cmp, value_at(call, values, i)))
            return 0;
    }
    return 1;
}

/* Stores the indices of up to `most` words that compare true, and returns how many. */
template <class T, class Values>
GSHMEMI_INLINE size_t find_ready(unsigned call, const T *words, size_t count, size_t first,
                                 size_t *indices, size_t most, const int *status, int cmp,
                                 Values values, bool block)
{
    require_comparison(call, cmp);
    require_length(call, product(count, sizeof(T)));
    check_range(call, GSHMEMI_ARG_WORD, words, count * sizeof(T));
    for (waiter wait;;) {
        size_t found = 0, lowest = count;
        for (size_t left = count, i = first; left > 0 && found < most; left--) {
            if (includes(status, i)) {
                lowest = min(lowest, i);
                if (is_ready(call, &words[i], cmp, value_at(call, values, i)))
                    indices[found++] = i;
            }
            i = i + 1 < count ? i + 1 : 0;
        }
        if (found > 0 || lowest == count)
            return found;
        if (!block) {
            poll_failed();
            return 0;
        }
        if (wait.pause())
            report_wait(wait_note(call, GSHMEMI_WAITS_FOR_ANY, sizeof(T), comparison_of<T>(cmp)),
                        &words[lowest], (uint64_t)peek(call, &words[lowest]),
                        (uint64_t)value_at(call, values, lowest));
    }
}

template <class T, class Values>
GSHMEMI_INLINE size_t await_any(unsigned call, const T *words, size_t count, const int *status,
                                int cmp, Values values, bool block)
{
    /* Starting at random, repeated calls reach every word that is ready. */
    size_t first = __umul64hi((uint64_t)clock64() * 0x9e3779b97f4a7c15ull, count);
    size_t index = ~(size_t)0;
    find_ready(call, words, count, first, &index, 1, status, cmp, values, block);
    return index;
}

template <class T, class Values>
GSHMEMI_INLINE size_t await_some(unsigned call, const T *words, size_t count, size_t *indices,
                                 const int *status, int cmp, Values values, bool block)
{
    require_buffer(call, GSHMEMI_ARG_INDICES, indices, count);
    return find_ready(call, words, count, 0, indices, count, status, cmp, values, block);
}

GSHMEMI_END

#endif

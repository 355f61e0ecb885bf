/* Small helpers that every layer uses. */
#ifndef GSH_BASE_COMPILER_H
#define GSH_BASE_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(sizeof(long) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "gshmem needs a little-endian LP64 target");

#define GSH_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define GSH_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Instrumenting a fast path's thousands of copies would take a sanitizer minutes. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define GSH_INLINE static inline
#else
#define GSH_INLINE static inline __attribute__((always_inline))
#endif
#define GSH_EXPORT __attribute__((visibility("default")))
/* On a variable's declaration, this saves fast paths a load from the GOT. */
#define GSH_HIDDEN __attribute__((visibility("hidden")))
/* A thread's variable that fast paths read without a call. It puts all of the library's in static
 * TLS, of which dlopen has about 1 KiB to give, so keep them small. */
#define GSH_FAST_TLS _Thread_local __attribute__((tls_model("initial-exec")))
#define GSH_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define GSH_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define GSH_KIB ((size_t)1 << 10)
#define GSH_MIB ((size_t)1 << 20)
#define GSH_GIB ((size_t)1 << 30)
#define GSH_CACHE_LINE 64

static inline size_t gsh_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t gsh_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t gsh_round_up(size_t value, size_t step)
{
    return (value + step - 1) / step * step;
}

/* The product, or SIZE_MAX where it overflows: no range check passes that. */
GSH_INLINE size_t gsh_product(size_t a, size_t b)
{
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

#endif

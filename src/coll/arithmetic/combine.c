#include "coll/arithmetic/combine.h"

#include "base/cpu.h"

#define APPLY_max(a, b) ((a) < (b) ? (b) : (a))
#define APPLY_min(a, b) ((b) < (a) ? (b) : (a))
#define APPLY_sum(a, b) ((a) + (b))
/* Narrow integers would multiply as int, which may overflow. */
#define APPLY_prod(a, b) (_Generic((a), uint16_t : (unsigned)(a), default : (a)) * (b))
#define APPLY_and(a, b) ((a) & (b))
#define APPLY_or(a, b) ((a) | (b))
#define APPLY_xor(a, b) ((a) ^ (b))

/* No element depends on another, so the compiler need not check how the arrays overlap. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Defines a function whose body is compiled for each width of vector. The wider instructions give
 * the same bits, as nothing here is fused or reordered. */
#ifdef __x86_64__
#define VECTORISED(name, parameters, arguments, body)                                              \
    GSH_AVX512 static void name##_avx512 parameters{                                               \
        body} GSH_AVX2 static void name##_avx2 parameters                                          \
    {                                                                                              \
        body                                                                                       \
    }                                                                                              \
    static void name parameters                                                                    \
    {                                                                                              \
        if (count == 1 || gsh_cpu.vector_bytes == 0) {                                             \
            body                                                                                   \
        } else {                                                                                   \
            (gsh_cpu.vector_bytes == 64 ? name##_avx512 : name##_avx2) arguments;                  \
        }                                                                                          \
    }
#else
#define VECTORISED(name, parameters, arguments, body)                                              \
    static void name parameters                                                                    \
    {                                                                                              \
        body                                                                                       \
    }
#endif

#define COMBINE(operation, T)                                                                      \
    typedef T element __attribute__((aligned(1), may_alias));                                      \
    INDEPENDENT for (size_t i = 0; i < count; i++)                                                 \
    {                                                                                              \
        T a = ((const element *)left)[i];                                                          \
        T b = ((const element *)right)[i];                                                         \
        ((element *)out)[i] = (T)APPLY_##operation(a, b);                                          \
    }

#define DEFINE_COMBINE(operation, name, T)                                                         \
    VECTORISED(loop_##operation##_##name,                                                          \
               (void *out, const void *left, const void *right, size_t count),                     \
               (out, left, right, count), COMBINE(operation, T))                                   \
    const struct gsh_operation gsh_operation_##operation##_##name = {                              \
        loop_##operation##_##name, NULL, NULL, GSH_##operation, GSH_##name, NULL, sizeof(T)};

#define DEFINE_WIDENED(operation, name, T)                                                         \
    const struct gsh_operation gsh_operation_##operation##_##name = {loop_##operation##_float,     \
                                                                     gsh_widen_##name,             \
                                                                     gsh_narrow_##name,            \
                                                                     GSH_##operation,              \
                                                                     GSH_##name,                   \
                                                                     NULL,                         \
                                                                     sizeof(T)};

/* A narrow integer divides as int, and an unsigned one by a positive number, so nothing overflows.
 */
#define DIVIDE(T)                                                                                  \
    typedef T element __attribute__((aligned(1), may_alias));                                      \
    for (size_t i = 0; i < count; i++)                                                             \
        ((element *)out)[i] = (T)(((const element *)in)[i] / (__typeof__((T)0 + 0))members);

#define DEFINE_AVERAGE(name, sum, T)                                                               \
    VECTORISED(divide_##name, (void *out, const void *in, size_t count, int members),              \
               (out, in, count, members), DIVIDE(T))                                               \
    const struct gsh_operation gsh_operation_avg_##name = {                                        \
        loop_sum_##sum, NULL, NULL, GSH_avg, GSH_##name, divide_##name, sizeof(T)};

#define DEFINE_WIDENED_AVERAGE(name, T)                                                            \
    const struct gsh_operation gsh_operation_avg_##name = {                                        \
        loop_sum_float, gsh_widen_##name, gsh_narrow_##name, GSH_avg,                              \
        GSH_##name,     divide_float,     sizeof(T)};

GSH_COMBINATIONS(DEFINE_COMBINE)
GSH_AVERAGES(DEFINE_AVERAGE)
DEFINE_WIDENED_AVERAGE(half, uint16_t)
DEFINE_WIDENED_AVERAGE(bfloat16, uint16_t)
DEFINE_WIDENED_AVERAGE(e4m3, uint8_t)
DEFINE_WIDENED_AVERAGE(e5m2, uint8_t)
GSH_WIDENED_COMBINATIONS(DEFINE_WIDENED)

const char *gsh_operation_finish(const struct gsh_operation *operation, int members,
                                 const char *total, size_t count, char *spare, char *stored)
{
    if (operation->divide) {
        char *quotient = operation->narrow ? spare : stored;
        operation->divide(quotient, total, count, members);
        total = quotient;
    }
    if (!operation->narrow)
        return total;
    operation->narrow(stored, total, count);
    return stored;
}

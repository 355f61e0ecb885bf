/* The element-wise operations of reductions, named gsh_operation_<operator>_<representation>. */
#ifndef GSH_COLL_ARITHMETIC_COMBINE_H
#define GSH_COLL_ARITHMETIC_COMBINE_H

#include <limits.h>

#include "base/compiler.h"
#include "base/short_floats.h"
#include "commands.h"

/* `out` may be `in`. */
typedef void gsh_divide(void *out, const void *in, size_t count, int members);

struct gsh_operation {
    /* `out` may be `left` or `right`. The arrays need no alignment. */
    void (*combine)(void *out, const void *left, const void *right, size_t count);
    gsh_convert *widen, *narrow; /* for the types that accumulate in float; else NULL */
    enum gsh_operator op;
    enum gsh_representation representation;
    gsh_divide *divide; /* for an average; else NULL */
    size_t size;        /* of an element as the program has it */
};

/* Turns a wide total of so many members into the stored result, and returns where that is: at
 * `stored`, unless the two are the same. `spare` may be `total`. */
const char *gsh_operation_finish(const struct gsh_operation *operation, int members,
                                 const char *total, size_t count, char *spare, char *stored);

/* X(operator, representation, type). Signed integers wrap, by sharing the unsigned code. */
#define GSH_ORDERED(X, name, T) X(max, name, T) X(min, name, T)
#define GSH_ARITHMETIC(X, name, T) X(sum, name, T) X(prod, name, T)
#define GSH_INTEGERS(X, bits)                                                                      \
    GSH_ORDERED(X, i##bits, int##bits##_t)                                                         \
    GSH_ORDERED(X, u##bits, uint##bits##_t)                                                        \
    GSH_ARITHMETIC(X, w##bits, uint##bits##_t)                                                     \
    X(and, w##bits, uint##bits##_t) X(or, w##bits, uint##bits##_t) X(xor, w##bits, uint##bits##_t)
#define GSH_REALS(X, name, T) GSH_ORDERED(X, name, T) GSH_ARITHMETIC(X, name, T)
#define GSH_COMBINATIONS(X)                                                                        \
    GSH_INTEGERS(X, 8)                                                                             \
    GSH_INTEGERS(X, 16)                                                                            \
    GSH_INTEGERS(X, 32)                                                                            \
    GSH_INTEGERS(X, 64)                                                                            \
    GSH_REALS(X, float, float)                                                                     \
    GSH_REALS(X, double, double)                                                                   \
    GSH_REALS(X, longdouble, long double)                                                          \
    GSH_ARITHMETIC(X, complexf, float _Complex)                                                    \
    GSH_ARITHMETIC(X, complexd, double _Complex)

/* X(operator, representation, type of its bits). They are computed on as floats. */
#define GSH_WIDENED_COMBINATIONS(X)                                                                \
    GSH_REALS(X, half, uint16_t)                                                                   \
    GSH_REALS(X, bfloat16, uint16_t) GSH_REALS(X, e4m3, uint8_t) GSH_REALS(X, e5m2, uint8_t)

/* X(representation, that of the sum, type). */
#define GSH_INTEGER_AVERAGES(X, bits)                                                              \
    X(i##bits, w##bits, int##bits##_t) X(u##bits, w##bits, uint##bits##_t)
#define GSH_AVERAGES(X)                                                                            \
    GSH_INTEGER_AVERAGES(X, 8)                                                                     \
    GSH_INTEGER_AVERAGES(X, 16)                                                                    \
    GSH_INTEGER_AVERAGES(X, 32)                                                                    \
    GSH_INTEGER_AVERAGES(X, 64)                                                                    \
    X(float, float, float) X(double, double, double) X(longdouble, longdouble, long double)

#define GSH_DECLARE_AVERAGE(name, sum, T) GSH_DECLARE_OPERATION(avg, name, T)
#define GSH_DECLARE_OPERATION(op, name, T)                                                         \
    extern GSH_HIDDEN const struct gsh_operation gsh_operation_##op##_##name;
GSH_COMBINATIONS(GSH_DECLARE_OPERATION)
GSH_WIDENED_COMBINATIONS(GSH_DECLARE_OPERATION)
GSH_AVERAGES(GSH_DECLARE_AVERAGE)
GSH_DECLARE_AVERAGE(half, float, float)
GSH_DECLARE_AVERAGE(bfloat16, float, float)
GSH_DECLARE_AVERAGE(e4m3, float, float)
GSH_DECLARE_AVERAGE(e5m2, float, float)
#undef GSH_DECLARE_AVERAGE
#undef GSH_DECLARE_OPERATION

/* Plain char is signed on some machines only. */
#if CHAR_MIN < 0
#define gsh_operation_max_char gsh_operation_max_i8
#define gsh_operation_min_char gsh_operation_min_i8
#define gsh_operation_avg_char gsh_operation_avg_i8
#else
#define gsh_operation_max_char gsh_operation_max_u8
#define gsh_operation_min_char gsh_operation_min_u8
#define gsh_operation_avg_char gsh_operation_avg_u8
#endif

#endif

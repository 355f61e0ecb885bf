/* The arithmetic of reductions, on packs of 16 bytes. The 16-bit floats accumulate in float. */
#ifndef GSHMEM_DEVICE_COLL_ACCUMULATOR_CUH
#define GSHMEM_DEVICE_COLL_ACCUMULATOR_CUH

#include <gshmem/device/arch/multimem.cuh>
#include <gshmem/device/arch/short_floats.cuh>
#include <gshmem/device/coll/packs.cuh>

GSHMEMI_BEGIN

/* `in_switch` is whether multicast has the operation, and `code` its name there. */
#define GSHMEMI_DEFINE_OP(name, expression, has_code, multimem_name)                               \
    struct name {                                                                                  \
        static constexpr bool averages = false, in_switch = has_code;                              \
        static constexpr multimem_op code = multimem_op::multimem_name;                            \
        template <class T>                                                                         \
        static GSHMEMI_INLINE T of(T a, T b)                                                       \
        {                                                                                          \
            return (T)(expression);                                                                \
        }                                                                                          \
    };
GSHMEMI_DEFINE_OP(op_and, (a & b), true, bit_and)
GSHMEMI_DEFINE_OP(op_or, (a | b), true, bit_or)
GSHMEMI_DEFINE_OP(op_xor, (a ^ b), true, bit_xor)
GSHMEMI_DEFINE_OP(op_max, (a < b ? b : a), true, max)
GSHMEMI_DEFINE_OP(op_min, (b < a ? b : a), true, min)
GSHMEMI_DEFINE_OP(op_sum, (a + b), true, add)
GSHMEMI_DEFINE_OP(op_prod, (a * b), false, add)
struct op_avg : op_sum {
    static constexpr bool averages = true, in_switch = false;
};

/* For an integer, the one of 4 or 8 bytes with its sign. */
template <class T>
GSHMEMI_INLINE constexpr multimem_type multimem_type_of(const T *)
{
    return (multimem_type)((sizeof(T) == 8 ? 2 : 0) + ((T)-1 < (T)1));
}
GSHMEMI_INLINE constexpr multimem_type multimem_type_of(const float *)
{
    return multimem_type::f32;
}
GSHMEMI_INLINE constexpr multimem_type multimem_type_of(const double *)
{
    return multimem_type::f64;
}
GSHMEMI_INLINE constexpr multimem_type multimem_type_of(const gshmem_half_t *)
{
    return multimem_type::f16;
}
GSHMEMI_INLINE constexpr multimem_type multimem_type_of(const gshmem_bfloat16_t *)
{
    return multimem_type::bf16;
}

template <class T>
GSHMEMI_INLINE T quotient(T sum, int terms)
{
    return (T)(sum / (decltype(sum + 0))terms);
}

/* Applies a function to the matching elements of two packs. */
template <class T, class Change>
GSHMEMI_INLINE uint4 change_elements(uint4 pack, uint4 other, Change change)
{
    struct elements {
        T all[pack_bytes / sizeof(T)];
    };
    auto mine = reinterpret<elements>(pack), theirs = reinterpret<elements>(other);
#pragma unroll
    for (unsigned i = 0; i < pack_bytes / sizeof(T); i++)
        mine.all[i] = change(mine.all[i], theirs.all[i]);
    pack = reinterpret<uint4>(mine);
    /* Or the compiler would give each narrow element a register of its own. */
    if (sizeof(T) < 4)
        pack = {opaque(pack.x), opaque(pack.y), opaque(pack.z), opaque(pack.w)};
    return pack;
}

/* What an accumulator tells the algorithms about itself. */
template <class T, class Op>
struct reduction {
    static constexpr bool is_narrow = sizeof(typename arithmetic<T>::wide) != sizeof(T);
    /* Whether `add` is short enough to repeat in an unrolled loop. */
    static constexpr bool unrolls = sizeof(T) > 1;
    /* Twice the totals, and a division: such a fold has registers for fewer loads. */
    static constexpr bool is_heavy = is_narrow && Op::averages;

    static GSHMEMI_INLINE unsigned width() { return sizeof(T); }
    static GSHMEMI_INLINE bool averages() { return Op::averages; }
    /* Whether a result is rounded to fewer bits than the totals have. */
    static GSHMEMI_INLINE bool narrows() { return is_narrow; }

    static GSHMEMI_INLINE multimem_type multimem_as()
    {
        return multimem_type_of((const T *)nullptr);
    }
    static GSHMEMI_INLINE multimem_op multimem_by() { return Op::code; }
    static GSHMEMI_INLINE bool has_multimem_form()
    {
        return Op::in_switch && (sizeof(T) >= 4 || is_narrow) &&
               multimem_reduces(multimem_as(), Op::code);
    }
};

/* Zero-initialised, its result is zero. */
template <class T, class Op, bool = reduction<T, Op>::is_narrow>
struct accumulator : reduction<T, Op> {
    uint4 totals;

    GSHMEMI_INLINE void add(uint4 term, bool first)
    {
        totals =
            first ? term : change_elements<T>(totals, term, [](T a, T b) { return Op::of(a, b); });
    }
    GSHMEMI_INLINE void divide(int terms)
    {
        if (Op::averages && terms > 1)
            totals =
                change_elements<T>(totals, totals, [=](T sum, T) { return quotient(sum, terms); });
    }
    GSHMEMI_INLINE uint4 result() const { return totals; }
};

template <class T, class Op>
struct accumulator<T, Op, true> : reduction<T, Op> {
    static constexpr int count = pack_bytes / sizeof(T);
    struct elements {
        T all[count];
    };
    float totals[count];

    GSHMEMI_INLINE void add(uint4 term, bool first)
    {
        auto terms = reinterpret<elements>(term);
#pragma unroll
        for (int i = 0; i < count; i++) {
            float value = arithmetic<T>::widen(terms.all[i]);
            totals[i] = first ? value : Op::of(totals[i], value);
        }
    }
    GSHMEMI_INLINE void divide(int terms)
    {
#pragma unroll
        for (int i = 0; Op::averages && terms > 1 && i < count; i++)
            totals[i] = quotient(totals[i], terms);
    }
    GSHMEMI_INLINE uint4 result() const
    {
        elements narrowed;
#pragma unroll
        for (int i = 0; i < count; i++)
            narrowed.all[i] = arithmetic<T>::narrow(totals[i]);
        return reinterpret<uint4>(narrowed);
    }
};

GSHMEMI_END

#endif

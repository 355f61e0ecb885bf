/* An accumulator whose type and operation are chosen at run time, so that one kernel serves every
 * reduction. The branches are uniform, and memory sets the pace. */
#ifndef GSH_KERNELS_ANY_ACCUMULATOR_CUH
#define GSH_KERNELS_ANY_ACCUMULATOR_CUH

#include <gshmem/device/coll/accumulator.cuh>

#include "grid_callers.cuh"

GSHMEMI_BEGIN

template <class T>
GSHMEMI_INLINE uint4 quotients_as(uint4 sums, int terms)
{
    return change_elements<T>(sums, sums, [=](T sum, T) { return quotient(sum, terms); });
}

GSHMEMI_OUTLINE uint4 quotients(uint4 sums, gsh_representation representation, int terms)
{
    switch (representation) {
    case GSH_i8: return quotients_as<int8_t>(sums, terms);
    case GSH_i16: return quotients_as<int16_t>(sums, terms);
    case GSH_i32: return quotients_as<int32_t>(sums, terms);
    case GSH_i64: return quotients_as<int64_t>(sums, terms);
    case GSH_u8: return quotients_as<uint8_t>(sums, terms);
    case GSH_u16: return quotients_as<uint16_t>(sums, terms);
    case GSH_u32: return quotients_as<uint32_t>(sums, terms);
    case GSH_u64: return quotients_as<uint64_t>(sums, terms);
    case GSH_float: return quotients_as<float>(sums, terms);
    default: return quotients_as<double>(sums, terms);
    }
}

struct any_accumulator {
    static constexpr bool unrolls = false, is_heavy = false;
    uint4 storage[2];

    static GSHMEMI_INLINE unsigned width() { return command().element_bytes; }
    static GSHMEMI_INLINE bool averages() { return command().op == GSH_avg; }
    static GSHMEMI_INLINE bool narrows()
    {
        return command().representation == GSH_half || command().representation == GSH_bfloat16;
    }

    static GSHMEMI_INLINE multimem_type multimem_as()
    {
        switch (command().representation) {
        case GSH_i32: return multimem_type::s32;
        case GSH_i64: return multimem_type::s64;
        case GSH_u32: return multimem_type::u32;
        default: return multimem_type::u64;
        }
    }
    static GSHMEMI_INLINE multimem_op multimem_by()
    {
        switch (command().op) {
        case GSH_and: return multimem_op::bit_and;
        case GSH_or: return multimem_op::bit_or;
        case GSH_xor: return multimem_op::bit_xor;
        case GSH_max: return multimem_op::max;
        default: return multimem_op::min;
        }
    }
    /* The sums that the switch has never come here. */
    static GSHMEMI_INLINE bool has_multimem_form()
    {
        return command().op < GSH_sum && command().representation < GSH_float && width() >= 4;
    }

    template <class T, class Op>
    GSHMEMI_INLINE void add_as(uint4 term, bool first)
    {
        auto typed = reinterpret<accumulator<T, Op>>(storage);
        typed.add(term, first);
        memcpy(storage, &typed, sizeof typed);
    }

    template <class T>
    GSHMEMI_INLINE void add_ordered(uint4 term, bool first)
    {
        command().op == GSH_max ? add_as<T, op_max>(term, first) : add_as<T, op_min>(term, first);
    }

    template <class T>
    GSHMEMI_INLINE void add_number(uint4 term, bool first)
    {
        if (command().op == GSH_sum || command().op == GSH_avg)
            add_as<T, op_sum>(term, first);
        else if (command().op == GSH_prod)
            add_as<T, op_prod>(term, first);
        else
            add_ordered<T>(term, first);
    }

    /* Out of line, since every algorithm would hold a copy of the whole switch. */
    static GSHMEMI_OUTLINE any_accumulator plus(any_accumulator total, uint4 term, bool first)
    {
        total.add_any(term, first);
        return total;
    }

    GSHMEMI_INLINE void add(uint4 term, bool first) { *this = plus(*this, term, first); }

    GSHMEMI_INLINE void add_any(uint4 term, bool first)
    {
        switch (command().op) {
        case GSH_and: return add_as<uint32_t, op_and>(term, first);
        case GSH_or: return add_as<uint32_t, op_or>(term, first);
        case GSH_xor: return add_as<uint32_t, op_xor>(term, first);
        default: break;
        }
        /* Only an order tells a signed integer from an unsigned one. */
        gsh_representation representation = command().representation;
        bool ordered = command().op == GSH_max || command().op == GSH_min;
        switch (ordered || representation >= GSH_u8 ? representation
                                                    : representation + GSH_u8 - GSH_i8) {
        case GSH_i8: return add_ordered<int8_t>(term, first);
        case GSH_i16: return add_ordered<int16_t>(term, first);
        case GSH_i32: return add_ordered<int32_t>(term, first);
        case GSH_i64: return add_ordered<int64_t>(term, first);
        case GSH_u8: return add_number<uint8_t>(term, first);
        case GSH_u16: return add_number<uint16_t>(term, first);
        case GSH_u32: return add_number<uint32_t>(term, first);
        case GSH_u64: return add_number<uint64_t>(term, first);
        case GSH_float: return add_number<float>(term, first);
        case GSH_double: return add_number<double>(term, first);
        case GSH_half: return add_number<gshmem_half_t>(term, first);
        default: return add_number<gshmem_bfloat16_t>(term, first);
        }
    }

    GSHMEMI_INLINE void divide(int terms)
    {
        if (terms == 1)
            return;
        storage[0] = quotients(storage[0], narrows() ? GSH_float : command().representation, terms);
        if (narrows())
            storage[1] = quotients(storage[1], GSH_float, terms);
    }

    template <class T>
    GSHMEMI_INLINE uint4 narrowed() const
    {
        return reinterpret<accumulator<T, op_sum>>(storage).result();
    }

    GSHMEMI_INLINE uint4 result() const
    {
        if (command().representation == GSH_half)
            return narrowed<gshmem_half_t>();
        if (command().representation == GSH_bfloat16)
            return narrowed<gshmem_bfloat16_t>();
        return storage[0];
    }
};

GSHMEMI_END

#endif

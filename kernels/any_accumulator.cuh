/* An accumulator whose type and operation are chosen at run time, so that one kernel serves every
 * reduction. The branches are uniform, and memory sets the pace. */
#ifndef GSH_KERNELS_ANY_ACCUMULATOR_CUH
#define GSH_KERNELS_ANY_ACCUMULATOR_CUH

#include <gshmem/device/coll/accumulator.cuh>

#include "commands.h"

GSHMEMI_BEGIN

template <class T>
GSHMEMI_INLINE pack<uint32_t> quotients_as(const pack<uint32_t> &sums, int terms)
{
    auto typed = reinterpret<pack<T>>(sums);
#pragma unroll
    for (T &element : typed.elements)
        element = quotient(element, terms);
    return reinterpret<pack<uint32_t>>(typed);
}

GSHMEMI_OUTLINE pack<uint32_t> quotients(pack<uint32_t> sums, gsh_representation representation,
                                         int terms)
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
    using element = uint32_t;
    using Pack = pack<element>;
    gsh_operator op;
    gsh_representation representation;
    Pack storage[2];

    static GSHMEMI_INLINE Pack load(const char *address, int bytes)
    {
        return load_bytes(address, bytes);
    }

    static GSHMEMI_INLINE void store(char *address, int bytes, const Pack &part)
    {
        if (((uintptr_t)address | (unsigned)bytes) % 4 == 0)
            store_pack(address, bytes, part);
        else
            store_pack(address, bytes, reinterpret<pack<uint8_t>>(part));
    }

    template <class T, class Op>
    GSHMEMI_INLINE void add_as(const Pack &term, bool first)
    {
        auto typed = reinterpret<accumulator<T, Op>>(storage);
        typed.add(reinterpret<pack<T>>(term), first);
        memcpy(storage, &typed, sizeof typed);
    }

    template <class T>
    GSHMEMI_INLINE void add_ordered(const Pack &term, bool first)
    {
        op == GSH_max ? add_as<T, op_max>(term, first) : add_as<T, op_min>(term, first);
    }

    template <class T>
    GSHMEMI_INLINE void add_number(const Pack &term, bool first)
    {
        if (op == GSH_sum || op == GSH_avg)
            add_as<T, op_sum>(term, first);
        else if (op == GSH_prod)
            add_as<T, op_prod>(term, first);
        else
            add_ordered<T>(term, first);
    }

    GSHMEMI_INLINE void add(const Pack &term, bool first)
    {
        switch (op) {
        case GSH_and: return add_as<uint32_t, op_and>(term, first);
        case GSH_or: return add_as<uint32_t, op_or>(term, first);
        case GSH_xor: return add_as<uint32_t, op_xor>(term, first);
        default: break;
        }
        /* Only an order tells a signed integer from an unsigned one. */
        bool ordered = op == GSH_max || op == GSH_min;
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

    GSHMEMI_INLINE bool narrows() const
    {
        return representation == GSH_half || representation == GSH_bfloat16;
    }

    GSHMEMI_INLINE void divide(int terms)
    {
        if (terms == 1)
            return;
        storage[0] = quotients(storage[0], narrows() ? GSH_float : representation, terms);
        if (narrows())
            storage[1] = quotients(storage[1], GSH_float, terms);
    }

    template <class T>
    GSHMEMI_INLINE Pack narrowed() const
    {
        return reinterpret<Pack>(reinterpret<accumulator<T, op_sum>>(storage).result());
    }

    GSHMEMI_INLINE Pack result() const
    {
        if (representation == GSH_half)
            return narrowed<gshmem_half_t>();
        if (representation == GSH_bfloat16)
            return narrowed<gshmem_bfloat16_t>();
        return reinterpret<Pack>(storage);
    }
};

GSHMEMI_END

#endif

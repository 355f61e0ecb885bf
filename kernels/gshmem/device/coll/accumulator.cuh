/* The arithmetic of reductions, on packs of 16 bytes. The 16-bit floats accumulate in float. */
#ifndef GSHMEM_DEVICE_ACCUMULATOR_CUH
#define GSHMEM_DEVICE_ACCUMULATOR_CUH

#include <gshmem/device/arch/ptx.cuh>

GSHMEMI_BEGIN

#define GSHMEMI_DEFINE_OP(name, expression)                                                        \
    struct name {                                                                                  \
        static constexpr bool averages = false;                                                    \
        template <class T>                                                                         \
        static GSHMEMI_INLINE T of(T a, T b)                                                       \
        {                                                                                          \
            return (T)(expression);                                                                \
        }                                                                                          \
    };
GSHMEMI_DEFINE_OP(op_and, (a & b))
GSHMEMI_DEFINE_OP(op_or, (a | b))
GSHMEMI_DEFINE_OP(op_xor, (a ^ b))
GSHMEMI_DEFINE_OP(op_max, (a < b ? b : a))
GSHMEMI_DEFINE_OP(op_min, (b < a ? b : a))
GSHMEMI_DEFINE_OP(op_sum, (a + b))
GSHMEMI_DEFINE_OP(op_prod, (a * b))
struct op_avg : op_sum {
    static constexpr bool averages = true;
};

template <class T>
struct arithmetic {
    using wide = T;
    static GSHMEMI_INLINE T widen(T value) { return value; }
    static GSHMEMI_INLINE T narrow(T value) { return value; }
};

template <>
struct arithmetic<gshmem_half_t> {
    using wide = float;
    static GSHMEMI_INLINE float widen(gshmem_half_t value)
    {
        float result;
        asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"((uint16_t)to_bits(value)));
        return result;
    }
    static GSHMEMI_INLINE gshmem_half_t narrow(float value)
    {
        uint16_t bits;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return from_bits<gshmem_half_t>(bits);
    }
};

/* By hand, as the instruction needs sm_80. */
template <>
struct arithmetic<gshmem_bfloat16_t> {
    using wide = float;
    static GSHMEMI_INLINE float widen(gshmem_bfloat16_t value)
    {
        return from_bits<float>(to_bits(value) << 16);
    }
    static GSHMEMI_INLINE gshmem_bfloat16_t narrow(float value)
    {
        return from_bits<gshmem_bfloat16_t>(GSHMEMI_ROUND_TO_BFLOAT16((uint32_t)to_bits(value)));
    }
};

template <class T>
GSHMEMI_INLINE T quotient(T sum, int terms)
{
    return (T)(sum / (decltype(sum + 0))terms);
}

constexpr unsigned pack_bytes = 16;

template <class T>
struct alignas(pack_bytes) pack {
    static constexpr int count = pack_bytes / sizeof(T);
    T elements[count];
};

template <class To, class From>
GSHMEMI_INLINE To reinterpret(const From &from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/* The first `bytes` of a pack, which may be more than it has, or negative. */
template <class T>
GSHMEMI_INLINE pack<T> load_pack(const char *address, int bytes)
{
    if (bytes >= (int)pack_bytes && (uintptr_t)address % pack_bytes == 0)
        return *(const pack<T> *)address;
    pack<T> part = {};
#pragma unroll
    for (int i = 0; i < pack<T>::count; i++)
        if (i * (int)sizeof(T) < bytes)
            part.elements[i] = ((const T *)address)[i];
    return part;
}

/* The same for elements of any size. */
GSHMEMI_INLINE pack<uint32_t> load_bytes(const char *address, int bytes)
{
    if (((unsigned)(uintptr_t)address | (unsigned)bytes) % 4 == 0)
        return load_pack<uint32_t>(address, bytes);
    pack<uint32_t> part = {};
#pragma unroll 1
    for (int i = min(bytes, (int)pack_bytes); i-- > 0;) {
#pragma unroll
        for (int word = pack<uint32_t>::count - 1; word > 0; word--)
            part.elements[word] = part.elements[word] << 8 | part.elements[word - 1] >> 24;
        part.elements[0] = part.elements[0] << 8 | (unsigned char)address[i];
    }
    return part;
}

template <class T>
GSHMEMI_INLINE void store_pack(char *address, int bytes, const pack<T> &part)
{
    if (bytes >= (int)pack_bytes && (uintptr_t)address % pack_bytes == 0) {
        *(pack<T> *)address = part;
        return;
    }
#pragma unroll
    for (int i = 0; i < pack<T>::count; i++)
        if (i * (int)sizeof(T) < bytes)
            ((T *)address)[i] = part.elements[i];
}

/* Zero-initialised, its result is zero. */
template <class T, class Op>
struct accumulator {
    using element = T;
    typename arithmetic<T>::wide totals[pack<T>::count];

    static GSHMEMI_INLINE pack<T> load(const char *address, int bytes)
    {
        return load_pack<T>(address, bytes);
    }
    static GSHMEMI_INLINE void store(char *address, int bytes, const pack<T> &part)
    {
        store_pack(address, bytes, part);
    }

    GSHMEMI_INLINE void add(const pack<T> &term, bool first)
    {
#pragma unroll
        for (int i = 0; i < pack<T>::count; i++) {
            auto value = arithmetic<T>::widen(term.elements[i]);
            totals[i] = first ? value : Op::of(totals[i], value);
        }
    }

    GSHMEMI_INLINE void divide(int terms)
    {
#pragma unroll
        for (int i = 0; Op::averages && i < pack<T>::count; i++)
            totals[i] = quotient(totals[i], terms);
    }

    /* Whether a result is rounded to fewer bits than the totals have. */
    GSHMEMI_INLINE bool narrows() const
    {
        return sizeof totals > pack_bytes;
    }

    GSHMEMI_INLINE pack<T> result() const
    {
        pack<T> part;
#pragma unroll
        for (int i = 0; i < pack<T>::count; i++)
            part.elements[i] = arithmetic<T>::narrow(totals[i]);
        return part;
    }
};

GSHMEMI_END

#endif

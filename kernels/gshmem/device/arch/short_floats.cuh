/* The type in which each element is computed on: float for the 16-bit floats. */
#ifndef GSHMEM_DEVICE_ARCH_SHORT_FLOATS_CUH
#define GSHMEM_DEVICE_ARCH_SHORT_FLOATS_CUH

#include <gshmem/abi/collectives.h>
#include <gshmem/device/arch/ptx.cuh>

GSHMEMI_BEGIN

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

template <>
struct arithmetic<gshmem_bfloat16_t> {
    using wide = float;
    static GSHMEMI_INLINE float widen(gshmem_bfloat16_t value)
    {
        return __uint_as_float((unsigned)to_bits(value) << 16);
    }
    static GSHMEMI_INLINE gshmem_bfloat16_t narrow(float value)
    {
        uint16_t bits;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
        bits = (uint16_t)GSHMEMI_ROUND_TO_BFLOAT16(__float_as_uint(value));
#endif
        return from_bits<gshmem_bfloat16_t>(bits);
    }
};

GSHMEMI_END

#endif

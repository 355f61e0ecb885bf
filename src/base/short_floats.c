#include "base/short_floats.h"

#include <stdint.h>

#include <gshmem/abi/team.h>

#include "fp8.h"

typedef uint16_t short_bits __attribute__((aligned(1), may_alias));
typedef uint32_t float_bits __attribute__((may_alias));

union number {
    uint32_t bits;
    float value;
};

#define FLOAT_INFINITY 0x7f800000u
#define EXPONENT_GAP ((127u - 15u) << 23) /* between the two biases */
#define LEAST_NORMAL_HALF (EXPONENT_GAP + (1u << 23))

static uint32_t from_half(uint32_t half)
{
    uint32_t sign = (half & 0x8000) << 16, magnitude = half & 0x7fff;
    if (magnitude >= 0x7c00)
        return sign | FLOAT_INFINITY | magnitude << 13;
    if (magnitude >= 0x0400)
        return sign | ((magnitude << 13) + EXPONENT_GAP);
    return sign | (union number){.value = (float)magnitude * 0x1p-24F}.bits;
}

static uint32_t to_half(uint32_t bits)
{
    uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & 0x7fffffff;
    if (magnitude > FLOAT_INFINITY)
        return 0x7fff;
    if (magnitude >= (union number){.value = 65520.0F}.bits)
        return sign | 0x7c00;
    if (magnitude >= LEAST_NORMAL_HALF)
        return sign | (magnitude - EXPONENT_GAP + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* Next to 0.5 floats lie 2^-24 apart, as subnormal halves do, so the addition rounds. */
    union number sum = {.value = (union number){magnitude}.value + 0.5F};
    return sign | (sum.bits & 0x7ff);
}

void gsh_widen_half(void *out, const void *in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((float_bits *)out)[i] = from_half(((const short_bits *)in)[i]);
}

void gsh_narrow_half(void *out, const void *in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((short_bits *)out)[i] = (uint16_t)to_half(((const float_bits *)in)[i]);
}

void gsh_widen_bfloat16(void *out, const void *in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((float_bits *)out)[i] = (uint32_t)((const short_bits *)in)[i] << 16;
}

void gsh_narrow_bfloat16(void *out, const void *in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((short_bits *)out)[i] = (uint16_t)GSHMEMI_ROUND_TO_BFLOAT16(((const float_bits *)in)[i]);
}

#define DEFINE_FP8(name, format)                                                                   \
    void gsh_widen_##name(void *out, const void *in, size_t count)                                 \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            ((float_bits *)out)[i] = gsh_fp8_widen(format, ((const uint8_t *)in)[i]);              \
    }                                                                                              \
    void gsh_narrow_##name(void *out, const void *in, size_t count)                                \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            ((uint8_t *)out)[i] = gsh_fp8_narrow(format, ((const float_bits *)in)[i]);             \
    }
DEFINE_FP8(e4m3, GSH_FP8_E4M3)
DEFINE_FP8(e5m2, GSH_FP8_E5M2)

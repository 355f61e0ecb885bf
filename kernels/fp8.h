/* The two 8-bit floats of the Open Compute Project, to and from float. Valid as C and CUDA C++, so
 * that the CPU and every GPU give the same bits. E4M3 has no infinity, and one NaN of each sign. */
#ifndef GSH_KERNELS_FP8_H
#define GSH_KERNELS_FP8_H

#include <gshmem/abi/base.h>
#include <gshmem/abi/shapes.h>

/* Each format's value is the number of its mantissa's bits. */
enum gsh_fp8 { GSH_FP8_E5M2 = 2, GSH_FP8_E4M3 = 3 };

union gsh_float_bits {
    uint32_t bits;
    float value;
};

GSHMEMI_SHARED_CODE uint32_t gsh_fp8_largest(enum gsh_fp8 format)
{
    return format == GSH_FP8_E4M3 ? 0x7e : 0x7b;
}

/* The exponent of its least normal number, as a float stores that. */
GSHMEMI_SHARED_CODE uint32_t gsh_fp8_least_exponent(enum gsh_fp8 format)
{
    return format == GSH_FP8_E4M3 ? 127 - 6 : 127 - 14;
}

/* Returns a float's bits. */
GSHMEMI_SHARED_CODE uint32_t gsh_fp8_widen(enum gsh_fp8 format, uint32_t byte)
{
    uint32_t sign = (byte & 0x80) << 24, magnitude = byte & 0x7f;
    uint32_t least = gsh_fp8_least_exponent(format);
    if (magnitude > gsh_fp8_largest(format))
        return sign | (magnitude == 0x7c ? 0x7f800000 : 0x7fc00000);
    if (magnitude >> format != 0)
        return sign | ((magnitude << (23 - format)) + ((least - 1) << 23));
    union gsh_float_bits number = {(least - format) << 23};
    number.value *= (float)magnitude;
    return sign | number.bits;
}

/* To nearest even. What is too large becomes the largest finite number, as in NCCL. */
GSHMEMI_SHARED_CODE uint8_t gsh_fp8_narrow(enum gsh_fp8 format, uint32_t bits)
{
    uint32_t sign = bits >> 24 & 0x80, magnitude = bits & 0x7fffffff;
    uint32_t least = gsh_fp8_least_exponent(format), dropped = 23 - format, rounded;
    if (magnitude > 0x7f800000)
        return 0x7f;
    if (magnitude >= least << 23) {
        rounded = (magnitude - ((least - 1) << 23) + (1u << (dropped - 1)) - 1 +
                   (magnitude >> dropped & 1)) >>
                  dropped;
    } else {
        /* Beside this number floats lie as far apart as the subnormals do, so the sum rounds. */
        union gsh_float_bits large = {(least + dropped) << 23}, sum = {magnitude};
        sum.value += large.value;
        rounded = sum.bits - large.bits;
    }
    return (uint8_t)(sign |
                     (rounded < gsh_fp8_largest(format) ? rounded : gsh_fp8_largest(format)));
}

#endif

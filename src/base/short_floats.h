/* Arrays of 8-bit and 16-bit floats to and from float, rounding to nearest even as a GPU does. */
#ifndef GSH_BASE_SHORT_FLOATS_H
#define GSH_BASE_SHORT_FLOATS_H

#include <stddef.h>

typedef void gsh_convert(void *out, const void *in, size_t count);

gsh_convert gsh_widen_half, gsh_narrow_half, gsh_widen_bfloat16, gsh_narrow_bfloat16;
gsh_convert gsh_widen_e4m3, gsh_narrow_e4m3, gsh_widen_e5m2, gsh_narrow_e5m2;

#endif

/* What the headers in this folder share. They hold all that compiled kernels and the library must
 * agree on, and are valid as C and as CUDA C++. */
#ifndef GSHMEM_ABI_BASE_H
#define GSHMEM_ABI_BASE_H

#include <gshmem/common.h>

#ifdef __cplusplus
#define GSHMEMI_ALIGNED(bytes) alignas(bytes)
#else
#define GSHMEMI_ALIGNED(bytes) __attribute__((aligned(bytes)))
#endif

enum { GSHMEMI_DEVICE_ABI = 4 };

#endif

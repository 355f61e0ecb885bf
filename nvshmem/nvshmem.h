/* This is gshmem, not NVSHMEM: NVSHMEM's API, for programs that link libnvshmem_host. */
#ifndef GSHMEM_NVSHMEM_H
#define GSHMEM_NVSHMEM_H

/* NVSHMEM's kernels count on its header to bring these. */
#if defined(__cplusplus) && !defined(__CUDACC_RTC__)
#include <algorithm>
#include <cstdint>
#include <type_traits>
#if defined(__CUDACC__) && __cplusplus >= 201703L
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda/std/array>
#endif
#endif

#define GSHMEMI_NV_LINKED
#include <gshmem/compat/nvshmemx.h>

/* An internal name, but NVSHMEM's benchmarks report with it. */
#define NVSHMEMI_ERROR_PRINT(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr))

#endif

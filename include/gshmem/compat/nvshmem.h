/* NVSHMEM's API, provided by gshmem. docs/porting-from-nvshmem.md lists the differences.
 *
 * Each host function is a line or two on top of libgshmem, which holds all the state. Through the
 * prefix lib/gshmem/nvshmem they are the symbols of libnvshmem_host. With this folder on the
 * include path instead they are inline, and a program links only gshmem. */
#ifndef GSHMEM_COMPAT_NVSHMEM_H
#define GSHMEM_COMPAT_NVSHMEM_H

/* NVSHMEM's programs count on its header to bring these. */
#ifndef __CUDACC_RTC__
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if __has_include(<cuda_runtime.h>)
#define GSHMEMI_NV_HAVE_CUDA 1
#include <cuda.h>
#include <cuda_runtime.h>
#ifdef __cplusplus
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif
#endif
#endif

#if !defined(GSHMEM_HEADER_WARNINGS) && !defined(__CUDACC_RTC__)
#pragma GCC system_header
#endif
#include <gshmem/hide_macros.h>

/* A linker takes no symbol from a library's dependencies, so libnvshmem_host relays these. */
#if defined(GSHMEMI_NV_LINKED) && !defined(GSHMEM_ABI_MODULE_H)
#define gshmemi_register_module gshmemi_nv_relay_register_module
#define gshmemi_remove_module gshmemi_nv_relay_remove_module
#define gshmemi_check_gpu gshmemi_nv_relay_check_gpu
#define gshmemi_refuse gshmemi_nv_relay_refuse
#endif

#include <gshmem.h>

#include "nvshmem_glue.h"

#if defined(__CUDACC__) && defined(GSHMEMI_NV_LINKED)
#define GSHMEMI_NV_HOST_PASS "gshmem/nvshmem_host_pass_api.h"
#elif defined(GSHMEMI_NV_LINKED)
#define GSHMEMI_NV_HOST_PASS "gshmem/nvshmem_api.h"
#else
#define GSHMEMI_NV_HOST_PASS "gshmem/nvshmem_definitions.h"
#endif

#ifdef __CUDACC__
#include "nvshmem_device.cuh"
#include "nvshmem_waits.cuh"
#endif
#ifdef __CUDA_ARCH__
#include <gshmem/nvshmem_device_api.h>
#else
#include GSHMEMI_NV_HOST_PASS
#endif

#ifdef GSHMEMI_NV_HAVE_CUDA
#include "nvshmem_launch.h"
#endif
/* A program that links libnvshmem_host may load its MPI by dlopen, and link none of its symbols. */
#if defined(MPI_VERSION) && !defined(GSHMEMI_NV_LINKED)
#include "nvshmem_mpi.h"
#endif

#include <gshmem/restore_macros.h>

#endif

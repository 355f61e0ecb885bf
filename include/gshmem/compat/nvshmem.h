/* NVSHMEM's names on top of gshmem.h: put this folder on the include path and link gshmem.
 * Using what gshmem cannot offer is a compile error that says what to use instead.
 * docs/porting-from-nvshmem.md lists the differences. */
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

#include <gshmem.h>
#include <gshmem/nvshmem_api.h>

#include "nvshmem_base.h"
#include "nvshmem_missing.h"
#ifndef __CUDACC_RTC__
#include "nvshmem_cuda.h"
#include "nvshmem_init_attr.h"
#endif
#include "nvshmem_teams.h"

#define nvshmem_my_pe gshmem_my_pe
#define nvshmem_n_pes gshmem_n_pes
#define nvshmem_ptr gshmem_ptr
#define nvshmem_global_exit gshmem_global_exit

GSHMEMI_NV_ANYWHERE void nvshmem_info_get_version(int *major, int *minor)
{
    *major = NVSHMEM_MAJOR_VERSION;
    *minor = NVSHMEM_MINOR_VERSION;
}

GSHMEMI_NV_ANYWHERE void nvshmem_info_get_name(char *name)
{
    for (size_t i = 0; i < sizeof NVSHMEM_VENDOR_STRING; i++)
        name[i] = NVSHMEM_VENDOR_STRING[i];
}

GSHMEMI_NV_ANYWHERE void nvshmemx_vendor_get_version_info(int *major, int *minor, int *patch)
{
    *major = NVSHMEM_VENDOR_MAJOR_VERSION;
    *minor = NVSHMEM_VENDOR_MINOR_VERSION;
    *patch = NVSHMEM_VENDOR_PATCH_VERSION;
}

GSHMEMI_NV_ANYWHERE void nvshmemx_signal_op(uint64_t *sig_addr, uint64_t signal, int sig_op, int pe)
{
    if (sig_op == NVSHMEM_SIGNAL_SET)
        gshmem_signal_set(sig_addr, signal, pe);
    else if (sig_op == NVSHMEM_SIGNAL_ADD)
        gshmem_signal_add(sig_addr, signal, pe);
    else /* the library reports the operation */
        gshmem_putmem_signal(sig_addr, sig_addr, 0, sig_addr, signal, sig_op, pe);
}

#define nvshmemx_signal_op_on_stream(...)                                                          \
    gshmemi_nv_require(gshmem_putmem_signal_on_stream(NULL, NULL, 0, __VA_ARGS__))

#include <gshmem/restore_macros.h>

#endif

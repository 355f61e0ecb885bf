/* OpenSHMEM spelled gshmem_*, with a symmetric heap on the GPU.
 *
 * gshmem_init attaches a GPU and gshmem_malloc allocates on it; in a job without GPUs they use
 * host memory. Every routine takes any symmetric address: a global, the host heap or the GPU heap.
 *
 * Under nvcc, kernels make the same calls. With no suffix one thread calls. With _warp or _block
 * every thread of that group calls with the same arguments, and the group is synchronised on
 * entry and on return. Neither -rdc nor a device library is needed.
 *
 * With _on_stream the host enqueues the call, and returns 0 or a GSHMEM_ERR_ status at once.
 *
 * On the host this header is plain C and needs no CUDA header. */
#ifndef GSHMEM_H
#define GSHMEM_H

/* Each entry header sets the program's warning options and macros aside, until its end. */
#if !defined(GSHMEM_HEADER_WARNINGS) && !defined(__CUDACC_RTC__)
#pragma GCC system_header
#endif
#include <gshmem/hide_macros.h>

#include <gshmem/common.h>

/* Under --default-stream per-thread, stream 0 means cudaStreamPerThread. */
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM) && !defined(__CUDACC_RTC__)
static inline struct CUstream_st *gshmemi_per_thread(struct CUstream_st *stream)
{
    return stream ? stream : (struct CUstream_st *)2;
}
#endif

#ifdef __CUDACC__
#include <gshmem/cuda_api.h>
#else
#include <gshmem/gshmem_api.h>
#endif

#include <gshmem/restore_macros.h>

#endif

/* Types and constants shared by shmem.h and gshmem.h. Include one of those instead.
 * Every value here is ABI. */
#ifndef GSHMEM_COMMON_H
#define GSHMEM_COMMON_H

#ifdef __CUDACC_RTC__
/* NVRTC has no C library. */
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;
typedef unsigned long uintptr_t;
#else
#include <stddef.h>
#include <stdint.h>
#endif

#include <gshmem/version.h>

/* The version of the standard. */
#define GSHMEM_MAJOR_VERSION 1
#define GSHMEM_MINOR_VERSION 6
#define GSHMEM_MAX_NAME_LEN 256
#define GSHMEM_VENDOR_STRING "gshmem " GSHMEM_RELEASE

#define GSHMEM_THREAD_SINGLE 0
#define GSHMEM_THREAD_FUNNELED 1
#define GSHMEM_THREAD_SERIALIZED 2
#define GSHMEM_THREAD_MULTIPLE 3

/* Comparisons and signal operations share no value, so that swapping them is caught. */
#define GSHMEM_CMP_EQ 1
#define GSHMEM_CMP_NE 2
#define GSHMEM_CMP_GT 3
#define GSHMEM_CMP_GE 4
#define GSHMEM_CMP_LT 5
#define GSHMEM_CMP_LE 6
#define GSHMEM_SIGNAL_SET 9
#define GSHMEM_SIGNAL_ADD 10

#define GSHMEM_MALLOC_ATOMICS_REMOTE 1L
#define GSHMEM_MALLOC_SIGNAL_REMOTE 2L

/* One pSync of this size serves any collective on any number of PEs. pWrk is never touched. */
#define GSHMEM_SYNC_VALUE 0L
#define GSHMEM_SYNC_SIZE 64
#define GSHMEM_BARRIER_SYNC_SIZE GSHMEM_SYNC_SIZE
#define GSHMEM_BCAST_SYNC_SIZE GSHMEM_SYNC_SIZE
#define GSHMEM_REDUCE_SYNC_SIZE GSHMEM_SYNC_SIZE
#define GSHMEM_COLLECT_SYNC_SIZE GSHMEM_SYNC_SIZE
#define GSHMEM_ALLTOALL_SYNC_SIZE GSHMEM_SYNC_SIZE
#define GSHMEM_ALLTOALLS_SYNC_SIZE GSHMEM_SYNC_SIZE
#define GSHMEM_REDUCE_MIN_WRKDATA_SIZE 16

/* Handles are indices dressed as pointers: they mean the same on the host and in kernels. */
typedef struct gshmem_team_handle *gshmem_team_t;
typedef struct gshmem_ctx_handle *gshmem_ctx_t;
#if defined(__cplusplus) && __cplusplus >= 201103L /* for programs that forbid C's casts */
#define GSHMEM_TEAM_INVALID (static_cast<gshmem_team_t>(nullptr))
#define GSHMEM_TEAM_WORLD (reinterpret_cast<gshmem_team_t>(1))
#define GSHMEM_TEAM_SHARED (reinterpret_cast<gshmem_team_t>(2))
#define GSHMEM_TEAM_NODE (reinterpret_cast<gshmem_team_t>(3))
#define GSHMEM_TEAM_RAIL (reinterpret_cast<gshmem_team_t>(4))
#define GSHMEM_CTX_INVALID (static_cast<gshmem_ctx_t>(nullptr))
#define GSHMEM_CTX_DEFAULT (reinterpret_cast<gshmem_ctx_t>(1))
#else
#define GSHMEM_TEAM_INVALID ((gshmem_team_t)0)
#define GSHMEM_TEAM_WORLD ((gshmem_team_t)1)
#define GSHMEM_TEAM_SHARED ((gshmem_team_t)2)
#define GSHMEM_TEAM_NODE ((gshmem_team_t)3) /* the PEs of this machine, mapped or not */
#define GSHMEM_TEAM_RAIL ((gshmem_team_t)4) /* those with this PE's rank on their machines */
#define GSHMEM_CTX_INVALID ((gshmem_ctx_t)0)
#define GSHMEM_CTX_DEFAULT ((gshmem_ctx_t)1)
#endif

typedef struct {
    int num_contexts;
} gshmem_team_config_t;
#define GSHMEM_TEAM_NUM_CONTEXTS 1L

#define GSHMEM_CTX_SERIALIZED 1L
#define GSHMEM_CTX_PRIVATE 2L
#define GSHMEM_CTX_NOSTORE 4L

typedef struct {
    size_t total_ops;
} gshmem_ctx_session_config_t;
#define GSHMEM_CTX_SESSION_BATCH 1L
#define GSHMEM_CTX_SESSION_TOTAL_OPS 1L

/* Statuses. gshmem_strerror describes them. */
#define GSHMEM_SUCCESS 0
#define GSHMEM_ERR_INVALID 1
#define GSHMEM_ERR_NOT_INITIALIZED 2
#define GSHMEM_ERR_NO_MEMORY 3
#define GSHMEM_ERR_GPU 4
#define GSHMEM_ERR_TIMEOUT 5
#define GSHMEM_ERR_START 6
#define GSHMEM_ERR_ABORTED 7
#define GSHMEM_ERR_INTERRUPTED 8
#define GSHMEM_IN_PROGRESS 9

/* Returns whether the wait that calls it is to give up. */
typedef int (*gshmem_interrupt_check_t)(void);

/* A call that is under way. */
typedef struct gshmem_req_handle *gshmem_req_t;
#ifdef __cplusplus
#define GSHMEM_REQ_INVALID (gshmem_req_t())
#else
#define GSHMEM_REQ_INVALID ((gshmem_req_t)0)
#endif

/* One send or receive of an exchange. A send's buffer is only read. */
typedef struct {
    void *buffer;
    size_t bytes;
    int pe;
} gshmem_message_t;

/* Element types and operations, for the reductions that take them as arguments. The two share no
 * value. */
#define GSHMEM_INT8 1
#define GSHMEM_INT16 2
#define GSHMEM_INT32 3
#define GSHMEM_INT64 4
#define GSHMEM_UINT8 5
#define GSHMEM_UINT16 6
#define GSHMEM_UINT32 7
#define GSHMEM_UINT64 8
#define GSHMEM_FLOAT 9
#define GSHMEM_DOUBLE 10
#define GSHMEM_HALF 11
#define GSHMEM_BFLOAT16 12
#define GSHMEM_FP8_E4M3 13
#define GSHMEM_FP8_E5M2 14
#define GSHMEM_AND 101
#define GSHMEM_OR 102
#define GSHMEM_XOR 103
#define GSHMEM_MAX 104
#define GSHMEM_MIN 105
#define GSHMEM_SUM 106
#define GSHMEM_PROD 107
#define GSHMEM_AVG 108

/* Plain bytes that name a job without a launcher, and hold its secret. */
typedef struct {
    char bytes[128];
} gshmem_unique_id_t;

/* Gives every rank each rank's `bytes` from `mine`, in `all` in rank order. Returns 0 on success.
 */
typedef int (*gshmem_allgather_t)(const void *mine, void *all, size_t bytes, void *argument);

/* complex.h stays out, since its macro I breaks programs that use that name. */
#ifndef __CUDACC_RTC__
__extension__ typedef float _Complex gshmem_complexf_t;
__extension__ typedef double _Complex gshmem_complexd_t;
#endif

/* CUDA's types in CUDA files, but under NVRTC only if their headers came first. Else their bits. */
#if defined(__CUDACC__) && !defined(__CUDACC_RTC__) && !defined(GSHMEMI_LIBRARY)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif
#ifdef __CUDA_FP16_TYPES_EXIST__
typedef __half gshmem_half_t;
#else
typedef struct {
    uint16_t bits;
} gshmem_half_t;
#endif
#ifdef __CUDA_BF16_TYPES_EXIST__
typedef __nv_bfloat16 gshmem_bfloat16_t;
#else
typedef struct {
    uint16_t bits;
} gshmem_bfloat16_t;
#endif

/* What cudaStream_t, CUstream and CUmodule point to. */
struct CUstream_st;
struct CUmod_st;

#define GSHMEMI_NORETURN __attribute__((__noreturn__))

#if !defined(__cplusplus) && defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L
#define GSHMEMI_HAVE_GENERIC 1
#define GSHMEMI_FIRST(first, ...) (first)
#define GSHMEMI_SECOND(first, second, ...) (second)
#define GSHMEMI_IF_CTX(yes, no, ...)                                                               \
    _Generic(GSHMEMI_FIRST(__VA_ARGS__, 0), gshmem_ctx_t : (yes), default : (no))
/* The element that a generic call's first pointer names; a context or a team may come before. */
#define GSHMEMI_ELEMENT(...)                                                                       \
    *_Generic(GSHMEMI_FIRST(__VA_ARGS__, 0), gshmem_ctx_t                                          \
              : GSHMEMI_SECOND(__VA_ARGS__, 0, 0), gshmem_team_t                                   \
              : GSHMEMI_SECOND(__VA_ARGS__, 0, 0), default                                         \
              : GSHMEMI_FIRST(__VA_ARGS__, 0))
#define GSHMEMI_IF_TEAM(yes, no, ...)                                                              \
    _Generic(GSHMEMI_FIRST(__VA_ARGS__, 0), gshmem_team_t : (yes), default : (no))
#endif

#endif

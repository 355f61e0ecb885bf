/* What NVSHMEM's functions are made of, beside gshmem's public ones. Include nvshmem.h instead.
 * Compiled programs call these, so they are part of the ABI. */
#ifndef GSHMEM_COMPAT_NVSHMEM_GLUE_H
#define GSHMEM_COMPAT_NVSHMEM_GLUE_H

#include <gshmem.h>

#include "nvshmem_types.h"

#ifdef __CUDACC__
#define GSHMEMI_NV_HELPER static __forceinline__ GSHMEMI_ANYWHERE
#define GSHMEMI_NV_ANYWHERE GSHMEMI_ANYWHERE
#else
#define GSHMEMI_NV_HELPER static inline
#define GSHMEMI_NV_ANYWHERE
#endif

/* How nvshmem_definitions.h defines a function, unless libnvshmem_host is being built. */
#if !defined(GSHMEMI_NV_DEFINE) && defined(__cplusplus)
#define GSHMEMI_NV_DEFINE __attribute__((visibility("hidden"))) inline
#elif !defined(GSHMEMI_NV_DEFINE)
#define GSHMEMI_NV_DEFINE static inline
#endif

/* gshmem's handle is an index, and above it how often that index has been used. NVSHMEM's integer
 * has the same in fewer bits, less one, so that the world is 0. */
enum { GSHMEMI_NV_HANDLE_INDICES = 1 << 24, GSHMEMI_NV_INDICES = 1 << 10 };

GSHMEMI_NV_HELPER gshmem_team_t gshmemi_nv_handle(nvshmem_team_t team)
{
    uintptr_t packed = (uint32_t)team + 1;
    return (gshmem_team_t)(packed / GSHMEMI_NV_INDICES * GSHMEMI_NV_HANDLE_INDICES +
                           packed % GSHMEMI_NV_INDICES);
}

/* A number that is no comparison stays none, so the call reports it. */
GSHMEMI_NV_HELPER int gshmemi_nv_comparison(int cmp)
{
    return cmp == NVSHMEM_CMP_LE   ? GSHMEM_CMP_LE
           : cmp == NVSHMEM_CMP_GE ? GSHMEM_CMP_GE
           : (unsigned)cmp < 7     ? cmp + 1
                                   : cmp;
}

GSHMEMI_NV_HELPER int gshmemi_nv_status(int status)
{
    return status == GSHMEM_SUCCESS         ? NVSHMEMX_SUCCESS
           : status == GSHMEM_ERR_INVALID   ? NVSHMEMX_ERROR_INVALID_VALUE
           : status == GSHMEM_ERR_NO_MEMORY ? NVSHMEMX_ERROR_OUT_OF_MEMORY
                                            : NVSHMEMX_ERROR_INTERNAL;
}

GSHMEMI_NV_HELPER const char *gshmemi_nv_status_name(int status)
{
#define GSHMEMI_NV_NAMED(value)                                                                    \
    case value: return #value;
    switch (status) {
        GSHMEMI_NV_NAMED(NVSHMEMX_SUCCESS)
        GSHMEMI_NV_NAMED(NVSHMEMX_ERROR_INVALID_VALUE)
        GSHMEMI_NV_NAMED(NVSHMEMX_ERROR_OUT_OF_MEMORY)
        GSHMEMI_NV_NAMED(NVSHMEMX_ERROR_NOT_SUPPORTED)
        GSHMEMI_NV_NAMED(NVSHMEMX_ERROR_SYMMETRY)
        GSHMEMI_NV_NAMED(NVSHMEMX_ERROR_GPU_NOT_SELECTED)
        GSHMEMI_NV_NAMED(NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED)
        GSHMEMI_NV_NAMED(NVSHMEMX_ERROR_INTERNAL)
    default: return "an unknown status";
    }
#undef GSHMEMI_NV_NAMED
}

GSHMEMI_NV_HELPER void gshmemi_nv_give_version(int *major, int *minor)
{
    *major = NVSHMEM_MAJOR_VERSION;
    *minor = NVSHMEM_MINOR_VERSION;
}

GSHMEMI_NV_HELPER void gshmemi_nv_give_release(int *major, int *minor, int *patch)
{
    *major = NVSHMEM_VENDOR_MAJOR_VERSION;
    *minor = NVSHMEM_VENDOR_MINOR_VERSION;
    *patch = NVSHMEM_VENDOR_PATCH_VERSION;
}

GSHMEMI_NV_HELPER void gshmemi_nv_give_name(char *name)
{
    for (size_t i = 0; i < sizeof NVSHMEM_VENDOR_STRING; i++)
        name[i] = (NVSHMEM_VENDOR_STRING)[i];
}

/* gshmem takes none of it, but programs lay out their own shared memory by NVSHMEM's amounts. */
GSHMEMI_NV_HELPER int gshmemi_nv_shared_bytes(nvshmemx_smem_amount_t amount)
{
    return amount == NVSHMEMX_SMEM_BARRIERS_ONLY ? 1152
           : amount == NVSHMEMX_SMEM_MINIMUM     ? 32 << 10
                                                 : 64 << 10;
}

GSHMEMI_NV_HELPER int gshmemi_nv_are_hints(uint32_t hints)
{
    return hints <= NVSHMEMX_REGION_HINT_BATCH_RMA;
}

#ifndef __CUDACC_RTC__
/* How to use a communicator, from a program that has compiled mpi.h. Both return a status. */
struct gshmemi_nv_mpi {
    int (*ranks)(const char *call, void *comm, int *rank, int *size);
    gshmem_allgather_t allgather;
};

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif
/* Those that return an int give one of NVSHMEM's statuses. The first ends the job for a failure of
 * gshmem's, as NVSHMEM's programs do not look at most statuses. */
int gshmemi_nv_checked(int status);

int gshmemi_nv_init_thread(const char *call, int requested, int *provided);
int gshmemi_nv_init_attr(const char *call, unsigned flags, nvshmemx_init_attr_t *attr,
                         const struct gshmemi_nv_mpi *mpi);
int gshmemi_nv_init_status(void);
int gshmemi_nv_make_id(const char *call, nvshmemx_uniqueid_t *id);
int gshmemi_nv_set_id(const char *call, int rank, int size, const nvshmemx_uniqueid_t *id,
                      nvshmemx_init_attr_t *attr);
int gshmemi_nv_set_comm(const char *call, void *mpi_comm, nvshmemx_init_attr_t *attr);
/* Collective the first time after init. */
void gshmemi_nv_attach_gpu(const char *call);

int gshmemi_nv_split_strided(const char *call, nvshmem_team_t parent, int start, int stride,
                             int size, const nvshmem_team_config_t *config, long mask,
                             nvshmem_team_t *team);
int gshmemi_nv_split_2d(const char *call, nvshmem_team_t parent, int xrange,
                        const nvshmem_team_config_t *x_config, long x_mask, nvshmem_team_t *x_team,
                        const nvshmem_team_config_t *y_config, long y_mask, nvshmem_team_t *y_team);
int gshmemi_nv_make_team_id(const char *call, nvshmemx_team_uniqueid_t *id);
int gshmemi_nv_team_init(const char *call, nvshmem_team_t *team,
                         const nvshmem_team_config_t *config, long mask, int size, int rank);
void gshmemi_nv_get_config(const char *call, nvshmem_team_t team, nvshmem_team_config_t *config);

/* If `remote`, which is one of the two sides, is this PE's own and not symmetric, these copy and
 * return 1. The first takes host or GPU memory. */
int gshmemi_nv_copy_privately(const void *remote, void *dest, const void *source, size_t count,
                              size_t size, int pe);
int gshmemi_nv_enqueue_privately(const char *call, const void *remote, void *dest,
                                 const void *source, size_t count, size_t size, int pe,
                                 struct CUstream_st *stream);
void gshmemi_nv_await_stream(const char *call, struct CUstream_st *stream);

void *gshmemi_nv_align(const char *call, size_t alignment, size_t bytes);
void *gshmemi_nv_calloc(const char *call, size_t count, size_t size);
void *gshmemi_nv_adopt(const char *call, void *buffer, size_t bytes, void *preferred, int flags);
int gshmemi_nv_pin(const char *call, void *buffer, size_t bytes);
/* NULL stands for all. */
int gshmemi_nv_unpin(const char *call, void *buffer);
int gshmemi_nv_init_library(const char *call, struct CUlib_st *library);

int gshmemi_nv_make_queue_pairs(const char *call, int count, nvshmemx_qp_handle_t **handles);
int gshmemi_nv_start_region(const char *call, nvshmemx_region_handle_t *handle,
                            const nvshmemx_region_attrs_t *attrs);
int gshmemi_nv_stop_region(const char *call, nvshmemx_region_handle_t handle);
int gshmemi_nv_region_has(const char *call, uint32_t hints, int *active);
#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
#endif

#endif

/* NVSHMEM's teams, whose handles are integers, and its barriers. Include nvshmem.h instead. */
#ifndef GSHMEM_COMPAT_NVSHMEM_TEAMS_H
#define GSHMEM_COMPAT_NVSHMEM_TEAMS_H

#include "nvshmem_base.h"
#ifndef __CUDACC_RTC__
#include "nvshmem_init.h"
#endif

typedef int32_t nvshmem_team_t;
typedef nvshmem_team_t nvshmemx_team_t;
enum {
    NVSHMEM_TEAM_INVALID = -1,
    NVSHMEM_TEAM_WORLD = 0,
    NVSHMEM_TEAM_SHARED = 1,
    NVSHMEMX_TEAM_NODE = NVSHMEM_TEAM_SHARED
};

typedef gshmem_team_config_t nvshmem_team_config_t;
/* clang-format off */
#define NVSHMEM_TEAM_CONFIG_INITIALIZER {0}
/* clang-format on */
#define NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS GSHMEM_TEAM_NUM_CONTEXTS

/* gshmem's handle is an index, and above it how often that index has been used. An integer has the
 * same in fewer bits, less one, so that the world is 0 as in NVSHMEM. */
enum { GSHMEMI_NV_HANDLE_INDICES = 1 << 24, GSHMEMI_NV_INDICES = 1 << 10 };
#ifdef __CUDACC__
static_assert(GSHMEMI_NV_HANDLE_INDICES == 1 << GSHMEMI_TEAM_INDEX_BITS, "a handle's layout");
#endif

GSHMEMI_NV_ANYWHERE gshmem_team_t gshmemi_nv_handle(nvshmem_team_t team)
{
    uintptr_t packed = (uint32_t)team + 1;
    return (gshmem_team_t)(packed / GSHMEMI_NV_INDICES * GSHMEMI_NV_HANDLE_INDICES +
                           packed % GSHMEMI_NV_INDICES);
}

GSHMEMI_NV_ANYWHERE int nvshmem_team_my_pe(nvshmem_team_t team)
{
    return gshmem_team_my_pe(gshmemi_nv_handle(team));
}

GSHMEMI_NV_ANYWHERE int nvshmem_team_n_pes(nvshmem_team_t team)
{
    return gshmem_team_n_pes(gshmemi_nv_handle(team));
}

GSHMEMI_NV_ANYWHERE int nvshmem_team_translate_pe(nvshmem_team_t from, int pe, nvshmem_team_t to)
{
    return gshmem_team_translate_pe(gshmemi_nv_handle(from), pe, gshmemi_nv_handle(to));
}

GSHMEMI_NV_ANYWHERE void *nvshmemx_mc_ptr(nvshmem_team_t team, const void *address)
{
    return gshmem_multicast_ptr(gshmemi_nv_handle(team), address);
}

#define nvshmem_sync nvshmem_team_sync

GSHMEMI_NV_ANYWHERE int nvshmem_barrier(nvshmem_team_t team)
{
    gshmem_quiet();
    return gshmemi_nv_checked(gshmem_team_sync(gshmemi_nv_handle(team)));
}

GSHMEMI_NV_ANYWHERE void nvshmem_barrier_all(void)
{
#ifndef __CUDA_ARCH__
    gshmemi_nv_attach();
#endif
    gshmem_barrier_all();
}

GSHMEMI_NV_ANYWHERE void nvshmem_sync_all(void)
{
#ifndef __CUDA_ARCH__
    gshmemi_nv_attach();
#endif
    gshmem_sync_all();
}

#ifdef __CUDACC__
static __forceinline__ __device__ int nvshmemx_barrier_warp(nvshmem_team_t team)
{
    gshmem_quiet_warp();
    return gshmem_team_sync_warp(gshmemi_nv_handle(team));
}

static __forceinline__ __device__ int nvshmemx_barrier_block(nvshmem_team_t team)
{
    gshmem_quiet_block();
    return gshmem_team_sync_block(gshmemi_nv_handle(team));
}
#endif

#ifndef __CUDACC_RTC__
static inline void nvshmemx_barrier_all_on_stream(struct CUstream_st *stream)
{
    gshmemi_nv_attach();
    gshmemi_nv_require(gshmem_barrier_all_on_stream(stream));
}

static inline void nvshmemx_sync_all_on_stream(struct CUstream_st *stream)
{
    gshmemi_nv_attach();
    gshmemi_nv_require(gshmem_sync_all_on_stream(stream));
}

static inline int nvshmemx_barrier_on_stream(nvshmem_team_t team, struct CUstream_st *stream)
{
    gshmemi_nv_require(gshmem_quiet_on_stream(stream));
    return gshmemi_nv_checked(gshmem_team_sync_on_stream(gshmemi_nv_handle(team), stream));
}

static inline void gshmemi_nv_give_team(const char *call, gshmem_team_t handle,
                                        nvshmem_team_t *team)
{
    if (!team)
        GSHMEMI_NV_FAIL(call, "%s", "the pointer for the new team is NULL");
    uintptr_t index = (uintptr_t)handle % GSHMEMI_NV_HANDLE_INDICES;
    uintptr_t packed = (uintptr_t)handle / GSHMEMI_NV_HANDLE_INDICES * GSHMEMI_NV_INDICES + index;
    if (index >= GSHMEMI_NV_INDICES || packed > INT32_MAX)
        GSHMEMI_NV_FAIL(call, "%s", "too many teams for 32-bit handles; use the gshmem_team calls");
    *team = (nvshmem_team_t)packed - 1;
}

static inline int nvshmem_team_split_strided(nvshmem_team_t parent, int start, int stride, int size,
                                             const nvshmem_team_config_t *config, long mask,
                                             nvshmem_team_t *team)
{
    gshmem_team_t handle;
    int status = gshmem_team_split_strided(gshmemi_nv_handle(parent), start, stride, size, config,
                                           mask, &handle);
    gshmemi_nv_give_team(__func__, handle, team);
    return gshmemi_nv_status(status);
}

static inline int nvshmem_team_split_2d(nvshmem_team_t parent, int xrange,
                                        const nvshmem_team_config_t *x_config, long x_mask,
                                        nvshmem_team_t *x_team,
                                        const nvshmem_team_config_t *y_config, long y_mask,
                                        nvshmem_team_t *y_team)
{
    gshmem_team_t x, y;
    int status = gshmem_team_split_2d(gshmemi_nv_handle(parent), xrange, x_config, x_mask, &x,
                                      y_config, y_mask, &y);
    gshmemi_nv_give_team(__func__, x, x_team);
    gshmemi_nv_give_team(__func__, y, y_team);
    return gshmemi_nv_status(status);
}

static inline void nvshmem_team_get_config(nvshmem_team_t team, nvshmem_team_config_t *config)
{
    if (team != NVSHMEM_TEAM_INVALID)
        gshmemi_nv_require(
            gshmem_team_get_config(gshmemi_nv_handle(team), GSHMEM_TEAM_NUM_CONTEXTS, config));
}

static inline void nvshmem_team_destroy(nvshmem_team_t team)
{
    gshmem_team_destroy(gshmemi_nv_handle(team));
}
#endif

#endif

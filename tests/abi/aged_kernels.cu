/* The oldest headers hold only the routines that this file named when they were frozen, so it can
 * call no others. The build defines AGED_KERNELS. */
#include "aged.h"

enum { THREADS = 64 };

static __global__ void run_collective(aged_collective which, gshmem_team_t team, long *dest,
                                      const long *source, size_t count, long *psync)
{
    int size = gshmem_team_n_pes(team);
    if (which == AGED_BARRIER || which == AGED_SET_BARRIER) {
        int next = (gshmem_team_my_pe(team) + 1) % size;
        gshmem_long_put_nbi_block(dest, source, count,
                                  gshmem_team_translate_pe(team, next, GSHMEM_TEAM_WORLD));
    }
    switch (which) {
    case AGED_BARRIER: gshmem_barrier_all_block(); break;
    case AGED_SET_BARRIER: gshmem_barrier_block(0, 0, size, psync); break;
    case AGED_BROADCAST: gshmem_long_broadcast_block(team, dest, source, count, size - 1); break;
    case AGED_FCOLLECT: gshmem_long_fcollect_block(team, dest, source, count); break;
    case AGED_ALLTOALL: gshmem_long_alltoall_block(team, dest, source, count); break;
    case AGED_REDUCE: gshmem_long_sum_reduce_block(team, dest, source, count); break;
    case AGED_WARP_REDUCE:
        if (threadIdx.x < 32)
            gshmem_long_sum_reduce_warp(team, dest, source, count);
    }
}

static __global__ void run_pass_on(long *dest, const long *source, size_t count, uint64_t *signal,
                                   long *counts, long *lock)
{
    int next = (gshmem_my_pe() + 1) % gshmem_n_pes();
    gshmem_long_put_signal_block(dest, source, count, signal, 1, GSHMEM_SIGNAL_ADD, next);
    if (threadIdx.x != 0)
        return;
    gshmem_signal_wait_until(signal, GSHMEM_CMP_EQ, 1);
    gshmem_long_atomic_fetch_add(&counts[0], 1, 0);
    gshmem_set_lock(lock);
    gshmem_long_p(&counts[1], gshmem_long_g(&counts[1], 0) + 1, 0);
    gshmem_clear_lock(lock);
    gshmem_quiet();
}

static __global__ void run_put_to_nobody(long *dest)
{
    gshmem_long_put_warp(dest, dest, 1, gshmem_n_pes());
}

static int collective(aged_collective which, gshmem_team_t team, long *dest, const long *source,
                      size_t count, long *psync)
{
    run_collective<<<1, THREADS>>>(which, team, dest, source, count, psync);
    return cudaDeviceSynchronize();
}

static int pass_on(long *dest, const long *source, size_t count, uint64_t *signal, long *counts,
                   long *lock)
{
    run_pass_on<<<1, THREADS>>>(dest, source, count, signal, counts, lock);
    return cudaDeviceSynchronize();
}

static int put_to_nobody(long *dest)
{
    run_put_to_nobody<<<1, 32>>>(dest);
    return cudaDeviceSynchronize();
}

const aged_kernels AGED_KERNELS = {GSHMEM_RELEASE, collective, pass_on, put_to_nobody};

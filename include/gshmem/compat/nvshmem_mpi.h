/* With mpi.h at hand, init takes a communicator of any MPI. Without, the library has to know the
 * MPI's ABI. Include nvshmem.h instead. */
#ifndef GSHMEM_COMPAT_NVSHMEM_MPI_H
#define GSHMEM_COMPAT_NVSHMEM_MPI_H

#include <gshmem/with_mpi.h>

#include "nvshmem_glue.h"

static inline int gshmemi_nv_mpi_ranks(const char *call, void *comm, int *rank, int *size)
{
    return gshmemi_mpi_ranks(call, *(MPI_Comm *)comm, rank, size);
}

static inline int gshmemi_nv_init_with_mpi(unsigned flags, nvshmemx_init_attr_t *attr)
{
    const struct gshmemi_nv_mpi mpi = {gshmemi_nv_mpi_ranks, gshmemi_mpi_allgather};
    return gshmemi_nv_init_attr("nvshmemx_init_attr", flags, attr, &mpi);
}

#define nvshmemx_init_attr gshmemi_nv_init_with_mpi
#define nvshmemx_hostlib_init_attr gshmemi_nv_init_with_mpi

#endif

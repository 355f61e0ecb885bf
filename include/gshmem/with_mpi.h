/* Starts gshmem on an MPI communicator. It is all in this header, so it works with any MPI. */
#ifndef GSHMEM_WITH_MPI_H
#define GSHMEM_WITH_MPI_H

#include <mpi.h>
#include <stdio.h>

#ifndef GSHMEM_HEADER_WARNINGS
#pragma GCC system_header
#endif
#include <gshmem/hide_macros.h>

#include <gshmem.h>

static inline int gshmemi_mpi_allgather(const void *mine, void *all, size_t bytes, void *comm)
{
    return MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, *(MPI_Comm *)comm);
}

static inline int gshmemi_mpi_ranks(const char *call, MPI_Comm comm, int *rank, int *size)
{
    int initialized = 0, finalized = 0, inter = 0;
    const char *mistake = NULL;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    if (!initialized || finalized)
        mistake = "MPI is not running; call this between MPI_Init and MPI_Finalize";
    else if (comm == MPI_COMM_NULL)
        mistake = "the communicator is MPI_COMM_NULL; only its members make this call";
    else if (MPI_Comm_test_inter(comm, &inter) != MPI_SUCCESS || inter ||
             MPI_Comm_rank(comm, rank) != MPI_SUCCESS || MPI_Comm_size(comm, size) != MPI_SUCCESS)
        mistake = "the communicator is not an intracommunicator; use MPI_Intercomm_merge";
    if (mistake)
        (void)fprintf(stderr, "gshmem: %s: %s\n", call, mistake);
    return mistake ? GSHMEM_ERR_INVALID : GSHMEM_SUCCESS;
}

/* Collective over the communicator, whose ranks become the PEs. As gshmem_init, but returns a
 * status. The communicator is not used after the call. */
static inline int gshmem_init_with_mpi_comm(MPI_Comm comm)
{
    int rank = 0, size = 0, status = gshmemi_mpi_ranks(__func__, comm, &rank, &size);
    return status ? status : gshmem_init_with_allgather(rank, size, gshmemi_mpi_allgather, &comm);
}

#include <gshmem/restore_macros.h>

#endif

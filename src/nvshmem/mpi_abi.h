/* Using the MPI that a program has loaded, without its header. Nearly all have the ABI of Open MPI
 * or of MPICH. A communicator is passed by its address. */
#ifndef GSH_NVSHMEM_MPI_ABI_H
#define GSH_NVSHMEM_MPI_ABI_H

#include <gshmem/compat/nvshmem_glue.h>

/* Ends the job if there is none, or its ABI is unknown. */
const struct gshmemi_nv_mpi *gsh_mpi_of_process(const char *call);

/* MPI_COMM_WORLD, or NULL unless such an MPI has been initialised. */
void *gsh_mpi_running_world(void);

#endif

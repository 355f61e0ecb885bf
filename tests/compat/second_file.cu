/* A program may include the headers in any number of files, so they define nothing twice. */
#include <nvshmem.h>
#include <nvshmemx.h>

int team_size_in_second_file(nvshmem_team_t team)
{
    return nvshmem_team_n_pes(team);
}

#ifdef __NVCC__
/* Kokkos declares this function with types of its own, so the headers must not declare it. */
extern "C" __device__ void __assertfail(const void *, const void *, unsigned, const void *, size_t);
#endif

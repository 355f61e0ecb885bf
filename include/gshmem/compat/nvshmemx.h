/* NVSHMEM's extensions. As in NVSHMEM, nvshmem.h declares all of them but the tile calls. */
#include "nvshmem.h"

#if defined(__CUDACC__) && __cplusplus >= 201703L && __has_include(<cuda/std/tuple>)
#include "nvshmem_tile.cuh"
#endif

/* What the routines of gshmem.h call in kernels. Programs include that, not this.
 *
 * Where this GPU has the other PE's heap mapped, an operation is loads and stores. Everything else
 * goes through a FIFO to the host, which also checks it. All of it has internal linkage, because
 * each translation unit has its own copy of the state. */
#ifndef GSHMEM_DEVICE_DEVICE_CUH
#define GSHMEM_DEVICE_DEVICE_CUH

#include <gshmem/device/coll/collectives.cuh>
#include <gshmem/device/coll/reduce.cuh>
#include <gshmem/device/rma/lock.cuh>
#include <gshmem/device/rma/short_atomic.cuh>
#include <gshmem/device/rma/wait_sets.cuh>

#ifndef __CUDACC_RTC__
#include <gshmem/device/module.cuh>
#include <gshmem/launch.h>
#endif

#endif

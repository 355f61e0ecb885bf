/* libnvshmem_device.a. The device code is all in headers, so it has only the collective launch. */
#define GSHMEMI_NV_LINKED
#define GSHMEMI_NV_DEFINE_LAUNCH __attribute__((visibility("default")))

#include <gshmem/compat/nvshmem.h>

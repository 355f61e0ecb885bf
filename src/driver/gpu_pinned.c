/* Pinned memory, which the library's threads poll. cudaDeviceReset would unmap CUDA's own under
 * them, so we register pages of ours, and live to report the reset. They are shared pages, which
 * fork never moves. Where kernels would see those at another address, CUDA's have to do. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "driver/cuda_driver.h"

static bool can_register(void)
{
    int can;
    GSH_CUDA_MUST(cuDeviceGetAttribute, &can,
                  CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, gsh_cuda_device);
    return can;
}

const char *gsh_cuda_pin_in_place(void *memory, size_t bytes)
{
    IN_CONTEXT;
    if (!can_register())
        return "this GPU would see the memory at another address; use cudaMallocHost";
    return GSH_CUDA_TRY(cuMemHostRegister, memory, bytes,
                        CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
}

const char *gsh_cuda_unpin_in_place(void *memory)
{
    IN_CONTEXT;
    return GSH_CUDA_TRY(cuMemHostUnregister, memory);
}

void *gsh_cuda_pin(size_t bytes)
{
    IN_CONTEXT;
    if (!can_register()) {
        void *memory;
        GSH_CUDA_MUST(cuMemHostAlloc, &memory, bytes,
                      CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
        return memset(memory, 0, bytes);
    }
    size_t page = (size_t)getpagesize(); /* the first one holds the mapping's length */
    char *pages =
        mmap(NULL, page + bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        gsh_error_fatal(NULL, "cannot map %zu bytes to pin: %s", bytes, strerror(errno));
    *(size_t *)pages = page + bytes;
    GSH_CUDA_MUST(cuMemHostRegister, pages + page, gsh_round_up(bytes, page),
                  CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    return pages + page;
}

void gsh_cuda_unpin(void *memory)
{
    IN_CONTEXT;
    if (!can_register()) {
        GSH_CUDA_MUST(cuMemFreeHost, memory);
        return;
    }
    GSH_CUDA_MUST(cuMemHostUnregister, memory);
    char *pages = (char *)memory - getpagesize();
    munmap(pages, *(size_t *)pages);
}

/* NVSHMEM's allocators. They align even the smallest block, which programs rely on. */
#include <gshmem/compat/nvshmem_glue.h>

#include "runtime/memory.h"

enum { LEAST_ALIGNMENT = 512 };

void *gshmemi_nv_align(const char *call, size_t alignment, size_t bytes)
{
    gshmemi_nv_attach_gpu(call);
    bool is_less = alignment > 0 && LEAST_ALIGNMENT % alignment == 0;
    return gsh_memory_align(call, true, is_less ? LEAST_ALIGNMENT : alignment, bytes);
}

void *gshmemi_nv_calloc(const char *call, size_t count, size_t size)
{
    gshmemi_nv_attach_gpu(call);
    return gsh_memory_allocate(call, true, gsh_product(count, size), LEAST_ALIGNMENT, true);
}

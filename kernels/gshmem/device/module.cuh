/* Tells the host library of this translation unit's state, so that no -rdc is needed. */
#ifndef GSHMEM_DEVICE_MODULE_CUH
#define GSHMEM_DEVICE_MODULE_CUH

#include <gshmem/device/state.cuh>

GSHMEMI_BEGIN

/* A static object, as a constructor function would run before nvcc has registered the module. */
struct module_registration {
    static void *locate()
    {
        void *address = nullptr;
        if (cudaGetSymbolAddress(&address, gshmemi_module_state) == cudaSuccess)
            return address;
        cudaGetLastError(); /* the failure is not the program's */
        return nullptr;
    }
    module_registration() noexcept
    {
        const gshmemi_module info = GSHMEMI_THIS_MODULE;
        gshmemi_register_module(&info, locate);
    }
    ~module_registration() { gshmemi_remove_module(locate); }
} registration;

GSHMEMI_END

#endif

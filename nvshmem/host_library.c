/* libnvshmem_host: NVSHMEM's host functions as symbols, and the few of libgshmem's that its
 * headers call. */
#include <stdarg.h>
#include <stdio.h>

#define GSHMEMI_NV_DEFINE __attribute__((visibility("default")))

#include <gshmem/abi/module.h>
#include <gshmem/compat/nvshmem_glue.h>
#include <gshmem/nvshmem_definitions.h>

GSHMEMI_NV_DEFINE void gshmemi_nv_relay_register_module(const struct gshmemi_module *module,
                                                        void *(*locate)(void))
{
    gshmemi_register_module(module, locate);
}

GSHMEMI_NV_DEFINE void gshmemi_nv_relay_remove_module(void *(*locate)(void))
{
    gshmemi_remove_module(locate);
}

GSHMEMI_NV_DEFINE int gshmemi_nv_relay_check_gpu(const char *call)
{
    return gshmemi_check_gpu(call);
}

GSHMEMI_NV_DEFINE int gshmemi_nv_relay_refuse(int status, const char *call, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return gshmemi_refuse(status, call, "%s", text);
}

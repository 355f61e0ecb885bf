/* How a module makes itself known to the library. */
#ifndef GSHMEM_ABI_MODULE_H
#define GSHMEM_ABI_MODULE_H

#include <gshmem/abi/state.h>

#ifndef __CUDACC_RTC__
/* What the host side of the device headers calls. */
#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif
/* `locate` returns the device address of a module's state, or NULL if it is not loaded yet. */
void gshmemi_add_module(int abi, void *(*locate)(void), int p2p_only, int checking);
void gshmemi_remove_module(void *(*locate)(void));
/* Both print why a call fails, and return its status. */
int gshmemi_check_gpu(const char *call);
int gshmemi_refuse(int status, const char *call, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
#endif

#endif

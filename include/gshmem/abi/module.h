/* How a module makes itself known to the library. A module is what a CUDA compiler makes of one
 * file, or under -rdc of all that are linked together. */
#ifndef GSHMEM_ABI_MODULE_H
#define GSHMEM_ABI_MODULE_H

#include <gshmem/abi/features.h>
#include <gshmem/abi/state.h>

enum gshmemi_module_flag {
    GSHMEMI_MODULE_P2P_ONLY = 1,
    GSHMEMI_MODULE_CHECKS = 2,
    GSHMEMI_MODULE_RELOCATABLE = 4 /* it may be linked with other files; see device/symbols.cuh */
};

/* What a module was compiled for. These four fields begin it in every later ABI too. */
struct gshmemi_module {
    uint32_t bytes; /* of this struct */
    uint32_t abi, features, flags;
};

enum { GSHMEMI_STATE_ROOM = 512 };

/* A module's copy of the state. Its size is fixed, so a newer library can fill it, and a module
 * reads the part that it knows. */
union gshmemi_state_copy {
    struct gshmemi_state state;
    char room[GSHMEMI_STATE_ROOM];
};

#ifndef __CUDACC_RTC__
/* What the host side of the device headers calls. */
#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif
/* `locate` returns the device address of the module's state, or NULL if it is not loaded yet.
 * Registering runs in a static constructor, so a refusal comes from a later call. */
void gshmemi_register_module(const struct gshmemi_module *module, void *(*locate)(void));
void gshmemi_remove_module(void *(*locate)(void));
/* How modules of ABI 3 and older register. It remains so that they load, and can be refused. */
void gshmemi_add_module(int abi, void *(*locate)(void), int p2p_only, int checking);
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

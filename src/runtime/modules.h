/* Each CUDA translation unit has its own copy of the device state, which spares programs -rdc.
 * It registers a function that finds the copy, and the library keeps all copies current. */
#ifndef GSH_RUNTIME_MODULES_H
#define GSH_RUNTIME_MODULES_H

#include <gshmem/abi/module.h>

/* NULL clears the copies. */
void gsh_modules_set_state(const struct gshmemi_state *state);

/* Tries the copies that could not be found yet: under -rdc, a library's last object loads them. */
void gsh_modules_retry(void);

/* Fills the copy in a module that the program loaded itself. Returns a status. */
int gsh_modules_init(const char *call, struct CUmod_st *module);

#endif

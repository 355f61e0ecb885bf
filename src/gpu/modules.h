/* Each CUDA module has its own copy of the device state, which spares programs -rdc. It registers
 * what it was compiled for and a function that finds the copy, and the library keeps all copies
 * current. A module that cannot be served keeps a zeroed copy, so its kernels fail. */
#ifndef GSH_GPU_MODULES_H
#define GSH_GPU_MODULES_H

#include <stdbool.h>

#include <gshmem/abi/module.h>

/* NULL clears the copies. Ends the job if a registered module cannot be served. */
void gsh_modules_set_state(const char *call, const struct gshmemi_state *state);

/* Ends the job likewise. Also tries the copies that could not be found yet: under -rdc, a library's
 * last object loads them. */
void gsh_modules_retry(const char *call);

/* Whether the program holds CUDA code that includes gshmem's headers. */
bool gsh_modules_exist(void);

/* Fills the copy in a module that the program loaded itself. Returns a status. */
int gsh_modules_init(const char *call, struct CUmod_st *module);

#endif

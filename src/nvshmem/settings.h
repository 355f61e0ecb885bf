/* NVSHMEM's environment variables, which count only in a job that starts through its names. */
#ifndef GSH_NVSHMEM_SETTINGS_H
#define GSH_NVSHMEM_SETTINGS_H

#include "base/compiler.h"

/* Before init: has them stand in for those of gshmem's settings that are unset. */
void gsh_nvshmem_use_settings(void);

bool gsh_nvshmem_bootstraps_by_mpi(void);

/* After init: PE 0 lists those that have no effect, once. */
void gsh_nvshmem_warn_of_settings(void);

#endif

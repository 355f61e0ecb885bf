/* PMIx, loaded only under a launcher, so that other jobs run where it is not installed. */
#ifndef GSH_BOOTSTRAP_PMIX_LIBRARY_H
#define GSH_BOOTSTRAP_PMIX_LIBRARY_H

#include <pmix.h>

#include "base/compiler.h"

#define GSH_PMIX_FUNCTIONS(X)                                                                      \
    X(PMIx_Init)                                                                                   \
    X(PMIx_Finalize)                                                                               \
    X(PMIx_Abort)                                                                                  \
    X(PMIx_Error_string)                                                                           \
    X(PMIx_Register_event_handler)                                                                 \
    X(PMIx_Put)                                                                                    \
    X(PMIx_Commit)                                                                                 \
    X(PMIx_Fence_nb)                                                                               \
    X(PMIx_Get)                                                                                    \
    X(PMIx_Get_nb)

extern GSH_HIDDEN struct gsh_pmix {
#define GSH_PMIX_POINTER(name) __typeof__(name) *(name);
    GSH_PMIX_FUNCTIONS(GSH_PMIX_POINTER)
#undef GSH_PMIX_POINTER
} gsh_pmix;

/* A failure ends the process. */
void gsh_pmix_load(const char *call);

#endif

/* Takes the PEs through the steps of heap/multicast.h, with an agreement after each. Multicast is
 * optional: if opening fails on any PE, all go on without it, and if binding new memory fails, all
 * keep it for the memory bound so far. */
#ifndef GSH_RUNTIME_MULTICAST_H
#define GSH_RUNTIME_MULTICAST_H

#include "heap/multicast.h"

/* Both are collective over the job. Kernels may rely on the record after the next sync. */

/* Once the GPU heap has its first chunk, in which `record` lies. */
void gsh_multicast_open(const char *call, struct gshmemi_multicast *record);
/* For each new chunk. One that fills a hole inside the view has to be bound, since kernels take the
 * whole view for bound. If that fails this returns false, with `*why` as gsh_agree_on_success. */
bool gsh_multicast_extend(const char *call, struct gsh_range chunk, const char **why);

/* Before the heap closes. Not collective. */
void gsh_multicast_stop(void);

#endif

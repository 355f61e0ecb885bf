/* Takes the PEs through the steps of heap/multicast.h. Multicast is never needed, so where a step
 * fails on any PE of the job, all go on without: with no view, or with one that ends early. */
#ifndef GSH_RUNTIME_MULTICAST_H
#define GSH_RUNTIME_MULTICAST_H

#include "heap/multicast.h"

/* Both are collective over the job. Kernels may rely on the record after the next sync. */

/* Once the GPU heap has its first chunk, in which `record` lies. */
void gsh_multicast_open(const char *call, struct gshmemi_multicast *record);
/* After each growth of the GPU heap. */
void gsh_multicast_extend(const char *call);

/* Before the heap closes. Not collective. */
void gsh_multicast_shut(void);

#endif

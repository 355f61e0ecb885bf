/* The GPU's stage, through which long collectives on any buffer pass. A PE has one, for all teams,
 * so these calls run in the order in which they were enqueued. No member writes to it before this
 * PE has begun the same call. */
#ifndef GSH_COLL_ANY_STREAM_H
#define GSH_COLL_ANY_STREAM_H

#include "base/compiler.h"

/* How much of the GPU heap it takes. */
size_t gsh_gpu_stage_bytes(void);
void gsh_gpu_stage_open(char *memory);
void gsh_gpu_stage_close(void);

#endif

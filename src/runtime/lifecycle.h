/* Init and finalize, which are counted and may be repeated. The first init:
 *   1. Joins the job through the bootstrap.
 *   2. Maps the host heap and the globals of the PEs on this node.
 *   3. Starts the progress thread, and UCX if some PE is not mapped.
 *   4. Makes the predefined teams, and compares the PEs' memory.
 * Steps 2 and 3 each cost at most one bootstrap allgather; from step 4 on, our transports serve. */
#ifndef GSH_RUNTIME_LIFECYCLE_H
#define GSH_RUNTIME_LIFECYCLE_H

#include <gshmem/common.h>

#include "base/compiler.h"

void gsh_runtime_init(const char *call, bool attach_gpu);
int gsh_runtime_init_thread(const char *call, bool attach_gpu, int requested, int *provided);
/* For start_pes, which is not counted. */
void gsh_runtime_init_once(const char *call);

/* Without a launcher. The inits are exported for the NVSHMEM headers, which attach the GPU later.
 */
int gsh_runtime_make_id(const char *call, gshmem_unique_id_t *id);
GSH_EXPORT int gshmemi_init_with_id(const char *call, int attach_gpu, const gshmem_unique_id_t *id,
                                    int rank, int size);
GSH_EXPORT int gshmemi_init_with_allgather(const char *call, int attach_gpu, int rank, int size,
                                           gshmem_allgather_t allgather, void *argument);

void gsh_runtime_finalize(const char *call);

void gsh_runtime_return_errors(gshmem_interrupt_check_t check);
void gsh_runtime_abort(const char *call);

#endif

/* Multi-node NVLink. GPUs of one *clique* map each other's memory across nodes, by fabric handles,
 * which unlike descriptors are plain bytes. These are collective over the job. */
#ifndef GSH_RUNTIME_FABRIC_H
#define GSH_RUNTIME_FABRIC_H

#include "driver/gpu.h"

/* Returns, for each PE, whether it is on another node and in this one's clique; to be freed. NULL
 * if no PE of the job is in a clique. */
bool *gsh_fabric_find_peers(const char *call);

/* Returns each PE's handle, to be freed; or NULL if the above did. */
struct gsh_fabric_handle *gsh_fabric_exchange(const char *call,
                                              const struct gsh_fabric_handle *own);

#endif

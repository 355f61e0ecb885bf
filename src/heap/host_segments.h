/* The segments in host memory. A node shares one sparse memfd with a slot for each PE's heap and
 * control segment, and another for the globals, so two descriptors map any number of peers. */
#ifndef GSH_HEAP_HOST_SEGMENTS_H
#define GSH_HEAP_HOST_SEGMENTS_H

#include "heap/node.h"

/* Collective over the job, and opens the node. Peers' globals are not mapped yet. */
void gsh_host_segments_open(const char *call, const struct gsh_job *job);

/* Maps them. Call after a barrier. `same_layout` says whether all PEs have the same fingerprint. */
void gsh_host_segments_view_globals(bool same_layout);
uint64_t gsh_host_segments_globals_fingerprint(void);

/* Touching a sparse file without free memory kills the process, so growth asks first. Returns
 * NULL, or why the heaps on this machine cannot have `bytes` each. */
const char *gsh_host_segments_check_room(size_t bytes);

void gsh_host_segments_close(void);

#endif

/* The segments in host memory. A node shares one sparse memfd, with a slot for each PE's heap and
 * control segment, so one descriptor and one mapping reach any number of peers.
 *
 * The mapping starts out inaccessible, and each PE opens a range in all slots when it comes into
 * use. mlockall commits whatever is accessible, which would otherwise be the machine's memory.
 * A core dump likewise commits what it writes, so it gets only this PE's allocated blocks. */
#ifndef GSH_HEAP_HOST_SEGMENTS_H
#define GSH_HEAP_HOST_SEGMENTS_H

#include "heap/node.h"

/* Collective over the job. It opens the node, and the globals' segments too. */
void gsh_host_segments_open(const char *call, const struct gsh_job *job);

/* Makes the first `bytes` of the node's heaps accessible. Returns NULL, or why the heaps on this
 * machine cannot have that much each: touching a sparse file without free memory kills a process.
 */
const char *gsh_host_segments_grow_heap(size_t bytes);

/* Says where the heap's last allocated block now ends. */
void gsh_host_segments_set_heap_top(size_t top);

/* Makes a range of the node's control segments accessible. Call it before any PE may use this PE's
 * range. The start, with the mailbox and the predefined teams, always is. Any thread may call. */
void gsh_host_segments_use_control(size_t offset, size_t bytes);

void gsh_host_segments_close(void);

#endif

/* The segments of the globals, and their views of the node's other PEs.
 *
 * Each PE has a file of its own, since its globals moved before it knew any peer. So:
 *   1. Each reserves addresses for all views, and publishes whether it has a file and that room.
 *   2. After a barrier, those that have both pass their files round, and map each other's.
 * The others map nobody. So either every member of a group maps all the others' globals or none
 * does, and collectives can choose an algorithm without asking. */
#ifndef GSH_HEAP_GLOBALS_SEGMENTS_H
#define GSH_HEAP_GLOBALS_SEGMENTS_H

/* Step 1. The control segment is open. */
void gsh_globals_segments_open(void);

/* Step 2, collective over the node. With gsh_symmetric.globals_differ, it empties the segments
 * instead, so that every access to a global is refused. */
void gsh_globals_segments_map_peers(const char *call);

/* NULL, or why the node's other PEs cannot map this PE's globals. */
const char *gsh_globals_segments_why_private(void);

void gsh_globals_segments_close(void);

#endif

/* The collectives of the host and of streams, for any mix of host and GPU memory. None writes to a
 * PE before that PE has called, and calls on one team or pSync may follow each other at once. They
 * return 0, or the status of a mistake that they have printed; they then did nothing. A reduction
 * gives every PE the same bits, and so does every run with the same team, placement and count. */
#ifndef GSH_COLL_COLL_H
#define GSH_COLL_COLL_H

#include "coll/call.h"
#include "gpu/launch.h"

/* The function of each row in the table of shapes: gsh_coll_broadcast, and so on. */
#define GSH_DECLARE_COLLECTIVE(pattern, collective, family, title, traits)                         \
    enum { GSH_PATTERN_##collective = GSHMEMI_##pattern };                                         \
    int gsh_coll_##collective(GSH_CALL_PARAMETERS);
GSHMEMI_SHAPES(GSH_DECLARE_COLLECTIVE)
#undef GSH_DECLARE_COLLECTIVE
#define GSH_PATTERN(name) ((enum gshmemi_pattern)GSH_PATTERN_##name)

/* Returns GSHMEM_ERR_TIMEOUT silently; the team's next sync then goes on with this one. */
int gsh_coll_sync_timed(const char *name, struct gsh_group *team, double seconds);

int gsh_coll_enqueue(struct gsh_stream_call stream, struct gsh_call call);
/* Its first check, and its last step. `on_gpu_memory` says that LL can reach the buffers. */
int gsh_coll_check_stream(struct gsh_stream_call stream, const struct gsh_call *call,
                          struct gsh_stream_id *id);
int gsh_coll_launch(struct gsh_stream_call stream, struct gsh_stream_id id,
                    const struct gsh_call *call, bool on_gpu_memory);

/* For the API's tables. The last argument initialises the gsh_extra. */
#define GSH_COLL(collective, name, group, dest, source, count, ...)                                \
    gsh_coll_##collective(name, group, dest, source, count, (union gsh_extra){__VA_ARGS__})
#define GSH_COLL_ON_STREAM(stream, collective, name, group, dest, source, count, ...)              \
    gsh_coll_enqueue(stream, gsh_call_of(GSH_PATTERN(collective), name, group, dest, source,       \
                                         count, (union gsh_extra){__VA_ARGS__}))

#endif

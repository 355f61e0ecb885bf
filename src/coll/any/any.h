/* Collectives on any buffer. No PE reaches another's, so each may pass memory of any kind:
 *   - A short call takes the family's eager algorithm, or on a stream LL, which use slots.
 *   - In a flat group, a long one is pipelined through the team's stage (flat.c).
 *   - Otherwise it is cut into pieces, each of which is copied into symmetric memory, passes
 *     through the ordinary collective there, and is copied out (pieces.h).
 *
 * They return 0, or the status of a mistake that they have printed. */
#ifndef GSH_COLL_ANY_ANY_H
#define GSH_COLL_ANY_ANY_H

#include "coll/coll.h"

/* An alltoallv's arrays. The first of each pair is for dest, and the second for source. */
struct gsh_blocks {
    const size_t *counts[2], *offsets[2];
};

struct gsh_any {
    struct gsh_call call;
    int status; /* of a mistake that has been found already */
    bool has_blocks;
    struct gsh_blocks blocks;
};

#define GSH_ANY(collective, name, group, dest, source, bytes, ...)                                 \
    ((struct gsh_any){.call = gsh_call_of(GSH_PATTERN(collective), name, group, dest, source,      \
                                          bytes, (union gsh_extra){__VA_ARGS__})})

struct gsh_any gsh_any_reduction(enum gshmemi_pattern pattern, const char *name,
                                 struct gsh_group *group, void *dest, const void *source,
                                 size_t count, int type, int op);
struct gsh_any gsh_any_alltoallv(const char *name, struct gsh_group *group, void *dest,
                                 const void *source, size_t size, struct gsh_blocks blocks);

int gsh_any_run(struct gsh_any any);
int gsh_any_start(struct gsh_any any, gshmem_req_t *request);
int gsh_any_enqueue(struct gsh_stream_call stream, struct gsh_any any);

/* The rest is for this folder. */

int gsh_any_check(const struct gsh_any *any);
int gsh_any_check_on_host(const struct gsh_any *any);

/* A receiver's count that differs from its sender's, in bytes. */
struct gsh_mismatch {
    size_t expected, sent;
    int member;
};

/* For a call that has passed the checks, in a claimed group. */
struct gsh_mismatch gsh_any_execute(const struct gsh_any *any);
int gsh_any_conclude(const char *name, struct gsh_mismatch mismatch);

void gsh_any_reduce_flat(const struct gsh_call *call);
void gsh_any_move_flat(const struct gsh_call *call);

/* The bytes that an alltoallv passes to one member at a time. */
size_t gsh_alltoallv_piece(const struct gsh_group *team);
struct gsh_mismatch gsh_alltoallv(const struct gsh_any *any);

#endif

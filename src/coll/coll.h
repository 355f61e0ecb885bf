/* The collectives of the host and of streams, for any mix of host and GPU memory. None writes to a
 * PE before that PE has called, and calls on one team or pSync may follow each other at once. They
 * return 0, or the status of a mistake that they have printed; they then did nothing. */
#ifndef GSH_COLL_COLL_H
#define GSH_COLL_COLL_H

#include "coll/active_set.h"
#include "coll/combine.h"
#include "coll/group.h"

/* The first argument. A copy of a struct that was just filled would wait for those stores. */
#define GSH_BEGUN(collective) ((const struct gsh_collective[]){collective})

int gsh_coll_sync(const struct gsh_collective *collective);
/* On a team. Returns GSHMEM_ERR_TIMEOUT silently; the team's next sync then goes on with this one.
 */
int gsh_coll_sync_timed(const struct gsh_collective *collective, double seconds);
/* A quiet, then a sync. */
int gsh_coll_barrier(const struct gsh_collective *collective);

/* A team's root gets the data too; an active set's does not. */
int gsh_coll_broadcast(const struct gsh_collective *collective, void *dest, const void *source,
                       size_t bytes, int root);

int gsh_coll_collect(const struct gsh_collective *collective, void *dest, const void *source,
                     size_t bytes);
int gsh_coll_fcollect(const struct gsh_collective *collective, void *dest, const void *source,
                      size_t bytes);

int gsh_coll_alltoall(const struct gsh_collective *collective, void *dest, const void *source,
                      size_t bytes);
/* The bytes that strided elements span, or SIZE_MAX. */
static inline size_t gsh_extent_of(size_t elements, ptrdiff_t stride, size_t size)
{
    size_t last = elements ? gsh_product(elements - 1, (size_t)stride) : 0;
    return last == SIZE_MAX ? SIZE_MAX : gsh_product(last + (elements > 0), size);
}

int gsh_coll_alltoalls(const struct gsh_collective *collective, void *dest, const void *source,
                       ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t size);

int gsh_coll_scatter(const struct gsh_collective *collective, void *dest, const void *source,
                     size_t bytes, int root);
int gsh_coll_gather(const struct gsh_collective *collective, void *dest, const void *source,
                    size_t bytes, int root);

/* Every PE gets the same bits, and so does every run with the same team, placement and count. */
int gsh_coll_reduce(const struct gsh_collective *collective, enum gshmemi_pattern pattern,
                    const struct gsh_operation *operation, void *dest, const void *source,
                    size_t count);

static inline int gsh_coll_allreduce(const struct gsh_collective *collective,
                                     const struct gsh_operation *operation, void *dest,
                                     const void *source, size_t count)
{
    return gsh_coll_reduce(collective, GSHMEMI_REDUCE, operation, dest, source, count);
}

static inline int gsh_coll_reduce_scatter(const struct gsh_collective *collective,
                                          const struct gsh_operation *operation, void *dest,
                                          const void *source, size_t count)
{
    return gsh_coll_reduce(collective, GSHMEMI_REDUCE_SCATTER, operation, dest, source, count);
}

static inline int gsh_coll_scan(const struct gsh_collective *collective,
                                enum gshmemi_pattern pattern, const struct gsh_operation *operation,
                                void *dest, const void *source, size_t count)
{
    return gsh_coll_reduce(collective, pattern, operation, dest, source, count);
}

#endif

/* The quick path of the collectives: in host memory, on one node. It sends what the
 * table's choice would send, so the members need not all take it. Everything else, mistakes
 * included, goes on to coll.h. */
#ifndef GSH_COLL_QUICK_H
#define GSH_COLL_QUICK_H

#include "coll/coll.h"

/* For the generated functions: the two tests cost nothing once `collective` is inlined. */
#define GSH_QUICKLY(name, collective, ...)                                                         \
    __extension__({                                                                                \
        struct gsh_collective begun = collective;                                                  \
        begun.status != 0 || gsh_coll_is_on_stream(&begun)                                         \
            ? gsh_coll_##name(GSH_BEGUN(begun), ##__VA_ARGS__)                                     \
            : gsh_quick_##name(begun.call, begun.group, ##__VA_ARGS__);                            \
    })

int gsh_quick_sync(const char *name, const struct gsh_group *group);
int gsh_quick_barrier(const char *name, const struct gsh_group *group);
int gsh_quick_broadcast(const char *name, const struct gsh_group *group, void *dest,
                        const void *source, size_t bytes, int root);
int gsh_quick_collect(const char *name, const struct gsh_group *group, void *dest,
                      const void *source, size_t bytes);
int gsh_quick_fcollect(const char *name, const struct gsh_group *group, void *dest,
                       const void *source, size_t bytes);
int gsh_quick_alltoall(const char *name, const struct gsh_group *group, void *dest,
                       const void *source, size_t bytes);
int gsh_quick_alltoalls(const char *name, const struct gsh_group *group, void *dest,
                        const void *source, ptrdiff_t dest_stride, ptrdiff_t source_stride,
                        size_t count, size_t size);
int gsh_quick_scatter(const char *name, const struct gsh_group *group, void *dest,
                      const void *source, size_t bytes, int root);
int gsh_quick_gather(const char *name, const struct gsh_group *group, void *dest,
                     const void *source, size_t bytes, int root);
int gsh_quick_scan(const char *name, const struct gsh_group *group, enum gshmemi_pattern pattern,
                   const struct gsh_operation *operation, void *dest, const void *source,
                   size_t count);
int gsh_quick_allreduce(const char *name, const struct gsh_group *group,
                        const struct gsh_operation *operation, void *dest, const void *source,
                        size_t count);
int gsh_quick_reduce_scatter(const char *name, const struct gsh_group *group,
                             const struct gsh_operation *operation, void *dest, const void *source,
                             size_t count);

#endif

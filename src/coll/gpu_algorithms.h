/* The table that chooses the algorithms of collectives on the GPU. The host reads it once for each
 * team, and streams and kernels both follow the result (gshmem/abi/collectives.h). */
#ifndef GSH_COLL_GPU_ALGORITHMS_H
#define GSH_COLL_GPU_ALGORITHMS_H

#include <gshmem/abi/collectives.h>

#include "base/compiler.h"

/* What a choice may depend on. It is the same on all members. */
struct gsh_gpu_traits {
    int size;
    bool spans_nodes;
    bool has_workspace, has_multicast;
    size_t ll_bytes; /* the data that a slot holds; 0 without a workspace */
};

void gsh_gpu_algorithms_choose(const struct gsh_gpu_traits *traits,
                               struct gshmemi_choice choices[GSHMEMI_PATTERN_ROOM]);

/* For GSHMEM_COLL_ALGORITHMS, whose families are the host's. */
const char *gsh_gpu_algorithm_name(enum gshmemi_algorithm algorithm);
const char *gsh_gpu_family_name(enum gshmemi_pattern pattern);
/* The name of a family's algorithm, by its place in the table, or NULL after the last. */
const char *gsh_gpu_algorithm_of(const char *family, int index);
void gsh_gpu_algorithm_force(const char *family, int index);
void gsh_gpu_algorithms_unforce(void);

#endif

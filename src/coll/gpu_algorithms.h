/* The GPU's algorithms, as rows for the collectives' families. The host reads a family once for
 * each team, and writes the outcome into the team's copy on the GPU. Streams and kernels both
 * follow that (gshmem/abi/collectives.h). The algorithms are in gshmem/device/coll/. */
#ifndef GSH_COLL_GPU_ALGORITHMS_H
#define GSH_COLL_GPU_ALGORITHMS_H

#include <gshmem/abi/collectives.h>

#include "base/compiler.h"

/* What a choice may depend on. It is the same on all members. */
enum {
    GSH_GPU_SPANS_NODES = 1,
    GSH_GPU_SEVERAL_PEERS = 2, /* with one peer, there is no second copy to save */
    GSH_GPU_WORKSPACE = 4,
    GSH_GPU_LL_SLOTS = 8,
    GSH_GPU_MULTICAST = 16
};

struct gsh_gpu_algorithm {
    const char *name;
    enum gshmemi_algorithm algorithm;
    unsigned needs, prefers; /* what a group must have for it to run, and for it to be best */
    unsigned lacks;          /* the traits of shapes that it has no code for */
    size_t most_bytes;       /* for which it is best; 0 for any length */
};

enum { GSH_MOST_GPU_ALGORITHMS = 6 };

/* The rows that several families have. */
static const struct gsh_gpu_algorithm gsh_gpu_ll = {"ll", GSHMEMI_LL, .needs = GSH_GPU_LL_SLOTS,
                                                    .lacks = GSHMEMI_UNEQUAL | GSHMEMI_STRIDED,
                                                    .most_bytes = 32 * GSH_KIB},
                                      gsh_gpu_multicast = {"multicast", GSHMEMI_MULTICAST,
                                                           .needs = GSH_GPU_MULTICAST,
                                                           .prefers = GSH_GPU_SEVERAL_PEERS,
                                                           .lacks = GSHMEMI_UNEQUAL},
                                      gsh_gpu_direct = {"direct", .algorithm = GSHMEMI_DIRECT},
                                      gsh_gpu_two_shot = {"two_shot",
                                                          .algorithm = GSHMEMI_TWO_SHOT};

#endif

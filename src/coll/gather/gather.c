/* gather. Each block has to reach the root, so large ones go straight there. */
#include "coll/eager.h"
#include "coll/engine.h"

const struct gsh_family gsh_gather_family = {
    "gather",
    .host = {{"eager", gsh_eager_move, .best = gsh_is_small_rooted},
             {"direct", gsh_direct_move, .same = GSH_SAME_DEST}},
    .gpu = {&gsh_gpu_ll, &gsh_gpu_direct}};

GSH_DEFINE_COLLECTIVE(gather, gsh_gather_family)

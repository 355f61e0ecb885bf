/* scatter. Each block has to leave the root, so large ones go straight to their members. */
#include "coll/eager.h"
#include "coll/engine.h"

const struct gsh_family gsh_scatter_family = {
    "scatter",
    .host = {{"eager", gsh_eager_move, .best = gsh_is_small_rooted},
             {"direct", gsh_direct_move, .same = GSH_SAME_BUFFERS}},
    .gpu = {&gsh_gpu_ll, &gsh_gpu_direct}};

GSH_DEFINE_COLLECTIVE(scatter, gsh_scatter_family)

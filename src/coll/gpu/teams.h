/* What groups keep in the GPU heap: a copy of each team for kernels to read, the workspaces of
 * mapped teams, and the queues of grids. */
#ifndef GSH_COLL_GPU_TEAMS_H
#define GSH_COLL_GPU_TEAMS_H

#include <gshmem/abi/state.h>

#include "gpu/stream_order.h"
#include "team/group.h"

/* The same on all PEs. The memory begins at the state's `teams`, and is zero when it is opened. */
size_t gsh_gpu_teams_bytes(void);

/* Collective over the job. Fills in how the PEs lie on their nodes. */
void gsh_gpu_teams_open(const char *call, struct gshmemi_state *state);
void gsh_gpu_teams_close(void);

/* Tells the GPU of the live teams, and from now on of each change. */
void gsh_gpu_teams_publish(const char *call);

/* The multicast record, in GPU memory, if there is one and the members are exactly the node. */
const struct gshmemi_multicast *gsh_gpu_team_multicast(const struct gsh_group *group);

/* A group as its kernels see it. The pointers are for them, but for `choices` and `order`. */
struct gsh_gpu_group {
    int run; /* see gshmem/abi/schedule.h */
    bool is_mapped;
    struct gshmemi_team *team;
    long *psync;
    struct gshmemi_workspace workspace;
    const struct gshmemi_choice *choices; /* by pattern */
    /* All NULL for an active set, once a great many pSyncs have taken theirs. */
    struct gsh_stage_queue *queue;
    struct gsh_launch_count *count;
    struct gsh_stream_order *order;
};

struct gsh_gpu_group gsh_gpu_group_of(const struct gsh_group *group);

#endif

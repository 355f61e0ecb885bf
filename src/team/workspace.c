#include "team/workspace.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/word.h"
#include "heap/host_segments.h"
#include "rma/pipe.h"
#include "team/stage.h"

enum { MOST_WORKSPACES = 1 << 16, MOST_SETS = 1024, FEWEST_SETS = 4 };

struct claim {
    bool held;
    int readers; /* not 0 while its last group may not have left */
};

static struct claim *claims;
static size_t stride;
static struct gsh_indices pools[2];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

size_t gsh_workspaces_open(void)
{
    stride = gsh_node.size == gsh_symmetric.n_pes ? offsetof(struct gsh_workspace, leader_overflow)
                                                  : sizeof(struct gsh_workspace);
    size_t control = gsh_symmetric.segments[GSH_SEGMENT_CONTROL].reserved;
    if (GSH_CONTROL_TEAMS > control / 2)
        gsh_error_fatal(NULL, "a job of %d PEs needs a larger SHMEM_SYMMETRIC_SIZE or ulimit -v",
                        gsh_symmetric.n_pes);
    gsh_host_segments_use_control(0, GSH_CONTROL_TEAMS);
    size_t bytes = control - GSH_CONTROL_TEAMS - gsh_pipes_bytes(control) -
                   gsh_stages_bytes(control) - GSH_KIB;
    size_t room = gsh_min(bytes / stride, MOST_WORKSPACES);
    claims = gsh_xcalloc(room, sizeof *claims);
    return room;
}

void gsh_workspaces_close(void)
{
    free(claims);
    claims = NULL;
}

void gsh_workspaces_divide(size_t common)
{
    size_t sets = gsh_max(gsh_min(common / 8, MOST_SETS), FEWEST_SETS);
    pools[GSH_TEAM_POOL] = (struct gsh_indices){GSH_FIRST_SPLIT_TEAM, common - sets};
    pools[GSH_SET_POOL] = (struct gsh_indices){common - sets, common};
}

struct gsh_indices gsh_workspaces_of(enum gsh_pool pool)
{
    return pools[pool];
}

size_t gsh_workspace_offset(size_t index)
{
    size_t offset = GSH_CONTROL_TEAMS + index * stride;
    gsh_host_segments_use_control(offset, stride);
    return offset;
}

static bool try_claim(size_t index)
{
    struct claim *claim = &claims[index];
    if (claim->held)
        return false;
    /* This also makes it accessible, before any other member can learn of the claim. */
    struct gsh_workspace *memory = gsh_control_of(gsh_symmetric.me, gsh_workspace_offset(index));
    if (claim->readers > 0) {
        if (gsh_word_load(&memory->departed, 8) < (uint64_t)claim->readers)
            return false;
        memset(memory, 0, offsetof(struct gsh_workspace, overflow));
    }
    *claim = (struct claim){.held = true};
    return true;
}

size_t gsh_workspace_claim(enum gsh_pool pool, size_t floor)
{
    size_t index = gsh_min(gsh_max(floor, pools[pool].first), pools[pool].end);
    gsh_lock(&lock);
    while (index < pools[pool].end && !try_claim(index))
        index++;
    gsh_unlock(&lock);
    return index;
}

void gsh_workspace_release(size_t index, int readers)
{
    gsh_lock(&lock);
    claims[index] = (struct claim){.readers = readers};
    gsh_unlock(&lock);
}

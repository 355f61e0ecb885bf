/* A team's stage: symmetric host memory through which buffers pass that are not symmetric. The
 * stages lie in the control segment, below the pipes, and take memory only once they are used. */
#ifndef GSH_TEAM_STAGE_H
#define GSH_TEAM_STAGE_H

#include "team/group.h"

struct gsh_stage {
    char *start;
    size_t bytes;
};

/* How much of a control segment of this size they take. */
static inline size_t gsh_stages_bytes(size_t control_bytes)
{
    return control_bytes / 16 / (4 * GSH_KIB) * (4 * GSH_KIB);
}

/* `control_bytes` is the size of the smallest control segment in the job. */
void gsh_stages_open(size_t control_bytes);

/* Of the same size on all members. A flat group's has at least two barriers' payloads. */
struct gsh_stage gsh_stage_of(const struct gsh_group *team);

#endif

#include "team/stage.h"

#include "heap/host_segments.h"
#include "rma/pipe.h"

/* These teams share one half of the room, and all others the rest. A new team takes the lowest
 * index that is free. */
enum { FAVOURED_TEAMS = 64 };

static size_t start, half;

void gsh_stages_open(size_t control_bytes)
{
    half = gsh_stages_bytes(control_bytes) / 2;
    start = (control_bytes - gsh_pipes_bytes(control_bytes) - 2 * half) / GSH_KIB * GSH_KIB;
}

struct gsh_stage gsh_stage_of(const struct gsh_group *team)
{
    bool is_favoured = team->index < FAVOURED_TEAMS;
    size_t sharers = is_favoured ? FAVOURED_TEAMS : gsh_workspaces_of(GSH_TEAM_POOL).end;
    size_t bytes = half / sharers / (2 * GSH_CACHE_LINE) * (2 * GSH_CACHE_LINE);
    if (team->barrier == GSH_FLAT && bytes <= sizeof team->own->overflow)
        return (struct gsh_stage){team->own->overflow[0], sizeof team->own->overflow};
    size_t offset = start + (is_favoured ? 0 : half) + team->index * bytes;
    gsh_host_segments_use_control(offset, bytes);
    return (struct gsh_stage){gsh_control_of(gsh_symmetric.me, offset), bytes};
}

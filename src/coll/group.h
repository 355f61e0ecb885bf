/* The PEs of a collective. Teams and active sets both come down to this. */
#ifndef GSH_COLL_GROUP_H
#define GSH_COLL_GROUP_H

#include <gshmem/abi/team.h>

#include "heap/segments.h"
#include "rma/stream.h"

struct gsh_group {
    const int *pes; /* if not NULL, start and stride count in this list */
    int start, stride, size, me;
    struct gsh_channel *channel; /* NULL for an active set that has none yet */
    bool is_team;
    size_t team;            /* a team's index */
    struct gsh_place psync; /* an active set's */
};

/* A call that is beginning. One with a status has printed its error, and does nothing more. */
struct gsh_collective {
    const char *call;
    int status;
    const struct gsh_group *group; /* never NULL; empty if the call has failed */
    struct gsh_stream_call stream; /* all zero unless the call is to be enqueued */
};

static inline bool gsh_coll_is_on_stream(const struct gsh_collective *collective)
{
    return collective->stream.name != NULL;
}

static inline int gsh_group_pe(const struct gsh_group *group, int member)
{
    int position = group->start + member * group->stride;
    return group->pes ? group->pes[position] : position;
}

/* The number of a PE in the group, or -1. */
int gsh_group_member(const struct gsh_group *group, int pe);

extern GSH_HIDDEN const struct gsh_group gsh_empty_group;

#endif

#include "runtime/query.h"

#include <string.h>

#include "base/error.h"
#include "coll/gpu/teams.h"
#include "heap/checks.h"
#include "heap/multicast.h"
#include "team/team.h"

int gsh_query_my_pe(const char *call)
{
    gsh_query_n_pes(call);
    return gsh_symmetric.me;
}

int gsh_query_n_pes(const char *call)
{
    if (GSH_UNLIKELY(gsh_symmetric.n_pes == 0))
        gsh_error_require(gsh_check_initialized(call));
    return gsh_symmetric.n_pes;
}

static void answer(const char *call, const char *name, int *out, int value)
{
    gsh_error_require(gsh_check_local(call, name, out));
    *out = value;
}

void gsh_query_thread(const char *call, int *provided)
{
    gsh_error_require(gsh_check_initialized(call));
    answer(call, "provided", provided, GSHMEM_THREAD_MULTIPLE);
}

void gsh_query_initialized(const char *call, int *initialized)
{
    answer(call, "initialized", initialized, gsh_symmetric.n_pes > 0 && !gsh_symmetric.finalized);
}

void gsh_query_version(const char *call, int *major, int *minor)
{
    answer(call, "major", major, GSHMEM_MAJOR_VERSION);
    answer(call, "minor", minor, GSHMEM_MINOR_VERSION);
}

void gsh_query_name(const char *call, char *name)
{
    gsh_error_require(gsh_check_local(call, "name", name));
    memcpy(name, GSHMEM_VENDOR_STRING, sizeof GSHMEM_VENDOR_STRING);
}

int gsh_query_pe_accessible(const char *call, int pe)
{
    return pe < gsh_query_n_pes(call) && pe >= 0;
}

int gsh_query_addr_accessible(const char *call, const void *address, int pe)
{
    struct gsh_place place;
    return gsh_query_pe_accessible(call, pe) &&
           (gsh_segments_find(address, 1, &place) || gsh_segments_constant(address, 1));
}

void *gsh_query_ptr(const char *call, gshmem_team_t team, const void *address, int pe)
{
    const struct gsh_group *group = gsh_team_group(call, team);
    struct gsh_place place;
    if (!group || pe < 0 || pe >= group->size)
        return NULL;
    if (gsh_segments_find(address, 1, &place))
        return gsh_place_view(place, gsh_group_pe(group, pe));
    return pe == group->me && gsh_segments_constant(address, 1) ? (void *)address : NULL;
}

void *gsh_query_multicast_ptr(const char *call, gshmem_team_t team, const void *address)
{
    const struct gsh_group *group = gsh_team_group(call, team);
    struct gsh_place place;
    if (!group || !gsh_gpu_team_multicast(group) || !gsh_segments_find(address, 1, &place) ||
        place.segment != GSH_SEGMENT_GPU)
        return NULL;
    return gsh_multicast_view(place.offset);
}

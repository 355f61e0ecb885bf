#include "runtime/multicast.h"

#include "base/error.h"
#include "heap/gpu_segment.h"
#include "runtime/agreement.h"
#include "team/agree.h"
#include "team/team.h"

static bool growing;    /* the same on all PEs of the job */
static size_t covered;  /* likewise: where the view ends */
static bool takes_part; /* the same on all PEs of the node */
static struct gshmemi_multicast *node_record;

static bool works_everywhere(const char *call, const char *failure)
{
    growing = gsh_agree_on_success(call, &failure);
    if (failure)
        gsh_error_warn(call,
                       "going on without NVLink multicast%s: %s; GSHMEM_MULTICAST=off does not "
                       "try it",
                       gsh_multicast_record() ? " for memory allocated from here on" : "", failure);
    return growing;
}

static bool any_node_takes_part(const char *call)
{
    struct gsh_minmax nodes = gsh_minmax_of(takes_part);
    gsh_world_minmax(call, &nodes, 1);
    return nodes.greatest;
}

void gsh_multicast_open(const char *call, struct gshmemi_multicast *record)
{
    const char *obstacle = gsh_multicast_obstacle();
    if (obstacle)
        gsh_error_debug("no NVLink multicast, since %s", obstacle);
    takes_part = !obstacle;
    node_record = record;
    growing = any_node_takes_part(call) &&
              works_everywhere(call, takes_part ? gsh_multicast_create() : NULL) &&
              works_everywhere(call, takes_part ? gsh_multicast_join(call) : NULL) &&
              works_everywhere(call, takes_part ? gsh_multicast_map() : NULL);
    covered = 0;
    gsh_multicast_extend(call, gsh_gpu_segment_chunk_from(0), &obstacle);
    if (!growing)
        gsh_multicast_close();
}

bool gsh_multicast_extend(const char *call, struct gsh_range chunk, const char **why)
{
    bool fills_hole = chunk.start < covered;
    if (!growing && !fills_hole)
        return true;
    *why = takes_part ? gsh_multicast_bind(chunk) : NULL;
    if (fills_hole ? !gsh_agree_on_success(call, why) : !works_everywhere(call, *why)) {
        gsh_multicast_unbind(chunk);
        return !fills_hole;
    }
    if (growing && chunk.end > covered) {
        covered = chunk.end;
        if (takes_part)
            gsh_multicast_commit(node_record);
    }
    return true;
}

void gsh_multicast_stop(void)
{
    growing = false;
    covered = 0;
    gsh_multicast_close();
}

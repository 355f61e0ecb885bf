/* A group: the PEs of a collective, and what this PE keeps for running host collectives with them.
 * Teams and active sets both come down to this. One thread uses a group at a time. */
#ifndef GSH_TEAM_GROUP_H
#define GSH_TEAM_GROUP_H

#include <gshmem/abi/team.h>

#include "team/schedule.h"
#include "team/workspace.h"

/* On a node, copying twice beats a second barrier up to this size. */
#define GSH_EAGER_BYTES GSH_KIB

/* The largest group whose barrier is flat, unless a setting says otherwise. */
enum { GSH_MOST_FLAT = 16 };

enum gsh_group_status {
    GSH_IDLE,
    GSH_BUSY,
    GSH_PAUSED,  /* a timed sync has run out of time */
    GSH_DEFERRED /* calls that do not block are under way */
};

struct gsh_group {
    /* The members, numbered from 0: a list of PEs that the group owns, or else evenly spaced. */
    int *pes;
    int start, stride, size, me;
    bool is_team;
    struct gsh_place psync; /* an active set's */

    /* The rest is zero until the group is connected. First, its topology: see topology.h. */
    int nodes, node, ranks, rank, most_ranks, rails;
    int *node_starts, *by_node;

    struct gsh_workspace *own;
    size_t index, offset; /* of the workspace; a team has the same index */
    bool is_fast;         /* flat, and no setting or component has a say in the algorithm */
    struct gsh_ucc_team *ucc;
    int gpu_list; /* where a copy of `pes` starts in the kernels' `node_pes` */

    /* The call that is under way. */
    int status;
    const char *call;
    uint64_t digest; /* of its signature */

    enum gsh_barrier_algorithm barrier;
    struct gsh_step *steps;
    int step_count, paused_at;         /* the step that a paused barrier has reached, plus 1 */
    uint64_t node_epoch, leader_epoch; /* barriers so far: all, and those across the nodes */
    size_t payload_bytes;              /* the most that a barrier can carry */

    char *scratch;                 /* made on first use */
    char kept[GSH_EAGER_BYTES];    /* a private copy of what this PE has posted */
    struct gsh_workspace *local[]; /* the members' on this node, by rank */
};

/* Stands in for a group that a call has refused. It has no members. */
extern GSH_HIDDEN struct gsh_group gsh_no_group;

/* From GSHMEM_COLL_ALGORITHMS, or -1. */
extern GSH_HIDDEN int gsh_forced_barrier;

static inline int gsh_group_pe(const struct gsh_group *group, int member)
{
    return group->pes ? group->pes[member] : group->start + member * group->stride;
}

/* What kernels have in place of `start`. */
static inline int gsh_gpu_start_of(const struct gsh_group *group)
{
    return group->pes ? group->gpu_list : group->start;
}

/* The number of a PE in the group, or -1. */
int gsh_group_member(const struct gsh_group *group, int pe);

/* `me` is -1 if this PE is no member. */
struct gsh_group *gsh_group_new(int start, int stride, int size);
/* Of at least one PE, all distinct. It keeps a copy of the list only if they are unevenly spaced.
 */
struct gsh_group *gsh_group_of_list(const int *pes, int size);
/* Gives the group a workspace that all members have claimed. */
void gsh_group_connect(struct gsh_group *group, size_t index);
/* Gives the workspace back. It waits for nobody. */
void gsh_group_disconnect(struct gsh_group *group);
void gsh_group_free(struct gsh_group *group);

/* Private memory for two payloads of GSH_PAYLOAD_BYTES. */
char *gsh_group_scratch(struct gsh_group *group);

/* Where a part of this PE's workspace lies on any member. */
static inline struct gsh_place gsh_group_place(const struct gsh_group *group, const void *part)
{
    size_t within = (size_t)((const char *)part - (const char *)group->own);
    return (struct gsh_place){GSH_SEGMENT_CONTROL, group->offset + within};
}

/* A call claims the group, announces itself, and ends with gsh_group_release. A claim fails if the
 * status is not the expected one. It is an acquire, so threads may take turns with a group. */
GSH_INLINE bool gsh_group_try_claim(struct gsh_group *group, const char *call, int expected)
{
    if (GSH_UNLIKELY(!__atomic_compare_exchange_n(&group->status, &expected, GSH_BUSY, false,
                                                  __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)))
        return false;
    group->call = call;
    return true;
}

/* Waits for deferred calls. Returns 0, or prints why the group is not idle and returns a status. */
int gsh_group_claim(struct gsh_group *group, const char *call);

GSH_INLINE void gsh_group_release(struct gsh_group *group)
{
    __atomic_store_n(&group->status, GSH_IDLE, __ATOMIC_RELEASE);
}

/* Records the call for other members' messages, and has the barrier's flags carry its digest. */
GSH_INLINE void gsh_group_announce(struct gsh_group *group, struct gsh_signature signature)
{
    struct gsh_record *record = &group->own->record;
    record->signature = signature;
    /* Release: a reader that sees the count sees this call's signature, or a later one. */
    __atomic_store_n(&record->calls, record->calls + 1, __ATOMIC_RELEASE);
    uint64_t kind = signature.pattern | (uint64_t)signature.op << 8 |
                    (uint64_t)signature.representation << 16 | (uint64_t)signature.root << 24;
    /* The high bits of a product with an odd number depend on all bits of the other factor. */
    uint64_t mixed = kind * 0x9e3779b97f4a7c15U + signature.bytes * 0xbf58476d1ce4e5b9U +
                     signature.dest * 0x94d049bb133111ebU + signature.source * 0xd6e8feb86659fd93U +
                     signature.stride * 0xa0761d6478bd642fU;
    group->digest = mixed & ~(GSH_FLAG_EPOCH | GSH_FLAG_HAS_PAYLOAD);
}

#endif

/* sync, and barrier, which is a quiet and then a sync. team/barrier.h has the algorithms. A group
 * chooses one when it is made, since all its collectives begin with that barrier. */
#include "base/error.h"
#include "coll/engine.h"
#include "coll/ucc/component.h"
#include "rma/order.h"
#include "team/barrier.h"

static bool has_doubling(const struct gsh_call *call)
{
    return call->group->barrier == GSH_DOUBLING;
}

static bool has_tree(const struct gsh_call *call)
{
    return call->group->barrier == GSH_TREE;
}

static inline void flat(const struct gsh_call *call)
{
    gsh_barrier_flat(call->group, 0);
}

static void by_steps(const struct gsh_call *call)
{
    gsh_barrier_within(call->group, NULL);
}

const struct gsh_family gsh_sync_family = {
    "sync", .host = {[GSH_FLAT] = {"flat", flat, .can = gsh_is_flat},
                     [GSH_DOUBLING] = {"doubling", by_steps, .can = has_doubling},
                     [GSH_TREE] = {"tree", by_steps, .can = has_tree}}};

/* Begins a sync, or goes on with one that has paused. It pauses if `timed` runs out. */
__attribute__((noinline)) static int sync_within(const char *name, struct gsh_group *team,
                                                 struct gsh_wait *timed)
{
    if (!gsh_group_try_claim(team, name, GSH_PAUSED)) {
        int status = gsh_group_claim(team, name);
        if (status != 0)
            return status;
        gsh_group_announce(team, (struct gsh_signature){.pattern = GSHMEMI_SYNC});
    }
    bool done = (gsh_ucc_syncs(team) ? gsh_ucc_sync_within : gsh_barrier_within)(team, timed);
    __atomic_store_n(&team->status, done ? GSH_IDLE : GSH_PAUSED, __ATOMIC_RELEASE);
    return done ? 0 : GSHMEM_ERR_TIMEOUT;
}

int gsh_coll_sync_timed(const char *name, struct gsh_group *team, double seconds)
{
    struct gsh_wait timed;
    int status = gsh_call_check(&(struct gsh_call){name, GSHMEMI_SYNC, .group = team});
    if (status == 0)
        status = gsh_wait_begin_timed(name, seconds, &timed);
    return status != 0 ? status : sync_within(name, team, &timed);
}

/* It does not pass on the buffers, which spares the fast path their registers. */
GSH_INLINE int execute(const char *name, struct gsh_group *group)
{
    return gsh_coll_execute(&gsh_sync_family, GSHMEMI_SYNC, name, group, NULL, NULL, 0,
                            (union gsh_extra){0});
}

__attribute__((flatten)) int gsh_coll_sync(GSH_CALL_PARAMETERS)
{
    (void)dest, (void)source, (void)count, (void)extra;
    if (GSH_UNLIKELY(__atomic_load_n(&group->status, __ATOMIC_RELAXED) == GSH_PAUSED))
        return sync_within(name, group, NULL);
    return execute(name, group);
}

__attribute__((flatten)) int gsh_coll_barrier(GSH_CALL_PARAMETERS)
{
    (void)dest, (void)source, (void)count, (void)extra;
    if (GSH_UNLIKELY(gsh_remote_may_be_busy()) && group != &gsh_no_group)
        gsh_rma_complete_all(name);
    return execute(name, group);
}

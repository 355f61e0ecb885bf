#include "coll/ucc/component.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include <gshmem/version.h>

#include "base/error.h"
#include "base/module.h"
#include "base/settings.h"
#include "coll/ucc/module.h"
#include "team/agree.h"
#include "team/barrier.h"
#include "team/diagnosis.h"

enum kind { BARRIER, BROADCAST, REDUCE, FLOAT_REDUCE, FCOLLECT, ALLTOALL, KINDS };
static const char *const kind_names[KINDS] = {"barrier",      "broadcast", "reduce",
                                              "float_reduce", "fcollect",  "alltoall"};

/* What the members have agreed about calls of one pattern, operation and power of two in size. */
struct verdict {
    uint64_t sort;
    bool taken;
};

struct gsh_ucc_team {
    void *handle;
    void *paused; /* the operation of an unfinished timed sync */
    bool syncs;
    struct verdict *verdicts;
    size_t verdict_count;
    int pes[];
};

static const struct gsh_ucc_module *module;
static bool wanted[KINDS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void read_kinds(const char *call)
{
    static const char between[] = " \t,";
    memset(wanted, 0, sizeof wanted);
    for (const char *word = gsh_settings.ucc_collectives; *(word += strspn(word, between));) {
        size_t length = strcspn(word, between), kind = 0;
        while (kind < KINDS && (strlen(kind_names[kind]) != length ||
                                strncasecmp(word, kind_names[kind], length) != 0))
            kind++;
        if (kind == KINDS)
            gsh_error_fatal(call,
                            "GSHMEM_UCC_COLLECTIVES=\"%.100s\" is not valid; use a list of "
                            "barrier, broadcast, reduce, float_reduce, fcollect and alltoall",
                            gsh_settings.ucc_collectives);
        wanted[kind] = true;
        word += length;
    }
}

void gsh_ucc_load(const char *call)
{
    read_kinds(call);
    module = NULL;
    if (strcasecmp(gsh_settings.coll, "builtin") == 0)
        return;
    if (strcasecmp(gsh_settings.coll, "ucc") != 0)
        gsh_error_fatal(call, "GSHMEM_COLL=\"%.100s\" is not valid; use builtin or ucc",
                        gsh_settings.coll);
    module = gsh_module_load("ucc", GSH_UCC_MODULE_SYMBOL);
    if (!module)
        gsh_error_fatal(call,
                        "GSHMEM_COLL=ucc, but UCC cannot be loaded: %s; build gshmem with "
                        "-DUCC_ROOT=..., or unset GSHMEM_COLL",
                        dlerror());
    if (strcmp(module->release, GSHMEM_RELEASE) != 0)
        gsh_error_fatal(call, "the UCC module is from gshmem %s; reinstall", module->release);
}

static void require(const char *call, const char *failure)
{
    if (failure)
        gsh_error_fatal(call, "UCC failed: %s; UCC_LOG_LEVEL=info tells more", failure);
}

/* UCC exchanges its addresses through this, as it opens and closes. */
static void allgather(void *all, const void *mine, size_t bytes)
{
    gsh_barrier_allgather(gsh_teams.all[GSH_LAST_TEAM].group, all, mine, bytes);
}

/* A collective that is over here may have left bytes queued for a member that is still in it. */
static void push_leftovers(void)
{
    if (!gsh_try_lock(&lock))
        return;
    if (module)
        module->progress();
    gsh_unlock(&lock);
}

/* The lock is free between tests, so that teams of different threads move on together. */
static bool finish(const struct gsh_group *group, gsh_ucc_test *test, void *object,
                   struct gsh_wait *timed)
{
    struct gsh_member_wait wait = {.group = group, .member = -1, .timed = timed};
    bool done = false;
    do {
        gsh_lock(&lock);
        const char *failure = test(object, &done);
        gsh_unlock(&lock);
        require(group->call, failure);
    } while (!done && gsh_member_wait_pause(&wait));
    gsh_member_wait_end(&wait);
    return done;
}

static void *prepare(const struct gsh_call *call)
{
    gsh_lock(&lock);
    void *operation = module->prepare(call->group->ucc->handle, call);
    gsh_unlock(&lock);
    return operation;
}

static void start(const struct gsh_group *group, void *operation)
{
    /* Release: UCC does not know that its messages publish this PE's stores. */
    atomic_thread_fence(memory_order_seq_cst);
    gsh_lock(&lock);
    const char *failure = module->start(operation);
    gsh_unlock(&lock);
    require(group->call, failure);
}

static void end(void *operation)
{
    gsh_lock(&lock);
    if (operation)
        module->end(operation);
    gsh_unlock(&lock);
    /* Acquire: pairs with the other members' fences in `start`. */
    atomic_thread_fence(memory_order_seq_cst);
}

static bool all_can(struct gsh_group *group, bool can, enum kind kind)
{
    struct gsh_minmax answer = gsh_minmax_of(can);
    gsh_barrier_minmax(group, &answer, 1);
    if (group->me == 0)
        gsh_error_debug("UCC %s %s for %s on a team of %d", answer.least ? "takes" : "declines",
                        kind_names[kind], group->call, group->size);
    return answer.least;
}

static void add_team(const char *call, const struct gsh_team *added)
{
    struct gsh_group *group = added->group;
    if (group->index == GSH_LAST_TEAM || group->index >= module->most_teams || group->size < 2 ||
        group->size < gsh_settings.ucc_min_pes)
        return;
    gsh_agreement_begin(call, group, GSH_ABOUT_TEAMS, 0);
    struct gsh_ucc_team *team =
        gsh_xcalloc(1, sizeof *team + (size_t)group->size * sizeof *team->pes);
    for (int member = 0; member < group->size; member++)
        team->pes[member] = gsh_group_pe(group, member);
    group->ucc = team;
    group->is_fast = false;
    gsh_lock(&lock);
    const char *failure =
        module->begin_team(team->pes, group->size, group->me, group->index, &team->handle);
    gsh_unlock(&lock);
    require(call, failure);
    finish(group, module->test_team, team->handle, NULL);

    /* Decided now, because a timed sync cannot wait for an agreement. Under GSHMEM_CHECK, our own
     * barrier has to compare the calls, which leaves nothing for UCC's to do. */
    if (wanted[BARRIER] && !gsh_settings.check) {
        void *trial = prepare(&(struct gsh_call){.group = group, .pattern = GSHMEMI_SYNC});
        team->syncs = all_can(group, trial != NULL, BARRIER);
        if (team->syncs) {
            start(group, trial);
            finish(group, module->test, trial, NULL);
        }
        end(trial);
    }
    gsh_group_release(group);
}

static void remove_team(const char *call, const struct gsh_team *removed)
{
    struct gsh_group *group = removed->group;
    if (!group->ucc)
        return;
    group->call = call;
    finish(group, module->end_team, group->ucc->handle, NULL);
    free(group->ucc->verdicts);
    free(group->ucc);
    group->ucc = NULL;
}

void gsh_ucc_open(const char *call)
{
    static const struct gsh_team_component component = {add_team, remove_team};
    if (!module)
        return;
    /* Finalize's group is free now, but it must not be announced: that says "in finalize". */
    gsh_teams.all[GSH_LAST_TEAM].group->call = call;
    require(call,
            module->open(&(struct gsh_ucc_job){gsh_symmetric.me, gsh_symmetric.n_pes, allgather}));
    gsh_wait_set_background_progress(push_leftovers);
    gsh_teams_add_component(call, &component);
}

void gsh_ucc_close(const char *call)
{
    if (!module)
        return;
    for (size_t index = 0; index < gsh_teams.used; index++)
        if (gsh_teams.all[index].handle)
            remove_team(call, &gsh_teams.all[index]);
    gsh_wait_set_background_progress(NULL);
    gsh_lock(&lock);
    module->close();
    module = NULL;
    gsh_unlock(&lock);
}

void gsh_ucc_abandon(void)
{
    gsh_wait_set_background_progress(NULL);
    module = NULL;
}

bool gsh_ucc_syncs(const struct gsh_group *team)
{
    return team->ucc && team->ucc->syncs;
}

bool gsh_ucc_sync_within(struct gsh_group *team, struct gsh_wait *timed)
{
    struct gsh_ucc_team *ucc = team->ucc;
    if (!ucc->paused) {
        ucc->paused = prepare(&(struct gsh_call){.group = team, .pattern = GSHMEMI_SYNC});
        require(team->call, ucc->paused ? NULL : "it cannot make another barrier");
        start(team, ucc->paused);
    }
    bool done = finish(team, module->test, ucc->paused, timed);
    if (done) {
        end(ucc->paused);
        ucc->paused = NULL;
    }
    return done;
}

static enum kind kind_of(const struct gsh_call *call)
{
    switch (call->pattern) {
    case GSHMEMI_BROADCAST: return BROADCAST;
    case GSHMEMI_FCOLLECT: return FCOLLECT;
    case GSHMEMI_ALLTOALL: return ALLTOALL;
    case GSHMEMI_REDUCE:
        return call->operation->representation >= GSH_float ? FLOAT_REDUCE : REDUCE;
    default: return KINDS;
    }
}

/* NULL before the team's first call of this sort. */
static const struct verdict *find_verdict(const struct gsh_ucc_team *team, uint64_t sort)
{
    for (size_t i = 0; i < team->verdict_count; i++)
        if (team->verdicts[i].sort == sort)
            return &team->verdicts[i];
    return NULL;
}

static uint64_t sort_of(const struct gsh_call *call)
{
    const struct gsh_operation *operation = call->operation;
    uint64_t sort = call->pattern | (uint64_t)__builtin_clzl(call->bytes) << 8;
    return operation ? sort | operation->op << 16 | operation->representation << 24 : sort;
}

static bool run_prepared(const struct gsh_call *call, enum kind kind)
{
    struct gsh_ucc_team *team = call->group->ucc;
    const struct verdict *known = find_verdict(team, sort_of(call));
    if (known && !known->taken)
        return false;
    void *operation = prepare(call);
    bool taken = operation != NULL;
    if (!known) {
        taken = all_can(call->group, taken, kind);
        team->verdicts =
            gsh_xrealloc(team->verdicts, (team->verdict_count + 1) * sizeof *team->verdicts);
        team->verdicts[team->verdict_count++] = (struct verdict){sort_of(call), taken};
    }
    if (taken) {
        if (kind == BROADCAST && call->group->me == call->root)
            memmove(call->dest, call->source, call->bytes);
        start(call->group, operation);
        finish(call->group, module->test, operation, NULL);
    }
    end(operation);
    return taken;
}

bool gsh_ucc_run(const struct gsh_call *call)
{
    if (call->pattern == GSHMEMI_SYNC)
        return gsh_ucc_syncs(call->group) && gsh_ucc_sync_within(call->group, NULL);
    enum kind kind = kind_of(call);
    if (kind == KINDS || !wanted[kind] || call->bytes == 0 || gsh_is_gpu_memory(call->dest) ||
        gsh_is_gpu_memory(call->source))
        return false;
    /* UCC's messages carry no digest, so comparing the calls costs a barrier. */
    if (gsh_settings.check)
        gsh_barrier(call->group);

    /* A member's block may already lie in its dest. */
    size_t total = gsh_all_blocks(call);
    bool inside = kind == FCOLLECT && (uintptr_t)call->source - (uintptr_t)call->dest < total;
    void *copy = inside ? memcpy(gsh_xmalloc(call->bytes), call->source, call->bytes) : NULL;
    struct gsh_call apart = *call;
    apart.source = inside ? copy : call->source;
    bool taken = run_prepared(&apart, kind);
    free(copy);
    return taken;
}

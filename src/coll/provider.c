#include "coll/provider.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include <gshmem/version.h>

#include "base/error.h"
#include "base/module.h"
#include "base/settings.h"
#include "coll/diagnosis.h"
#include "coll/eager.h"
#include "coll/provider_module.h"
#include "coll/small.h"

enum kind { BARRIER, BROADCAST, REDUCE, FLOAT_REDUCE, FCOLLECT, ALLTOALL, KINDS };
static const char *const kind_names[KINDS] = {"barrier",      "broadcast", "reduce",
                                              "float_reduce", "fcollect",  "alltoall"};

/* What the members have agreed about one sort of call. */
struct verdict {
    uint64_t sort;
    bool provided;
};

struct gsh_provider_team {
    void *handle;
    void *paused; /* the operation of an unfinished timed sync */
    bool syncs;
    struct verdict *verdicts;
    size_t verdict_count;
    int pes[];
};

static const struct gsh_provider_module *module;
static bool wanted[KINDS];
static const struct gsh_call *job_call;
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

void gsh_provider_load(const char *call)
{
    read_kinds(call);
    module = NULL;
    if (strcasecmp(gsh_settings.coll, "builtin") == 0)
        return;
    if (strcasecmp(gsh_settings.coll, "ucc") != 0)
        gsh_error_fatal(call, "GSHMEM_COLL=\"%.100s\" is not valid; use builtin or ucc",
                        gsh_settings.coll);
    module = gsh_module_load("ucc", GSH_PROVIDER_MODULE_SYMBOL);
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

static void allgather(void *all, const void *mine, size_t bytes)
{
    size_t total = (size_t)job_call->group->size * bytes;
    gsh_eager_assemble(job_call, total, mine,
                       (struct gsh_span){(size_t)job_call->group->me * bytes, bytes}, all,
                       (struct gsh_span){0, total});
}

/* A collective that is over here may have left bytes queued for a member that is still in it. */
static void push_leftovers(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    if (module)
        module->progress();
    pthread_mutex_unlock(&lock);
}

void gsh_provider_open(const struct gsh_call *all)
{
    if (!module)
        return;
    job_call = all;
    require(all->name,
            module->open(&(struct gsh_provider_job){all->group->me, all->group->size, allgather}));
    job_call = NULL;
    gsh_wait_set_background_progress(push_leftovers);
}

void gsh_provider_close(const struct gsh_call *all)
{
    if (!module)
        return;
    gsh_wait_set_background_progress(NULL);
    pthread_mutex_lock(&lock);
    job_call = all;
    module->close();
    module = NULL;
    job_call = NULL;
    pthread_mutex_unlock(&lock);
}

/* The lock is free between tests, so that teams of different threads move on together. */
static bool finish(const struct gsh_call *call, gsh_provider_test *test, void *object,
                   struct gsh_wait *timed)
{
    struct gsh_vigil vigil = {
        .call = call->name, .group = call->group, .channel = call->channel, .member = -1};
    for (bool done = false;;) {
        pthread_mutex_lock(&lock);
        const char *failure = test(object, &done);
        pthread_mutex_unlock(&lock);
        require(call->name, failure);
        if (done)
            break;
        if (!timed)
            gsh_vigil_pause(&vigil);
        else if (gsh_wait_pause(timed))
            return false;
    }
    gsh_vigil_end(&vigil);
    return true;
}

static void *prepare(const struct gsh_call *call, const void *source)
{
    struct gsh_provider_request request = {.pattern = call->pattern,
                                           .dest = call->dest,
                                           .source = source,
                                           .bytes = call->bytes,
                                           .size = call->size,
                                           .members = call->group->size,
                                           .root = call->root};
    if (call->operation) {
        request.op = call->operation->op;
        request.representation = call->operation->representation;
    }
    pthread_mutex_lock(&lock);
    void *operation = module->prepare(call->channel->provided->handle, &request);
    pthread_mutex_unlock(&lock);
    return operation;
}

static void start(const struct gsh_call *call, void *operation)
{
    /* Release: UCC does not know that its messages publish this PE's stores. */
    atomic_thread_fence(memory_order_seq_cst);
    pthread_mutex_lock(&lock);
    const char *failure = module->start(operation);
    pthread_mutex_unlock(&lock);
    require(call->name, failure);
}

static void end(void *operation)
{
    pthread_mutex_lock(&lock);
    if (operation)
        module->end(operation);
    pthread_mutex_unlock(&lock);
    /* Acquire: pairs with the other members' fences in `start`. */
    atomic_thread_fence(memory_order_seq_cst);
}

static bool all_can(const struct gsh_call *call, bool can, enum kind kind)
{
    struct gsh_spread answer = gsh_spread_of(can);
    gsh_call_compare(call, &answer, 1);
    if (call->group->me == 0)
        gsh_error_debug("UCC %s %s for %s on a team of %d", answer.least ? "takes" : "declines",
                        kind_names[kind], call->name, call->group->size);
    return answer.least;
}

void gsh_provider_adopt(const char *name, const struct gsh_group *group)
{
    struct gsh_channel *channel = group->channel;
    if (!module || group->size < 2 || group->size < gsh_settings.ucc_min_pes ||
        channel->index >= module->most_teams)
        return;
    struct gsh_call call = {
        .name = name, .group = group, .channel = channel, .pattern = GSHMEMI_SYNC};
    call.digest = gsh_channel_enter(
        channel, (struct gsh_signature){.pattern = GSH_AGREEMENT, .root = GSH_ABOUT_TEAMS});
    struct gsh_provider_team *team =
        gsh_xcalloc(1, sizeof *team + (size_t)group->size * sizeof *team->pes);
    for (int member = 0; member < group->size; member++)
        team->pes[member] = gsh_group_pe(group, member);
    channel->provided = team;
    channel->is_quick = false;
    pthread_mutex_lock(&lock);
    const char *failure =
        module->begin_team(team->pes, group->size, group->me, channel->index, &team->handle);
    pthread_mutex_unlock(&lock);
    require(name, failure);
    finish(&call, module->test_team, team->handle, NULL);

    /* Decided now, because a timed sync cannot wait for an agreement. Checking a barrier would
     * take a meeting, which is a barrier already. */
    if (wanted[BARRIER] && !gsh_settings.check) {
        void *trial = prepare(&call, NULL);
        team->syncs = all_can(&call, trial != NULL, BARRIER);
        if (team->syncs) {
            start(&call, trial);
            finish(&call, module->test, trial, NULL);
        }
        end(trial);
    }
    channel->state = GSH_IDLE;
}

void gsh_provider_forget(const char *name, const struct gsh_group *group)
{
    struct gsh_provider_team *team = group->channel->provided;
    if (!team)
        return;
    finish(&(struct gsh_call){.name = name, .group = group, .channel = group->channel},
           module->end_team, team->handle, NULL);
    free(team->verdicts);
    free(team);
    group->channel->provided = NULL;
}

bool gsh_provider_syncs(const struct gsh_channel *channel)
{
    return channel->provided && channel->provided->syncs;
}

bool gsh_provider_sync_within(const struct gsh_call *call, struct gsh_wait *timed)
{
    struct gsh_provider_team *team = call->channel->provided;
    if (!team->paused) {
        team->paused = prepare(call, NULL);
        require(call->name, team->paused ? NULL : "it cannot make another barrier");
        start(call, team->paused);
    }
    bool done = finish(call, module->test, team->paused, timed);
    call->channel->state = done ? GSH_BUSY : GSH_PAUSED;
    if (done) {
        end(team->paused);
        team->paused = NULL;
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
static const struct verdict *find_verdict(const struct gsh_provider_team *team, uint64_t sort)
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

static bool run_prepared(const struct gsh_call *call, const void *source, enum kind kind)
{
    struct gsh_provider_team *team = call->channel->provided;
    const struct verdict *known = find_verdict(team, sort_of(call));
    if (known && !known->provided)
        return false;
    void *operation = prepare(call, source);
    bool provided = operation != NULL;
    if (!known) {
        provided = all_can(call, provided, kind);
        team->verdicts =
            gsh_xrealloc(team->verdicts, (team->verdict_count + 1) * sizeof *team->verdicts);
        team->verdicts[team->verdict_count++] = (struct verdict){sort_of(call), provided};
    }
    if (provided) {
        if (kind == BROADCAST && call->group->me == call->root)
            memmove(call->dest, source, call->bytes);
        start(call, operation);
        finish(call, module->test, operation, NULL);
    }
    end(operation);
    return provided;
}

bool gsh_provider_run(const struct gsh_call *call)
{
    if (call->pattern == GSHMEMI_SYNC)
        return gsh_provider_syncs(call->channel) && gsh_provider_sync_within(call, NULL);
    enum kind kind = kind_of(call);
    if (kind == KINDS || !wanted[kind] || call->bytes == 0 || gsh_is_gpu_memory(call->dest) ||
        gsh_is_gpu_memory(call->source))
        return false;
    /* UCC's messages carry no digest, so comparing the calls costs a meeting. */
    if (gsh_settings.check)
        gsh_meet(call);

    /* A member's block may already lie in its dest. */
    size_t total = gsh_call_offset(call, call->group->size);
    bool inside = kind == FCOLLECT && (uintptr_t)call->source - (uintptr_t)call->dest < total;
    void *copy = inside ? memcpy(gsh_xmalloc(call->bytes), call->source, call->bytes) : NULL;
    bool provided = run_prepared(call, inside ? copy : call->source, kind);
    free(copy);
    return provided;
}

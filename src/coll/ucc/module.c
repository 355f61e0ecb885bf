/* The module that calls UCC, so that the library need not link it. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <ucc/api/ucc.h>

#include <gshmem/version.h>

#include "coll/ucc/module.h"

static struct gsh_ucc_job job;
static ucc_lib_h library;
static ucc_context_h context;

static const char *failure(ucc_status_t status)
{
    return status < UCC_OK ? ucc_status_string(status) : NULL;
}

/* The library's allgather blocks, so it gets a thread: while UCC shuts down, the other PEs need
 * this one's progress to get there. */
struct allgather {
    pthread_t thread;
    void *mine, *all;
    size_t bytes;
    atomic_bool done;
};

static void *run_allgather(void *argument)
{
    struct allgather *pending = argument;
    job.allgather(pending->all, pending->mine, pending->bytes);
    pending->done = true;
    return NULL;
}

static ucc_status_t begin_allgather(void *mine, void *all, size_t bytes, void *unused,
                                    void **request)
{
    (void)unused;
    struct allgather *pending = malloc(sizeof *pending);
    if (!pending)
        return UCC_ERR_NO_MEMORY;
    *pending = (struct allgather){.mine = mine, .all = all, .bytes = bytes};
    if (pthread_create(&pending->thread, NULL, run_allgather, pending) != 0) {
        free(pending);
        return UCC_ERR_NO_RESOURCE;
    }
    *request = pending;
    return UCC_OK;
}

static ucc_status_t test_allgather(void *request)
{
    const struct allgather *pending = request;
    if (pending->done)
        return UCC_OK;
    sched_yield();
    return UCC_INPROGRESS;
}

static ucc_status_t end_allgather(void *request)
{
    struct allgather *pending = request;
    pthread_join(pending->thread, NULL);
    free(pending);
    return UCC_OK;
}

static const char *open_ucc(const struct gsh_ucc_job *given)
{
    job = *given;
    ucc_lib_config_h library_config;
    ucc_status_t status = ucc_lib_config_read(NULL, NULL, &library_config);
    if (status != UCC_OK)
        return failure(status);
    /* Threads come one at a time, but any thread may. */
    ucc_lib_params_t library_params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE,
                                       .thread_mode = UCC_THREAD_MULTIPLE};
    status = ucc_init(&library_params, library_config, &library);
    ucc_lib_config_release(library_config);

    ucc_context_config_h config;
    if (status == UCC_OK)
        status = ucc_context_config_read(library, NULL, &config);
    if (status != UCC_OK)
        return failure(status);
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB,
                                   .oob = {begin_allgather, test_allgather, end_allgather, NULL,
                                           (uint32_t)job.n_pes, (uint32_t)job.me}};
    status = ucc_context_create(library, &params, config, &context);
    ucc_context_config_release(config);
    return failure(status);
}

static void progress(void)
{
    ucc_context_progress(context);
}

static void close_ucc(void)
{
    ucc_context_destroy(context);
    ucc_finalize(library);
}

/* With a map to the context's numbers and an id, a team needs no allgather of its own. */
static const char *begin_team(const int *pes, int size, int me, size_t id, void **team)
{
    ucc_team_params_t params = {.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE |
                                        UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_ID,
                                .ep = (uint64_t)me,
                                .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
                                .ep_map = {.type = UCC_EP_MAP_ARRAY,
                                           .ep_num = (uint64_t)size,
                                           .array = {(void *)pes, sizeof *pes}},
                                .id = id};
    return failure(ucc_team_create_post(&context, 1, &params, (ucc_team_h *)team));
}

static const char *outcome(ucc_status_t status, bool *done)
{
    *done = status == UCC_OK;
    return failure(status);
}

static const char *test_team(void *team, bool *done)
{
    ucc_context_progress(context);
    return outcome(ucc_team_create_test(team), done);
}

static const char *end_team(void *team, bool *done)
{
    ucc_context_progress(context);
    return outcome(ucc_team_destroy(team), done);
}

static bool describe_reduction(const struct gsh_call *call, ucc_coll_args_t *args)
{
    static const ucc_reduction_op_t operators[] = {
        [GSH_and] = UCC_OP_BAND, [GSH_or] = UCC_OP_BOR,  [GSH_xor] = UCC_OP_BXOR,
        [GSH_max] = UCC_OP_MAX,  [GSH_min] = UCC_OP_MIN, [GSH_sum] = UCC_OP_SUM,
        [GSH_prod] = UCC_OP_PROD};
    static const ucc_datatype_t types[] = {
        [GSH_i8] = UCC_DT_INT8,       [GSH_i16] = UCC_DT_INT16,  [GSH_i32] = UCC_DT_INT32,
        [GSH_i64] = UCC_DT_INT64,     [GSH_u8] = UCC_DT_UINT8,   [GSH_u16] = UCC_DT_UINT16,
        [GSH_u32] = UCC_DT_UINT32,    [GSH_u64] = UCC_DT_UINT64, [GSH_float] = UCC_DT_FLOAT32,
        [GSH_double] = UCC_DT_FLOAT64};
    if (call->operation->op >= GSH_COUNT_OF(operators) ||
        call->operation->representation >= GSH_COUNT_OF(types))
        return false;
    args->coll_type = UCC_COLL_TYPE_ALLREDUCE;
    args->op = operators[call->operation->op];
    args->src.info.datatype = args->dst.info.datatype = types[call->operation->representation];
    args->src.info.count = args->dst.info.count = call->count;
    if (call->source == call->dest) {
        args->mask |= UCC_COLL_ARGS_FIELD_FLAGS;
        args->flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
    }
    return true;
}

static bool describe(const struct gsh_call *call, ucc_coll_args_t *args)
{
    *args = (ucc_coll_args_t){
        .src.info = {(void *)call->source, call->bytes, UCC_DT_UINT8, UCC_MEMORY_TYPE_HOST},
        .dst.info = {call->dest, call->bytes * (size_t)call->group->size, UCC_DT_UINT8,
                     UCC_MEMORY_TYPE_HOST},
        .root = (uint64_t)call->root};
    switch (call->pattern) {
    case GSHMEMI_SYNC: args->coll_type = UCC_COLL_TYPE_BARRIER; return true;
    case GSHMEMI_FCOLLECT: args->coll_type = UCC_COLL_TYPE_ALLGATHER; return true;
    case GSHMEMI_BROADCAST:
        args->coll_type = UCC_COLL_TYPE_BCAST;
        args->src.info.buffer = call->dest;
        return true;
    case GSHMEMI_ALLTOALL:
        args->coll_type = UCC_COLL_TYPE_ALLTOALL;
        args->src.info.count = args->dst.info.count;
        return true;
    case GSHMEMI_REDUCE: return describe_reduction(call, args);
    default: return false;
    }
}

static void *prepare(void *team, const struct gsh_call *call)
{
    ucc_coll_args_t args;
    ucc_coll_req_h operation;
    return describe(call, &args) && ucc_collective_init(&args, &operation, team) == UCC_OK
               ? operation
               : NULL;
}

static const char *start(void *operation)
{
    return failure(ucc_collective_post(operation));
}

static const char *test(void *operation, bool *done)
{
    ucc_context_progress(context);
    return outcome(ucc_collective_test(operation), done);
}

static void end(void *operation)
{
    ucc_collective_finalize(operation);
}

GSH_EXPORT const struct gsh_ucc_module gshmemi_ucc_module = {
    .release = GSHMEM_RELEASE,
    .most_teams = 1 << 15, /* UCC keeps the upper half of its 16-bit ids */
    .open = open_ucc,
    .progress = progress,
    .close = close_ucc,
    .begin_team = begin_team,
    .test_team = test_team,
    .end_team = end_team,
    .prepare = prepare,
    .start = start,
    .test = test,
    .end = end};

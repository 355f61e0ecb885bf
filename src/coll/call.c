#include "coll/call.h"

#include "base/error.h"
#include "base/settings.h"
#include "coll/active_set.h"
#include "coll/algorithms.h"
#include "coll/on_gpu.h"
#include "coll/provider.h"

int gsh_channel_check_idle(const char *call, const struct gsh_channel *channel)
{
    if (channel->state == GSH_IDLE)
        return 0;
    if (channel->state == GSH_PAUSED)
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "a timed sync of this team is unfinished; call gshmem_team_sync_timed or "
                         "shmem_team_sync until it succeeds");
    return gsh_error(GSHMEM_ERR_INVALID, call,
                     "another thread is in a collective on the same team or pSync; give each "
                     "thread its own");
}

static int enqueue(const struct gsh_collective *collective, const struct gsh_call *call)
{
    struct gsh_collective_command command = {.pattern = call->pattern,
                                             .dest = call->dest,
                                             .source = call->source,
                                             .bytes = call->bytes,
                                             .root = call->root,
                                             .element_bytes = (unsigned)call->size,
                                             .dest_pitch = (size_t)call->dest_stride * call->size,
                                             .source_pitch =
                                                 (size_t)call->source_stride * call->size};
    if (call->operation) {
        command.op = call->operation->op;
        command.representation = call->operation->representation;
    }
    return gsh_coll_enqueue(collective, command);
}

static struct gsh_signature sign(const struct gsh_call *call, unsigned alike)
{
    struct gsh_signature signature = gsh_call_signature(call);
    if (gsh_settings.check)
        alike = GSH_SAME_DEST | GSH_SAME_SOURCE;
    /* In a collect, a PE that gives nothing still needs the others' dest. */
    if (call->pattern == GSHMEMI_COLLECT)
        alike &= GSH_SAME_DEST;
    if (call->pattern != GSHMEMI_COLLECT && call->bytes == 0)
        alike = 0;
    if (alike & GSH_SAME_DEST)
        signature.dest = gsh_symmetric_name(call->dest);
    if (alike & GSH_SAME_SOURCE)
        signature.source = gsh_symmetric_name(call->source);
    return signature;
}

static int run_on_channel(struct gsh_call *call)
{
    int status = gsh_channel_check_idle(call->name, call->channel);
    if (status != 0)
        return status;
    const struct gsh_algorithm *algorithm = gsh_algorithm_for(call);
    call->digest = gsh_channel_enter(call->channel, sign(call, algorithm->alike));
    if (!call->channel->provided || !gsh_provider_run(call))
        algorithm->run(call);
    call->channel->state = GSH_IDLE;
    return 0;
}

int gsh_call_run(const struct gsh_collective *collective, struct gsh_call *call)
{
    if (gsh_coll_is_on_stream(collective))
        return enqueue(collective, call);
    call->name = collective->call;
    call->group = collective->group;
    call->channel = collective->group->channel;
    if (GSH_LIKELY(call->channel))
        return run_on_channel(call);

    call->channel = gsh_active_set_connect(call->name, call->group);
    int status = run_on_channel(call);
    gsh_active_set_disconnect(call->group, call->channel);
    return status;
}

#include "coll/sync.h"

#include "base/error.h"
#include "coll/coll.h"
#include "coll/meeting.h"
#include "coll/provider.h"
#include "rma/order.h"

static int sync_within(const struct gsh_collective *collective, struct gsh_wait *timed)
{
    struct gsh_channel *channel = collective->group->channel;
    struct gsh_signature signature = {.pattern = GSHMEMI_SYNC};
    struct gsh_call call = {.name = collective->call,
                            .group = collective->group,
                            .channel = channel,
                            .digest = gsh_signature_digest(&signature)};
    if (channel->state == GSH_BUSY)
        return gsh_channel_check_idle(call.name, channel);
    if (channel->state == GSH_IDLE)
        gsh_channel_enter(channel, signature);
    if (!(gsh_provider_syncs(channel) ? gsh_provider_sync_within : gsh_meet_within)(&call, timed))
        return GSHMEM_ERR_TIMEOUT;
    channel->state = GSH_IDLE;
    return 0;
}

void gsh_group_sync(const struct gsh_collective *collective)
{
    gsh_error_require(gsh_channel_check_idle(collective->call, collective->group->channel));
    gsh_error_require(sync_within(collective, NULL));
}

void gsh_group_barrier(const struct gsh_collective *collective)
{
    gsh_rma_complete_all(collective->call);
    gsh_group_sync(collective);
}

int gsh_coll_sync(const struct gsh_collective *collective)
{
    if (collective->status != 0)
        return collective->status;
    const struct gsh_channel *channel = collective->group->channel;
    if (channel && channel->state == GSH_PAUSED && !gsh_coll_is_on_stream(collective))
        return sync_within(collective, NULL);
    return gsh_call_run(collective, &(struct gsh_call){.pattern = GSHMEMI_SYNC});
}

int gsh_coll_barrier(const struct gsh_collective *collective)
{
    if (collective->status != 0)
        return collective->status;
    if (gsh_coll_is_on_stream(collective))
        return gsh_call_run(collective, &(struct gsh_call){.pattern = GSHMEMI_BARRIER});
    gsh_rma_complete_all(collective->call);
    return gsh_call_run(collective, &(struct gsh_call){.pattern = GSHMEMI_SYNC});
}

int gsh_coll_sync_timed(const struct gsh_collective *collective, double seconds)
{
    struct gsh_wait timed;
    int status = collective->status;
    if (status == 0)
        status = gsh_wait_begin_timed(collective->call, seconds, &timed);
    return status != 0 ? status : sync_within(collective, &timed);
}

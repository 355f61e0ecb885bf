#include "coll/meeting.h"

#include "coll/diagnosis.h"
#include "rma/order.h"

uint64_t gsh_await_stamp(const char *call, const struct gsh_group *group,
                         struct gsh_channel *channel, const uint64_t *word, uint64_t stamp,
                         int member, struct gsh_wait *timed)
{
    struct gsh_vigil vigil = {.call = call, .group = group, .channel = channel, .member = member};
    uint64_t found;
    /* Acquire: pairs with the release that wrote the stamp. */
    while (((found = gsh_word_load(word, 8)) ^ stamp) & GSH_STAMP_EPOCH) {
        if (!timed)
            gsh_vigil_pause(&vigil);
        else if (gsh_wait_pause(timed))
            return 0;
    }
    gsh_vigil_end(&vigil);
    if ((found & ~GSH_STAMP_FILLED) != stamp)
        gsh_diagnose_difference(&vigil);
    return found | GSH_STAMP_EPOCH; /* never 0 */
}

/* A slot and where its share lies: for a peer on the node in its memory, else in this PE's. */
struct spot {
    uint64_t *word; /* of the stamp */
    char *data;
    uint64_t stamp;
    int member;
};

static struct spot spot_of(const struct gsh_call *call, struct gsh_step step, size_t bytes)
{
    const struct gsh_channel *channel = call->channel;
    const struct gsh_layout *layout = &channel->layout;
    if (step.local) {
        uint64_t epoch = channel->node_epoch;
        struct gsh_workspace *peer = channel->local[step.peer];
        return (struct spot){&peer->posted[epoch % 2].stamp, gsh_posted_share(peer, epoch, bytes),
                             gsh_stamp(call->digest, epoch),
                             gsh_layout_member(layout, layout->node, step.peer)};
    }
    uint64_t epoch = channel->leader_epoch;
    struct gsh_slot *slot = &channel->own->received[epoch % 2][step.slot];
    char *data = bytes <= GSH_SLOT_BYTES ? slot->data
                                         : channel->own->received_data[epoch % 2] +
                                               (size_t)step.slot * channel->share_bytes;
    return (struct spot){&slot->stamp, data, gsh_stamp(call->digest, epoch),
                         gsh_layout_member(layout, step.peer, 0)};
}

static void give(const struct gsh_call *call, struct spot spot, bool local,
                 const struct gsh_share *share)
{
    size_t bytes = share->filled ? share->bytes : 0;
    uint64_t stamp = spot.stamp | (share->filled ? GSH_STAMP_FILLED : 0);
    if (!local) {
        struct gsh_place data = gsh_channel_place(call->channel, spot.data);
        struct gsh_place flag = gsh_channel_place(call->channel, spot.word);
        int pe = gsh_group_pe(call->group, spot.member);
        if (!gsh_place_view(flag, pe)) {
            gsh_remote_notify(data, share->data, bytes, flag,
                              (struct gsh_word_op){GSHMEMI_OP_STORE, 8, stamp, 0}, pe);
            return;
        }
        /* At start-up, PEs on one node count as leaders too. */
        spot.data = gsh_place_view(data, pe);
        spot.word = (uint64_t *)gsh_place_view(flag, pe);
    }
    if (bytes > 0)
        memcpy(spot.data, share->data, bytes);
    gsh_word_store(spot.word, 8, stamp);
}

static void absorb(struct gsh_share *share, enum gsh_action action, const char *theirs)
{
    if (action == GSH_TAKE || !share->filled)
        memcpy(share->data, theirs, share->bytes);
    else if (action == GSH_ADD_AFTER)
        share->combine(share->data, share->data, theirs, share->count);
    else
        share->combine(share->data, theirs, share->data, share->count);
    share->filled = true;
}

static bool take_steps(const struct gsh_call *call, struct gsh_share *share, bool node_only,
                       struct gsh_wait *timed)
{
    struct gsh_channel *channel = call->channel;
    if (channel->state != GSH_PAUSED) {
        channel->node_epoch++;
        channel->leader_epoch += !node_only;
        channel->next_step = 0;
    }
    channel->state = GSH_BUSY;
    for (; channel->next_step < channel->step_count; channel->next_step++) {
        struct gsh_step step = channel->steps[channel->next_step];
        if (node_only && !step.local)
            continue;
        struct spot spot = spot_of(call, step, share->bytes);
        if (step.action == GSH_GIVE) {
            give(call, spot, step.local, share);
            continue;
        }
        uint64_t found = gsh_await_stamp(call->name, call->group, channel, spot.word, spot.stamp,
                                         spot.member, timed);
        if (!found) {
            channel->state = GSH_PAUSED;
            return false;
        }
        if (found & GSH_STAMP_FILLED && share->bytes > 0)
            absorb(share, step.action, spot.data);
        else if (step.action == GSH_TAKE)
            share->filled = false;
    }
    return true;
}

static void await_word(const struct gsh_call *call, const uint64_t *word, uint64_t least,
                       int member)
{
    struct gsh_vigil vigil = {
        .call = call->name, .group = call->group, .channel = call->channel, .member = member};
    while (gsh_word_load(word, 8) < least)
        gsh_vigil_pause(&vigil);
    gsh_vigil_end(&vigil);
}

void gsh_meet(const struct gsh_call *call)
{
    if (call->channel->shape == GSH_FLAT)
        gsh_meet_flat(call, 0);
    else
        take_steps(call, &(struct gsh_share){0}, false, NULL);
}

void gsh_meet_with(const struct gsh_call *call, struct gsh_share *share)
{
    take_steps(call, share, false, NULL);
}

void gsh_meet_node(const struct gsh_call *call)
{
    if (gsh_remote_may_be_busy())
        gsh_rma_complete_node(call->name);
    if (call->channel->layout.nodes == 1)
        gsh_meet(call);
    else
        take_steps(call, &(struct gsh_share){0}, true, NULL);
}

void gsh_meet_root(const struct gsh_call *call)
{
    struct gsh_channel *channel = call->channel;
    if (channel->shape != GSH_FLAT) {
        gsh_meet_node(call);
        return;
    }
    if (gsh_remote_may_be_busy())
        gsh_rma_complete_node(call->name);
    if (call->group->me != call->root) {
        /* Release: pairs with the root's load below. */
        gsh_word_store(&channel->own->finished, 8, channel->node_epoch);
        return;
    }
    for (int member = 0; member < call->group->size; member++)
        if (member != call->root)
            await_word(call, &channel->local[member]->finished, channel->node_epoch, member);
}

bool gsh_meet_within(const struct gsh_call *call, struct gsh_wait *timed)
{
    return take_steps(call, &(struct gsh_share){0}, false, timed);
}

void gsh_count_with(const struct gsh_call *call, int pe, enum gsh_counter counter, const void *dest,
                    const void *payload, size_t bytes)
{
    const struct gsh_channel *channel = call->channel;
    gsh_remote_notify(gsh_channel_place(channel, dest), payload, bytes,
                      gsh_channel_place(channel, &channel->own->counters[counter]),
                      (struct gsh_word_op){GSHMEMI_OP_ADD, 8, 1, 0}, pe);
}

void gsh_count(const struct gsh_call *call, int pe, enum gsh_counter counter)
{
    gsh_count_with(call, pe, counter, call->channel->own, NULL, 0);
}

void gsh_await_count(const struct gsh_call *call, enum gsh_counter counter, uint64_t count,
                     int member)
{
    await_word(call, &call->channel->own->counters[counter], count, member);
}

void gsh_reset_count(const struct gsh_call *call, enum gsh_counter counter)
{
    gsh_word_store(&call->channel->own->counters[counter], 8, 0);
}

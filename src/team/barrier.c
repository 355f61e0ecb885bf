#include "team/barrier.h"
#include "rma/order.h"

#include "rma/transfer.h"
#include "team/diagnosis.h"
#include "team/topology.h"

/* Returns the member's flag once it has the expected epoch, or ends the job if its call differs.
 * Returns 0 if the timed wait, unless it is NULL, runs out. */
static uint64_t await_flag(struct gsh_group *group, const uint64_t *flag, uint64_t expected,
                           int member, struct gsh_wait *timed)
{
    struct gsh_member_wait wait = {.group = group, .member = member, .timed = timed};
    uint64_t found;
    /* Acquire: pairs with the release that wrote the flag. */
    while (((found = gsh_word_load(flag, 8)) ^ expected) & GSH_FLAG_EPOCH)
        if (!gsh_member_wait_pause(&wait))
            return 0;
    gsh_member_wait_end(&wait);
    if ((found & ~GSH_FLAG_HAS_PAYLOAD) != expected)
        gsh_diagnose_difference(group, member);
    return found | GSH_FLAG_EPOCH; /* never 0 */
}

void gsh_barrier_await_flat(struct gsh_group *group)
{
    uint64_t epoch = group->node_epoch, flag = group->digest | (epoch & GSH_FLAG_EPOCH);
    for (int member = 0; member < group->size; member++)
        if (member != group->me)
            await_flag(group, &group->local[member]->slots[epoch % 2].flag, flag, member, NULL);
}

/* The slot of one step. On the node it lies in its writer's workspace, and between leaders in its
 * reader's, so that a reader always polls memory that it has mapped. */
struct slot {
    uint64_t *flag;
    char *data;
    uint64_t value; /* of the flag in this barrier */
    int member;     /* the step's peer */
};

static struct slot slot_of(const struct gsh_group *group, struct gsh_step step, size_t bytes)
{
    uint64_t epoch = step.local ? group->node_epoch : group->leader_epoch;
    uint64_t value = group->digest | (epoch & GSH_FLAG_EPOCH);
    if (step.local) {
        struct gsh_workspace *peer = group->local[step.peer];
        return (struct slot){&peer->slots[epoch % 2].flag, gsh_slot_data(peer, epoch, bytes), value,
                             gsh_member_at(group, group->node, step.peer)};
    }
    struct gsh_leader_slot *slot = &group->own->leader_slots[epoch % 2][step.slot];
    char *data = bytes <= GSH_INLINE_BYTES ? slot->data
                                           : group->own->leader_overflow[epoch % 2] +
                                                 (size_t)step.slot * group->payload_bytes;
    return (struct slot){&slot->flag, data, value, gsh_member_at(group, step.peer, 0)};
}

static void send_step(const struct gsh_group *group, struct slot slot, bool local,
                      const struct gsh_payload *payload)
{
    size_t bytes = payload->filled ? payload->bytes : 0;
    uint64_t value = slot.value | (payload->filled ? GSH_FLAG_HAS_PAYLOAD : 0);
    if (!local) {
        struct gsh_place data = gsh_group_place(group, slot.data);
        struct gsh_place flag = gsh_group_place(group, slot.flag);
        int pe = gsh_group_pe(group, slot.member);
        if (!gsh_place_view(flag, pe)) {
            gsh_remote_notify(data, payload->data, bytes, flag,
                              (struct gsh_word_op){GSHMEMI_OP_STORE, 8, value, 0}, pe);
            return;
        }
        /* At start-up, PEs on one node count as leaders too. */
        slot.data = gsh_place_view(data, pe);
        slot.flag = (uint64_t *)gsh_place_view(flag, pe);
    }
    if (bytes > 0)
        memcpy(slot.data, payload->data, bytes);
    gsh_word_store(slot.flag, 8, value);
}

static void absorb(struct gsh_payload *payload, enum gsh_action action, const char *theirs)
{
    if (action == GSH_RECEIVE || !payload->filled)
        memcpy(payload->data, theirs, payload->bytes);
    else if (action == GSH_COMBINE_AFTER)
        payload->combine(payload->data, payload->data, theirs, payload->count);
    else
        payload->combine(payload->data, theirs, payload->data, payload->count);
    payload->filled = true;
}

static bool take_steps(struct gsh_group *group, struct gsh_payload payload, bool node_only,
                       struct gsh_wait *timed)
{
    int first = group->paused_at ? group->paused_at - 1 : 0;
    if (!group->paused_at) {
        group->node_epoch++;
        group->leader_epoch += !node_only;
    }
    group->paused_at = 0;
    for (int number = first; number < group->step_count; number++) {
        struct gsh_step step = group->steps[number];
        if (node_only && !step.local)
            continue;
        struct slot slot = slot_of(group, step, payload.bytes);
        if (step.action == GSH_SEND) {
            send_step(group, slot, step.local, &payload);
            continue;
        }
        uint64_t found = await_flag(group, slot.flag, slot.value, slot.member, timed);
        if (!found) {
            group->paused_at = number + 1;
            return false;
        }
        if (found & GSH_FLAG_HAS_PAYLOAD && payload.bytes > 0)
            absorb(&payload, step.action, slot.data);
        else if (step.action == GSH_RECEIVE)
            payload.filled = false;
    }
    return true;
}

void gsh_barrier_reduce(struct gsh_group *group, struct gsh_payload payload)
{
    take_steps(group, payload, false, NULL);
}

bool gsh_barrier_within(struct gsh_group *group, struct gsh_wait *timed)
{
    return take_steps(group, (struct gsh_payload){0}, false, timed);
}

void gsh_barrier_node(struct gsh_group *group)
{
    if (gsh_remote_may_be_busy())
        gsh_rma_complete_node(group->call);
    if (group->nodes == 1)
        gsh_barrier(group);
    else
        take_steps(group, (struct gsh_payload){0}, true, NULL);
}

void gsh_barrier_root(struct gsh_group *group, int root)
{
    if (group->barrier != GSH_FLAT) {
        gsh_barrier_node(group);
        return;
    }
    if (gsh_remote_may_be_busy())
        gsh_rma_complete_node(group->call);
    if (group->me != root) {
        /* Release: pairs with the root's wait below. */
        gsh_word_store(&group->own->finished, 8, group->node_epoch);
        return;
    }
    for (int member = 0; member < group->size; member++)
        if (member != root)
            gsh_await_member(group, &group->local[member]->finished, group->node_epoch, member);
}

/* All bytes but a member's own are zero, so "or" joins the parts. */
static void join_parts(void *out, const void *left, const void *right, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((uint8_t *)out)[i] = ((const uint8_t *)left)[i] | ((const uint8_t *)right)[i];
}

static struct gsh_span intersect(struct gsh_span span, size_t start, size_t bytes)
{
    size_t from = gsh_max(span.offset, start);
    size_t to = gsh_min(span.offset + span.bytes, start + bytes);
    return (struct gsh_span){from, to > from ? to - from : 0};
}

void gsh_barrier_assemble(struct gsh_group *group, size_t total, const void *source,
                          struct gsh_span given, void *dest, struct gsh_span wanted)
{
    char *part = gsh_group_scratch(group);
    size_t start = 0;
    do {
        size_t bytes = gsh_min(total - start, group->payload_bytes);
        struct gsh_span in = intersect(given, start, bytes), out = intersect(wanted, start, bytes);
        if (in.bytes > 0 && in.bytes < bytes)
            memset(part, 0, bytes);
        if (in.bytes > 0)
            gsh_rma_copy(part + (in.offset - start),
                         (const char *)source + (in.offset - given.offset), in.bytes);
        gsh_barrier_reduce(group,
                           (struct gsh_payload){part, bytes, in.bytes > 0, join_parts, bytes});
        if (out.bytes > 0)
            gsh_rma_copy((char *)dest + (out.offset - wanted.offset), part + (out.offset - start),
                         out.bytes);
        start += bytes;
    } while (start < total);
}

void gsh_barrier_allgather(struct gsh_group *group, void *all, const void *mine, size_t bytes)
{
    size_t total = (size_t)group->size * bytes;
    gsh_barrier_assemble(group, total, mine, (struct gsh_span){(size_t)group->me * bytes, bytes},
                         all, (struct gsh_span){0, total});
}

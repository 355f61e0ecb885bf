#include "coll/direct.h"

#include <stdlib.h>

#include "base/error.h"
#include "rma/order.h"
#include "transport/network.h"

const char *gsh_move_within(char *dest, const char *source, size_t bytes)
{
    /* The GPU's copy engine is no memmove. */
    uintptr_t apart = (uintptr_t)dest - (uintptr_t)source;
    bool stages = apart != 0 && gsh_min(apart, -apart) < bytes && gsh_is_gpu_memory(dest);
    char *staged = stages ? gsh_xmalloc(bytes) : NULL;
    if (stages)
        gsh_rma_copy(staged, source, bytes);
    gsh_rma_copy(dest, stages ? staged : source, bytes);
    free(staged);
    return dest;
}

void gsh_member_put(const struct gsh_group *group, void *dest, const void *source, size_t bytes,
                    int member)
{
    if (member == group->me)
        gsh_rma_copy(dest, source, bytes);
    else if (bytes > 0)
        gsh_rma_put(group->call, dest, source, bytes, 1, gsh_group_pe(group, member));
}

void gsh_member_get(const struct gsh_group *group, void *dest, const void *source, size_t bytes,
                    int member)
{
    if (member == group->me)
        gsh_rma_copy(dest, source, bytes);
    else if (bytes > 0)
        gsh_rma_get(group->call, dest, source, bytes, 1, gsh_group_pe(group, member), GSH_BLOCKING);
}

void gsh_member_send(const struct gsh_group *group, void *dest, const void *source, size_t bytes,
                     int member)
{
    if (bytes > 0)
        gsh_rma_put_slow(group->call, dest, source, bytes, gsh_group_pe(group, member),
                         GSH_OVERLAPPED);
}

void gsh_member_release(const struct gsh_group *group, int member)
{
    gsh_remote_release(group->call, gsh_group_pe(group, member));
}

void gsh_put_to_node(const struct gsh_call *call, struct gsh_span span)
{
    const struct gsh_group *group = call->group;
    char *block = call->dest + span.offset;
    for (int i = 1; i < group->ranks; i++)
        gsh_member_put(group, block, block, span.bytes,
                       gsh_member_at(group, group->node, (group->rank + i) % group->ranks));
}

static void notify(const struct gsh_group *group, int member, enum gsh_counter counter,
                   struct gsh_word_op action, const void *dest, const void *payload, size_t bytes)
{
    gsh_remote_notify(gsh_group_place(group, dest), payload, bytes,
                      gsh_group_place(group, &group->own->counters[counter]), action,
                      gsh_group_pe(group, member));
}

void gsh_notify_with(const struct gsh_group *group, int member, enum gsh_counter counter,
                     uint64_t count, const void *dest, const void *payload, size_t bytes)
{
    notify(group, member, counter, (struct gsh_word_op){GSHMEMI_OP_STORE, 8, count, 0}, dest,
           payload, bytes);
}

void gsh_notify(const struct gsh_group *group, int member, enum gsh_counter counter, uint64_t count)
{
    gsh_notify_with(group, member, counter, count, group->own, NULL, 0);
}

void gsh_direct_notify(const struct gsh_group *group, int member)
{
    if (!gsh_network_is_one_sided_for_all)
        notify(group, member, GSH_BLOCKS_ARRIVED, (struct gsh_word_op){GSHMEMI_OP_ADD, 8, 1, 0},
               group->own, NULL, 0);
}

bool gsh_direct_await_distant(const struct gsh_call *call, int senders)
{
    struct gsh_group *group = call->group;
    if (gsh_network_is_one_sided_for_all) {
        gsh_rma_complete_all(call->name);
        gsh_barrier(group);
        return true;
    }
    gsh_await_count(group, GSH_BLOCKS_ARRIVED, (uint64_t)senders, -1);
    gsh_reset_count(group, GSH_BLOCKS_ARRIVED);
    for (int member = 0; gsh_sends(call, group->me) && member < group->size; member++)
        if (gsh_receives(call, member) && gsh_is_distant(call, member))
            gsh_member_release(group, member);
    return false;
}

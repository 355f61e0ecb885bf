#include "coll/direct.h"

#include <stdlib.h>

#include "base/error.h"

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

void gsh_put_to_node(const struct gsh_call *call, struct gsh_span span)
{
    const struct gsh_group *group = call->group;
    char *block = call->dest + span.offset;
    for (int i = 1; i < group->ranks; i++)
        gsh_member_put(group, block, block, span.bytes,
                       gsh_member_at(group, group->node, (group->rank + i) % group->ranks));
}

void gsh_notify_with(const struct gsh_group *group, int member, enum gsh_counter counter,
                     const void *dest, const void *payload, size_t bytes)
{
    gsh_remote_notify(gsh_group_place(group, dest), payload, bytes,
                      gsh_group_place(group, &group->own->counters[counter]),
                      (struct gsh_word_op){GSHMEMI_OP_ADD, 8, 1, 0}, gsh_group_pe(group, member));
}

void gsh_notify(const struct gsh_group *group, int member, enum gsh_counter counter)
{
    gsh_notify_with(group, member, counter, group->own, NULL, 0);
}

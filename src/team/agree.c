#include "team/agree.h"

#include "base/error.h"
#include "rma/order.h"
#include "team/barrier.h"

void gsh_minmax_widen(void *out, const void *left, const void *right, size_t count)
{
    const struct gsh_minmax *a = left, *b = right;
    for (size_t i = 0; i < count; i++)
        ((struct gsh_minmax *)out)[i] = (struct gsh_minmax){gsh_min(a[i].least, b[i].least),
                                                            gsh_max(a[i].greatest, b[i].greatest)};
}

void gsh_agreement_begin(const char *call, struct gsh_group *group, enum gsh_subject subject,
                         size_t count)
{
    if (gsh_group_claim(group, call) != 0)
        gsh_error_end_job();
    gsh_group_announce(
        group, (struct gsh_signature){.pattern = GSH_AGREEMENT, .root = subject, .bytes = count});
}

void gsh_barrier_minmax(struct gsh_group *group, struct gsh_minmax *pairs, size_t count)
{
    gsh_barrier_reduce(
        group, (struct gsh_payload){pairs, count * sizeof *pairs, true, gsh_minmax_widen, count});
}

void gsh_group_minmax(const char *call, struct gsh_group *group, enum gsh_subject subject,
                      struct gsh_minmax *pairs, size_t count)
{
    gsh_agreement_begin(call, group, subject, count);
    gsh_barrier_minmax(group, pairs, count);
    gsh_group_release(group);
}

void gsh_world_minmax(const char *call, struct gsh_minmax *pairs, size_t count)
{
    gsh_group_minmax(call, gsh_world(), GSH_ABOUT_MEMORY, pairs, count);
}

/* Every allocation comes here, so a flat group does without the barrier's general steps. */
bool gsh_world_agrees(const char *call, uint64_t value)
{
    struct gsh_group *world = gsh_world();
    if (world->barrier != GSH_FLAT) {
        struct gsh_minmax all = gsh_minmax_of(value);
        gsh_world_minmax(call, &all, 1);
        return all.least == all.greatest;
    }
    gsh_agreement_begin(call, world, GSH_ABOUT_MEMORY, 0);
    uint64_t epoch = world->node_epoch + 1;
    memcpy(gsh_slot_data(world->own, epoch, sizeof value), &value, sizeof value);
    gsh_barrier_flat(world, sizeof value);
    bool alike = true;
    for (int pe = 0; pe < world->size; pe++)
        alike &= pe == world->me ||
                 gsh_word_from(gsh_slot_data(world->local[pe], epoch, sizeof value), 8) == value;
    gsh_group_release(world);
    return alike;
}

void gsh_group_sync(const char *call, struct gsh_group *group)
{
    gsh_error_require(gsh_group_claim(group, call));
    gsh_group_announce(group, (struct gsh_signature){.pattern = GSHMEMI_SYNC});
    gsh_barrier(group);
    gsh_group_release(group);
}

void gsh_group_barrier(const char *call, struct gsh_group *group)
{
    gsh_rma_complete_all(call);
    gsh_group_sync(call, group);
}

#include "team/schedule.h"

enum { LOCAL_CHILDREN = 8 };

struct plan {
    struct gsh_step *steps;
    int count;
};

static void add(struct plan *plan, enum gsh_action action, bool local, int peer, int slot)
{
    if (plan->steps)
        plan->steps[plan->count] = (struct gsh_step){action, local, peer, slot};
    plan->count++;
}

int gsh_schedule_slots(int nodes)
{
    int slots = 0;
    while (1 << slots < nodes)
        slots++;
    return slots;
}

/* Nodes beyond a power of two hand their payloads to a partner first, and get the result from it.
 */
static void by_doubling(struct plan *plan, int node, int nodes)
{
    int rounds = 31 - __builtin_clz((unsigned)nodes), core = 1 << rounds;
    if (node >= core) {
        add(plan, GSH_SEND, false, node - core, rounds);
        add(plan, GSH_RECEIVE, false, node - core, rounds);
        return;
    }
    if (node + core < nodes)
        add(plan, GSH_COMBINE_AFTER, false, node + core, rounds);
    for (int round = 0; round < rounds; round++) {
        int partner = node ^ 1 << round;
        add(plan, GSH_SEND, false, partner, round);
        add(plan, node < partner ? GSH_COMBINE_AFTER : GSH_COMBINE_BEFORE, false, partner, round);
    }
    if (node + core < nodes)
        add(plan, GSH_SEND, false, node + core, rounds);
}

static void by_tree(struct plan *plan, int node, int nodes)
{
    int level = 0;
    for (; 1 << level < nodes && !(node >> level & 1); level++)
        if (node + (1 << level) < nodes)
            add(plan, GSH_COMBINE_AFTER, false, node + (1 << level), level);
    if (node > 0) {
        add(plan, GSH_SEND, false, node - (1 << level), level);
        add(plan, GSH_RECEIVE, false, node - (1 << level), level);
    }
    while (level-- > 0)
        if (node + (1 << level) < nodes)
            add(plan, GSH_SEND, false, node + (1 << level), level);
}

int gsh_schedule(enum gsh_barrier_algorithm algorithm, struct gsh_position at,
                 struct gsh_step *steps)
{
    struct plan plan = {steps, 0};
    if (algorithm == GSH_FLAT) {
        add(&plan, GSH_SEND, true, at.rank, 0);
        for (int rank = 0; rank < at.ranks; rank++)
            add(&plan, rank == 0 ? GSH_RECEIVE : GSH_COMBINE_AFTER, true, rank, 0);
        return plan.count;
    }

    int first_child = at.rank * LOCAL_CHILDREN + 1;
    for (int child = first_child; child < first_child + LOCAL_CHILDREN && child < at.ranks; child++)
        add(&plan, GSH_COMBINE_AFTER, true, child, 0);
    if (at.rank == 0)
        (algorithm == GSH_TREE ? by_tree : by_doubling)(&plan, at.node, at.nodes);
    /* The leader writes the result where the others write for their parents. */
    if (at.ranks > 1)
        add(&plan, GSH_SEND, true, at.rank, 0);
    if (at.rank > 0)
        add(&plan, GSH_RECEIVE, true, 0, 0);
    return plan.count;
}

/* Plays the schedules of barriers for more nodes than a test can start. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "team/schedule.h"

enum { MOST_STEPS = 64, SLOTS = 22 };

/* Who is in it, and a digest of the order in which they were combined. */
struct payload {
    uint64_t members, sum, order;
};

struct pe {
    struct gsh_step steps[MOST_STEPS];
    int count, done, sent;
    struct payload held, posted, received[SLOTS];
    int senders[SLOTS];
};

static struct pe *pes;
static int nodes, ranks, algorithm;

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (printf("FAILED: algorithm %d, %d nodes of %d: %s\n", algorithm, nodes, ranks,  \
                           #condition),                                                            \
                    exit(1)))

static struct payload join(struct payload left, struct payload right)
{
    uint64_t order = (left.order * 3 + right.order) * 0x9e3779b97f4a7c15U;
    return (struct payload){left.members + right.members, left.sum + right.sum,
                            order ^ order >> 31};
}

static bool take_step(int node, int rank)
{
    struct pe *pe = &pes[node * ranks + rank];
    const struct gsh_step step = pe->steps[pe->done];
    struct pe *peer = &pes[step.local ? node * ranks + step.peer : step.peer * ranks];
    REQUIRE(step.local || (rank == 0 && step.slot < gsh_schedule_slots(nodes)));
    if (step.action == GSH_SEND) {
        struct payload *slot = step.local ? &pe->posted : &peer->received[step.slot];
        REQUIRE(slot->members == 0);
        *slot = pe->held;
        if (!step.local)
            peer->senders[step.slot] = node;
        pe->sent += !step.local;
        return true;
    }
    const struct payload theirs = step.local ? peer->posted : pe->received[step.slot];
    if (theirs.members == 0)
        return false;
    REQUIRE(step.local || pe->senders[step.slot] == step.peer);
    pe->held = step.action == GSH_RECEIVE         ? theirs
               : step.action == GSH_COMBINE_AFTER ? join(pe->held, theirs)
                                                  : join(theirs, pe->held);
    return true;
}

static void play(void)
{
    const int size = nodes * ranks;
    uint64_t sum = 0;
    pes = calloc((size_t)size, sizeof *pes);
    REQUIRE(pes != NULL);
    for (int i = 0; i < size; i++) {
        const struct gsh_position position = {i / ranks, nodes, i % ranks, ranks};
        REQUIRE(gsh_schedule((enum gsh_barrier_algorithm)algorithm, position, NULL) <= MOST_STEPS);
        pes[i].count = gsh_schedule((enum gsh_barrier_algorithm)algorithm, position, pes[i].steps);
        pes[i].held = (struct payload){1, (uint64_t)i * (uint64_t)i * (uint64_t)i, (uint64_t)i};
        sum += pes[i].held.sum;
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (int i = 0; i < size; i++)
            for (; pes[i].done < pes[i].count && take_step(i / ranks, i % ranks); pes[i].done++)
                moved = true;
    }
    for (int i = 0; i < size; i++) {
        REQUIRE(pes[i].done == pes[i].count);
        REQUIRE(pes[i].held.members == (uint64_t)size && pes[i].held.sum == sum);
        REQUIRE(pes[i].held.order == pes[0].held.order);
        REQUIRE(pes[i].sent <= gsh_schedule_slots(nodes));
    }
    free(pes);
}

int main(void)
{
    for (algorithm = GSH_DOUBLING; algorithm <= GSH_TREE; algorithm++) {
        for (nodes = 1; nodes < 20000; nodes += nodes < 70 ? 1 : 2 * nodes + 1)
            for (ranks = 1; ranks <= (nodes < 6 ? 100 : 2); ranks++)
                play();
    }
    for (algorithm = GSH_FLAT, nodes = 1, ranks = 1; ranks < MOST_STEPS; ranks++)
        play();
    return 0;
}

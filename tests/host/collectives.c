/* Barriers and the collectives that move data, on teams and on active sets. */
#define PLACE_BYTES (8 * MIB)
#include "groups.h"

enum kind { BROADCAST, COLLECT, FCOLLECT, ALLTOALL, ALLTOALLS, KINDS };
enum { DEST_STRIDE = 3, SOURCE_STRIDE = 2 };

struct call {
    enum kind kind;
    const struct group *group;
    size_t size; /* Of an element: 1 on a team, and 4 or 8 on an active set. */
    size_t count;
    int root, seed;
    char *dest, *source;
    long *psync;
};

/* In a collect the PEs give different amounts, and every third gives nothing. */
static size_t count_of(const struct call *call, int rank)
{
    if (call->kind != COLLECT)
        return call->count;
    return rank % 3 == 1 ? 0 : call->count - call->count * (size_t)(rank % 3) / 5;
}

static size_t source_bytes(const struct call *call)
{
    const size_t blocks = call->kind >= ALLTOALL ? (size_t)call->group->size : 1;
    return blocks * call->count * call->size * (call->kind == ALLTOALLS ? SOURCE_STRIDE : 1);
}

static size_t dest_bytes(const struct call *call)
{
    const size_t blocks = call->kind == BROADCAST ? 1 : (size_t)call->group->size;
    return blocks * call->count * call->size * (call->kind == ALLTOALLS ? DEST_STRIDE : 1);
}

static int run_on_team(const struct call *c, size_t count)
{
    shmem_team_t team = c->group->team;
    switch (c->kind) {
    case BROADCAST: return shmem_broadcastmem(team, c->dest, c->source, count, c->root);
    case COLLECT: return shmem_collectmem(team, c->dest, c->source, count);
    case FCOLLECT: return shmem_fcollectmem(team, c->dest, c->source, count);
    case ALLTOALL: return shmem_alltoallmem(team, c->dest, c->source, count);
    default: return shmem_alltoallsmem(team, c->dest, c->source, DEST_STRIDE, SOURCE_STRIDE, count);
    }
}

static void run_on_active_set(const struct call *c, size_t count)
{
#define SIZED(routine, ...)                                                                        \
    (c->size == 4 ? shmem_##routine##32 : shmem_##routine##64)(c->dest, c->source, __VA_ARGS__,    \
                                                               ACTIVE_SET(c->group), c->psync)
    switch (c->kind) {
    case BROADCAST: SIZED(broadcast, count, c->root); break;
    case COLLECT: SIZED(collect, count); break;
    case FCOLLECT: SIZED(fcollect, count); break;
    case ALLTOALL: SIZED(alltoall, count); break;
    default: SIZED(alltoalls, DEST_STRIDE, SOURCE_STRIDE, count); break;
    }
}

static void predict(const struct call *call, char *dest)
{
    const struct group *group = call->group;
    const size_t size = call->size, block = call->count * size;
    memset(dest, BLANK, dest_bytes(call));
    if (call->kind == BROADCAST) {
        /* On an active set, the root's own destination is left alone. */
        if (size == 1 || group->rank != call->root)
            fill_pattern(dest, call->seed + member(group, call->root), 0, block);
        return;
    }
    for (int rank = 0; rank < group->size; rank++) {
        const int seed = call->seed + member(group, rank);
        const size_t mine = call->kind >= ALLTOALL ? (size_t)group->rank * block : 0;
        if (call->kind == ALLTOALLS) {
            for (size_t at = 0; at < block; at += size, dest += DEST_STRIDE * size)
                fill_pattern(dest, seed, (mine + at) * SOURCE_STRIDE, size);
        } else {
            fill_pattern(dest, seed, mine, count_of(call, rank) * size);
            dest += count_of(call, rank) * size;
        }
    }
}

/* Fills the source just before the call and spoils it right after, as a program may. */
static void run_and_check(const struct call *call)
{
    static char expected[PLACE_BYTES / 2];
    CASE("kind %d, %d PEs from %d, %zu elements of %zu bytes, root %d, seed %d", call->kind,
         call->group->size, call->group->start, call->count, call->size, call->root, call->seed);
    const size_t count = count_of(call, call->group->rank);
    fill_pattern(call->source, call->seed + me, 0, source_bytes(call));
    if (call->size == 1)
        CHECK_EQ(run_on_team(call, count), 0);
    else
        run_on_active_set(call, count);
    memset(call->source, 0, source_bytes(call));
    predict(call, expected);
    CHECK_BYTES(call->dest, expected, dest_bytes(call));
    check_guards(call->dest, dest_bytes(call));
}

static void check_all_sizes(int which_group, size_t size)
{
    static struct fenced_psync psync;
    static int turn;
    const struct group *group = group_of(which_group);
    const size_t largest = PLACE_BYTES / 3 / (size_t)group->size;
    const size_t sizes[] = {0,   1,    8,    56,   57,       177,   185,    240,
                            256, 1001, 1025, 8000, 32 * KIB, 33001, largest};
    for (enum kind kind = 0; kind < KINDS; kind++)
        for (size_t i = 0; i < COUNT(sizes); i++, turn++) {
            if ((kind == ALLTOALLS && sizes[i] > 8000) || (size == 4 && sizes[i] == largest))
                continue;
            const size_t skew = size * (size_t)(turn % 5);
            struct call call = {.kind = kind,
                                .group = group,
                                .size = size,
                                .count = (sizes[i] + size - 1) / size,
                                .root = turn % group->size,
                                .seed = turn,
                                .dest = place((turn + turn / 7) % PLACES) + GUARD_BYTES + skew,
                                .source = place(turn / 3 % PLACES) + PLACE_BYTES / 2 + size,
                                .psync = psync.words};
            blank_with_guards(call.dest, dest_bytes(&call));
            shmem_barrier_all();
            if (group->rank >= 0)
                run_and_check(&call);
            shmem_barrier_all();
            if (group->rank < 0)
                check_blank(call.dest, dest_bytes(&call));
            check_restored(&psync);
        }
}

TEST(team_collectives_move_every_size)
{
    for (int group = 0; group < GROUPS; group++)
        check_all_sizes(group, 1);
}

TEST(active_set_collectives_move_every_size_and_restore_psync)
{
    for (int group = 0; group < ACTIVE_SETS; group++) {
        check_all_sizes(group, 4);
        check_all_sizes(group, 8);
    }
}

/* Every call has a destination of its own, so nothing but the collectives synchronises. */
static void run_back_to_back(size_t size)
{
    static struct fenced_psync psyncs[2];
    const struct group *group = group_of(EVERYONE);
    const int calls = 4000 / (n_pes + 1);
    const size_t counts[] = {1, 2, 7, 1, 40};
    const size_t room = 40 * size * DEST_STRIDE * (size_t)n_pes + GUARD_BYTES;
    CHECK(room * (size_t)(calls + 1) < PLACE_BYTES);
    char *dests = place(IN_HEAP) + GUARD_BYTES;
    blank_with_guards(dests, room * (size_t)calls);
    shmem_barrier_all();
    for (int i = 0; i < calls; i++) {
        /* Runs of one kind and root let a PE get far ahead, if the library allows it. */
        const uint64_t choice = scramble(0, (uint64_t)(i < calls / 2 ? i : i / 25));
        run_and_check(&(struct call){.kind = (enum kind)(choice % KINDS),
                                     .group = group,
                                     .size = size,
                                     .count = counts[(choice >> 8) % COUNT(counts)],
                                     .root = (int)((choice >> 16) % (uint64_t)n_pes),
                                     .seed = i,
                                     .dest = dests + room * (size_t)i,
                                     .source = place(IN_GLOBALS),
                                     .psync = psyncs[i % 2].words});
    }
    shmem_barrier_all();
    check_restored(&psyncs[0]);
    check_restored(&psyncs[1]);
}

TEST(team_collectives_follow_each_other_at_once)
{
    run_back_to_back(1);
}

TEST(two_psyncs_alternate_without_a_barrier)
{
    run_back_to_back(8);
}

/* The others copy from the root's source and leave. The root spoils it as soon as it returns. */
TEST(a_long_broadcast_is_read_before_its_root_returns)
{
    const size_t bytes = 64 * KIB;
    char *dest = place(IN_HEAP), *source = place(IN_GLOBALS);
    static struct fenced_psync psyncs[2];
    for (int i = 0; i < 200 / n_pes; i++) {
        const int root = i / 3 % n_pes;
        if (me == root)
            fill_pattern(source, i, 0, bytes);
        shmem_broadcast64(dest, source, bytes / 8, root, 0, 0, n_pes, psyncs[i % 2].words);
        if (me == root)
            memset(source + bytes - KIB, 0, KIB);
        else
            check_pattern(dest, i, 0, bytes);
    }
}

TEST(broadcast_works_in_place)
{
    static struct fenced_psync psync;
    const size_t sizes[] = {8, 1000, 100000};
    char *buffer = place(IN_HEAP);
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        const size_t bytes = sizes[i / 2];
        fill_pattern(buffer, me, i, bytes);
        shmem_barrier_all();
        if (i % 2)
            shmem_broadcastmem(SHMEM_TEAM_WORLD, buffer, buffer, bytes, n_pes / 2);
        else
            shmem_broadcast64(buffer, buffer, bytes / 8, n_pes / 2, 0, 0, n_pes, psync.words);
        check_pattern(buffer, n_pes / 2, i, bytes);
    }
}

/* The source begins at dest, before it, within another's block or across its own, or is its own. */
static void collect_overlapping(bool equal, size_t bytes, int where, long *psync, int seed)
{
    const int members = n_pes;
    size_t offsets[members + 1];
    offsets[0] = 0;
    for (int pe = 0; pe < members; pe++)
        offsets[pe + 1] = offsets[pe] + (equal ? bytes : pe % 3 == 1 ? 0 : bytes + 8 * (size_t)pe);
    const size_t mine = offsets[me + 1] - offsets[me];
    const ptrdiff_t starts[] = {0,
                                -8,
                                (ptrdiff_t)offsets[n_pes] - 8,
                                (ptrdiff_t)offsets[me] + 8,
                                (ptrdiff_t)offsets[me],
                                me == n_pes - 1 ? 0 : (ptrdiff_t)offsets[me]};
    char *dest = place(IN_HEAP) + 64, *source = dest + starts[where];
    CASE("%s of %zu bytes from %td", equal ? "fcollect" : "collect", bytes, starts[where]);
    fill_pattern(source, me, seed, mine);
    if (psync)
        (equal ? shmem_fcollect64 : shmem_collect64)(dest, source, mine / 8, 0, 0, n_pes, psync);
    else
        CHECK_EQ(
            (equal ? shmem_fcollectmem : shmem_collectmem)(SHMEM_TEAM_WORLD, dest, source, mine),
            0);
    for (int pe = 0; pe < members; pe++)
        check_pattern(dest + offsets[pe], pe, seed, offsets[pe + 1] - offsets[pe]);
}

TEST(a_collects_source_may_lie_anywhere_in_its_dest)
{
    static struct fenced_psync psyncs[2];
    const size_t sizes[] = {16, 1024, 1032, n_pes > 8 ? 5000 : 140000};
    int calls = 0;
    shmem_barrier_all();
    for (size_t i = 0; i < COUNT(sizes); i++)
        for (int where = 0; where < 6; where++)
            for (int kind = 0; kind < 2; kind++, calls++)
                collect_overlapping(kind, sizes[i], where,
                                    (i + (size_t)where) % 2 ? psyncs[calls % 2].words : NULL,
                                    calls);
}

enum barrier { BARRIER, SYNC, TEAM_SYNC, BARRIER_ALL, SYNC_ALL, BARRIERS };

static void pass(enum barrier barrier, const struct group *group, long *psync)
{
    if (barrier != BARRIER && barrier != BARRIER_ALL)
        shmem_quiet();
    switch (barrier) {
    case BARRIER: shmem_barrier(ACTIVE_SET(group), psync); break;
    case SYNC: shmem_sync(ACTIVE_SET(group), psync); break;
    case TEAM_SYNC: CHECK_EQ(shmem_team_sync(group->team), 0); break;
    case BARRIER_ALL: shmem_barrier_all(); break;
    default: shmem_sync_all(); break;
    }
}

TEST(nobody_leaves_a_barrier_before_all_have_entered)
{
    static struct fenced_psync psync;
    static long arrivals[2];
    for (int which = 0; which < ACTIVE_SETS; which++)
        for (enum barrier kind = 0; kind < (which == EVERYONE ? BARRIERS : BARRIER_ALL); kind++) {
            const struct group *group = group_of(which);
            CASE("barrier %d on group %d", kind, which);
            arrivals[0] = arrivals[1] = 0;
            shmem_barrier_all();
            for (int round = 0; group->rank >= 0 && round < 4 + 200 / n_pes / n_pes; round++) {
                for (int rank = 0; rank < group->size; rank++)
                    shmem_long_atomic_inc(&arrivals[round % 2], member(group, rank));
                pass(kind, group, psync.words);
                const int expected = (round / 2 + 1) * group->size;
                CHECK_EQ(arrivals[round % 2], expected);
            }
            shmem_barrier_all();
            check_restored(&psync);
        }
}

TEST(disjoint_active_sets_share_one_psync)
{
    static struct fenced_psync psync;
    static long token, received[50];
    const int parity = me % 2, size = (n_pes + 1 - parity) / 2;
    for (int round = 0; round < (int)COUNT(received); round++) {
        static struct fenced_psync between;
        token = 100 * round + me;
        received[round] = token;
        shmem_barrier(parity, 1, size, between.words);
        shmem_broadcast64(&received[round], &token, 1, size - 1, parity, 1, size, psync.words);
        CHECK_EQ(received[round], 100 * round + parity + 2 * (size - 1));
    }
}

/* Teams, their contexts, and the queries about PEs and addresses. */
#include "support.h"

#include <limits.h>
#include <malloc.h>

/* Checks the numbering of a team that should be {start + i * stride}, and that it works. */
static void check_team(shmem_team_t team, int start, int stride, int size)
{
    static int mine, members[64];
    int rank = -1;
    for (int i = 0; i < size; i++)
        rank = start + i * stride == me ? i : rank;
    CHECK_EQ(team != SHMEM_TEAM_INVALID, rank >= 0);
    CHECK_EQ(shmem_team_my_pe(team), rank);
    CHECK_EQ(shmem_team_n_pes(team), rank >= 0 ? size : -1);
    CHECK_EQ(shmem_team_translate_pe(SHMEM_TEAM_WORLD, me, team), rank);
    CHECK_EQ(shmem_team_translate_pe(team, -1, SHMEM_TEAM_WORLD), -1);
    CHECK_EQ(shmem_team_translate_pe(team, size, SHMEM_TEAM_WORLD), -1);
    if (rank < 0)
        return;
    int outsiders = 0;
    for (int pe = 0; pe < n_pes; pe++)
        outsiders += shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, team) == -1;
    CHECK_EQ(outsiders, n_pes - size);

    mine = me;
    CHECK_EQ(shmem_team_sync(team), 0);
    CHECK_EQ(shmem_int_fcollect(team, members, &mine, 1), 0);
    for (int i = 0; i < size; i++) {
        const int pe = start + i * stride;
        CHECK_EQ(members[i], pe);
        CHECK_EQ(shmem_team_translate_pe(team, i, SHMEM_TEAM_WORLD), pe);
        CHECK(shmem_team_ptr(team, &mine, i) == shmem_ptr(&mine, pe));
    }
}

TEST(every_triplet_gives_its_team_or_fails_everywhere)
{
    for (int start = -1; start <= n_pes; start++)
        for (int stride = -3; stride <= 3; stride++)
            for (int size = 0; size <= (stride == 0 ? 1 : n_pes + 1); size++) {
                CASE("start %d, stride %d, size %d", start, stride, size);
                const int last = start + (size - 1) * stride;
                const bool valid =
                    size > 0 && start >= 0 && start < n_pes && last >= 0 && last < n_pes;
                shmem_team_t team = SHMEM_TEAM_WORLD;
                const int status =
                    shmem_team_split_strided(SHMEM_TEAM_WORLD, start, stride, size, NULL, 0, &team);
                CHECK_EQ(status == 0, valid);
                check_team(team, start, stride, valid ? size : 0);
                shmem_team_destroy(team);
            }
}

TEST(a_team_of_one_takes_any_stride)
{
    shmem_team_t team = split(SHMEM_TEAM_WORLD, n_pes - 1, INT_MIN, 1);
    check_team(team, n_pes - 1, 0, 1);
    shmem_team_destroy(team);
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1 << 30, 5, NULL, 0, &team) != 0);
}

TEST(a_split_counts_in_its_parent_and_outlives_it)
{
    const int evens = (n_pes + 1) / 2;
    shmem_team_t parent = split(SHMEM_TEAM_WORLD, 0, 2, evens);
    if (parent == SHMEM_TEAM_INVALID)
        return;
    shmem_team_t fourths = split(parent, 0, 2, (evens + 1) / 2);
    shmem_team_t reversed = split(parent, evens - 1, -1, evens);
    shmem_team_t restored = split(reversed, evens - 1, -1, evens);
    CHECK_EQ(shmem_team_translate_pe(parent, 0, reversed), evens - 1);
    shmem_team_destroy(parent);
    check_team(fourths, 0, 4, (evens + 1) / 2);
    check_team(reversed, 2 * (evens - 1), -2, evens);
    check_team(restored, 0, 2, evens);
}

TEST(a_2d_split_gives_rows_and_columns)
{
    for (int xrange = 1; xrange <= n_pes + 1; xrange++) {
        CASE("xrange %d", xrange);
        shmem_team_t row = SHMEM_TEAM_INVALID, column = SHMEM_TEAM_INVALID;
        CHECK_EQ(shmem_team_split_2d(SHMEM_TEAM_WORLD, xrange, NULL, 0, &row, NULL, 0, &column), 0);
        const int x = me % xrange, first = me - x;
        check_team(row, first, 1, n_pes - first < xrange ? n_pes - first : xrange);
        check_team(column, x, xrange, (n_pes - x + xrange - 1) / xrange);
        shmem_team_destroy(row);
        shmem_team_destroy(column);
    }
}

TEST(the_invalid_handles_give_the_standards_failures)
{
    static int word;
    shmem_team_t team = SHMEM_TEAM_WORLD, other = SHMEM_TEAM_WORLD;
    shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
    shmem_team_config_t config = {0};
    CHECK(shmem_team_split_strided(SHMEM_TEAM_INVALID, 0, 1, 1, NULL, 0, &team) != 0);
    CHECK(team == SHMEM_TEAM_INVALID);
    team = SHMEM_TEAM_WORLD;
    CHECK(shmem_team_split_2d(SHMEM_TEAM_INVALID, 1, NULL, 0, &team, NULL, 0, &other) != 0);
    CHECK(team == SHMEM_TEAM_INVALID && other == SHMEM_TEAM_INVALID);
    CHECK(shmem_team_get_config(SHMEM_TEAM_INVALID, SHMEM_TEAM_NUM_CONTEXTS, &config) != 0);
    CHECK(shmem_team_ptr(SHMEM_TEAM_INVALID, &word, 0) == NULL);
    CHECK(shmem_team_create_ctx(SHMEM_TEAM_INVALID, 0, &ctx) != 0);
    CHECK(ctx == SHMEM_CTX_INVALID);
    team = SHMEM_TEAM_WORLD;
    CHECK(shmem_ctx_get_team(SHMEM_CTX_INVALID, &team) != 0);
    CHECK(team == SHMEM_TEAM_INVALID);
    shmem_ctx_fence(SHMEM_CTX_INVALID);
    shmem_ctx_quiet(SHMEM_CTX_INVALID);
    shmem_ctx_destroy(SHMEM_CTX_INVALID);
}

TEST(a_team_keeps_its_configuration_and_its_contexts_know_it)
{
    const shmem_team_config_t wanted = {.num_contexts = 3};
    shmem_team_config_t config = {.num_contexts = -1};
    shmem_team_t team = SHMEM_TEAM_INVALID, found = SHMEM_TEAM_INVALID;
    CHECK_EQ(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, n_pes, &wanted,
                                      SHMEM_TEAM_NUM_CONTEXTS, &team),
             0);
    CHECK_EQ(shmem_team_get_config(team, 0, NULL), 0);
    CHECK_EQ(shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &config), 0);
    CHECK_EQ(config.num_contexts, 3);

    shmem_ctx_t ctx = SHMEM_CTX_INVALID;
    CHECK_EQ(shmem_team_create_ctx(team, SHMEM_CTX_NOSTORE | SHMEM_CTX_PRIVATE, &ctx), 0);
    CHECK_EQ(shmem_ctx_get_team(ctx, &found), 0);
    CHECK(found == team);
    shmem_ctx_destroy(ctx);
    CHECK_EQ(shmem_ctx_get_team(SHMEM_CTX_DEFAULT, &found), 0);
    CHECK(found == SHMEM_TEAM_WORLD);
    shmem_team_destroy(team);
}

TEST(the_shared_team_is_exactly_what_shmem_ptr_reaches)
{
    /* PEs may differ in the setting, so the team need not be evenly spaced. */
    static int members[64], sum;
    shmem_int_fcollect(SHMEM_TEAM_SHARED, members, &me, 1);
    int size = 0, expected_sum = 0;
    for (int pe = 0; pe < n_pes; pe++) {
        const bool is_member = is_mapped(pe);
        CHECK_EQ(shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED),
                 is_member ? size : -1);
        if (is_member)
            CHECK_EQ(members[size++], pe);
        expected_sum += is_member ? pe : 0;
    }
    CHECK_EQ(shmem_team_n_pes(SHMEM_TEAM_SHARED), size);

    shmem_team_t reversed;
    CHECK_EQ(shmem_team_split_strided(SHMEM_TEAM_SHARED, size - 1, -1, size, NULL, 0, &reversed),
             0);
    CHECK_EQ(shmem_team_translate_pe(reversed, 0, SHMEM_TEAM_WORLD), members[size - 1]);
    shmem_int_sum_reduce(reversed, &sum, &me, 1);
    CHECK_EQ(sum, expected_sum);
    shmem_team_destroy(reversed);

    for (int kind = IN_GLOBALS; kind < PLACES; kind++) {
        int *word = (int *)place(kind);
        *word = 10 + me;
        shmem_barrier_all();
        CHECK(shmem_ptr(word, me) == word);
        for (int pe = 0; pe < n_pes; pe++) {
            const int *peer = shmem_ptr(word, pe);
            CHECK_EQ(peer != NULL, is_mapped(pe));
            CHECK(!peer || *peer == 10 + pe);
        }
    }
}

TEST(only_symmetric_addresses_of_real_pes_are_accessible)
{
    int on_stack = 0;
    int *from_malloc = calloc(1, sizeof *from_malloc);
    for (int pe = -1; pe <= n_pes; pe++) {
        const bool exists = pe >= 0 && pe < n_pes;
        CHECK_EQ(shmem_pe_accessible(pe), exists);
        CHECK_EQ(shmem_addr_accessible(place(IN_GLOBALS), pe), exists);
        CHECK_EQ(shmem_addr_accessible(place(IN_HEAP), pe), exists);
        CHECK_EQ(shmem_addr_accessible(&on_stack, pe), 0);
        CHECK_EQ(shmem_addr_accessible(from_malloc, pe), 0);
        CHECK_EQ(shmem_addr_accessible(NULL, pe), 0);
    }
    free(from_malloc);
}

enum { ALIVE = 300 };

TEST(hundreds_of_teams_and_contexts_can_be_alive)
{
    static shmem_team_t teams[ALIVE];
    static shmem_ctx_t contexts[ALIVE];
    static int counter;
    for (int i = 0; i < ALIVE; i++) {
        teams[i] = split(SHMEM_TEAM_WORLD, i % n_pes, 1, n_pes - i % n_pes);
        CHECK_EQ(shmem_ctx_create(0, &contexts[i]), 0);
    }
    for (int step = 0; step < ALIVE; step++) {
        const int i = step * 7 % ALIVE;
        check_team(teams[i], i % n_pes, 1, n_pes - i % n_pes);
        shmem_team_destroy(teams[i]);
        shmem_ctx_int_atomic_inc(contexts[i], &counter, next);
        shmem_ctx_destroy(contexts[i]);
    }
    shmem_barrier_all();
    CHECK_EQ(counter, ALIVE);
}

static long long memory_after_using_teams(int rounds)
{
    for (int i = 0; i < rounds; i++) {
        shmem_team_t team = split(SHMEM_TEAM_WORLD, 0, 1, n_pes);
        shmem_ctx_t ctx = SHMEM_CTX_INVALID;
        CHECK_EQ(shmem_team_create_ctx(team, 0, &ctx), 0);
        CHECK_EQ(shmem_team_sync(team), 0);
        shmem_team_destroy(team); /* Takes the context with it. */
    }
    return memfd_bytes() + (long long)mallinfo2().uordblks;
}

TEST(destroyed_teams_give_their_memory_back)
{
    const long long before = memory_after_using_teams(50);
    CHECK(memory_after_using_teams(600) - before < 256LL * KIB);
}

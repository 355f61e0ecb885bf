/* Teams beyond the standard: of any PEs, of parts that each PE names, and of nodes and rails. */
#include <gshmem.h>

#include "support.h"

/* Checks the numbering, and that collectives and contexts follow it. */
static void check_team(gshmem_team_t team, const int *pes, int size)
{
    static int mine, members[64], sum, box;
    int rank = gshmem_team_my_pe(team), total = 0;
    CHECK(size > 0);
    CHECK_EQ(gshmem_team_n_pes(team), size);
    CHECK_EQ(pes[rank], me);
    mine = me;
    CHECK_EQ(gshmem_int_fcollect(team, members, &mine, 1), 0);
    CHECK_EQ(gshmem_int_sum_reduce(team, &sum, &mine, 1), 0);
    for (int i = 0; i < size; i++) {
        CHECK_EQ(members[i], pes[i]);
        CHECK_EQ(gshmem_team_translate_pe(GSHMEM_TEAM_WORLD, pes[i], team), i);
        total += pes[i];
    }
    CHECK_EQ(sum, total);

    gshmem_ctx_t ctx;
    CHECK_EQ(gshmem_team_create_ctx(team, 0, &ctx), 0);
    gshmem_ctx_int_p(ctx, &box, me, (rank + 1) % size);
    gshmem_ctx_destroy(ctx);
    gshmem_team_sync(team);
    CHECK_EQ(box, pes[(rank + size - 1) % size]);
    gshmem_team_sync(team);
}

TEST(every_subset_makes_a_team_without_the_others)
{
    for (int subset = 1; subset < 1 << n_pes; subset++) {
        int pes[8], size = 0;
        for (int i = 0; i < n_pes; i++) /* in an order that changes */
            if (subset >> (i + subset) % n_pes & 1)
                pes[size++] = (i + subset) % n_pes;
        if (!(subset >> me & 1))
            continue;
        CASE("subset %#x", subset);
        gshmem_team_t team;
        CHECK_EQ(gshmem_team_create(pes, size, &team), 0);
        check_team(team, pes, size);
        gshmem_team_destroy(team);
    }
}

TEST(a_split_of_an_uneven_team_outlives_it)
{
    const int pes[] = {0, 3, 2, 1}, last_three[] = {3, 2, 1}, first_three[] = {0, 3, 2};
    gshmem_team_t parent, even, uneven;
    if (me > 3)
        return;
    CHECK_EQ(gshmem_team_create(pes, 4, &parent), 0);
    CHECK_EQ(gshmem_team_split_strided(parent, 1, 1, 3, NULL, 0, &even), 0);
    CHECK_EQ(gshmem_team_split_strided(parent, 0, 1, 3, NULL, 0, &uneven), 0);
    gshmem_team_destroy(parent);
    if (me != 0)
        check_team(even, last_three, 3);
    if (me != 1)
        check_team(uneven, first_three, 3);
    gshmem_team_destroy(even);
    gshmem_team_destroy(uneven);
}

TEST(bad_lists_are_refused)
{
    gshmem_team_t team = GSHMEM_TEAM_WORLD;
    CHECK_EQ(gshmem_team_create((int[]){me, me}, 2, &team), GSHMEM_ERR_INVALID);
    CHECK(team == GSHMEM_TEAM_INVALID);
    CHECK_EQ(gshmem_team_create((int[]){me, n_pes}, 2, &team), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_team_create(&next, 1, &team), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_team_create(&me, 0, &team), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_team_create(NULL, 1, &team), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_team_create(&me, 1, NULL), GSHMEM_ERR_INVALID);
    if (me < 2) /* the same PEs, in different orders */
        CHECK_EQ(gshmem_team_create((int[]){me, 1 - me}, 2, &team), GSHMEM_ERR_INVALID);
}

TEST(each_pe_may_name_its_own_part)
{
    int pes[8], size = 0;
    for (int pe = me % 2; pe < n_pes; pe += 2)
        pes[size++] = pe;
    gshmem_team_t team;
    CHECK_EQ(gshmem_team_split_strided(GSHMEM_TEAM_WORLD, me % 2, 2, size, NULL, 0, &team), 0);
    check_team(team, pes, size);
    gshmem_team_destroy(team);
}

TEST(parts_that_overlap_or_do_not_fit_fail_everywhere)
{
    gshmem_team_t team;
    CHECK_EQ(gshmem_team_split_strided(GSHMEM_TEAM_WORLD, me > 0, 1, 2, NULL, 0, &team),
             GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_team_split_strided(GSHMEM_TEAM_WORLD, me, me > 0 ? 1 : -1, me > 0 ? 1 : 2, NULL,
                                       0, &team),
             GSHMEM_ERR_INVALID);
    CHECK(team == GSHMEM_TEAM_INVALID);
}

TEST(nodes_and_rails_follow_the_machines)
{
    static char mine[64], hosts[8][64];
    int ranks[8] = {0}, node[8], rail[8], on_node = 0, on_rail = 0;
    gethostname(mine, sizeof mine - 1);
    gshmem_fcollectmem(GSHMEM_TEAM_WORLD, hosts, mine, sizeof mine);
    for (int pe = 0; pe < n_pes; pe++)
        for (int before = 0; before < pe; before++)
            ranks[pe] += strcmp(hosts[before], hosts[pe]) == 0;
    for (int pe = 0; pe < n_pes; pe++) {
        if (strcmp(hosts[pe], mine) == 0)
            node[on_node++] = pe;
        if (ranks[pe] == ranks[me])
            rail[on_rail++] = pe;
    }
    check_team(GSHMEM_TEAM_NODE, node, on_node);
    gshmem_barrier_all();
    check_team(GSHMEM_TEAM_RAIL, rail, on_rail);
}

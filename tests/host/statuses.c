/* Every kind of gshmem_ routine that has a status returns it, and leaves the job usable. */
#include <gshmem.h>

#include "support.h"

#define WORLD GSHMEM_TEAM_WORLD
#define REFUSED(call) CHECK_EQ(call, GSHMEM_ERR_INVALID)

static long word;
static uint64_t flag;

/* Each call that takes a team or a context must give `status`. */
static void check_handles(gshmem_team_t team, gshmem_ctx_t ctx, int status)
{
    gshmem_team_t made[] = {WORLD, WORLD, WORLD, WORLD};
    gshmem_ctx_t made_ctx = GSHMEM_CTX_DEFAULT;
    gshmem_team_config_t config;
    CHECK_EQ(gshmem_team_split_strided(team, 0, 1, 1, NULL, 0, &made[0]), status);
    CHECK_EQ(gshmem_team_split_2d(team, 1, NULL, 0, &made[1], NULL, 0, &made[2]), status);
    CHECK_EQ(gshmem_team_get_config(team, GSHMEM_TEAM_NUM_CONTEXTS, &config), status);
    CHECK_EQ(gshmem_team_create_ctx(team, 0, &made_ctx), status);
    CHECK_EQ(gshmem_ctx_get_team(ctx, &made[3]), status);
    CHECK_EQ(gshmem_team_sync(team), status);
    CHECK_EQ(gshmem_team_sync_timed(team, 1), status);
    CHECK_EQ(gshmem_long_sum_reduce(team, &word, &word, 1), status);
    CHECK(!made[0] && !made[1] && !made[2] && !made[3] && !made_ctx);
}

TEST(bad_handles_are_refused)
{
    gshmem_team_t team = split(WORLD, 0, 1, n_pes);
    gshmem_ctx_t ctx;
    CHECK_EQ(gshmem_team_create_ctx(team, 0, &ctx), 0);
    gshmem_team_destroy(team);
    check_handles(team, ctx, GSHMEM_ERR_INVALID);
    check_handles(GSHMEM_TEAM_INVALID, GSHMEM_CTX_INVALID, GSHMEM_ERR_INVALID);
    check_handles((gshmem_team_t)&word, (gshmem_ctx_t)&word, GSHMEM_ERR_INVALID);
}

TEST(null_results_are_refused)
{
    REFUSED(gshmem_ctx_create(0, NULL));
    REFUSED(gshmem_team_create_ctx(WORLD, 0, NULL));
    REFUSED(gshmem_ctx_get_team(GSHMEM_CTX_DEFAULT, NULL));
    REFUSED(gshmem_team_get_config(WORLD, GSHMEM_TEAM_NUM_CONTEXTS, NULL));
    REFUSED(gshmem_get_unique_id(NULL));
    REFUSED(gshmem_signal_wait_until_timed(NULL, GSHMEM_CMP_EQ, 0, 1));
}

TEST(one_pes_mistake_in_a_split_is_refused_on_all)
{
    gshmem_team_t team, other;
    REFUSED(gshmem_team_split_strided(WORLD, 0, 1, 1, NULL, 0, me == 0 ? NULL : &team));
    REFUSED(gshmem_team_split_2d(WORLD, 1, NULL, 0, &team, NULL, 0, me == 0 ? NULL : &other));
    REFUSED(gshmem_team_split_2d(WORLD, 1 + me, NULL, 0, &team, NULL, 0, &other));
    CHECK(!team && !other);
    CHECK_EQ(gshmem_team_n_pes(split(WORLD, 0, 1, n_pes)), n_pes);
}

TEST(a_split_of_a_busy_team_is_refused)
{
    gshmem_team_t team;
    if (me == 0) {
        CHECK_EQ(gshmem_team_sync_timed(WORLD, 0), GSHMEM_ERR_TIMEOUT);
        REFUSED(gshmem_team_split_strided(WORLD, 0, 1, 1, NULL, 0, &team));
        for (int pe = 0; pe < n_pes; pe++)
            gshmem_signal_set(&flag, 1, pe);
    }
    gshmem_signal_wait_until(&flag, GSHMEM_CMP_EQ, 1);
    CHECK_EQ(gshmem_team_sync(WORLD), 0);
}

TEST(calls_after_finalize_are_refused)
{
    gshmem_ctx_t ctx;
    shmem_finalize();
    check_handles(WORLD, GSHMEM_CTX_DEFAULT, GSHMEM_ERR_NOT_INITIALIZED);
    CHECK_EQ(gshmem_ctx_create(0, &ctx), GSHMEM_ERR_NOT_INITIALIZED);
    CHECK_EQ(gshmem_send(&word, sizeof word, 0), GSHMEM_ERR_NOT_INITIALIZED);
    CHECK_EQ(gshmem_recv(&word, sizeof word, 0), GSHMEM_ERR_NOT_INITIALIZED);
    CHECK_EQ(gshmem_signal_wait_until_timed(&flag, GSHMEM_CMP_EQ, 0, 1),
             GSHMEM_ERR_NOT_INITIALIZED);
    shmem_init();
}

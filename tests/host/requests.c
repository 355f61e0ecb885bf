/* Collectives and messages that do not block, and exchanges. */
#include <gshmem.h>

#include "support.h"

#define WORLD GSHMEM_TEAM_WORLD

enum { LONG_MESSAGE = 2 * MIB + 5 };

static gshmem_req_t start_sum(gshmem_team_t team, long *words, size_t count)
{
    gshmem_req_t request;
    CHECK_EQ(gshmem_any_reduce_nb(team, words, words, count, GSHMEM_INT64, GSHMEM_SUM, &request),
             0);
    CHECK(request != GSHMEM_REQ_INVALID);
    return request;
}

static void complete(gshmem_req_t *request)
{
    CHECK_EQ(gshmem_req_wait(request), 0);
    CHECK(*request == GSHMEM_REQ_INVALID);
}

TEST(a_teams_calls_run_in_order_whichever_is_waited_for)
{
    enum { CALLS = 5, WORDS = 30000 };
    static long words[WORDS];
    gshmem_req_t requests[CALLS];
    long expected = 1;
    for (size_t i = 0; i < WORDS; i++)
        words[i] = (long)i;
    for (int i = 0; i < CALLS; i++, expected *= n_pes)
        requests[i] = start_sum(WORLD, words, WORDS);
    for (int i = 0; i < CALLS; i++)
        complete(&requests[(i + me + 3) % CALLS]);
    CHECK_EQ(words[WORDS - 1], expected * (WORDS - 1));
    complete(&requests[0]);
}

TEST(a_call_goes_on_while_its_pe_does_something_else)
{
    static int done;
    long word = 1;
    gshmem_req_t request = start_sum(WORLD, &word, 1);
    if (me == 0 && n_pes > 1)
        shmem_int_wait_until(&done, SHMEM_CMP_EQ, n_pes - 1);
    complete(&request);
    if (me != 0)
        shmem_int_atomic_inc(&done, 0);
    CHECK_EQ(word, n_pes);
}

TEST(a_test_does_not_wait_for_a_late_member)
{
    static int go;
    gshmem_req_t request;
    if (me != 0)
        shmem_int_wait_until(&go, SHMEM_CMP_EQ, 1);
    CHECK_EQ(gshmem_team_sync_nb(WORLD, &request), 0);
    CHECK(me != 0 || n_pes == 1 || gshmem_req_test(&request) == GSHMEM_IN_PROGRESS);
    for (int pe = 1; me == 0 && pe < n_pes; pe++)
        shmem_int_atomic_set(&go, 1, pe);
    int status;
    while ((status = gshmem_req_test(&request)) == GSHMEM_IN_PROGRESS)
        continue;
    CHECK_EQ(status, 0);
    CHECK(request == GSHMEM_REQ_INVALID);
}

TEST(teams_may_start_their_calls_in_different_orders)
{
    gshmem_team_t teams[3];
    gshmem_req_t requests[3];
    long words[3] = {1, 2, 3};
    for (int i = 0; i < 3; i++)
        teams[i] = split(WORLD, 0, 1, n_pes);
    for (int i = 0; i < 3; i++)
        requests[i] = start_sum(teams[(i + me) % 3], &words[(i + me) % 3], 1);
    complete(&requests[0]);
    for (int i = 0; i < 3; i++) {
        gshmem_team_destroy(teams[i]); /* waits for its call */
        CHECK_EQ(words[i], (i + 1) * n_pes);
    }
    for (int i = 0; i < 3; i++)
        complete(&requests[i]);
}

TEST(blocking_calls_and_allocation_wait_their_turn)
{
    static long second = 1;
    long first = 1;
    usleep((useconds_t)me * 5000);
    gshmem_req_t request = start_sum(WORLD, &first, 1);
    shmem_free(shmem_malloc(8));
    CHECK_EQ(first, n_pes);
    complete(&request);
    request = start_sum(WORLD, &first, 1);
    CHECK_EQ(shmem_long_sum_reduce(WORLD, &second, &second, 1), 0);
    CHECK_EQ(first, second * n_pes);
    complete(&request);
}

static char out[LONG_MESSAGE], in[2][LONG_MESSAGE];

TEST(an_exchange_swaps_more_than_the_pipes_hold)
{
    long word = me, got = -1;
    fill_pattern(out, me, 0, sizeof out);
    gshmem_message_t sends[] = {
        {out, sizeof out, next}, {NULL, 0, next}, {&word, 8, next}, {out, sizeof out, previous}};
    gshmem_message_t receives[] = {{in[0], sizeof out, previous},
                                   {NULL, 0, previous},
                                   {&got, 8, previous},
                                   {in[1], sizeof out, next}};
    CHECK_EQ(gshmem_exchange(sends, COUNT(sends), receives, COUNT(receives)), 0);
    check_pattern(in[0], previous, 0, sizeof out);
    check_pattern(in[1], next, 0, sizeof out);
    CHECK_EQ(got, previous);
}

TEST(a_blocking_message_does_not_overtake_a_request)
{
    gshmem_req_t send, receive;
    long word = me, got = -1;
    fill_pattern(out, me + 9, 0, sizeof out);
    CHECK_EQ(gshmem_recv_nb(in[0], sizeof out, previous, &receive), 0);
    CHECK_EQ(gshmem_send_nb(out, sizeof out, next, &send), 0);
    CHECK_EQ(gshmem_send(&word, sizeof word, next), 0);
    CHECK_EQ(gshmem_recv(&got, sizeof got, previous), 0);
    CHECK_EQ(got, previous);
    CHECK_EQ(gshmem_req_test(&receive), 0);
    check_pattern(in[0], previous + 9, 0, sizeof out);
    complete(&send);
}

TEST(a_request_receives_while_its_pe_is_in_a_barrier)
{
    gshmem_req_t request = GSHMEM_REQ_INVALID;
    fill_pattern(out, 4, 0, sizeof out);
    if (me == n_pes - 1)
        CHECK_EQ(gshmem_recv_nb(in[0], sizeof out, 0, &request), 0);
    if (me == 0)
        CHECK_EQ(gshmem_send(out, sizeof out, n_pes - 1), 0);
    shmem_barrier_all();
    complete(&request);
    if (me == n_pes - 1)
        check_pattern(in[0], 4, 0, sizeof out);
}

TEST(a_receive_of_the_wrong_length_keeps_the_message)
{
    int word = me + 1, got = 0;
    long wrong = 0;
    gshmem_message_t send = {&word, 4, next},
                     receives[] = {{&wrong, 8, previous}, {&got, 4, previous}};
    CHECK_EQ(gshmem_exchange(&send, 1, receives, 2), GSHMEM_ERR_INVALID);
    CHECK_EQ(got + wrong, 0);
    CHECK_EQ(gshmem_recv(&got, 4, previous), 0);
    CHECK_EQ(got, previous + 1);
    send.pe = n_pes;
    gshmem_req_t request;
    CHECK_EQ(gshmem_exchange_nb(&send, 1, NULL, 0, &request), GSHMEM_ERR_INVALID);
    CHECK(request == GSHMEM_REQ_INVALID);
    CHECK_EQ(gshmem_exchange(NULL, 1, NULL, 0), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_req_wait(NULL), GSHMEM_ERR_INVALID);
}

TEST(finalize_follows_calls_that_nobody_waits_for)
{
    static long word = 1, never;
    static gshmem_req_t requests[2];
    requests[0] = start_sum(split(WORLD, 0, 1, n_pes), &word, 1);
    CHECK_EQ(gshmem_recv_nb(&never, sizeof never, previous, &requests[1]), 0);
}

/* Atomics, locks and threads under contention, and progress while a PE is busy. */
#include "support.h"

#include <pthread.h>
#include <sched.h>

enum { THREADS = 3, TICKETS = 200, LOCK_ROUNDS = 60 };

static long *zeroed_words(int kind)
{
    shmem_barrier_all();
    long *words = memset(place(kind), 0, PLACE_BYTES);
    shmem_barrier_all();
    return words;
}

static void run_threads(void *(*body)(void *index))
{
    pthread_t threads[THREADS];
    static int indices[THREADS] = {0, 1, 2};
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, body, &indices[i]), 0);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
}

/* How often this PE drew each ticket. */
static int drawn[8 * THREADS * TICKETS];

static void record(long ticket)
{
    CHECK(ticket >= 0 && ticket < (long)COUNT(drawn));
    __atomic_fetch_add(&drawn[ticket], 1, __ATOMIC_RELAXED);
}

static void check_each_drawn_once(int tickets)
{
    shmem_barrier_all();
    shmem_int_sum_reduce(SHMEM_TEAM_WORLD, drawn, drawn, COUNT(drawn));
    for (int i = 0; i < (int)COUNT(drawn); i++)
        CHECK_EQ(drawn[i], i < tickets);
    memset(drawn, 0, sizeof drawn);
}

static long draw(shmem_ctx_t ctx, long *counter, int turn)
{
    const int owner = n_pes - 1;
    long ticket = -1;
    switch (turn % 4) {
    case 0: return shmem_ctx_long_atomic_fetch_inc(ctx, counter, owner);
    case 1: return shmem_ctx_long_atomic_fetch_add(ctx, counter, 1, owner);
    case 2:
        shmem_ctx_long_atomic_fetch_inc_nbi(ctx, &ticket, counter, owner);
        shmem_ctx_quiet(ctx);
        return ticket;
    default:
        for (long seen = 0; seen != ticket;) {
            ticket = seen;
            seen = shmem_ctx_long_atomic_compare_swap(ctx, counter, ticket, ticket + 1, owner);
        }
        return ticket;
    }
}

static long *ticket_counter;

static void *draw_tickets(void *index)
{
    const int thread = *(int *)index;
    shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
    if (thread == 0)
        CHECK_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx), 0);
    for (int i = 0; i < TICKETS; i++)
        record(draw(ctx, ticket_counter, i + thread));
    if (thread == 0)
        shmem_ctx_destroy(ctx);
    return NULL;
}

TEST(no_two_threads_of_any_pe_draw_the_same_ticket)
{
    for (int kind = 0; kind < PLACES; kind++) {
        ticket_counter = zeroed_words(kind);
        run_threads(draw_tickets);
        check_each_drawn_once(n_pes * THREADS * TICKETS);
    }
}

TEST(many_atomics_can_be_in_flight)
{
    static long tickets[THREADS * TICKETS];
    long *counter = zeroed_words(IN_HEAP);
    for (size_t i = 0; i < COUNT(tickets); i++)
        shmem_long_atomic_fetch_inc_nbi(&tickets[i], counter, 0);
    shmem_quiet();
    for (size_t i = 0; i < COUNT(tickets); i++)
        record(tickets[i]);
    check_each_drawn_once(n_pes * (int)COUNT(tickets));
}

TEST(a_pe_polling_its_own_word_sees_the_others)
{
    long *word = zeroed_words(IN_HEAP);
    if (me != 0)
        shmem_long_atomic_inc(word, 0);
    while (me == 0 && shmem_long_atomic_fetch(word, 0) != n_pes - 1)
        ;
    shmem_barrier_all();
    CHECK_EQ(*word, me == 0 ? n_pes - 1 : 0);
}

TEST(a_pe_that_makes_no_call_still_answers)
{
    long *words = zeroed_words(IN_GLOBALS);
    if (me != 0) {
        CHECK_EQ(shmem_long_g(&words[1], 0), 0);
        CHECK(shmem_long_atomic_fetch_inc(&words[0], 0) < n_pes - 1);
    }
    while (me == 0 && __atomic_load_n(&words[0], __ATOMIC_ACQUIRE) != n_pes - 1)
        sched_yield();
}

TEST(a_lock_admits_one_pe_and_completes_its_puts)
{
    for (int kind = 0; kind < PLACES; kind++) {
        long *words = zeroed_words(kind), *lock = &words[1], *counter = &words[8];
        for (int round = 0; round < LOCK_ROUNDS; round++) {
            if (round % 4 != 3 || shmem_test_lock(lock) != 0)
                shmem_set_lock(lock);
            const long count = shmem_long_g(counter, n_pes / 2);
            record(count);
            shmem_long_p(counter, count + 1, n_pes / 2);
            shmem_clear_lock(lock);
        }
        check_each_drawn_once(n_pes * LOCK_ROUNDS);
        CHECK_EQ(words[0], 0);
        CHECK_EQ(words[2], 0);
    }
}

TEST(test_lock_fails_only_while_that_lock_is_held)
{
    long *locks = zeroed_words(IN_HEAP);
    CHECK_EQ(shmem_test_lock(&locks[me]), 0);
    shmem_barrier_all();
    if (next != me)
        CHECK_EQ(shmem_test_lock(&locks[next]), 1);
    shmem_barrier_all();
    shmem_clear_lock(&locks[me]);
    shmem_barrier_all();
    CHECK_EQ(shmem_test_lock(&locks[next]), 0);
    shmem_clear_lock(&locks[next]);
}

TEST(locks_of_different_ages_can_be_cleared_in_any_order)
{
    long *locks = zeroed_words(IN_HEAP);
    for (int round = 0; me == 0 && round < 4; round++) {
        shmem_set_lock(&locks[0]);
        shmem_clear_lock(&locks[0]);
        shmem_set_lock(&locks[0]);
        shmem_set_lock(&locks[1]);
        shmem_clear_lock(&locks[round % 2]);
        CHECK_EQ(shmem_test_lock(&locks[1 - round % 2]), 1);
        shmem_clear_lock(&locks[1 - round % 2]);
    }
    shmem_barrier_all();
    for (int i = 0; me == n_pes - 1 && i < 2; i++) {
        CHECK_EQ(shmem_test_lock(&locks[i]), 0);
        shmem_clear_lock(&locks[i]);
    }
}

/* Asking for a lock leaves a trace in it somewhere. Seeing the trace orders the requests without
 * relying on time. */
static uint64_t lock_state(const long *lock)
{
    uint64_t state = 0;
    for (int pe = 0; pe < n_pes; pe++)
        state = scramble(state, (uint64_t)shmem_long_atomic_fetch(lock, pe));
    return state;
}

TEST(a_lock_is_granted_in_the_order_of_the_requests)
{
    long *words = zeroed_words(IN_HEAP), *lock = &words[0], *go = &words[1], *grants = &words[2];
    if (me == 0) {
        shmem_set_lock(lock);
        for (int pe = n_pes - 1; pe > 0; pe--) {
            /* The word of the PE that keeps the queue changes once a request has its place. */
            const uint64_t before = lock_state(lock);
            shmem_long_atomic_set(go, 1, pe);
            while (lock_state(lock) == before)
                sched_yield();
        }
    } else {
        shmem_long_wait_until(go, SHMEM_CMP_EQ, 1);
        shmem_set_lock(lock);
    }
    CHECK_EQ(shmem_long_atomic_fetch_inc(grants, 0), (n_pes - me) % n_pes);
    shmem_clear_lock(lock);
}

static void *exchange_messages(void *index)
{
    static char inboxes[THREADS][20000];
    static uint64_t signals[THREADS], acknowledged[THREADS];
    const int thread = *(int *)index;
    char message[sizeof inboxes[0]];
    for (uint64_t round = 1; round <= 40; round++) {
        const size_t bytes = 1 + scramble(round, (uint64_t)thread) % sizeof message;
        fill_pattern(message, me * THREADS + thread, round, bytes);
        shmem_putmem_signal(inboxes[thread], message, bytes, &signals[thread], 1, SHMEM_SIGNAL_ADD,
                            next);
        shmem_signal_wait_until(&signals[thread], SHMEM_CMP_EQ, round);
        check_pattern(inboxes[thread], previous * THREADS + thread, round, bytes);
        shmem_signal_add(&acknowledged[thread], 1, previous);
        shmem_signal_wait_until(&acknowledged[thread], SHMEM_CMP_EQ, round);
    }
    return NULL;
}

TEST(a_waiting_thread_does_not_hold_up_the_others)
{
    int provided = -1;
    shmem_query_thread(&provided);
    CHECK_EQ(provided, SHMEM_THREAD_MULTIPLE);
    run_threads(exchange_messages);
}

static shmem_team_t thread_teams[THREADS];

static void *split_and_reduce(void *index)
{
    static int sources[THREADS], sums[THREADS];
    const int thread = *(int *)index;
    for (int round = 0; round < 25; round++) {
        shmem_team_t team = split(thread_teams[thread], n_pes - 1, -1, n_pes);
        sources[thread] = round * (thread + 1) + me;
        CHECK_EQ(shmem_int_sum_reduce(team, &sums[thread], &sources[thread], 1), 0);
        const int expected = round * (thread + 1) * n_pes + n_pes * (n_pes - 1) / 2;
        CHECK_EQ(sums[thread], expected);
        shmem_team_destroy(team);
    }
    return NULL;
}

TEST(threads_split_and_use_different_teams_at_once)
{
    for (int i = 0; i < THREADS; i++)
        thread_teams[i] = split(SHMEM_TEAM_WORLD, 0, 1, n_pes);
    run_threads(split_and_reduce);
}

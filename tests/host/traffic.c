/* Counts what collectives send between nodes: messages and peers by standing in for UCX's sending
 * functions, and bytes by the node's network interface. It needs a cluster. */
#include <dlfcn.h>
#include <pthread.h>

#include "support.h"

enum { LONGS = 256 * KIB, REPEATS = 8, MOST_PEERS = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sent {
    void *peers[MOST_PEERS];
    int peer_count, messages;
} sent;

static void *count_send(const char *function, void *endpoint)
{
    pthread_mutex_lock(&lock);
    int known = 0;
    while (known < sent.peer_count && sent.peers[known] != endpoint)
        known++;
    CHECK(known < MOST_PEERS);
    sent.peers[known] = endpoint;
    sent.peer_count += known == sent.peer_count;
    sent.messages++;
    pthread_mutex_unlock(&lock);
    void *real = dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), function);
    CHECK(real != NULL);
    return real;
}

/* None has more arguments, and all of them are integers or pointers. */
#define COUNTED(function)                                                                          \
    void *function(void *endpoint, long a, long b, long c, long d, long e, long f);                \
    void *function(void *endpoint, long a, long b, long c, long d, long e, long f)                 \
    {                                                                                              \
        __typeof__(function) *real;                                                                \
        *(void **)&real = count_send(#function, endpoint);                                         \
        return real(endpoint, a, b, c, d, e, f);                                                   \
    }
COUNTED(ucp_am_send_nbx)
COUNTED(ucp_put_nbx)
COUNTED(ucp_get_nbx)

static long bytes_sent_by_node(void)
{
    FILE *devices = fopen("/proc/self/net/dev", "r");
    CHECK(devices != NULL);
    char line[512];
    long bytes = -1;
    while (fgets(line, sizeof line, devices)) {
        char *field = strstr(line, "eth0:");
        /* Eight columns count what was received. */
        for (int column = 0; field && column <= 8; column++)
            bytes = strtol(field + (column == 0 ? strlen("eth0:") : 0), &field, 10);
    }
    CHECK(fclose(devices) == 0 && bytes >= 0);
    return bytes;
}

enum kind { BARRIER, BROADCAST, REDUCE, KINDS };

static void run(enum kind kind, bool on_team, size_t count)
{
    static long dest[LONGS], source[LONGS], work[LONGS / 2 + 1], psyncs[2][SHMEM_SYNC_SIZE];
    static int turn;
    long *psync = psyncs[turn++ % 2];
    const int root = n_pes - 1;
    source[count - 1] = turn + me;
    if (kind == BARRIER && on_team)
        shmem_barrier_all();
    else if (kind == BARRIER)
        shmem_barrier(0, 0, n_pes, psync);
    else if (kind == BROADCAST && on_team)
        shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, count, root);
    else if (kind == BROADCAST)
        shmem_broadcast64(dest, source, count, root, 0, 0, n_pes, psync);
    else if (on_team)
        shmem_long_max_reduce(SHMEM_TEAM_WORLD, dest, source, count);
    else
        shmem_long_max_to_all(dest, source, (int)count, 0, 0, n_pes, work, psync);
    if (kind != BARRIER && me != root)
        CHECK_EQ(dest[count - 1], turn + root);
}

static struct sent take_count(void)
{
    pthread_mutex_lock(&lock);
    struct sent so_far = sent;
    sent = (struct sent){0};
    pthread_mutex_unlock(&lock);
    return so_far;
}

/* Rounded up. */
static int log2_of_nodes(void)
{
    static int leaders, is_leader;
    is_leader = shmem_team_my_pe(SHMEM_TEAM_SHARED) == 0;
    shmem_int_sum_reduce(SHMEM_TEAM_WORLD, &leaders, &is_leader, 1);
    CHECK(leaders >= 8);
    return 32 - __builtin_clz((unsigned)leaders - 1);
}

TEST(the_first_call_on_an_active_set_adds_three_peers)
{
    const int rounds = log2_of_nodes();
    take_count();
    run(BARRIER, false, 1);
    CHECK(take_count().peer_count <= rounds + 3);
    run(BARRIER, false, 1);
}

TEST(only_leaders_send_small_data_and_only_once_a_round)
{
    const int rounds = log2_of_nodes();
    const bool leads = shmem_team_my_pe(SHMEM_TEAM_SHARED) == 0;
    for (int i = 0; i < 2 * KINDS; i++) {
        CASE("kind %d, on a team %d", i / 2, i % 2);
        run((enum kind)(i / 2), i % 2, 1);
        take_count();
        for (int repeat = 0; repeat < REPEATS; repeat++)
            run((enum kind)(i / 2), i % 2, 1);
        const struct sent mine = take_count();
        CHECK(leads ? mine.messages >= REPEATS : mine.messages == 0);
        /* The slack is for flow control. */
        CHECK(mine.messages <= (REPEATS + 1) * rounds);
        CHECK(mine.peer_count <= rounds);
    }
}

TEST(a_node_sends_a_large_broadcast_once_and_a_large_reduction_twice)
{
    const int rounds = log2_of_nodes();
    for (int i = 2 * BROADCAST; i < 2 * KINDS; i++) {
        CASE("kind %d, on a team %d", i / 2, i % 2);
        shmem_barrier_all();
        const long before = bytes_sent_by_node();
        shmem_sync_all();
        take_count();
        run((enum kind)(i / 2), i % 2, LONGS);
        /* Those of a barrier, and two neighbours on a chain or ring. The root may be one more. */
        CHECK(take_count().peer_count <= rounds + 3);
        shmem_barrier_all();
        const double vectors = (double)(bytes_sent_by_node() - before) / (LONGS * sizeof(long));
        CHECK(vectors < (i / 2 == REDUCE ? 2 : 1) * 1.25);
        CHECK(i / 2 != REDUCE || vectors > 1.5);
    }
}

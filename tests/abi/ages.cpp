/* Kernels from the oldest headers of the device ABI run on today's library: by themselves, and in
 * one call with today's kernels and with the library's own. */
#include <cuda_runtime.h>
#include <vector>

#include "aged.h"

#define HARNESS_INIT() gshmem_init()
#include "harness.h"

enum caller { OLDEST, CURRENT, STREAM };

/* Of the even and the odd PEs. */
static const caller mixes[][2] = {{OLDEST, OLDEST}, {OLDEST, CURRENT}, {STREAM, OLDEST}};

static const aged_kernels &kernels_of(caller who)
{
    return who == OLDEST ? oldest_kernels : current_kernels;
}

static long element(int pe, size_t index, int call)
{
    return (long)index * 1000003 + pe * 1009L + call;
}

struct arrays {
    size_t length;
    long *source, *dest;

    arrays(size_t elements, int call) : length(elements + 1)
    {
        source = (long *)gshmem_calloc(2 * length, sizeof(long)), dest = source + length;
        std::vector<long> values(length);
        for (size_t i = 0; i < length; i++)
            values[i] = element(me, i, call);
        CHECK_EQ(cudaMemcpy(source, values.data(), length * sizeof(long), cudaMemcpyDefault), 0);
        CHECK_EQ(cudaDeviceSynchronize(), 0);
        gshmem_barrier_all();
    }
    arrays(const arrays &) = delete;
    ~arrays() { gshmem_free(source); }

    /* The rest of dest must be untouched. */
    template <class Value>
    void check(size_t count, Value value_at) const
    {
        std::vector<long> seen(length);
        CHECK_EQ(cudaMemcpy(seen.data(), dest, length * sizeof(long), cudaMemcpyDefault), 0);
        for (size_t i = 0; i < length; i++)
            CHECK_EQ(seen[i], i < count ? value_at(i) : 0);
    }
};

static int run_on_stream(aged_collective which, gshmem_team_t team, const arrays &on, size_t count,
                         long *psync)
{
    if (which == AGED_BARRIER || which == AGED_SET_BARRIER)
        CHECK_EQ(gshmem_long_put_on_stream(on.dest, on.source, count, next, nullptr), 0);
    int status =
        which == AGED_BARRIER       ? gshmem_barrier_all_on_stream(nullptr)
        : which == AGED_SET_BARRIER ? gshmem_barrier_on_stream(0, 0, n_pes, psync, nullptr)
        : which == AGED_BROADCAST
            ? gshmem_long_broadcast_on_stream(team, on.dest, on.source, count, n_pes - 1, nullptr)
        : which == AGED_FCOLLECT
            ? gshmem_long_fcollect_on_stream(team, on.dest, on.source, count, nullptr)
        : which == AGED_ALLTOALL
            ? gshmem_long_alltoall_on_stream(team, on.dest, on.source, count, nullptr)
            : gshmem_long_sum_reduce_on_stream(team, on.dest, on.source, count, nullptr);
    return status ? status : cudaDeviceSynchronize();
}

static void check_collective(caller who, aged_collective which, gshmem_team_t team, size_t count,
                             long *psync)
{
    static int calls;
    const int call = ++calls;
    const arrays on(count * (size_t)n_pes, call);
    CHECK_EQ(who == STREAM
                 ? run_on_stream(which, team, on, count, psync)
                 : kernels_of(who).collective(which, team, on.dest, on.source, count, psync),
             0);
    const bool gathers = which == AGED_FCOLLECT || which == AGED_ALLTOALL;
    on.check(gathers ? count * (size_t)n_pes : count, [&](size_t i) {
        switch (which) {
        case AGED_BARRIER:
        case AGED_SET_BARRIER: return element(previous, i, call);
        case AGED_BROADCAST: return element(n_pes - 1, i, call);
        case AGED_FCOLLECT: return element((int)(i / count), i % count, call);
        case AGED_ALLTOALL: return element((int)(i / count), (size_t)me * count + i % count, call);
        default: return (element(0, i, call) + element(n_pes - 1, i, call)) * n_pes / 2;
        }
    });
}

TEST(the_two_sets_of_kernels_come_from_different_headers)
{
    CHECK(strcmp(oldest_kernels.release, "oldest") == 0);
    CHECK(strcmp(current_kernels.release, GSHMEM_RELEASE) == 0);
}

/* Between them, the counts and the jobs' layouts reach every algorithm. */
TEST(members_of_different_ages_make_one_collective_call)
{
    gshmem_team_t made;
    CHECK_EQ(gshmem_team_split_strided(GSHMEM_TEAM_WORLD, 0, 1, n_pes, nullptr, 0, &made), 0);
    long *psync = (long *)gshmem_calloc(GSHMEM_SYNC_SIZE, sizeof(long));
    const bool is_one_node = gshmem_team_n_pes(GSHMEM_TEAM_SHARED) == n_pes;
    for (const auto &mix : mixes) {
        for (size_t count : {3, is_one_node ? 4099 : 1027}) {
            for (int which = AGED_BARRIER; which <= AGED_SET_BARRIER; which++) {
                CASE("callers %d and %d, collective %d of %zu", mix[0], mix[1], which, count);
                check_collective(mix[me % 2], (aged_collective)which,
                                 mix[1] == CURRENT ? made : GSHMEM_TEAM_WORLD, count, psync);
            }
        }
    }
    gshmem_free(psync);
    gshmem_team_destroy(made);
}

TEST(transfers_atomics_and_locks_work_between_ages)
{
    enum { COUNT = 1100, SIGNAL = 0, COUNTS = 1, LOCK = 3, WORDS };
    for (const auto &mix : mixes) {
        /* Words in host memory are reached through the FIFOs and the proxy. */
        for (bool on_host : {false, true}) {
            CASE("callers %d and %d, words on the %s", mix[0], mix[1], on_host ? "host" : "GPU");
            long *words = (long *)(on_host ? shmem_calloc : gshmem_calloc)(WORDS, sizeof(long));
            const arrays on(COUNT, 0);
            CHECK_EQ(kernels_of(mix[me % 2])
                         .pass_on(on.dest, on.source, COUNT, (uint64_t *)&words[SIGNAL],
                                  &words[COUNTS], &words[LOCK]),
                     0);
            on.check(COUNT, [](size_t i) { return element(previous, i, 0); });
            gshmem_barrier_all();
            CHECK_EQ(gshmem_long_g(&words[COUNTS], 0), n_pes);
            CHECK_EQ(gshmem_long_g(&words[COUNTS + 1], 0), n_pes);
            gshmem_free(words);
        }
    }
}

/* Ends the job. The library must still know the routine by its number. */
TEST(an_old_kernel_makes_a_mistake)
{
    oldest_kernels.put_to_nobody((long *)gshmem_malloc(sizeof(long)));
}

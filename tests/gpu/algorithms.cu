/* What the algorithms of collectives promise beyond a right result. */
#include <algorithm>
#include <cmath>
#include <cuda_bf16.h>

#include "cost.cuh"
#include "plans.cuh"

/* Even PEs call on a stream and odd ones in a kernel, so grids meet single blocks. */
#define FROM_BOTH_SIDES(routine, ...)                                                              \
    do {                                                                                           \
        if (me % 2 == 0)                                                                           \
            CHECK_EQ(routine##_on_stream(__VA_ARGS__, nullptr), 0);                                \
        else                                                                                       \
            launch(1, 96, [=] __device__ { routine##_block(__VA_ARGS__); });                       \
    } while (0)

/* Longer than any LL slot, and than several blocks' share. */
constexpr size_t long_bytes = 70000;

static void sum(float *dest, const float *source, size_t count)
{
    FROM_BOTH_SIDES(gshmem_float_sum_reduce, GSHMEM_TEAM_WORLD, dest, source, count);
}

static void sum(gshmem_bfloat16_t *dest, const gshmem_bfloat16_t *source, size_t count)
{
    FROM_BOTH_SIDES(gshmem_bfloat16_sum_reduce, GSHMEM_TEAM_WORLD, dest, source, count);
}

static void sum(int *dest, const int *source, size_t count, gshmem_team_t team = GSHMEM_TEAM_WORLD)
{
    FROM_BOTH_SIDES(gshmem_int_sum_reduce, team, dest, source, count);
}

/* Sums term(pe, i) at several lengths and alignments, and compares with the sum in rank order. */
template <class T, class Term>
static void check_sums(Term term)
{
    constexpr size_t most = long_bytes / sizeof(T), room = most + 16;
    vector<T> mine(room), sums(room);
    for (size_t i = 0; i < room; i++) {
        float total = (float)T(term(0, i));
        for (int pe = 1; pe < n_pes; pe++)
            total += (float)T(term(pe, i));
        mine[i] = T(term(me, i)), sums[i] = T(total);
    }
    Arena arena;
    T *source = arena.copy_of(mine), *dest = arena.copy_of(mine);
    struct {
        size_t from, to, count;
        bool in_place;
    } cases[] = {{0, 0, 1, false},        {3, 2, 35, false},   {1, 1, 1027, true},
                 {0, 0, most - 1, false}, {3, 2, most, false}, {5, 5, most + 1, true}};
    for (auto each : cases) {
        CASE("%zu of %zu bytes, from %zu to %zu", each.count, sizeof(T), each.from, each.to);
        upload(dest, mine);
        gshmem_barrier_all();
        sum(dest + each.to, (each.in_place ? dest : source) + each.from, each.count);
        /* At once, or the barrier would make up for a missing fence. */
        vector<T> actual = download(dest, room);
        finish();
        vector<T> expected = mine;
        std::copy_n(&sums[each.from], each.count, &expected[each.to]);
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits must be the same */
        CHECK(memcmp(actual.data(), expected.data(), room * sizeof(T)) == 0);
    }
}

TEST(sums_are_in_rank_order_whatever_the_length_and_position)
{
    auto term = [](int pe, size_t i) {
        return ldexpf(1.0f / pattern(pe, i), pattern(pe, i + 1) % 9);
    };
    check_sums<float>(term);
    check_sums<gshmem_bfloat16_t>(term);
}

/* Small whole numbers have the same sum in any order. */
TEST(exact_sums_are_right_whatever_the_length_and_position)
{
    auto term = [](int pe, size_t i) { return (float)(pattern(pe, i) % 16); };
    check_sums<float>(term);
    check_sums<gshmem_bfloat16_t>(term);
    check_sums<int>(term);
}

static void check_int_sum(gshmem_team_t team, int *dest, int *source, size_t count, int factor)
{
    upload(source, vector<int>(count, factor * (me + 1)));
    /* The others would take what an earlier call has left in this PE's slots. */
    if (me == 0)
        usleep(20000);
    sum(dest, source, count, team);
    finish();
    CHECK_HOLDS(dest, vector<int>(count, factor * n_pes * (n_pes + 1) / 2));
}

static void set_epoch(gshmem_team_t team, uint64_t epoch)
{
    run(1, 1, [=] __device__ {
        gshmemi::team_at((uintptr_t)team)->epochs = epoch << GSHMEMI_EPOCH_SHIFT;
    });
}

/* Skips the calls in between, which are too short to touch most of the slots. The headers hold
 * the epoch's low bits, so each skip keeps those. */
TEST(an_ll_flag_from_2_to_the_31_calls_ago_is_not_taken_for_new)
{
    constexpr uint64_t period = GSHMEMI_CLEARING_PERIOD, headers = 1 << 16;
    gshmem_team_t team = split_world(0, 1, n_pes);
    Arena arena;
    int *source = arena.filled(600, 0), *dest = arena.filled(600, 0);
    set_epoch(team, headers - 8);
    for (int call = 0; call < 2; call++)
        check_int_sum(team, dest, source, 600, 1);
    set_epoch(team, period - 6);
    for (int call = 0; call < 6; call++)
        check_int_sum(team, dest, source, 1, 2);
    set_epoch(team, 2 * period + headers - 8);
    for (int call = 0; call < 2; call++)
        check_int_sum(team, dest, source, 600, 3);
    gshmem_team_destroy(team);
}

TEST(a_new_team_takes_nothing_from_the_last_in_its_workspace)
{
    Arena arena;
    constexpr size_t count = long_bytes / sizeof(int);
    int *source = arena.filled(count, 0), *dest = arena.filled(count, 0);
    for (int factor = 1; factor <= 2; factor++) {
        gshmem_team_t team = split_world(0, 1, n_pes);
        check_int_sum(team, dest, source, 100, factor);
        check_int_sum(team, dest, source, count, factor);
        gshmem_team_destroy(team);
    }
}

/* The last team with a large workspace, the first and last with a small one, and one without. */
TEST(teams_beyond_the_pools_still_work)
{
    vector<gshmem_team_t> teams(16 + 256 + 1);
    for (gshmem_team_t &team : teams)
        team = split_world(0, 1, n_pes);
    Arena arena;
    constexpr size_t count = long_bytes / sizeof(int);
    int *source = arena.filled(count, 0), *dest = arena.filled(count, 0);
    for (size_t index : {15, 16, 271, 272}) {
        CASE("team %zu", index);
        for (size_t length : {size_t{3}, size_t{1500}, count})
            check_int_sum(teams[index], dest, source, length, (int)index);
    }
    for (gshmem_team_t team : teams)
        gshmem_team_destroy(team);
}

/* Each grid has more blocks than the simulated GPU has room for. */
TEST(two_teams_may_fill_the_gpu_in_opposite_orders)
{
    constexpr size_t count = 300000 / sizeof(int);
    Arena arena;
    gshmem_team_t teams[] = {GSHMEM_TEAM_WORLD, split_world(0, 1, n_pes)};
    int *sums[] = {arena.filled(count, me + 1), arena.filled(count, 2 * (me + 1))};
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int which : {me % 2, 1 - me % 2}) {
        CHECK_EQ(gshmem_int_sum_reduce_on_stream(teams[which], sums[which], sums[which], count,
                                                 streams[which]),
                 0);
        usleep(100000);
    }
    finish();
    for (int which = 0; which < 2; which++) {
        CHECK_HOLDS(sums[which], vector<int>(count, (which + 1) * n_pes * (n_pes + 1) / 2));
        CUDA(cudaStreamDestroy(streams[which]));
    }
    gshmem_team_destroy(teams[1]);
}

static __global__ void hold_room(volatile int *words)
{
    words[1 + blockIdx.x] = 1;
    while (words[0] == 0)
        __nanosleep(1000);
}

/* On PE 0 another kernel leaves room for one block, until all collectives have ended. */
TEST(grids_run_one_block_at_a_time_if_they_must)
{
    Arena arena;
    Members set = active_set_of(0, 0, n_pes, arena, GPU_HEAP);
    for (Members members : {whole_world(), set}) {
        Plan plan(members);
        for (Kind kind : {SUM, BROADCAST, ALLTOALL})
            for (size_t count : {size_t{2001}, long_bytes / sizeof(int)})
                plan.add(kind, count, false);
        int held = 0;
        CHECK_EQ(
            gshmem_collective_launch_query_gridsize((const void *)hold_room, 1, nullptr, 0, &held),
            0);
        held = me == 0 ? held - 1 : 1;
        volatile int *words = arena.filled(1 + held, 0, PINNED);
        check_plan(plan, GPU_HEAP, [&](const Plan &, int *buffer) {
            cudaStream_t holder, worker;
            CUDA(cudaStreamCreateWithFlags(&holder, cudaStreamNonBlocking));
            CUDA(cudaStreamCreateWithFlags(&worker, cudaStreamNonBlocking));
            hold_room<<<held, 1, 0, holder>>>(words);
            for (int block = 0; block < held; block++)
                while (words[1 + block] == 0)
                    usleep(100);
            enqueue_plan(plan, buffer, worker);
            CUDA(cudaStreamSynchronize(worker));
            words[0] = 1;
            CUDA(cudaStreamDestroy(holder));
            CUDA(cudaStreamDestroy(worker));
        });
    }
}

TEST(a_long_call_is_one_launch_for_active_sets_and_across_nodes)
{
    Arena arena;
    for (Members members : {whole_world(), active_set_of(0, 0, n_pes, arena, GLOBALS)}) {
        for (Kind kind : {SUM, BROADCAST, COLLECT}) {
            CASE("kind %d", kind);
            Plan plan(members);
            plan.add(kind, (kind == COLLECT ? 20000 : 40000) / sizeof(int), false);
            check_plan(plan, GPU_HEAP, [&](const Plan &, int *buffer) {
                Cost::start();
                enqueue_plan(plan, buffer, nullptr);
                CUDA(cudaStreamSynchronize(nullptr));
                Cost cost;
                /* `grids` begins with the blocks of the first launch. PE 0 is the root. */
                CHECK_EQ(cost.of_kernels("grids"), cost.of_kernels("blocks"));
                CHECK(cost.of_kernels("blocks") > 1 || me != 0);
            });
        }
    }
}

/* For up to four nodes, each with equally many consecutive PEs. */
TEST(only_rails_cross_the_network)
{
    int other_nodes = n_pes / gshmem_team_n_pes(GSHMEM_TEAM_SHARED) - 1, all = n_pes;
    Arena arena;
    long *psync = arena.filled<long>(GSHMEM_SYNC_SIZE, GSHMEM_SYNC_VALUE);
    CHECK_EQ(fifo_entries_of([] __device__ { gshmem_barrier_all(); }), other_nodes);
    CHECK_EQ(fifo_entries_of([=] __device__ { gshmem_barrier(0, 0, all, psync); }), other_nodes);
}

static void broadcast(int *dest, const int *source, size_t count)
{
    FROM_BOTH_SIDES(gshmem_int_broadcast, GSHMEM_TEAM_WORLD, dest, source, count, 0);
}

TEST(only_the_roots_source_matters_to_a_broadcast)
{
    constexpr size_t count = long_bytes / sizeof(int);
    Arena arena;
    int *data = arena.filled(count + 1, me + 1), *dest = arena.filled(count, -1);
    for (int *roots : {data, data + 1}) {
        upload(dest, vector<int>(count, -1));
        broadcast(dest, me == 0 ? roots : dest, count);
        finish();
        CHECK_HOLDS(dest, vector<int>(count, 1));
    }
}

/* The proxy writes a dest in host memory, and may lag behind the kernel. */
TEST(one_member_fills_host_memory_before_the_stream_goes_on)
{
    constexpr size_t count = 3000;
    gshmem_team_t alone, column;
    CHECK_EQ(gshmem_team_split_2d(GSHMEM_TEAM_WORLD, 1, nullptr, 0, &alone, nullptr, 0, &column),
             0);
    Arena arena;
    int *source = arena.filled(count, 7);
    volatile int *dest = arena.filled(count, 0, HOST_HEAP);
    for (int round = 0; round < 20; round++) {
        dest[count - 1] = 0;
        usleep(2000); /* the proxy falls asleep */
        CHECK_EQ(gshmem_int_sum_reduce_on_stream(alone, (int *)dest, source, count, nullptr), 0);
        CUDA(cudaStreamSynchronize(nullptr));
        CHECK_EQ(dest[count - 1], 7);
    }
    gshmem_team_destroy(alone);
    gshmem_team_destroy(column);
}

/* The source begins at dest, before it, in the last block or across its own, or is its own. */
static void collect_overlapping(int *buffer, bool equal, size_t count, int where, long *psync)
{
    vector<size_t> offsets(n_pes + 1, 0);
    for (int pe = 0; pe < n_pes; pe++)
        offsets[pe + 1] = offsets[pe] + (equal ? count : pe % 3 == 1 ? 0 : count + pe);
    const size_t own = offsets[me], mine = offsets[me + 1] - own, total = offsets[n_pes];
    const ptrdiff_t starts[] = {0, -(ptrdiff_t)count / 2, (ptrdiff_t)total - 1,
                                (ptrdiff_t)(own + count / 3), me == n_pes - 1 ? 0 : (ptrdiff_t)own};
    CASE("%s of %zu from %td", equal ? "fcollect" : "collect", count, starts[where]);
    vector<int> expected(total);
    for (int pe = 0; pe < n_pes; pe++)
        for (size_t i = offsets[pe]; i < offsets[pe + 1]; i++)
            expected[i] = (int)(i + count) * 8 + where;
    int *dest = buffer + count, *source = dest + starts[where], all = n_pes;
    upload(source,
           vector<int>(expected.begin() + (long)own, expected.begin() + (long)(own + mine)));
    if (psync && equal)
        FROM_BOTH_SIDES(gshmem_fcollect32, dest, source, mine, 0, 0, all, psync);
    else if (psync)
        FROM_BOTH_SIDES(gshmem_collect32, dest, source, mine, 0, 0, all, psync);
    else if (equal)
        FROM_BOTH_SIDES(gshmem_int_fcollect, GSHMEM_TEAM_WORLD, dest, source, mine);
    else
        FROM_BOTH_SIDES(gshmem_int_collect, GSHMEM_TEAM_WORLD, dest, source, mine);
    CHECK(download(dest, total) == expected);
    finish();
    upload(source,
           vector<int>(expected.begin() + (long)own, expected.begin() + (long)(own + mine)));
    CHECK_EQ((equal ? shmem_int_fcollect : shmem_int_collect)(SHMEM_TEAM_WORLD, dest, source, mine),
             0);
    CHECK(download(dest, total) == expected);
}

TEST(a_collects_source_may_lie_anywhere_in_its_dest)
{
    constexpr size_t most = 9000; /* beyond LL, and for several blocks */
    Arena arena;
    int *on_gpu = arena.filled((n_pes + 3) * most, 0);
    int *on_host = arena.filled((n_pes + 3) * most, 0, HOST_HEAP);
    long *psync = arena.filled<long>(GSHMEM_SYNC_SIZE, GSHMEM_SYNC_VALUE);
    for (bool equal : {false, true}) {
        for (int where = 0; where < 5; where++) {
            collect_overlapping(on_gpu, equal, 7, where, where % 2 ? psync : nullptr);
            collect_overlapping(on_host, equal, 300, where, where == 3 ? psync : nullptr);
        }
        collect_overlapping(on_gpu, equal, most, 0, nullptr);
        collect_overlapping(on_gpu, equal, most, 3, psync);
    }
    CHECK(download(psync, GSHMEM_SYNC_SIZE) == vector<long>(GSHMEM_SYNC_SIZE, GSHMEM_SYNC_VALUE));
}

/* A mistake: only the root could use LL. */
TEST(memories_differ)
{
    Arena arena;
    int *on_gpu = arena.filled(100, 0), *on_host = arena.filled(100, 0, HOST_HEAP);
    broadcast(on_gpu, me == 0 ? on_gpu : on_host, 100);
    finish();
}

/* A mistake: one PE's length is for LL, and the other's for a two-shot. */
TEST(lengths_differ)
{
    Arena arena;
    int *words = arena.filled(long_bytes / sizeof(int), 0);
    sum(words, words, me == 0 ? long_bytes / sizeof(int) : 2);
    finish();
}

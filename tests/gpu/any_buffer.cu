/* Collectives on memory that is not symmetric, and exchanges, on streams. */
#include <cuda_fp8.h>

#include "support.cuh"

#define WORLD GSHMEM_TEAM_WORLD

/* LL, one piece, and several pieces of the smallest stage. */
static const size_t lengths[] = {0, 13, 3001, 70003};

/* The PEs of one call use different kinds. */
static Memory kind_for(size_t turn)
{
    const Memory kinds[] = {DEVICE, PINNED, DEVICE};
    return kinds[(me + turn) % 3];
}

static vector<byte> blocks_from_all(size_t offset, size_t bytes)
{
    vector<byte> all;
    for (int pe = 0; pe < n_pes; pe++)
        for (size_t i = 0; i < bytes; i++)
            all.push_back(pattern(pe, offset + i));
    return all;
}

TEST(blocks_reach_their_places)
{
    for (size_t bytes : lengths) {
        CASE("%zu bytes", bytes);
        Arena arena;
        size_t all = bytes * n_pes;
        int root = bytes % n_pes;
        byte *source = arena.copy_of(pattern_of(me, all + 1), kind_for(bytes));
        byte *dests[5];
        for (byte *&dest : dests)
            dest = arena.filled(all + 2, untouched, kind_for(bytes + 1)) + 1;
        const byte *at_root = me == root ? source : nullptr;
        CHECK_EQ(gshmem_any_broadcast_on_stream(WORLD, dests[0], at_root, bytes, root, 0), 0);
        CHECK_EQ(gshmem_any_scatter_on_stream(WORLD, dests[1], at_root, bytes, root, 0), 0);
        CHECK_EQ(gshmem_any_gather_on_stream(WORLD, me == root ? dests[2] : nullptr, source, bytes,
                                             root, 0),
                 0);
        CHECK_EQ(gshmem_any_fcollect_on_stream(WORLD, dests[3], source, bytes, 0), 0);
        CHECK_EQ(gshmem_any_alltoall_on_stream(WORLD, dests[4], source, bytes, 0), 0);
        finish();
        vector<byte> whole = pattern_of(root, all);
        vector<byte> expected[] = {pattern_of(root, bytes),
                                   {whole.begin() + me * bytes, whole.begin() + (me + 1) * bytes},
                                   blocks_from_all(0, me == root ? bytes : 0),
                                   blocks_from_all(0, bytes),
                                   blocks_from_all(me * bytes, bytes)};
        for (int i = 0; i < 5; i++) {
            expected[i].push_back(untouched);
            CHECK_HOLDS(dests[i], expected[i]);
        }
    }
}

static vector<float> terms_of(int pe, size_t first, size_t count)
{
    vector<float> terms(count);
    for (size_t i = 0; i < count; i++)
        terms[i] = pattern(pe, first + i);
    return terms;
}

static vector<float> sums_of(size_t first, size_t count)
{
    vector<float> sums(count);
    for (int pe = 0; pe < n_pes; pe++)
        for (size_t i = 0; i < count; i++)
            sums[i] += pattern(pe, first + i);
    return sums;
}

TEST(sums_work_in_place_on_streams_and_from_the_host)
{
    for (size_t bytes : lengths) {
        size_t count = bytes / 3;
        CASE("%zu elements", count);
        Arena arena;
        float *whole = arena.copy_of(terms_of(me, 0, count + 1), kind_for(0));
        float *parts = arena.copy_of(terms_of(me, 0, count * n_pes + 1), kind_for(1));
        float *by_host = arena.copy_of(terms_of(me, 0, count + 1), kind_for(2));
        CHECK_EQ(gshmem_any_reduce(WORLD, by_host, by_host, count, GSHMEM_FLOAT, GSHMEM_SUM), 0);
        CHECK_EQ(
            gshmem_any_reduce_on_stream(WORLD, whole, whole, count, GSHMEM_FLOAT, GSHMEM_SUM, 0),
            0);
        CHECK_EQ(gshmem_any_reduce_scatter_on_stream(WORLD, parts + me * count, parts, count,
                                                     GSHMEM_FLOAT, GSHMEM_SUM, 0),
                 0);
        finish();
        CHECK_HOLDS(whole, sums_of(0, count));
        CHECK_HOLDS(by_host, sums_of(0, count));
        CHECK_HOLDS(parts + me * count, sums_of(me * count, count));
    }
}

TEST(fp8_sums_are_those_of_cudas_conversions)
{
    for (__nv_fp8_interpretation_t format : {__NV_E4M3, __NV_E5M2}) {
        enum { COUNT = 17000 };
        auto term = [](int pe, size_t i) {
            return byte(pattern(pe, i) % 0x7c | (i + pe) % 3 / 2 << 7);
        };
        vector<byte> terms(COUNT), expected(COUNT);
        for (size_t i = 0; i < COUNT; i++) {
            float sum = -0.0F;
            for (int pe = 0; pe < n_pes; pe++)
                sum += __half2float(__nv_cvt_fp8_to_halfraw(term(pe, i), format));
            terms[i] = term(me, i);
            expected[i] = __nv_cvt_float_to_fp8(sum, __NV_SATFINITE, format);
        }
        Arena arena;
        byte *values = arena.copy_of(terms, DEVICE);
        int type = format == __NV_E4M3 ? GSHMEM_FP8_E4M3 : GSHMEM_FP8_E5M2;
        CHECK_EQ(gshmem_any_reduce_on_stream(WORLD, values, values, COUNT, type, GSHMEM_SUM, 0), 0);
        CHECK_EQ(gshmem_any_reduce(WORLD, terms.data(), terms.data(), COUNT, type, GSHMEM_SUM), 0);
        finish();
        CHECK_HOLDS(values, expected);
        CHECK(terms == expected);
    }
}

TEST(teams_on_different_streams_take_turns_on_the_stage)
{
    enum { COUNT = 20000 };
    Arena arena;
    gshmem_team_t teams[2] = {WORLD};
    CHECK_EQ(gshmem_team_split_strided(WORLD, n_pes - 1, -1, n_pes, nullptr, 0, &teams[1]), 0);
    cudaStream_t streams[2];
    float *values[2];
    for (int i = 0; i < 2; i++) {
        CUDA(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
        values[i] = arena.copy_of(terms_of(me, i, COUNT), DEVICE);
    }
    for (int i = 0; i < 2; i++)
        CHECK_EQ(gshmem_any_reduce_on_stream(teams[i], values[i], values[i], COUNT, GSHMEM_FLOAT,
                                             GSHMEM_SUM, streams[i]),
                 0);
    finish();
    for (int i = 0; i < 2; i++) {
        CHECK_HOLDS(values[i], sums_of(i, COUNT));
        CUDA(cudaStreamDestroy(streams[i]));
    }
    gshmem_team_destroy(teams[1]);
}

__host__ __device__ static size_t count_between(int sender, int receiver, int round)
{
    return (sender * 2 + receiver + round) % 3 * (round * 9000 + 5 + sender);
}

/* A kernel makes the counts, and the host never sees them. */
TEST(long_calls_replay_from_a_graph)
{
    enum { ROOM = 20000, COUNT = 20000 };
    Arena arena;
    size_t *counts = arena.filled<size_t>(2 * n_pes, 0, DEVICE), *received = counts + n_pes;
    int *round = arena.filled(1, 0, DEVICE);
    byte *source = arena.copy_of(pattern_of(me, ROOM * n_pes), DEVICE);
    byte *dest = arena.filled(ROOM * n_pes, untouched, DEVICE);
    float *terms = arena.copy_of(terms_of(me, 0, COUNT), DEVICE);
    float *sums = arena.filled(COUNT, 0.0F, DEVICE);
    vector<size_t> places(n_pes);
    for (int pe = 0; pe < n_pes; pe++)
        places[pe] = pe * ROOM;
    size_t *offsets = arena.copy_of(places, DEVICE);

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    CUDA(cudaStreamCreate(&stream));
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch(
        1, 1,
        [=] __device__ {
            for (int pe = 0; pe < gshmem_n_pes(); pe++)
                counts[pe] = count_between(gshmem_my_pe(), pe, *round);
            ++*round;
        },
        stream);
    CHECK_EQ(gshmem_any_alltoall_on_stream(WORLD, received, counts, sizeof *counts, stream), 0);
    CHECK_EQ(gshmem_any_alltoallv_on_stream(WORLD, dest, received, nullptr, source, counts, offsets,
                                            1, stream),
             0);
    CHECK_EQ(
        gshmem_any_reduce_on_stream(WORLD, sums, terms, COUNT, GSHMEM_FLOAT, GSHMEM_SUM, stream),
        0);
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphInstantiate(&replay, graph, 0));
    for (int turn = 0; turn < 2; turn++) {
        CUDA(cudaGraphLaunch(replay, stream));
        finish();
        vector<byte> expected;
        for (int pe = 0; pe < n_pes; pe++)
            for (size_t i = 0; i < count_between(pe, me, turn); i++)
                expected.push_back(pattern(pe, me * ROOM + i));
        CHECK_HOLDS(dest, expected);
        CHECK_HOLDS(sums, sums_of(0, COUNT));
    }
    CUDA(cudaGraphExecDestroy(replay));
    CUDA(cudaGraphDestroy(graph));
    CUDA(cudaStreamDestroy(stream));
}

TEST(an_exchange_swaps_more_than_the_pipes_hold_on_one_stream)
{
    enum { LONG = (1 << 20) + 70001, SHORT = 100 };
    Arena arena;
    byte *out = arena.copy_of(pattern_of(me, LONG), DEVICE);
    byte *in = arena.filled(LONG, untouched, DEVICE);
    byte *small[] = {arena.filled(SHORT, untouched, PAGEABLE),
                     arena.filled(SHORT, untouched, PINNED)};
    gshmem_message_t sends[] = {
        {out, SHORT, next}, {out, LONG, next}, {nullptr, 0, next}, {out, SHORT, next}};
    gshmem_message_t receives[] = {
        {small[0], SHORT, previous}, {in, LONG, previous}, {nullptr, 0, previous}};
    CHECK_EQ(gshmem_exchange_on_stream(sends, 4, receives, 3, 0), 0);
    CHECK_EQ(gshmem_recv_on_stream(small[1], SHORT, previous, 0), 0);
    finish();
    CHECK_HOLDS(in, pattern_of(previous, LONG));
    for (byte *each : small)
        CHECK_HOLDS(each, pattern_of(previous, SHORT));
}

TEST(mistakes_enqueue_nothing)
{
    Arena arena;
    float pageable = 0, *dest = arena.filled(n_pes, 0.0F, DEVICE);
    CHECK_EQ(gshmem_any_fcollect_on_stream(WORLD, dest, &pageable, 4, 0), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_any_fcollect_on_stream(GSHMEM_TEAM_INVALID, dest, dest, 4, 0),
             GSHMEM_ERR_INVALID);
    vector<gshmem_message_t> many(129, {dest, 4, me});
    CHECK_EQ(gshmem_exchange_on_stream(many.data(), many.size(), nullptr, 0, 0),
             GSHMEM_ERR_INVALID);
    finish();
}

/* The multicast view of the GPU heap. Engines.cmake says in TEST_COVERS how much of the heap it
 * must cover: all, the start, or none. Without that, all PEs must merely agree. */
#include <algorithm>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <gshmem/device/arch/multimem.cuh>

#include "late_start.cuh"

using gshmemi::multimem_op;
using gshmemi::multimem_type;

static bool should_cover(bool grown, bool covers)
{
    static int mine, all, any;
    mine = covers;
    shmem_barrier_all();
    shmem_int_min_reduce(SHMEM_TEAM_SHARED, &all, &mine, 1);
    shmem_int_max_reduce(SHMEM_TEAM_SHARED, &any, &mine, 1);
    CHECK_EQ(all, any);
    const char *extent = getenv("TEST_COVERS");
    return extent ? strcmp(extent, "all") == 0 || (!grown && strcmp(extent, "start") == 0) : covers;
}

/* The node's last PE stores to all copies of words 4 to 7, by multicast if there is any. */
static void check_view(int *words, bool grown)
{
    int *view = (int *)gshmem_multicast_ptr(GSHMEM_TEAM_SHARED, words);
    CHECK_EQ(view != nullptr, should_cover(grown, view));
    upload(words, vector<int>(9, -1));
    gshmem_barrier_all();
    run(1, 1, [=] __device__ {
        KERNEL_CHECK(gshmem_multicast_ptr(GSHMEM_TEAM_SHARED, words) == view);
        int size = gshmem_team_n_pes(GSHMEM_TEAM_SHARED);
        if (gshmem_team_my_pe(GSHMEM_TEAM_SHARED) != size - 1)
            return;
        if (view)
            gshmemi::multimem_store(view + 4, uint4{1, 2, 3, 4}, 16);
        for (int i = 0; !view && i < 4 * size; i++)
            gshmem_int_p(&words[4 + i % 4], 1 + i % 4,
                         gshmem_team_translate_pe(GSHMEM_TEAM_SHARED, i / 4, GSHMEM_TEAM_WORLD));
    });
    CHECK_HOLDS(words, {-1, -1, -1, -1, 1, 2, 3, 4, -1});
}

TEST(the_view_grows_with_the_heap_or_all_pes_do_without)
{
    int *first = (int *)gshmem_malloc(256);
    check_view(first, false);
    for (size_t bytes : {32 << 20, 48 << 20}) {
        char *block = (char *)gshmem_malloc(bytes);
        CHECK(block != nullptr);
        check_view((int *)(block + bytes - 64), true);
    }
    check_view(first, false);
}

TEST(only_gpu_memory_and_teams_of_the_whole_node_have_a_view)
{
    Arena arena;
    int *word = arena.filled(1, 0), *on_host = arena.filled(1, 0, HOST_HEAP);
    void *view = gshmem_multicast_ptr(GSHMEM_TEAM_SHARED, word);
    CHECK_EQ(view != nullptr, should_cover(false, view));
    void *world_view = shmem_team_n_pes(SHMEM_TEAM_SHARED) == n_pes ? view : nullptr;
    gshmem_team_t backward = split_world(n_pes - 1, -1, n_pes), alone = split_world(0, 1, 1);
    struct {
        gshmem_team_t team;
        void *address, *view;
    } const cases[] = {{GSHMEM_TEAM_WORLD, word, world_view},
                       {backward, word, world_view},
                       {alone, word, nullptr},
                       {GSHMEM_TEAM_INVALID, word, nullptr},
                       {GSHMEM_TEAM_SHARED, on_host, nullptr},
                       {GSHMEM_TEAM_SHARED, nullptr, nullptr}};
    for (auto each : cases) {
        gshmem_team_t team = each.team;
        void *address = each.address, *expected = each.view;
        CHECK(gshmem_multicast_ptr(team, address) == expected);
        run(1, 1,
            [=] __device__ { KERNEL_CHECK(gshmem_multicast_ptr(team, address) == expected); });
    }
    gshmem_team_destroy(backward);
    gshmem_team_destroy(alone);
}

static void load_reduce(void *result, const void *view, multimem_type type, multimem_op op)
{
    run(1, 1, [=] __device__ { *(uint4 *)result = gshmemi::multimem_load_reduce(view, type, op); });
}

template <class T, class Combine>
static void check_reduction(multimem_type type, multimem_op op, Combine combine)
{
    auto value = [](int pe, size_t i) { return T((pattern(pe, i) % 16) - 7); };
    vector<T> mine, expected;
    for (size_t i = 0; i < 16 / sizeof(T); i++) {
        mine.push_back(value(me, i));
        expected.push_back(value(0, i));
        for (int pe = 1; pe < n_pes; pe++)
            expected[i] = combine(expected[i], value(pe, i));
    }
    Arena arena;
    T *source = arena.copy_of(mine), *result = arena.copy_of(mine, DEVICE);
    load_reduce(result, gshmem_multicast_ptr(GSHMEM_TEAM_WORLD, source), type, op);
    size_t bytes = type == multimem_type::f32 || sizeof(T) == 2 ? 16 : sizeof(T);
    CHECK(memcmp(download(result, mine.size()).data(), expected.data(), bytes) == 0);
}

template <class T>
static void check_integers(multimem_type type)
{
    check_reduction<T>(type, multimem_op::add, [](T a, T b) { return a + b; });
    check_reduction<T>(type, multimem_op::min, [](T a, T b) { return std::min(a, b); });
    check_reduction<T>(type, multimem_op::max, [](T a, T b) { return std::max(a, b); });
    check_reduction<T>(type, multimem_op::bit_and, [](T a, T b) { return a & b; });
    check_reduction<T>(type, multimem_op::bit_or, [](T a, T b) { return a | b; });
    check_reduction<T>(type, multimem_op::bit_xor, [](T a, T b) { return a ^ b; });
}

template <class T>
static void check_sum(multimem_type type)
{
    check_reduction<T>(type, multimem_op::add, [](T a, T b) { return T((double)a + (double)b); });
}

/* It needs a view for the world. */
TEST(the_switch_reduces_each_type)
{
    check_integers<uint32_t>(multimem_type::u32);
    check_integers<int32_t>(multimem_type::s32);
    check_integers<uint64_t>(multimem_type::u64);
    check_integers<int64_t>(multimem_type::s64);
    check_sum<float>(multimem_type::f32);
    check_sum<double>(multimem_type::f64);
    check_sum<__half>(multimem_type::f16);
    check_sum<__nv_bfloat16>(multimem_type::bf16);
}

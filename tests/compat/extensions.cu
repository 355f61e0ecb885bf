/* NVSHMEM's later calls, and its habits, through the prefix and libnvshmem_host. */
#include <nvshmem.h>

#include <cmath>
#include <numeric>

#include "../gpu/support.cuh"

using nvshmemx::make_layout;
using nvshmemx::make_shape;
using nvshmemx::make_stride;

static_assert(NVSHMEM_CMP_EQ == 0 && NVSHMEM_CMP_LE == 3 && NVSHMEM_CMP_GE == 5);
static_assert(sizeof(nvshmemx_init_attr_t) == 144 && sizeof(nvshmem_team_config_t) == 64);

TEST(a_pe_reaches_its_own_ordinary_memory)
{
    Arena arena;
    int *plain = arena.filled(80, -1, DEVICE), *source = arena.filled(40, 7);
    auto *signal = arena.filled<uint64_t>(1, 0, DEVICE);
    run(1, 40, [=] __device__ {
        int self = nvshmem_my_pe();
        nvshmemx_int_put_signal_nbi_block(plain, source, 40, signal, 2, NVSHMEM_SIGNAL_ADD, self);
        nvshmemx_int_iput_block(plain + 40, source, 2, 1, 3, self);
        nvshmemx_int_get_block(plain + 50, plain, 2, self);
        if (threadIdx.x > 0)
            return;
        KERNEL_CHECK_EQ(nvshmem_signal_wait_until(signal, NVSHMEM_CMP_GE, 1), 2);
        nvshmem_int_p(plain + 60, 1, self);
        KERNEL_CHECK_EQ(nvshmem_int_atomic_fetch_add(plain + 60, 2, self), 1);
        KERNEL_CHECK_EQ(nvshmem_int_g(plain + 60, self), 3);
        KERNEL_CHECK_EQ(nvshmem_int_wait_until_any(plain + 58, 4, nullptr, NVSHMEM_CMP_GT, 0), 2);
        KERNEL_CHECK(nvshmem_int_test_all(plain, 41, nullptr, NVSHMEM_CMP_EQ, 7));
        KERNEL_CHECK(!nvshmem_int_test_all(plain, 42, nullptr, NVSHMEM_CMP_EQ, 7));
    });
    nvshmem_int_p(plain + 61, 4, me);
    nvshmem_int_put(plain + 62, source, 2, me);
    nvshmemx_putmem_on_stream(plain + 70, source, sizeof(int), me, nullptr);
    CHECK_EQ(nvshmemx_int_g_on_stream(plain + 70, me, nullptr), 7);
    vector<int> expected(80, -1);
    std::fill_n(expected.begin(), 40, 7);
    for (int at : {40, 42, 44, 50, 51, 62, 63, 70})
        expected[at] = 7;
    expected[60] = 3, expected[61] = 4;
    CHECK_HOLDS(plain, expected);
}

TEST(comparisons_have_nvshmems_numbers)
{
    Arena arena;
    int *word = arena.filled(1, 5);
    for (int cmp = 0; cmp < 6; cmp++) {
        for (int value = 4; value <= 6; value++) {
            const bool truths[] = {5 == value, 5 != value, 5 > value,
                                   5 <= value, 5 < value,  5 >= value};
            bool truth = truths[cmp];
            CHECK_EQ(nvshmem_int_test(word, cmp, value), truth);
            launch(1, 1,
                   [=] __device__ { KERNEL_CHECK_EQ(nvshmem_int_test(word, cmp, value), truth); });
        }
    }
    finish();
}

TEST(half_atomics_of_hosts_and_kernels_add_up_and_spare_their_neighbour)
{
    for (Memory memory : {GPU_HEAP, HOST_HEAP}) {
        Arena arena;
        auto *halves = (__half *)arena.filled<uint16_t>(4, 0, memory);
        auto *wide = arena.filled(1, 0.0F, memory);
        launch(1, 4, [=] __device__ {
            nvshmemx_half_atomic_add(halves + threadIdx.x % 2, __half(0.5F), 0);
            nvshmemx_float_atomic_add(wide, 0.25F, 0);
        });
        nvshmemx_half_atomic_add(halves + 1, __half(2.0F), 0);
        nvshmem_half_atomic_set(halves + 2, __half(-3.0F), next);
        finish();
        CHECK_EQ((float)nvshmem_half_atomic_fetch(halves, 0), n_pes);
        CHECK_EQ((float)nvshmem_half_g(halves + 1, 0), 3 * n_pes);
        CHECK_EQ(nvshmem_float_g(wide, 0), n_pes);
        CHECK_EQ((float)nvshmemx_half_atomic_fetch_add(halves + 2, __half(1.0F), me), -3);
        run(1, 1, [=] __device__ {
            KERNEL_CHECK_EQ((float)nvshmem_half_atomic_swap(halves + 2, {}, nvshmem_my_pe()), -2);
            KERNEL_CHECK_EQ((float)nvshmem_half_atomic_fetch(halves + 3, 0), 0);
        });
    }
}

TEST(a_team_from_an_id_works_on_every_side)
{
    /* Uneven with four PEs. The PE that makes the id is then no member. */
    vector<int> pes = {n_pes - 1, 0, 1};
    pes.resize(std::min(n_pes, 3));
    static nvshmemx_team_uniqueid_t id;
    int maker = std::min(2, n_pes - 1), size = (int)pes.size();
    if (me == maker)
        CHECK_EQ(nvshmemx_team_get_uniqueid(&id), 0);
    nvshmem_broadcastmem(NVSHMEM_TEAM_WORLD, &id, &id, sizeof id, maker);
    Arena arena;
    int *source = arena.copy_of<int>({me, 10 * me, 100 * me}), *dest = arena.filled(3, -1);
    int rank = (int)(std::find(pes.begin(), pes.end(), me) - pes.begin());
    for (int round = 0; rank < size && round < 2; round++) {
        nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
        config.uniqueid = id;
        nvshmem_team_t team;
        CHECK_EQ(nvshmemx_team_init(&team, &config, NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID, size, rank),
                 0);
        nvshmem_int_sum_reducescatter(team, dest, source, 1);
        nvshmemx_int_sum_reducescatter_on_stream(team, dest + 1, source, 1, nullptr);
        launch(1, 32, [=, last = pes.back()] __device__ {
            nvshmemx_int_sum_reducescatter_warp(team, dest + 2, source, 1);
            KERNEL_CHECK_EQ(nvshmem_team_translate_pe(team, size - 1, NVSHMEM_TEAM_WORLD), last);
        });
        nvshmem_team_destroy(team);
        int sum = std::accumulate(pes.begin(), pes.end(), 0) * (int)std::pow(10, rank);
        CHECK_HOLDS(dest, {sum, sum, sum});
    }
    finish();
}

TEST(queue_pairs_flushes_and_warpgroups_deliver)
{
    Arena arena;
    int *box = arena.filled(3, -1), *source = arena.filled(1, me);
    auto *signal = arena.filled<uint64_t>(1, 0);
    nvshmemx_qp_handle_t *handles = nullptr;
    CHECK_EQ(nvshmemx_qp_create(2, &handles), 0);
    run(1, 160, [=, qp = handles[1]] __device__() mutable {
        if (threadIdx.x >= 128)
            return;
        if (threadIdx.x / 32 == 1) {
            nvshmemx_qp_int_put_signal_nbi_warp(box, source, 1, signal, 1, NVSHMEM_SIGNAL_SET,
                                                next_pe(), qp);
            nvshmemx_flush_warp();
        } else if (threadIdx.x == 127) {
            nvshmemx_qp_int_p(box + 1, nvshmem_my_pe(), next_pe(), qp);
            nvshmemx_qp_quiet(NVSHMEMX_PE_ALL, &qp, 1);
            nvshmem_int_p(box + 2, nvshmem_my_pe(), next_pe());
        }
        nvshmemx_barrier_warpgroup(NVSHMEM_TEAM_WORLD);
        KERNEL_CHECK_EQ(box[threadIdx.x % 3], previous_pe());
        KERNEL_CHECK_EQ(*signal, 1);
    });
    free(handles);
}

TEST(maxloc_takes_the_least_index_of_the_greatest)
{
    Arena arena;
    auto *pairs =
        (double2 *)arena.copy_of<double>({1.0 * me, 1.0 * me, 5, 10.0 - me, -1.0 * me, 7});
    run(1, 2, [=] __device__ {
        nvshmemx_double2_maxloc_reduce_block(NVSHMEM_TEAM_WORLD, pairs, pairs, 3);
    });
    double last = n_pes - 1;
    CHECK_HOLDS((double *)pairs, {last, last, 5, 10 - last, 0, 7});
}

/* Three rows of four, in rows of `pitch`. */
static __device__ auto tile_at(float *start, int pitch, int rows = 3)
{
    auto layout = make_layout(make_shape(ConstInt<4>{}, rows), make_stride(ConstInt<1>{}, pitch));
    return nvshmemx::Tensor<float, decltype(layout)>(start, layout);
}

TEST(tiles_stay_within_their_boundary)
{
    using namespace nvshmemx;
    using Tile = Tensor<float, Layout<shape<ConstInt<4>, int>, stride<ConstInt<1>, int>>>;
    using Place = cuda::std::tuple<int, int>;
    constexpr int tile = 15, results = 6;
    Arena arena;
    vector<float> values(18);
    std::iota(values.begin(), values.end(), 100.0F * (float)me);
    float *source = arena.copy_of(values), *dest = arena.filled((results + n_pes) * tile, -1.0F);
    run(1, 128, [=] __device__ {
        /* That leaves two rows of three. */
        const Place start{10, 20}, end{13, 22};
        const nvshmem_team_t all = NVSHMEM_TEAM_WORLD;
        Tile from = tile_at(source, 6);
        auto to = [=](int result, int rows = 3) { return tile_at(dest + result * tile, 5, rows); };
        tile_put_warpgroup<Tile, Tile, Place, PEER_PUSH_NBI>(from, to(0), start, end, next_pe(), 0);
        tile_get_block<Tile, Tile, Place, PEER_PULL_NBI>(from, to(1), start, end, next_pe(), 0);
        tile_sum_reduce_warpgroup<Tile, Tile, Place, NVLS_ONE_SHOT_PULL_NBI>(all, from, to(2),
                                                                             start, end, 0);
        tile_max_reduce_block<Tile, Tile, Place, NVLS_TWO_SHOT_PUSH_NBI>(all, from, to(3), start,
                                                                         end, 0, 0);
        tile_min_rooted_reduce_block<Tile, Tile, Place, NVLS_ONE_SHOT_PULL_NBI>(all, from, to(4),
                                                                                start, end, 0, 0);
        if (nvshmem_my_pe() == 0 && threadIdx.x == 0)
            tile_broadcast<Tile, Tile, Place, NVLS_ONE_SHOT_PUSH_NBI>(all, from, to(5), start, end,
                                                                      0);
        tile_allgather_block<Tile, Tile, Place, NVLS_ONE_SHOT_PUSH_NBI>(
            all, from, to(results, 3 * nvshmem_n_pes()), start, end, 0);
        tile_collective_wait_block<NVLS_ONE_SHOT_PUSH_NBI>(all, 0);
        KERNEL_CHECK_EQ(dest[0], 100 * previous_pe());
    });
    vector<float> expected((results + n_pes) * tile, -1.0F);
    for (int row = 0; row < 2; row++) {
        for (int column = 0; column < 3; column++) {
            auto of = [=](int pe) { return (float)(100 * pe + 6 * row + column); };
            float *at = &expected[5 * row + column];
            at[0] = of(previous), at[tile] = of(next), at[2 * tile] = 0;
            at[3 * tile] = of(n_pes - 1), at[4 * tile] = me == 0 ? of(0) : -1, at[5 * tile] = of(0);
            for (int pe = 0; pe < n_pes; pe++)
                at[2 * tile] += at[(results + pe) * tile] = of(pe);
        }
    }
    CHECK_HOLDS(dest, expected);
}

struct nowhere {
};

TEST(tiles_with_an_empty_place_are_whole)
{
    using namespace nvshmemx;
    using Tile = Tensor<float, Layout<shape<ConstInt<4>, int>, stride<ConstInt<1>, int>>>;
    Arena arena;
    float *source = arena.filled(12, (float)me), *dest = arena.filled(13, -1.0F);
    run(1, 32, [=] __device__ {
        tile_get_warp<Tile, Tile, nowhere, PEER_PULL_NBI>(tile_at(source, 4), tile_at(dest, 4), {},
                                                          {}, next_pe(), 0);
        nvshmemx_barrier_all_warp();
    });
    vector<float> expected(12, (float)next);
    expected.push_back(-1);
    CHECK_HOLDS(dest, expected);
}

#define DRIVER(call, ...)                                                                          \
    CHECK_EQ(((decltype(&call))dlsym(dlopen("libcuda.so.1", RTLD_NOW), #call))(__VA_ARGS__), 0)

static int *create_buffer(size_t bytes)
{
    CUmemAllocationProp properties = {};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUDA(cudaGetDevice(&properties.location.id));
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory = 0;
    CUdeviceptr address = 0;
    DRIVER(cuMemCreate, &memory, bytes, &properties, 0);
    DRIVER(cuMemAddressReserve, &address, bytes, 0, 0, 0);
    DRIVER(cuMemMap, address, bytes, 0, memory, 0);
    DRIVER(cuMemSetAccess, address, bytes, &access, 1);
    DRIVER(cuMemRelease, memory);
    return (int *)address;
}

TEST(a_programs_own_buffer_becomes_symmetric)
{
    constexpr size_t bytes = 4 << 20, last = bytes / sizeof(int) - 1;
    int *own = create_buffer(bytes), *before = nullptr;
    for (int round = 0; round < 2; round++) {
        auto *shared = (int *)nvshmemx_buffer_register_symmetric_at_preferred_address(
            own, bytes, before ? before + bytes : nullptr, 0);
        CHECK(shared && (!before || shared == before + bytes));
        Arena arena;
        int *beside = arena.filled(3 << 20, 1); /* makes the heap grow past it */
        run(1, 1,
            [=] __device__ { nvshmem_int_p(shared + last, nvshmem_my_pe() + round, next_pe()); });
        nvshmemx_int_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, shared, beside, 1, nullptr);
        CHECK_EQ(nvshmemx_buffer_unregister_symmetric(shared, bytes), 0);
        CHECK_HOLDS(own, {n_pes});
        CHECK_HOLDS(own + last, {previous + round});
        CHECK_EQ(gshmem_unregister_symmetric(shared), GSHMEM_ERR_INVALID);
        before = shared + (64 << 20) / sizeof(int);
    }
    Arena arena;
    int *unsuitable = arena.filled(last + 1, 0, DEVICE);
    CHECK(!gshmem_register_symmetric(me == n_pes - 1 ? unsuitable : own, bytes));
    CHECK(!gshmem_register_symmetric(own, bytes - 4));
}

TEST(a_registered_host_buffer_serves_kernels)
{
    Arena arena;
    int *box = arena.filled(1, -1), *pageable = arena.filled(1, me, PAGEABLE);
    CHECK_EQ(nvshmemx_buffer_register(pageable, sizeof *pageable), 0);
    run(1, 1, [=] __device__ { nvshmem_int_put(box, pageable, 1, next_pe()); });
    CHECK_HOLDS(box, {previous});
    CHECK_EQ(nvshmemx_buffer_unregister(pageable), 0);
    cudaPointerAttributes memory;
    CUDA(cudaPointerGetAttributes(&memory, pageable));
    CHECK_EQ(memory.type, cudaMemoryTypeUnregistered);
}

static __global__ void count_blocks(int *count)
{
    atomicAdd(count, 1);
    cooperative_groups::this_grid().sync();
    KERNEL_CHECK_EQ(*count, gridDim.x);
}

TEST(a_launch_with_attributes_is_cooperative)
{
    Arena arena;
    int *count = arena.filled(1, 0);
    void *arguments[] = {&count};
    nvshmemx_collective_launch_attr_t attr = {};
    attr.cuda_config.gridDim = 3, attr.cuda_config.blockDim = 1;
    CHECK_EQ(nvshmemx_collective_launch_attr(&attr, (const void *)count_blocks, arguments), 0);
    finish();
    CHECK_HOLDS(count, {3});
}

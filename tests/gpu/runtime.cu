/* The GPU heap, and how jobs begin and end. Most tests need a job of their own, so they start with
 * a plain shmem_init. CMakeLists.txt has the settings, and the lines that must end a job. */
#include "late_start.cuh"

constexpr size_t mib = 1 << 20;

static int device_of(const void *address)
{
    cudaPointerAttributes attributes;
    CUDA(cudaPointerGetAttributes(&attributes, address));
    return attributes.type == cudaMemoryTypeDevice ? attributes.device : -1;
}

/* A kernel and the host each write to the next PE. */
static void check_usable(int *words)
{
    CHECK(words != nullptr);
    upload(words, {-1, -1, -1});
    gshmem_barrier_all();
    gshmem_int_p(&words[1], me, next);
    run(1, 1, [=] __device__ { gshmem_int_p(words, gshmem_my_pe(), next_pe()); });
    CHECK_HOLDS(words, {previous, previous, -1});
    gshmem_barrier_all();
}

TEST(the_first_allocation_attaches_a_gpu)
{
    CHECK_EQ(gshmem_has_gpu(), 1);
    int *words = (int *)gshmem_malloc(3 * sizeof(int)), devices;
    CUDA(cudaGetDeviceCount(&devices));
    CHECK_EQ(device_of(words), placement_of(me).local_rank % devices);
    check_usable(words);
    void *on_host = shmem_malloc(1);
    CHECK_EQ(device_of(on_host), -1);
    gshmem_free(on_host);
    shmem_free(words);
}

TEST(blocks_are_zeroed_aligned_and_resized)
{
    CHECK(gshmem_malloc(0) == nullptr && gshmem_calloc(SIZE_MAX / 2, 4) == nullptr);
    auto *dirty = (byte *)gshmem_malloc(1001), *neighbour = (byte *)gshmem_malloc(1001);
    upload(dirty, pattern_of(me, 1001));
    upload(neighbour, pattern_of(me, 1001));
    gshmem_free(dirty);
    auto *block = (byte *)gshmem_calloc(143, 7);
    CHECK(block == dirty);
    CHECK_HOLDS(block, vector<byte>(1001, 0));

    upload(block, pattern_of(next, 1001));
    for (size_t bytes : {2 * mib, 20 * mib, (size_t)1001}) {
        block = (byte *)gshmem_realloc(block, bytes);
        CHECK(device_of(block + bytes - 1) >= 0);
        CHECK_HOLDS(block, pattern_of(next, 1001));
        CHECK_EQ(gshmem_uchar_g(&block[1000], previous), pattern(me, 1000));
    }
    for (size_t alignment : {(size_t)8, (size_t)4096, mib}) {
        int *aligned = (int *)gshmem_align(alignment, 3 * sizeof(int));
        CHECK_EQ((uintptr_t)aligned % alignment, 0);
        check_usable(aligned);
        gshmem_free(aligned);
    }
    CHECK_HOLDS(neighbour, pattern_of(me, 1001));
    gshmem_free(neighbour);
    CHECK(gshmem_realloc(block, 0) == nullptr);
}

/* Chunks end on multiples of 2 MiB, so a transfer over each of those crosses every boundary. */
TEST(transfers_and_signals_reach_a_heap_that_has_grown)
{
    constexpr size_t bytes = 70 * mib, length = 300;
    int *early = (int *)gshmem_malloc(3 * sizeof(int));
    for (size_t size : {30 * mib, 45 * mib, 60 * mib})
        gshmem_free(gshmem_malloc(size));
    auto *block = (byte *)gshmem_align(2 * mib, bytes);
    auto *signal = (uint64_t *)(block + bytes) - 1;
    Arena arena;
    byte *source = arena.copy_of(pattern_of(me, length), DEVICE);
    vector<byte> expected = pattern_of(previous, length), fetched(length);
    expected.insert(expected.begin(), untouched);
    expected.push_back(untouched);
    for (bool by_kernel : {true, false}) {
        CASE("by %s", by_kernel ? "a kernel" : "the host");
        upload(signal, {0});
        for (size_t at = 2 * mib - 101; at + length < bytes; at += 2 * mib)
            upload(block + at - 1, vector<byte>(length + 2, untouched));
        gshmem_barrier_all();
        for (size_t at = 2 * mib - 101; !by_kernel && at + length < bytes; at += 2 * mib)
            gshmem_putmem_signal(block + at, source, length, signal, 1, GSHMEM_SIGNAL_ADD, next);
        run(1, 32, [=] __device__ {
            for (size_t at = 2 * mib - 101; by_kernel && at + length < bytes; at += 2 * mib)
                gshmem_putmem_signal_warp(block + at, source, length, signal, 1, GSHMEM_SIGNAL_ADD,
                                          next_pe());
            gshmem_signal_wait_until_warp(signal, GSHMEM_CMP_EQ, bytes / (2 * mib) - 1);
        });
        for (size_t at = 2 * mib - 101; at + length < bytes; at += 2 * mib) {
            CHECK_HOLDS(block + at - 1, expected);
            gshmem_getmem(fetched.data(), block + at, length, next);
            CHECK(fetched == pattern_of(me, length));
        }
        gshmem_barrier_all();
    }
    check_usable(early);
    gshmem_free(block);
    gshmem_free(early);
}

TEST(init_and_finalize_can_be_repeated)
{
    for (int round = 0; round < 2; round++) {
        gshmem_finalize();
        gshmem_init();
        int *words = (int *)gshmem_malloc(3 * sizeof(int));
        check_usable(words);
        CHECK_EQ(gshmem_int_sum_reduce_on_stream(GSHMEM_TEAM_WORLD, words, words, 1, nullptr), 0);
        finish();
        CHECK_HOLDS(words, {n_pes * (n_pes - 1) / 2});
    }
}

TEST(the_programs_choice_of_gpu_is_kept)
{
    int devices, current;
    CUDA(cudaGetDeviceCount(&devices));
    CUDA(cudaSetDevice(devices - 1));
    int *words = (int *)gshmem_malloc(3 * sizeof(int));
    CUDA(cudaGetDevice(&current));
    CHECK_EQ(current, devices - 1);
    CHECK_EQ(device_of(words), current);
    check_usable(words);
}

static void check_refusal(size_t bytes)
{
    int *early = (int *)gshmem_malloc(3 * sizeof(int));
    check_usable(early);
    CHECK(gshmem_malloc(bytes) == nullptr);
    CHECK(gshmem_realloc(early, bytes) == nullptr);
    CHECK_HOLDS(early, {previous, previous, -1});
    check_usable((int *)gshmem_malloc(3 * sizeof(int)));
}

TEST(all_pes_get_null_when_one_is_out_of_memory)
{
    gshmem_init();
    void *hoard = nullptr;
    if (me == n_pes - 1)
        CUDA(cudaMalloc(&hoard, 40 * mib));
    check_refusal(40 * mib);
    CUDA(cudaFree(hoard));
    auto *block = (int *)gshmem_malloc(40 * mib);
    CHECK(block != nullptr);
    check_usable(block + 10 * mib - 3);
    gshmem_finalize();
}

TEST(all_pes_get_null_when_one_has_a_small_gpu)
{
    check_refusal(100 * mib);
}

/* The request is a whole step of growth, so the library does not retry with less. */
TEST(a_failed_growth_is_rolled_back)
{
    int *early = (int *)gshmem_malloc(3 * sizeof(int));
    CHECK(gshmem_malloc(40 * mib) == nullptr);
    check_usable(early);
    auto *block = (int *)gshmem_malloc(40 * mib);
    CHECK(block != nullptr);
    check_usable(block + 10 * mib - 3);
}

TEST(without_a_gpu_the_heap_is_host_memory)
{
    CHECK_EQ(gshmem_has_gpu(), 0);
    int *words = (int *)gshmem_calloc(3, sizeof(int));
    CHECK_EQ(gshmem_has_gpu(), 0);
    gshmem_int_p(&words[1], me + 1, next);
    CHECK_EQ(gshmem_int_p_on_stream(words, 1, next, nullptr), GSHMEM_ERR_GPU);
    gshmem_barrier_all();
    CHECK(words[0] == 0 && words[1] == previous + 1 && words[2] == 0);
    gshmem_free(words);
}

TEST(exit_without_finalize)
{
    int *words = (int *)gshmem_malloc(3 * sizeof(int));
    check_usable(words);
    launch(1, 1, [=] __device__ {
        gshmem_int_atomic_inc(words, next_pe());
        gshmem_barrier_all();
    });
    exit(0);
}

/* The other PEs wait in a kernel or on the host. */
static void exit_from_a_kernel(int status)
{
    gshmem_init();
    if (me == n_pes - 1)
        printf("last words without a newline");
    if (me % 2 == 0)
        launch(2, 40, [=] __device__ {
            if (gshmem_my_pe() == gshmem_n_pes() - 1 && blockIdx.x == 1)
                gshmem_global_exit(status);
            if (blockIdx.x == 0)
                gshmem_barrier_all_block();
        });
    finish();
    CHECK(!"the job goes on");
}

TEST(global_exit_0)
{
    exit_from_a_kernel(0);
}

TEST(global_exit_7)
{
    exit_from_a_kernel(7);
}

TEST(launch_before_init)
{
    run(2, 64, [] __device__ { gshmem_barrier_all_block(); });
}

TEST(message_sizes_differ)
{
    void *buffer = gshmem_malloc(100);
    CHECK_EQ(gshmem_send_on_stream(buffer, 100, me, nullptr), 0);
    CHECK_EQ(gshmem_recv_on_stream(buffer, 8, me, nullptr), 0);
    finish();
}

TEST(two_streams_receive_at_once)
{
    cudaStream_t streams[2];
    CHECK(gshmem_malloc(1) != nullptr);
    for (cudaStream_t &stream : streams)
        CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (cudaStream_t stream : streams)
        CHECK_EQ(gshmem_recv_on_stream(nullptr, 0, me, stream), 0);
    finish();
}

static __global__ void sync_world()
{
    gshmem_team_sync_block(GSHMEM_TEAM_WORLD);
}

/* PE 1 stays out, so the first call cannot end before the second begins. */
static void meet_a_kernel(void (*second)(cudaStream_t))
{
    cudaStream_t streams[2];
    CHECK(gshmem_malloc(1) != nullptr);
    for (cudaStream_t &stream : streams)
        CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    if (me == 0) {
        sync_world<<<1, 32, 0, streams[0]>>>();
        second(streams[1]);
    }
    finish();
}

TEST(two_kernels_in_one_team)
{
    meet_a_kernel([](cudaStream_t stream) { sync_world<<<1, 32, 0, stream>>>(); });
}

TEST(a_kernel_and_a_stream_in_one_team)
{
    meet_a_kernel([](cudaStream_t stream) { gshmem_barrier_all_on_stream(stream); });
}

static long global[GSHMEM_SYNC_SIZE];

struct Materials {
    long *heap, *device, *psync;
    gshmem_team_t destroyed;
    gshmem_ctx_t ctx;
};

static Materials gather_materials(Arena &arena)
{
    Materials materials = {arena.filled(64, 0L), arena.filled(64, 0L, DEVICE), global,
                           split_world(0, 1, n_pes), nullptr};
    gshmem_team_destroy(materials.destroyed);
    CHECK_EQ(gshmem_ctx_create(0, &materials.ctx), 0);
    return materials;
}

/* Many threads of the last PE make the mistake, and there must still be one line. */
#define MISTAKE(name, ...)                                                                         \
    TEST(name)                                                                                     \
    {                                                                                              \
        Arena arena;                                                                               \
        Materials with = gather_materials(arena);                                                  \
        if (me == n_pes - 1)                                                                       \
            launch(2, 33, [=] __device__ { (void)with, (void)(__VA_ARGS__); });                    \
        finish();                                                                                  \
    }

/* clang-format off */
MISTAKE(pe_too_large, gshmem_long_p(with.heap, 1, gshmem_n_pes()))
MISTAKE(pe_negative, gshmem_long_get_warp(with.device, with.heap, 4, -1))
MISTAKE(pe_outside_team, gshmem_ctx_long_p(with.ctx, with.heap, 1, 9))
MISTAKE(invalid_ctx, gshmem_ctx_long_p(GSHMEM_CTX_INVALID, with.heap, 1, 0))
MISTAKE(dest_not_symmetric, gshmem_long_put_block(with.device, with.heap, 4, 0))
MISTAKE(source_not_symmetric, gshmem_long_g(with.device, 0))
MISTAKE(null_dest, gshmem_long_put(nullptr, with.heap, 4, 0))
MISTAKE(null_source, gshmem_long_put(with.heap, nullptr, 4, 0))
MISTAKE(negative_count, gshmem_long_put(with.heap, with.device, (size_t)-1, 0))
MISTAKE(misaligned_atomic, gshmem_long_atomic_inc((long *)((char *)with.heap + 4), 0))
MISTAKE(bad_signal_operation, gshmem_putmem_signal(with.heap, with.device, 8, (uint64_t *)with.psync, 1, 99, 0))
MISTAKE(bad_comparison, gshmem_long_wait_until(with.heap, 99, 0))
MISTAKE(bad_root, gshmem_long_broadcast_block(GSHMEM_TEAM_WORLD, with.heap, with.heap, 1, 9))
MISTAKE(team_destroyed, gshmem_team_sync_block(with.destroyed))
MISTAKE(bad_active_set, gshmem_barrier_block(0, 0, 9, with.psync))
MISTAKE(lock_not_held, gshmem_clear_lock(with.heap))
MISTAKE(later_format, gshmemi::post(gshmemi::take_slot(), gshmemi::head_of(GSHMEMI_FORMS, GSHMEMI_LONG_ENTRY, 0, false, 0), nullptr, 7, 0), gshmem_quiet())
MISTAKE(later_operation, gshmemi::post_update(GSHMEMI_FORMS, 31, with.heap, 8, 1, 0, gshmemi::in_order), gshmem_quiet())
MISTAKE(endless_wait, gshmem_long_wait_until_block(with.heap, GSHMEM_CMP_EQ, 1))
/* clang-format on */

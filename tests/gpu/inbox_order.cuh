/* Many threads execute the inbox at once, and must still keep the order that calls promise. */
#ifndef GSH_TESTS_GPU_INBOX_ORDER_CUH
#define GSH_TESTS_GPU_INBOX_ORDER_CUH

#include <random>
#include <thread>

#include "fill_gpu.cuh"

/* Warps of a full GPU find a backlog of data and flags, and serve it together. One more thread only
 * watches the flags. */
struct Watcher {
    static constexpr int rounds = 40, count = 256;
    const uint64_t *data;
    uint64_t *flags; /* two for each round */
    volatile int *gate;

    __device__ void operator()() const
    {
        while (threadIdx.x == 0 && !*gate)
            continue;
        __syncthreads();
        if (threadIdx.x < 32)
            gshmem_uint64_wait_until_warp(&flags[2 * rounds - 1], GSHMEM_CMP_NE, 0);
        for (int round = blockIdx.x; threadIdx.x == 32 && round < rounds; round += gridDim.x) {
            while (!gshmem_uint64_g(&flags[2 * round + 1], gshmem_my_pe()))
                continue;
            for (int i = 0; i < count; i += 7)
                KERNEL_CHECK_EQ(data[round * count + i], 1);
        }
    }
};

template <class Send>
static void watch_flags_follow_data(Send send)
{
    Arena arena;
    uint64_t *data = arena.filled<uint64_t>(Watcher::rounds * Watcher::count, 0);
    uint64_t *flags = arena.filled<uint64_t>(2 * Watcher::rounds, 0), ones[Watcher::count];
    volatile int *gate = arena.filled(1, 0, PINNED);
    std::fill_n(ones, Watcher::count, 1);
    fill_gpu(33, Watcher{data, flags, gate});
    std::thread opener([=] {
        usleep(100000); /* makes a backlog likely; either order is right */
        *gate = 1;
    });
    for (int round = 0; round < Watcher::rounds; round++)
        send(&data[round * Watcher::count], ones, &flags[2 * round]);
    gshmem_quiet();
    opener.join();
    finish();
}

/* The flag is a word inside a put, so only the fence orders it. */
TEST(a_fence_keeps_one_put_behind_another)
{
    watch_flags_follow_data([](uint64_t *data, const uint64_t *ones, uint64_t *flags) {
        gshmem_uint64_put(data, ones, Watcher::count, next);
        gshmem_fence();
        gshmem_uint64_put(flags, ones, 2, next);
    });
}

TEST(a_signal_stays_behind_its_data)
{
    watch_flags_follow_data([](uint64_t *data, const uint64_t *ones, uint64_t *flags) {
        gshmem_uint64_put_signal(data, ones, Watcher::count, &flags[1], 1, GSHMEM_SIGNAL_ADD, next);
    });
}

TEST(overlapping_calls_of_a_host_keep_their_order)
{
    constexpr size_t bytes = 8192, longest = 3000, calls = 120;
    Arena arena;
    byte *box = arena.filled(bytes, untouched);
    vector<byte> model(bytes, untouched), expected;
    byte source[longest], fetched[calls][16];
    std::minstd_rand random(1);
    for (size_t call = 0; call < calls; call++) {
        size_t length = 1 + random() % (call % 2 ? 20 : longest), at = random() % (bytes - longest);
        memset(source, (int)call, length);
        memset(&model[at], (int)call, length);
        gshmem_putmem(box + at, source, length, next);
        at += length - 1;
        gshmem_getmem_nbi(fetched[call], box + at, sizeof fetched[call], next);
        expected.insert(expected.end(), &model[at], &model[at] + sizeof fetched[call]);
    }
    gshmem_barrier_all();
    CHECK(memcmp(fetched, expected.data(), sizeof fetched) == 0);
    CHECK_HOLDS(box, model);
}

TEST(overlapping_calls_of_a_thread_keep_their_order)
{
    constexpr int count = 512;
    Arena arena;
    int *box = arena.filled(count, 0), *ones = arena.filled(count, 1);
    run(1, 1, [=] __device__ {
        for (int round = 0; round < 4; round++) {
            gshmem_int_put(box, ones, count, next_pe());
            for (int value = 2; value <= 5; value++)
                gshmem_int_p(&box[count - 1], value, next_pe());
            gshmem_int_atomic_add(&box[count - 1], 10, next_pe());
            KERNEL_CHECK_EQ(gshmem_int_g(&box[count - 1], next_pe()), 15);
        }
    });
}

#endif

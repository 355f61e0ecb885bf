/* Many threads execute the inbox at once, and must still keep the order that calls promise. */
#ifndef GSH_TESTS_GPU_INBOX_ORDER_CUH
#define GSH_TESTS_GPU_INBOX_ORDER_CUH

#include <random>

#include "support.cuh"

/* The flag is a word inside a put, so only the fence orders it. */
TEST(a_fence_keeps_one_put_behind_another)
{
    constexpr int rounds = 12, count = 1024, flag_count = 4;
    Arena arena;
    int *data = arena.filled(rounds * count, 0), *flags = arena.filled(flag_count, 0);
    launch(4, 32, [=] __device__ {
        for (int round = 1; round <= rounds; round++) {
            gshmem_int_wait_until_warp(&flags[1], GSHMEM_CMP_GE, round);
            KERNEL_CHECK_EQ(data[round * count - 1 - threadIdx.x], round);
        }
    });
    for (int round = 1; round <= rounds; round++) {
        int source[count];
        std::fill_n(source, count, round);
        gshmem_int_put(&data[(round - 1) * count], source, count, next);
        gshmem_fence();
        gshmem_int_put(flags, source, flag_count, next);
        gshmem_quiet();
    }
    finish();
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

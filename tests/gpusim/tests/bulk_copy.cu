// Bulk asynchronous copies and mbarriers: each step that a program leaves out shows.
#include "check.h"

#include <cstdint>

constexpr int words = 64;
constexpr int fresh_shared = static_cast<int>(0xa5a5a5a5);

__device__ unsigned shared_address(const void *pointer)
{
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

__device__ void init(uint64_t *mbarrier, unsigned count)
{
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(mbarrier)), "r"(count)
                 : "memory");
}

__device__ void load(int *tile, const int *source, unsigned bytes, uint64_t *mbarrier)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"
                 "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];" ::"r"(shared_address(tile)),
                 "l"(source), "r"(bytes), "r"(shared_address(mbarrier))
                 : "memory");
}

__device__ bool is_over(uint64_t *mbarrier, unsigned parity)
{
    unsigned over = 0;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(over)
                 : "l"(mbarrier), "r"(parity)
                 : "memory");
    return over;
}

__device__ void await(uint64_t *mbarrier, unsigned parity)
{
    while (!is_over(mbarrier, parity))
        continue;
}

__device__ void store(int *dest, const int *tile)
{
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                 "cp.async.bulk.commit_group;" ::"l"(dest),
                 "r"(shared_address(tile)), "n"(words * sizeof(int))
                 : "memory");
}

#define PTX(text) asm volatile(text ::: "memory")

// Gives the tile's first word before and after the wait, in two phases.
__global__ void load_twice(int *source, bool fences, int *seen)
{
    __shared__ __align__(16) int tile[words];
    __shared__ uint64_t mbarrier;
    init(&mbarrier, 1);
    for (int phase = 0; phase < 2; phase++) {
        *source = 10 + phase;
        if (fences)
            PTX("fence.proxy.async.global;");
        load(tile, source, sizeof tile, &mbarrier);
        *seen++ = *static_cast<volatile int *>(tile);
        await(&mbarrier, phase);
        *seen++ = *static_cast<volatile int *>(tile);
    }
}

TEST(a_load_needs_its_wait_and_a_fence_after_plain_stores)
{
    int *seen = pinned<int>(4);
    load_twice<<<1, 1>>>(on_device<int>(words), true, seen);
    finish();
    CHECK(seen[0] == fresh_shared && seen[1] == 10 && seen[2] == 10 && seen[3] == 11);
    int stale = 0;
    for (int attempt = 0; attempt < 5; attempt++) { // a store leaves its buffer with time, too
        load_twice<<<1, 1>>>(on_device<int>(words), false, seen);
        finish();
        stale += seen[1] == 0;
    }
    CHECK(stale > 0);
}

enum Step { fence = 1, wait_for_source = 2, wait_for_dest = 4 };

// Stores ones, and then fills the tile with twos. `seen` is the dest after the waits.
__global__ void store_ones(int *dest, int steps, int *seen)
{
    __shared__ __align__(16) int tile[words];
    tile[threadIdx.x] = 1;
    if (steps & fence)
        PTX("fence.proxy.async.shared::cta;");
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    store(dest, tile);
    if (steps & wait_for_source)
        PTX("cp.async.bulk.wait_group.read 0;");
    if (steps & wait_for_dest)
        PTX("cp.async.bulk.wait_group 0;");
    *seen = *static_cast<volatile int *>(dest + words - 1);
    if (steps & fence) {
        tile[words - 1] = 2;
        PTX("fence.proxy.async;");
    }
    PTX("cp.async.bulk.wait_group.read 0;");
}

TEST(a_store_needs_a_fence_and_both_waits)
{
    const struct {
        int steps, seen, in_the_end;
    } cases[] = {{fence | wait_for_dest, 1, 1},
                 {fence | wait_for_source, 0, 1},
                 {fence, 0, 2},
                 {wait_for_dest, fresh_shared, fresh_shared}};
    for (auto each : cases) {
        int *dest = on_device<int>(words + 1);
        int *seen = pinned<int>();
        store_ones<<<1, words>>>(dest, each.steps, seen);
        finish();
        CHECK_EQ(*seen, each.seen);
        CHECK_EQ(fetch(dest + words - 1), each.in_the_end);
        CHECK_EQ(fetch(dest + words), 0);
    }
}

__global__ void store_two_groups(int *dest, int *seen)
{
    __shared__ __align__(16) int tile[words];
    tile[0] = 1;
    PTX("fence.proxy.async;");
    store(dest, tile);
    store(dest + words, tile);
    PTX("cp.async.bulk.wait_group 1;");
    seen[0] = *static_cast<volatile int *>(dest);
    seen[1] = *static_cast<volatile int *>(dest + words);
    PTX("cp.async.bulk.wait_group 0;");
}

TEST(a_wait_leaves_the_latest_groups_pending)
{
    int *seen = pinned<int>(2);
    store_two_groups<<<1, 1>>>(on_device<int>(2 * words), seen);
    finish();
    CHECK(seen[0] == 1 && seen[1] == 0);
}

__global__ void pass_along(int *values, int *sums)
{
    __shared__ uint64_t mbarrier;
    if (threadIdx.x == 0)
        init(&mbarrier, blockDim.x);
    __syncthreads();
    values[threadIdx.x] = 1;
    uint64_t state = 0;
    asm volatile("mbarrier.arrive.b64 %0, [%1];" : "=l"(state) : "l"(&mbarrier) : "memory");
    await(&mbarrier, 0);
    for (unsigned at = 0; at < blockDim.x; at++)
        sums[threadIdx.x] += values[at];
}

TEST(an_mbarrier_counts_arrivals_and_orders_memory)
{
    int *sums = pinned<int>(70);
    pass_along<<<1, 70>>>(on_device<int>(70), sums);
    finish();
    for (int at = 0; at < 70; at++)
        CHECK_EQ(sums[at], 70);
}

enum Mistake { no_init, odd_size, misaligned, past_shared, past_global, no_wait, extra_arrival };

__global__ void make(Mistake mistake, int *source)
{
    __shared__ __align__(16) int tile[words];
    __shared__ uint64_t mbarrier;
    if (mistake != no_init)
        init(&mbarrier, 1);
    unsigned bytes = mistake == odd_size ? 24 : mistake == past_shared ? 2 * sizeof tile : 32;
    load(tile,
         source + (mistake == misaligned    ? 1
                   : mistake == past_global ? 2 * words - 4
                                            : 0),
         bytes, &mbarrier);
    if (mistake == extra_arrival)
        load(tile, source, bytes, &mbarrier);
    if (mistake != no_wait)
        await(&mbarrier, 0);
}

TEST(mistakes_fault)
{
    const struct {
        Mistake mistake;
        cudaError_t error;
        const char *text;
    } cases[] = {{no_init, cudaErrorIllegalInstruction, "not initialised"},
                 {odd_size, cudaErrorIllegalInstruction, "no multiple of 16"},
                 {misaligned, cudaErrorMisalignedAddress, "misaligned"},
                 {past_shared, cudaErrorIllegalAddress, "of shared memory"},
                 {past_global, cudaErrorIllegalAddress, "of an allocation of 512"},
                 {no_wait, cudaErrorLaunchFailure, "ends while a bulk copy"},
                 {extra_arrival, cudaErrorIllegalInstruction, "too many arrivals"}};
    for (auto each : cases) {
        expect_output(each.text, [&] {
            make<<<1, 1>>>(each.mistake, on_device<int>(2 * words));
            CHECK_EQ(cudaDeviceSynchronize(), each.error);
        });
    }
}

// Clusters of blocks, and the 8-bit floats.
#include "check.h"

#include <cuda_fp8.h>

#include <cmath>

// What cooperative groups' cluster_group compiles to. The linter's clang does not know that class.
struct cluster_of_blocks {
    __device__ void sync()
    {
        asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    }
    __device__ unsigned block_rank()
    {
        unsigned rank;
        asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
        return rank;
    }
    __device__ unsigned num_blocks()
    {
        unsigned count;
        asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(count));
        return count;
    }
    __device__ int *map_shared_rank(int *word, unsigned rank)
    {
        int *theirs;
        asm("mapa.u64 %0, %1, %2;" : "=l"(theirs) : "l"(word), "r"(rank));
        return theirs;
    }
};

// Each block reads its neighbour's shared word, and what that block left in global memory.
static __device__ void pass_round(int *sent, int *got, bool waits_at_end)
{
    __shared__ int word;
    cluster_of_blocks cluster;
    unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
    if (threadIdx.x == 0) {
        word = static_cast<int>(block);
        sent[block] = static_cast<int>(block + 100);
    }
    cluster.sync();
    if (!waits_at_end && cluster.block_rank() == 0)
        return;
    for (int pause = 0; !waits_at_end && pause < 100; pause++)
        __nanosleep(1);
    int theirs = *cluster.map_shared_rank(&word, (cluster.block_rank() + 1) % cluster.num_blocks());
    got[block] = 1000 * theirs + sent[theirs];
    cluster.sync();
}

static __global__ void __cluster_dims__(2, 1, 1) in_pairs(int *sent, int *got, bool waits_at_end)
{
    pass_round(sent, got, waits_at_end);
}

static __global__ void in_any_shape(int *sent, int *got)
{
    pass_round(sent, got, true);
}

static cudaError_t launch_in(dim3 cluster, dim3 grid, int *got)
{
    cudaLaunchAttribute shape = {};
    shape.id = cudaLaunchAttributeClusterDimension;
    shape.val.clusterDim = {cluster.x, cluster.y, cluster.z};
    cudaLaunchConfig_t config = {grid, 40, 0, nullptr, &shape, 1};
    return cudaLaunchKernelEx(&config, in_any_shape, on_device<int>(64), got);
}

TEST(a_cluster_shares_its_memory_and_a_barrier)
{
    int *got = pinned<int>(64);
    in_pairs<<<40, 33>>>(on_device<int>(40), got, true); // more than are resident at once
    finish();
    for (int block = 0; block < 40; block++)
        CHECK_EQ(got[block], 1001 * (block ^ 1) + 100);

    OK(launch_in({2, 2}, {4, 2}, got));
    finish();
    const int neighbours[] = {1, 4, 3, 6, 5, 0, 7, 2};
    for (int block = 0; block < 8; block++)
        CHECK_EQ(got[block], 1001 * neighbours[block] + 100);
}

TEST(a_cluster_must_divide_its_grid_and_be_small)
{
    CHECK_EQ(launch_in(2, 3, nullptr), cudaErrorInvalidClusterSize);
    CHECK_EQ(launch_in(9, 9, nullptr), cudaErrorInvalidClusterSize);
}

TEST(the_memory_of_a_block_that_has_ended_faults)
{
    expect_output("block 0 of the cluster has ended", [] {
        in_pairs<<<2, 1>>>(on_device<int>(2), on_device<int>(2), false);
        CHECK_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    });
}

struct Conversion {
    __half_raw in;
    __nv_fp8x2_storage_t from_floats, from_halves;
    __half2_raw back;
};

// On the host, CUDA's headers convert in software.
static __host__ __device__ void convert(Conversion &each, __nv_fp8_interpretation_t kind)
{
    float value = __half2float(each.in);
    __half2_raw pair;
    pair.x = each.in.x, pair.y = 0x3c00;
    each.from_floats = __nv_cvt_float2_to_fp8x2({value * 1.001F, -value}, __NV_SATFINITE, kind);
    each.from_halves = __nv_cvt_halfraw2_to_fp8x2(pair, __NV_SATFINITE, kind);
    each.back = __nv_cvt_fp8x2_to_halfraw2(each.from_floats, kind);
}

static __global__ void convert_all(Conversion *all, __nv_fp8_interpretation_t kind)
{
    convert(all[blockIdx.x * blockDim.x + threadIdx.x], kind);
}

TEST(fp8_conversions_match_cudas_own_software)
{
    constexpr unsigned count = 1 << 16;
    auto *all = pinned<Conversion>(count);
    for (auto kind : {__NV_E4M3, __NV_E5M2}) {
        for (unsigned i = 0; i < count; i++)
            all[i].in.x = i;
        convert_all<<<count / 256, 256>>>(all, kind);
        finish();
        for (unsigned i = 0; i < count; i++) {
            Conversion expected = all[i];
            convert(expected, kind);
            CHECK_EQ(all[i].from_floats, expected.from_floats);
            CHECK_EQ(all[i].from_halves, expected.from_halves);
            CHECK(all[i].back.x == expected.back.x && all[i].back.y == expected.back.y);
        }
    }
}

/* A GEMM's main loop for sm_90a, which talks to another PE inside and after it. Only compiled. */
#include <gshmem.h>

#define ACCUMULATORS(d) "+f"((d)[0]), "+f"((d)[1]), "+f"((d)[2]), "+f"((d)[3])

__global__ void gemm(uint64_t a, uint64_t b, float *out, uint64_t *signals, int steps, int pe)
{
    float sums[4] = {};
    for (int step = 0; step < steps; step++) {
        gshmem_signal_wait_until_warp(&signals[step], GSHMEM_CMP_GE, 1);
        asm volatile("wgmma.fence.sync.aligned;");
        for (int part = 0; part < 2; part++)
            asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, "
                         "%5, 1, 1, 1, 0, 0;"
                         : ACCUMULATORS(sums)
                         : "l"(a + 2 * step + part), "l"(b));
        asm volatile("wgmma.commit_group.sync.aligned;");
        asm volatile("wgmma.wait_group.sync.aligned 1;" : ACCUMULATORS(sums));
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : ACCUMULATORS(sums));
    out[threadIdx.x] = sums[0] + sums[1] + sums[2] + sums[3];
    gshmem_float_put_signal_block(out, out, blockDim.x, signals, 1, GSHMEM_SIGNAL_ADD, pe);
    gshmem_float_p(out, gshmem_float_atomic_fetch_add(out, 1, pe), pe);
    gshmem_quiet_block();
}

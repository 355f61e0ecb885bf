/* Built by clang. It names CUDA's 16-bit types without their headers, as it could under nvcc. */
#include <gshmem.h>

#define HARNESS_INIT() gshmem_init()
#include "harness.h"

struct Values {
    __half sent, got;
    __nv_bfloat16 term, sum;
};

static __global__ void exchange(Values *values, int pe)
{
    if (threadIdx.x == 0)
        gshmem_half_p(&values->got, values->sent, pe);
    gshmem_bfloat16_sum_reduce_block(GSHMEM_TEAM_WORLD, &values->sum, &values->term, 1);
    gshmem_barrier_all_block();
}

TEST(halves_move_and_reduce_from_a_kernel_and_the_host)
{
    Values own = {me + 0.5f, 0.0f, me + 1.0f, 0.0f};
    Values *values = static_cast<Values *>(gshmem_malloc(sizeof own));
    gshmem_putmem(values, &own, sizeof own, me);
    gshmem_barrier_all();
    exchange<<<1, 32>>>(values, next);
    CHECK_EQ(cudaDeviceSynchronize(), cudaSuccess);
    CHECK_EQ(float(gshmem_half_g(&values->got, me)), previous + 0.5f);
    CHECK_EQ(float(gshmem_bfloat16_g(&values->sum, me)), n_pes * (n_pes + 1) * 0.5f);
}

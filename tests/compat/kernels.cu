/* NVSHMEM's names in kernels and on streams. With an argument, a stream call names a bad PE. */
#include <nvshmem.h>
#include <nvshmemx.h>

#include "check.h"

#define CUDA(call) CHECK((call) == cudaSuccess)

constexpr int width = 40;

struct Shared {
    int sent[width], received[width], sums[width], word;
    uint64_t signal;
};

__global__ void pass_on(Shared *shared, nvshmem_team_t team)
{
    int me = nvshmem_team_my_pe(team), next = (me + 1) % nvshmem_n_pes();
    shared->sent[threadIdx.x] = 100 * me + (int)threadIdx.x;
    nvshmemx_int_put_nbi_block(shared->received, shared->sent, width, next);
    nvshmemx_barrier_block(team);
    if (threadIdx.x == 0)
        nvshmemx_signal_op(&shared->signal, 1, NVSHMEM_SIGNAL_ADD, next);
}

static void exchange(Shared *shared, cudaStream_t stream)
{
    int me = nvshmem_my_pe(), n_pes = nvshmem_n_pes();
    int next = (me + 1) % n_pes, previous = (me + n_pes - 1) % n_pes;
    nvshmem_team_t team = NVSHMEM_TEAM_WORLD;
    void *arguments[] = {&shared, &team};
    CHECK(nvshmemx_collective_launch((const void *)pass_on, 1 << 30, width, arguments, 0, stream) ==
          NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED);
    CHECK(nvshmemx_collective_launch((const void *)pass_on, 1, width, arguments, 0, stream) == 0);
    nvshmemx_signal_op_on_stream(&shared->signal, 10, NVSHMEM_SIGNAL_ADD, next, stream);
    nvshmemx_signal_wait_until_on_stream(&shared->signal, NVSHMEM_CMP_EQ, 11, stream);
    CHECK(nvshmemx_int_sum_reduce_on_stream(team, shared->sums, shared->received, width, stream) ==
          0);
    nvshmemx_int_p_on_stream(&shared->word, me + 1, next, stream);
    CHECK(nvshmemx_barrier_on_stream(team, stream) == 0);
    CHECK(nvshmemx_int_g_on_stream(&shared->word, next, stream) == me + 1);

    Shared result;
    CUDA(cudaMemcpy(&result, shared, sizeof result, cudaMemcpyDefault));
    for (int i = 0; i < width; i++) {
        CHECK(result.received[i] == 100 * previous + i);
        CHECK(result.sums[i] == 100 * n_pes * (n_pes - 1) / 2 + n_pes * i);
    }
    CHECK(result.word == previous + 1);
}

int team_size_in_second_file(nvshmem_team_t team);

int main(int argc, char **)
{
    nvshmem_init();
    CHECK(nvshmemx_init_status() == NVSHMEM_STATUS_IS_BOOTSTRAPPED);
    CHECK(team_size_in_second_file(NVSHMEM_TEAM_WORLD) == nvshmem_n_pes());
    /* Not the GPU that gshmem would choose, where there are several. */
    int devices;
    CUDA(cudaGetDeviceCount(&devices));
    int device = (nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE) + 1) % devices;
    CUDA(cudaSetDevice(device));
    auto *shared = (Shared *)nvshmem_calloc(1, sizeof(Shared));
    CHECK(nvshmemx_init_status() == NVSHMEM_STATUS_IS_INITIALIZED);
    cudaPointerAttributes memory;
    CUDA(cudaPointerGetAttributes(&memory, shared));
    CHECK(memory.type == cudaMemoryTypeDevice && memory.device == device);
    CHECK(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, shared) ==
          gshmem_multicast_ptr(GSHMEM_TEAM_WORLD, shared));

    cudaStream_t stream;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    if (argc > 1) {
        nvshmemx_int_p_on_stream(&shared->word, 0, nvshmem_n_pes(), stream);
        CHECK(!"the job goes on");
    }
    exchange(shared, stream);

    CHECK(nvshmemx_buffer_register(shared, sizeof *shared) == 0);
    CHECK(nvshmemx_buffer_unregister(shared) == 0);
    nvshmem_free(shared);
    nvshmem_finalize();

    /* Now a GPU is current, so init attaches it. */
    nvshmem_init();
    CHECK(nvshmemx_init_status() == NVSHMEM_STATUS_IS_INITIALIZED);
    nvshmem_finalize();
    return 0;
}

/* A program that knows only NVSHMEM, and includes its inner headers. */
#include <device/nvshmem_defines.h>
#include <host/nvshmemx_api.h>

static __global__ void pass_on(int *box)
{
    nvshmem_int_p(box, nvshmem_my_pe(), (nvshmem_my_pe() + 1) % nvshmem_n_pes());
    nvshmem_barrier_all();
}

int main()
{
    int devices = 0, received = -1;
    nvshmem_init();
    if (cudaGetDeviceCount(&devices) != cudaSuccess)
        return 1;
    cudaSetDevice(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE) % devices);
    void *box = nvshmem_malloc(sizeof received), *arguments[] = {&box};
    nvshmemx_collective_launch((const void *)pass_on, 1, 1, arguments, 0, nullptr);
    cudaMemcpy(&received, box, sizeof received, cudaMemcpyDefault);
    printf("PE %d of %d received %d\n", nvshmem_my_pe(), nvshmem_n_pes(), received);
    nvshmem_finalize();
}

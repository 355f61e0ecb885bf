// CUDA IPC, memory pools, and calls that are not simulated.
#include "check.h"

static __global__ void add(int *word, int amount)
{
    atomicAdd_system(word, amount);
}

TEST(another_process_opens_an_allocation_with_its_contents)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    auto importer = [&](const char *peer_access, cudaError_t expected) {
        return spawn([&] {
            cudaIpcMemHandle_t handle;
            int *words = nullptr;
            set("GPUSIM_PEER_ACCESS", peer_access);
            OK(cudaSetDevice(1));
            CHECK(read(ends[0], &handle, sizeof handle) == sizeof handle);
            CHECK_EQ(cudaIpcOpenMemHandle(reinterpret_cast<void **>(&words), handle,
                                          cudaIpcMemLazyEnablePeerAccess),
                     expected);
            if (expected != cudaSuccess)
                return;
            add<<<1, 1>>>(words + 9, 10);
            CHECK_EQ(cudaFree(words), cudaErrorInvalidValue);
            OK(cudaIpcCloseMemHandle(words));
        });
    };
    pid_t importers[] = {importer("1", cudaSuccess), importer("0", cudaErrorPeerAccessUnsupported)};
    int *words = on_device<int>(10);
    add<<<1, 1>>>(words + 9, 1);
    cudaIpcMemHandle_t handle;
    OK(cudaIpcGetMemHandle(&handle, words));
    for (int i = 0; i < 2; i++)
        CHECK(write(ends[1], &handle, sizeof handle) == sizeof handle);
    for (pid_t child : importers)
        CHECK_EQ(status_of(child), 0);
    CHECK_EQ(fetch(words + 9), 11);
    CHECK_EQ(cudaIpcGetMemHandle(&handle, pinned<int>()), cudaErrorInvalidValue);
}

TEST(a_pool_frees_in_the_streams_order)
{
    cudaStream_t stream = nullptr;
    cudaMemPool_t pool = nullptr;
    int *word = nullptr, *result = pinned<int>();
    uint64_t used = 0;
    OK(cudaStreamCreate(&stream));
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    OK(cudaMallocAsync(&word, sizeof *word, stream));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    CHECK_EQ(used, sizeof *word);
    OK(cudaMemsetAsync(word, 0, sizeof *word, stream));
    add<<<1, 1, 0, stream>>>(word, 5);
    OK(cudaMemcpyAsync(result, word, sizeof *word, cudaMemcpyDefault, stream));
    OK(cudaFreeAsync(word, stream));
    finish();
    CHECK_EQ(*result, 5);
    add<<<1, 1, 0, stream>>>(word, 5);
    CHECK_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

TEST(a_peer_reaches_a_pool_only_once_it_is_granted)
{
    for (bool granted : {false, true}) {
        expect_output(granted ? "" : "has no write access", [=] {
            cudaMemPoolProps properties = {};
            properties.allocType = cudaMemAllocationTypePinned;
            properties.location = {cudaMemLocationTypeDevice, 0};
            cudaMemAccessDesc peer = {{cudaMemLocationTypeDevice, 1},
                                      cudaMemAccessFlagsProtReadWrite};
            cudaMemPool_t pool = nullptr;
            int *word = nullptr;
            OK(cudaMemPoolCreate(&pool, &properties));
            OK(cudaMallocFromPoolAsync(&word, sizeof *word, pool, nullptr));
            if (granted)
                OK(cudaMemPoolSetAccess(pool, &peer, 1));
            OK(cudaSetDevice(1));
            add<<<1, 1>>>(word, 1);
            CHECK_EQ(cudaDeviceSynchronize(), granted ? cudaSuccess : cudaErrorIllegalAddress);
        });
    }
}

TEST(a_call_that_is_not_simulated_names_itself_and_fails)
{
    expect_output("gpusim: cudaFreeArray is not simulated", [] {
        CHECK_EQ(cudaFreeArray(nullptr), cudaErrorNotSupported);
        CHECK_EQ(cudaGetLastError(), cudaErrorNotSupported);
    });
    expect_output("gpusim: cuArrayDestroy is not simulated",
                  [] { CHECK_EQ(cuArrayDestroy(nullptr), CUDA_ERROR_NOT_SUPPORTED); });
}

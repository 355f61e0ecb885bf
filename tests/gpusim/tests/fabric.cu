// Memory that leaves the node: by fabric handles, and through network cards.
#include "shared_memory.h"

extern "C" void *cuGpusimBusAddress(CUdeviceptr address, size_t size);

using Handle = CUmemGenericAllocationHandle;

template <typename Body>
static void in_process_with(const char *name, const char *value, Body body)
{
    CHECK_EQ(status_of(spawn([&] {
                 set(name, value);
                 OK(cudaSetDevice(0));
                 body();
             })),
             0);
}

static CUresult create(Handle *memory, bool for_fabric, bool for_rdma)
{
    CUmemAllocationProp properties = exportable_on(0);
    if (for_fabric)
        properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_FABRIC;
    properties.allocFlags.gpuDirectRDMACapable = for_rdma;
    return cuMemCreate(memory, chunk_size, &properties, 0);
}

TEST(by_default_a_gpu_has_neither_fabric_nor_rdma)
{
    Handle memory = 0;
    OK(cudaSetDevice(0));
    CHECK_EQ(create(&memory, true, false), CUDA_ERROR_NOT_SUPPORTED);
    CHECK_EQ(create(&memory, false, true), CUDA_ERROR_INVALID_DEVICE);
}

TEST(a_fabric_handle_needs_an_imex_channel)
{
    set("GPUSIM_CLIQUE", "1");
    in_process_with("GPUSIM_IMEX", "0", [] {
        Handle memory = 0;
        CHECK_EQ(create(&memory, true, false), CUDA_ERROR_NOT_PERMITTED);
    });
}

TEST(a_fabric_handle_opens_only_in_its_clique)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    auto importer = [&](const char *clique, CUresult expected) {
        return spawn([&] {
            CUmemFabricHandle handle;
            Handle memory = 0;
            int word = 0;
            set("GPUSIM_CLIQUE", clique);
            OK(cudaSetDevice(0));
            CHECK(read(ends[0], &handle, sizeof handle) == sizeof handle);
            CHECK_EQ(cuMemImportFromShareableHandle(&memory, &handle, CU_MEM_HANDLE_TYPE_FABRIC),
                     expected);
            if (expected != CUDA_SUCCESS)
                return;
            OK(cudaMemcpy(&word, map_chunk(memory, 0), sizeof word, cudaMemcpyDefault));
            CHECK_EQ(word, 0x07070707);
        });
    };
    const pid_t importers[] = {importer("1", CUDA_SUCCESS),
                               importer("2", CUDA_ERROR_INVALID_HANDLE)};
    CUmemFabricHandle handle;
    Handle memory = 0;
    set("GPUSIM_CLIQUE", "1");
    OK(cudaSetDevice(0));
    OK(create(&memory, true, false));
    OK(cuMemExportToShareableHandle(&handle, memory, CU_MEM_HANDLE_TYPE_FABRIC, 0));
    OK(cudaMemset(map_chunk(memory, 0), 7, sizeof(int)));
    finish();
    for (int i = 0; i < 2; i++)
        CHECK(write(ends[1], &handle, sizeof handle) == sizeof handle);
    for (pid_t process : importers)
        CHECK_EQ(status_of(process), 0);
}

TEST(a_card_reaches_only_memory_that_was_made_for_it)
{
    Handle plain = 0, open = 0;
    set("GPUSIM_RDMA", "1");
    OK(cudaSetDevice(0));
    OK(create(&plain, false, false));
    OK(create(&open, false, true));
    void *memory = map_chunk(open, 0);
    auto address = reinterpret_cast<CUdeviceptr>(memory);
    OK(cudaMemset(memory, 7, chunk_size));
    finish();
    CHECK_EQ(static_cast<char *>(cuGpusimBusAddress(address + 1, chunk_size - 1))[0], 7);
    CHECK(!cuGpusimBusAddress(address + 1, chunk_size));
    CHECK(!cuGpusimBusAddress(reinterpret_cast<CUdeviceptr>(map_chunk(plain, 0)), 1));
}

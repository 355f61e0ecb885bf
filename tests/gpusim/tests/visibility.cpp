// CUDA_VISIBLE_DEVICES, and NVML, which ignores it.
#include "shared_memory.h"

#include <string>
#include <vector>

extern "C" {
int nvmlInit_v2();
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device);
int nvmlDeviceGetP2PStatus(void *from, void *to, int capability, int *status);
}

static std::string uuid_of(int device)
{
    return "GPU-d" + std::to_string(device) + "677075-7369-6d2d-6465-766963650000";
}

template <typename Body>
static void in_a_process(Body body)
{
    CHECK_EQ(status_of(spawn(body)), 0);
}

TEST(the_list_chooses_and_orders_the_devices)
{
    const struct {
        std::string list;
        std::vector<int> devices;
    } cases[] = {
        {"2", {2}}, {"3,0,1", {3, 0, 1}}, {"1,-1,2", {1}}, {"0,9,1", {0}},
        {"", {}},   {"1,1", {}},          {"GPU-d", {}},   {"GPU-d2," + uuid_of(1), {2, 1}}};
    for (const auto &each : cases) {
        in_a_process([&] {
            set("CUDA_VISIBLE_DEVICES", each.list.c_str());
            CHECK_EQ(cuInit(0), each.devices.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS);
            int ordinal = 0;
            for (int device : each.devices) {
                CUuuid uuid;
                int bus = 0;
                OK(cuDeviceGetUuid(&uuid, ordinal));
                OK(cuDeviceGetAttribute(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, ordinal++));
                CHECK_EQ(uuid.bytes[0] & 15, device);
                CHECK_EQ(bus, 1 + device);
            }
            CUdevice beyond = 0;
            CHECK(cuDeviceGet(&beyond, ordinal) != CUDA_SUCCESS);
        });
    }
}

// This process sees only device 1, and gets memory of device 2, which another process calls 0.
static CUresult map_hidden_memory()
{
    int sockets[2];
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    CUmemGenericAllocationHandle chunk = 0;
    in_a_process([&] {
        set("CUDA_VISIBLE_DEVICES", "2");
        OK(cudaSetDevice(0));
        CUmemAllocationProp properties = exportable_on(0);
        int descriptor = -1;
        OK(cuMemCreate(&chunk, chunk_size, &properties, 0));
        OK(cuMemExportToShareableHandle(&descriptor, chunk,
                                        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
        OK(cudaMemset(map_chunk(chunk, 0), 7, 1));
        finish();
        pass_descriptor(sockets[0], descriptor);
    });
    set("CUDA_VISIBLE_DEVICES", "1");
    OK(cudaSetDevice(0));
    intptr_t descriptor = pass_descriptor(sockets[1], -1);
    if (CUresult result = cuMemImportFromShareableHandle(
            &chunk, reinterpret_cast<void *>(descriptor), CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR))
        return result;
    CUdeviceptr address = 0;
    OK(cuMemAddressReserve(&address, chunk_size, 0, 0, 0));
    OK(cuMemMap(address, chunk_size, 0, chunk, 0));
    if (CUresult result = grant(address, chunk_size, 0))
        return result;
    CHECK_EQ(fetch(reinterpret_cast<char *>(address)), 7);
    return CUDA_SUCCESS;
}

TEST(a_hidden_device_is_still_a_peer)
{
    in_a_process([] { OK(map_hidden_memory()); });
    for (const char *obstacle : {"GPUSIM_PEER_ACCESS=0", "GPUSIM_ISOLATED=1"}) {
        in_a_process([&] {
            OK(putenv(const_cast<char *>(obstacle)));
            CHECK_EQ(map_hidden_memory(), CUDA_ERROR_INVALID_DEVICE);
        });
    }
}

TEST(nvml_knows_hidden_devices)
{
    set("CUDA_VISIBLE_DEVICES", "0");
    set("GPUSIM_PEER_ATOMICS", "0");
    void *visible = nullptr;
    void *hidden = nullptr;
    CHECK(nvmlDeviceGetHandleByUUID(uuid_of(0).c_str(), &visible) != 0);
    OK(nvmlInit_v2());
    OK(nvmlDeviceGetHandleByUUID(uuid_of(0).c_str(), &visible));
    OK(nvmlDeviceGetHandleByUUID(uuid_of(3).c_str(), &hidden));
    CHECK(nvmlDeviceGetHandleByUUID(uuid_of(4).c_str(), &hidden) != 0);
    int reads = -1;
    int atomics = 0;
    OK(nvmlDeviceGetP2PStatus(visible, hidden, 0, &reads));
    OK(nvmlDeviceGetP2PStatus(visible, hidden, 3, &atomics));
    CHECK(reads == 0 && atomics != 0);
}

TEST(nvml_does_not_know_isolated_devices)
{
    set("CUDA_VISIBLE_DEVICES", "2");
    set("GPUSIM_ISOLATED", "1");
    void *device = nullptr;
    OK(nvmlInit_v2());
    OK(nvmlDeviceGetHandleByUUID(uuid_of(2).c_str(), &device));
    CHECK(nvmlDeviceGetHandleByUUID(uuid_of(0).c_str(), &device) != 0);
}

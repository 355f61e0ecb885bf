// What the devices say about themselves: small relatives of an H100.
#include "driver/driver.h"

#include <cstdio>

using namespace gpusim;

namespace
{

int attribute_value(CUdevice_attribute attribute, CUdevice device)
{
#define CASE(name) case CU_DEVICE_ATTRIBUTE_##name
    // clang-format off
    switch (attribute) {
    CASE(COMPUTE_CAPABILITY_MAJOR): return static_cast<int>(settings().architecture / 10);
    CASE(COMPUTE_CAPABILITY_MINOR): return static_cast<int>(settings().architecture % 10);
    CASE(MULTIPROCESSOR_COUNT): return settings().multiprocessors;
    CASE(WARP_SIZE): return warp_size;
    CASE(MAX_THREADS_PER_BLOCK): CASE(MAX_BLOCK_DIM_X): CASE(MAX_BLOCK_DIM_Y): return 1024;
    CASE(MAX_BLOCK_DIM_Z): return 64;
    CASE(MAX_GRID_DIM_X): CASE(MAX_PITCH): return INT32_MAX;
    CASE(MAX_GRID_DIM_Y): CASE(MAX_GRID_DIM_Z): return 65535;
    CASE(MAX_THREADS_PER_MULTIPROCESSOR): return threads_per_sm;
    CASE(MAX_BLOCKS_PER_MULTIPROCESSOR): return blocks_per_sm;
    CASE(MAX_SHARED_MEMORY_PER_BLOCK): return default_shared_limit;
    CASE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN): return opt_in_shared_limit;
    CASE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR): return shared_bytes_per_sm;
    CASE(MAX_REGISTERS_PER_BLOCK): CASE(MAX_REGISTERS_PER_MULTIPROCESSOR):
    CASE(TOTAL_CONSTANT_MEMORY): return 65536;
    CASE(CLOCK_RATE): CASE(MEMORY_CLOCK_RATE): return 1000000; // clock64 counts nanoseconds
    CASE(GLOBAL_MEMORY_BUS_WIDTH): return 64;
    CASE(L2_CACHE_SIZE): return 1 << 20;
    CASE(TEXTURE_ALIGNMENT): return 512;
    CASE(ASYNC_ENGINE_COUNT): return 2;
    CASE(PCI_BUS_ID): return 1 + machine_device(device);
    CASE(MULTICAST_SUPPORTED): return settings().multicast;
    CASE(GPU_DIRECT_RDMA_SUPPORTED):
    CASE(GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED): return settings().rdma;
    CASE(GPU_DIRECT_RDMA_WRITES_ORDERING):
        return settings().rdma && settings().orders_rdma ? CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER : 0;
    CASE(HANDLE_TYPE_FABRIC_SUPPORTED): return settings().clique != 0;
    CASE(CLUSTER_LAUNCH): return settings().architecture >= 90;
    CASE(MEMORY_POOLS_SUPPORTED): return 1;
    CASE(HOST_NUMA_ID): return -1;
    CASE(HOST_NATIVE_ATOMIC_SUPPORTED): return settings().host_atomics;
    CASE(CAN_MAP_HOST_MEMORY): CASE(CONCURRENT_KERNELS): CASE(UNIFIED_ADDRESSING):
    CASE(GPU_OVERLAP): CASE(STREAM_PRIORITIES_SUPPORTED): CASE(MANAGED_MEMORY):
    CASE(CONCURRENT_MANAGED_ACCESS): CASE(COMPUTE_PREEMPTION_SUPPORTED): CASE(COOPERATIVE_LAUNCH):
    CASE(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM): CASE(HOST_REGISTER_SUPPORTED):
    CASE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED): CASE(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED):
    CASE(CAN_USE_64_BIT_STREAM_MEM_OPS): CASE(CAN_USE_STREAM_WAIT_VALUE_NOR): return 1;
    default: return 0;
    }
    // clang-format on
#undef CASE
}

} // namespace

CUresult cuDeviceGetCount(int *count)
{
    return api(__func__, [&] { give(count, settings().devices); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    return api(__func__, [&] {
        check_device(ordinal);
        give(device, ordinal);
    });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    return api(__func__, [&] {
        check_device(device);
        require(name && length > 0);
        std::snprintf(name, length, "gpusim (simulated sm_%u)", settings().architecture);
    });
}

CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice device)
{
    return api(__func__, [&] {
        check_device(device);
        require(id && length > 0);
        std::snprintf(id, length, "0000:%02X:00.0", 1 + machine_device(device));
    });
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    return api(__func__, [&] {
        check_device(device);
        give(uuid, uuid_of(machine_device(device)));
    });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    return api(__func__, [&] {
        check_device(device);
        give(bytes, settings().memory);
    });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    return api(__func__, [&] {
        check_device(device);
        require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
        give(value, attribute_value(attribute, device));
    });
}

CUresult cuDeviceCanAccessPeer(int *possible, CUdevice device, CUdevice peer)
{
    return api(__func__, [&] {
        check_device(device);
        check_device(peer);
        give(possible, device != peer && settings().peer_access);
    });
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice source,
                                 CUdevice destination)
{
    return api(__func__, [&] {
        check_device(source);
        check_device(destination);
        require(source != destination, CUDA_ERROR_INVALID_DEVICE);
        require(attribute >= CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK &&
                attribute <=
                    CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED + (CUDA_VERSION >= 13000));
        bool atomics = attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
        bool access = attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED;
        give(value, settings().peer_access && (access || (atomics && settings().peer_atomics)));
    });
}

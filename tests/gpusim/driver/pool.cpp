// Stream-ordered allocation. A pool keeps nothing for reuse, so any access after a free faults.
#include "driver/driver.h"

using namespace gpusim;

namespace
{

struct Pool : Object {
    int device = 0;
    u32 peers = 0; // one bit per device
    std::unordered_map<int, u64> attributes;
    std::vector<std::weak_ptr<Allocation>> given;
};

std::shared_ptr<Pool> new_pool(int device)
{
    auto pool = std::make_shared<Pool>();
    pool->device = device;
    publish(pool);
    return pool;
}

struct DevicePools {
    std::shared_ptr<Pool> original, current;
};

DevicePools &pools_of(CUdevice device)
{
    static auto *const all = new DevicePools[max_devices];
    check_device(device);
    if (!all[device].original)
        all[device].original = all[device].current = new_pool(device);
    return all[device];
}

std::shared_ptr<Pool> pool_from(CUmemoryPool handle)
{
    return lookup<Pool>(handle, CUDA_ERROR_INVALID_VALUE);
}

void refuse_capture(const Stream &stream)
{
    if (stream.capture)
        fail(CUDA_ERROR_NOT_SUPPORTED, "memory nodes are not simulated; allocate before capture");
}

u64 allocate_from(Pool &pool, const Stream &stream, size_t size)
{
    refuse_capture(stream);
    if (!size)
        return 0;
    Region region = address_space::allocate(Origin::pooled, pool.device, size);
    for (int device = 0; device < max_devices; device++) {
        bool reaches = device == pool.device || pool.peers >> device & 1;
        address_space::set_access(region.base, device, reaches, reaches);
    }
    pool.given.push_back(region.allocation);
    return region.base;
}

u64 bytes_in_use(const Pool &pool)
{
    u64 bytes = 0;
    for (const std::weak_ptr<Allocation> &each : pool.given)
        if (std::shared_ptr<Allocation> allocation = each.lock())
            bytes += allocation->charged;
    return bytes;
}

bool is_a_size(CUmemPool_attribute attribute)
{
    return attribute >= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
}

} // namespace

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    return api(__func__, [&] { give(pool, pools_of(device).original->handle); });
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    return api(__func__, [&] { give(pool, pools_of(device).current->handle); });
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    return api(__func__, [&] {
        require(pool_from(pool)->device == device);
        pools_of(device).current = pool_from(pool);
    });
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    return api(__func__, [&] {
        require(pool && properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
        if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE || properties->handleTypes)
            fail(CUDA_ERROR_NOT_SUPPORTED,
                 "only pools on a device and in one process are simulated");
        check_device(properties->location.id);
        give(pool, new_pool(properties->location.id)->handle);
    });
}

CUresult cuMemPoolDestroy(CUmemoryPool handle)
{
    return api(__func__, [&] {
        std::shared_ptr<Pool> pool = pool_from(handle);
        DevicePools &pools = pools_of(pool->device);
        require(pool != pools.original);
        if (pool == pools.current)
            pools.current = pools.original;
        withdraw(*pool);
    });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t)
{
    return api(__func__, [&] { pool_from(pool); });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    return api(__func__, [&] {
        require(value);
        pool_from(pool)->attributes[attribute] =
            is_a_size(attribute) ? *static_cast<u64 *>(value) : *static_cast<u32 *>(value);
    });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    return api(__func__, [&] {
        std::shared_ptr<Pool> pool = pool_from(handle);
        if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH ||
            attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
            fail(CUDA_ERROR_NOT_SUPPORTED, "a pool's high-water marks are not simulated");
        if (attribute > CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
            give(static_cast<u64 *>(value), bytes_in_use(*pool));
        else if (is_a_size(attribute))
            give(static_cast<u64 *>(value), pool->attributes[attribute]);
        else
            give(static_cast<int *>(value),
                 pool->attributes.try_emplace(attribute, 1).first->second);
    });
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *grants, size_t count)
{
    return api(__func__, [&] {
        std::shared_ptr<Pool> pool = pool_from(handle);
        require(grants && count);
        for (const CUmemAccessDesc *grant = grants; grant < grants + count; grant++) {
            int device = grant->location.id;
            bool reaches = grant->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE;
            check_device(device);
            require(device == pool->device ? reaches : !reaches || settings().peer_access,
                    CUDA_ERROR_INVALID_DEVICE);
            pool->peers = (pool->peers & ~(1U << device)) | u32{reaches} << device;
            for (const std::weak_ptr<Allocation> &each : pool->given)
                if (std::shared_ptr<Allocation> allocation = each.lock())
                    address_space::set_access(allocation->base(), device, reaches, reaches);
        }
    });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream)
{
    return api(__func__,
               [&] { give(address, allocate_from(*pool_from(pool), *stream_from(stream), size)); });
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream handle)
{
    return api(__func__, [&] {
        std::shared_ptr<Stream> stream = stream_from(handle);
        give(address, allocate_from(*pools_of(stream->context->device).current, *stream, size));
    });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    CUresult result = api(__func__, [&] {
        refuse_capture(*stream_from(stream));
        std::optional<Region> region = address_space::find(address);
        require(!address ||
                (region && region->base == address &&
                 (region->origin == Origin::pooled || region->origin == Origin::device_alloc)));
        if (Context *owner = owner_of_allocation(address))
            owner->allocations.erase(address);
    });
    if (result != CUDA_SUCCESS || !address)
        return result;
    return cuLaunchHostFunc(
        stream, [](void *base) { address_space::erase(reinterpret_cast<u64>(base)); },
        reinterpret_cast<void *>(address));
}

PER_THREAD_TWIN(cuMemAllocAsync, ptsz);
PER_THREAD_TWIN(cuMemAllocFromPoolAsync, ptsz);
PER_THREAD_TWIN(cuMemFreeAsync, ptsz);

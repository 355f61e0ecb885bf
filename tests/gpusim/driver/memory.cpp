// Allocation of device, pinned and managed memory, and questions about pointers.
#include "driver/driver.h"

using namespace gpusim;

namespace
{

u64 allocate(Origin origin, size_t size)
{
    Context &context = current_context();
    refuse_during_capture();
    may_block_behind_kernels(context);
    u64 base = address_space::allocate(origin, context.device, size).base;
    context.allocations.insert(base);
    return base;
}

void release(u64 address, Origin origin, Origin other_origin, CUresult otherwise)
{
    Context &context = current_context();
    refuse_during_capture();
    std::optional<Region> region = address_space::find(address);
    require(region && region->base == address &&
                (region->origin == origin || region->origin == other_origin),
            otherwise);
    drain_before_freeing(context);
    if (Context *owner = owner_of_allocation(address))
        owner->allocations.erase(address);
    address_space::erase(address);
}

template <typename T>
void write_as(void *data, T value)
{
    std::memcpy(data, &value, sizeof value);
}

// For memory that CUDA does not know, writes what cuPointerGetAttributes gives.
void describe(void *data, CUpointer_attribute attribute, const std::optional<Region> &region,
              u64 address)
{
    require(data);
    bool managed = region && region->origin == Origin::managed;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return write_as<const void *>(data, region ? owner_of_allocation(region->base) : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return write_as<u32>(data, !region             ? 0
                                   : region->is_host() ? CU_MEMORYTYPE_HOST
                                                       : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return write_as<u64>(data, region ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return write_as<u64>(data, region && region->cpu_can_access() ? address : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return write_as<u32>(data, managed);
    case CU_POINTER_ATTRIBUTE_MAPPED: return write_as<u32>(data, region.has_value());
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return write_as<int>(data, region ? region->device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return write_as<u64>(data, region ? region->base : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return write_as<u64>(data, region ? region->size : 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return write_as<u32>(data, 0);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return write_as<u32>(data, region && region->origin == Origin::device_alloc);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
        return write_as<u32>(data, region && region->allocation && region->allocation->is_for_rdma);
    default: fail(CUDA_ERROR_NOT_SUPPORTED, "pointer attribute %d is not simulated", attribute);
    }
}

} // namespace

CUresult cuMemGetInfo(size_t *available, size_t *total)
{
    return api(__func__, [&] {
        u64 used = address_space::bytes_in_use(current_context().device);
        if (available)
            *available = settings().memory - std::min(used, settings().memory);
        if (total)
            *total = settings().memory;
    });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    return api(__func__, [&] {
        require(address && size);
        *address = allocate(Origin::device_alloc, size);
    });
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    return api(__func__, [&] {
        require(address && size && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
        *address = allocate(Origin::managed, size);
    });
}

CUresult cuMemFree(CUdeviceptr address)
{
    return api(__func__, [&] {
        current_context();
        std::optional<Region> region = address_space::find(address);
        bool is_pooled = region && region->origin == Origin::pooled;
        if (address)
            release(address, is_pooled ? Origin::pooled : Origin::device_alloc, Origin::managed,
                    CUDA_ERROR_INVALID_VALUE);
    });
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    return api(__func__, [&] {
        require(pointer && !(flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP |
                                       CU_MEMHOSTALLOC_WRITECOMBINED)));
        current_context();
        *pointer = size ? reinterpret_cast<void *>(allocate(Origin::host_alloc, size)) : nullptr;
    });
}

CUresult cuMemAllocHost(void **pointer, size_t size)
{
    return cuMemHostAlloc(pointer, size, 0);
}

CUresult cuMemFreeHost(void *pointer)
{
    return api(__func__, [&] {
        if (pointer)
            release(reinterpret_cast<u64>(pointer), Origin::host_alloc, Origin::host_alloc,
                    CUDA_ERROR_INVALID_VALUE);
    });
}

CUresult cuMemHostRegister(void *pointer, size_t size, unsigned flags)
{
    return api(__func__, [&] {
        Context &context = current_context();
        Region region;
        region.base = reinterpret_cast<u64>(pointer);
        region.size = size;
        region.data = static_cast<u8 *>(pointer);
        region.origin = Origin::registered;
        region.device = context.device;
        region.readers = ~0U;
        region.writers = flags & CU_MEMHOSTREGISTER_READ_ONLY ? 0 : ~0U;
        require(size && flags < 16 && cpu_can_read(region.base, size));
        refuse_during_capture();
        may_block_behind_kernels(context);
        require(address_space::overlapping(region.base, size).empty(),
                CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
        address_space::insert(region);
        context.allocations.insert(region.base);
    });
}

CUresult cuMemHostUnregister(void *pointer)
{
    return api(__func__, [&] {
        release(reinterpret_cast<u64>(pointer), Origin::registered, Origin::registered,
                CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pointer, unsigned flags)
{
    return api(__func__, [&] {
        current_context();
        std::optional<Region> region = address_space::find(reinterpret_cast<u64>(pointer));
        require(flags == 0 && region && region->is_host());
        give(address, reinterpret_cast<u64>(pointer));
    });
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    return api(__func__, [&] {
        current_context();
        std::optional<Region> region = address_space::find(address);
        require(region.has_value(), CUDA_ERROR_NOT_FOUND);
        if (base)
            *base = region->base;
        if (size)
            *size = region->size;
    });
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr address)
{
    return api(__func__, [&] {
        std::optional<Region> region = address_space::find(address);
        require(region &&
                (attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || region->cpu_can_access()));
        describe(data, attribute, region, address);
    });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr address)
{
    return api(__func__, [&] {
        require(count && attributes && data);
        std::optional<Region> region = address_space::find(address);
        for (unsigned k = 0; k < count; k++) {
            if (region && attributes[k] == CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
                current_context(); // The answer is for the current context, so there must be one.
            describe(data[k], attributes[k], region, address);
        }
    });
}

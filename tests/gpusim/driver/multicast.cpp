// Multicast objects: teams of devices, and the memory that each binds.
#include "driver/driver.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>

using namespace gpusim;

namespace
{

// The second is an H100's, and keeps programs from taking one for the other.
constexpr u64 minimum_granularity = 2 << 20;
constexpr u64 recommended_granularity = 512 << 20;

void check_properties(const CUmulticastObjectProp *properties)
{
    require(settings().multicast, CUDA_ERROR_NOT_SUPPORTED);
    require(properties && properties->flags == 0 && properties->numDevices >= 2 &&
            properties->numDevices <= max_devices);
    require(!(properties->handleTypes & ~u64{CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR}),
            CUDA_ERROR_NOT_SUPPORTED);
}

std::shared_ptr<Allocation> multicast_from(CUmemGenericAllocationHandle handle)
{
    std::shared_ptr<Allocation> allocation = allocation_from(handle);
    require(allocation->bytes->multicast());
    return allocation;
}

void bind(Allocation &owner, u64 offset, const std::shared_ptr<Allocation> &memory,
          u64 memory_offset, u64 size, u64 flags)
{
    MulticastObject &object = *owner.bytes->multicast();
    require(size && (offset | memory_offset | size) % minimum_granularity == 0 && flags == 0);
    require(!memory->bytes->multicast() && memory_offset <= memory->bytes->size &&
            size <= memory->bytes->size - memory_offset);
    require(offset <= object.size && size <= object.size - offset);
    if (owner.descriptor >= 0 && memory->descriptor < 0)
        fail(CUDA_ERROR_INVALID_VALUE, "a shareable multicast object takes only shareable memory");
    wait_for_all_devices(object);
    if (Context *context = current_context_if_any())
        may_block_behind_kernels(*context);

    int device = machine_device(memory->device);
    std::lock_guard lock(object);
    if (!(object.added >> device & 1))
        fail(CUDA_ERROR_INVALID_DEVICE, "the memory's device is not in the multicast team");
    for (u32 at = 0; at < object.binding_count; at++) {
        const MulticastObject::Binding &other = object.bindings[at];
        require(other.device != device || other.offset >= offset + size ||
                offset >= other.offset + other.size);
    }
    require(object.binding_count < MulticastObject::most_bindings, CUDA_ERROR_OUT_OF_MEMORY);
    object.bindings[object.binding_count++] = {device, offset, size, memory_offset,
                                               address_space::name_of(*memory)};
    object.version++;
    memory->bytes->alias_log().bindings++;
    owner.bound[{device, offset}] = memory;
}

} // namespace

// Other processes add theirs, so there is nothing to be notified by.
void gpusim::wait_for_all_devices(MulticastObject &object)
{
    auto is_complete = [&] {
        std::lock_guard lock(object);
        return static_cast<u32>(__builtin_popcount(object.added)) == object.team_size;
    };
    while (!is_complete()) {
        engine::unlock();
        usleep(200);
        engine::lock();
    }
}

CUresult cuMulticastGetGranularity(size_t *bytes, const CUmulticastObjectProp *properties,
                                   CUmulticastGranularity_flags option)
{
    return api(__func__, [&] {
        check_properties(properties);
        require(option <= CU_MULTICAST_GRANULARITY_RECOMMENDED);
        give(bytes, option == CU_MULTICAST_GRANULARITY_MINIMUM ? minimum_granularity
                                                               : recommended_granularity);
    });
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *handle,
                           const CUmulticastObjectProp *properties)
{
    return api(__func__, [&] {
        check_properties(properties);
        require(handle && properties->size && properties->size % minimum_granularity == 0);
        auto allocation = address_space::create_multicast(properties->handleTypes != 0);
        MulticastObject &object = *allocation->bytes->multicast();
        object.size = properties->size;
        object.team_size = properties->numDevices;
        pthread_mutexattr_t shared;
        pthread_mutexattr_init(&shared);
        pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
        pthread_mutex_init(&object.mutex, &shared);
        *handle = publish_allocation(std::move(allocation));
    });
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice device)
{
    return api(__func__, [&] {
        check_device(device);
        MulticastObject &object = *multicast_from(handle)->bytes->multicast();
        std::lock_guard lock(object);
        require(!(object.added >> machine_device(device) & 1) &&
                static_cast<u32>(__builtin_popcount(object.added)) < object.team_size);
        object.added |= 1U << machine_device(device);
    });
}

CUresult cuMulticastBindMem(CUmemGenericAllocationHandle handle, size_t offset,
                            CUmemGenericAllocationHandle memory, size_t memory_offset, size_t size,
                            unsigned long long flags)
{
    return api(__func__, [&] {
        bind(*multicast_from(handle), offset, allocation_from(memory), memory_offset, size, flags);
    });
}

CUresult cuMulticastBindAddr(CUmemGenericAllocationHandle handle, size_t offset,
                             CUdeviceptr address, size_t size, unsigned long long flags)
{
    return api(__func__, [&] {
        std::optional<Region> region = address_space::find(address);
        require(region && region->origin == Origin::mapped);
        bind(*multicast_from(handle), offset, region->allocation, address - region->base, size,
             flags);
    });
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle handle, CUdevice device, size_t offset,
                           size_t size)
{
    return api(__func__, [&] {
        check_device(device);
        std::shared_ptr<Allocation> owner = multicast_from(handle);
        MulticastObject &object = *owner->bytes->multicast();
        std::lock_guard lock(object);
        MulticastObject::Binding *end = object.bindings + object.binding_count;
        MulticastObject::Binding *found = std::find_if(object.bindings, end, [&](auto &binding) {
            return binding.device == machine_device(device) && binding.offset == offset &&
                   binding.size == size;
        });
        if (found == end)
            fail(CUDA_ERROR_INVALID_VALUE, "the offset and size must be those of one bind call");
        if (auto memory = owner->bound.extract({found->device, offset}))
            memory.mapped()->bytes->alias_log().bindings--;
        *found = object.bindings[--object.binding_count];
        object.version++;
    });
}

// CUDA IPC: opening what another process has from cuMemAlloc. It finds the memory through /proc.
#include "driver/driver.h"

#include <unistd.h>

using namespace gpusim;

namespace
{

constexpr u64 handle_magic = 0x637069757067;

struct Handle {
    u64 magic;
    MemoryName memory;
    u64 size;
    int device; // the machine's number
};
static_assert(sizeof(Handle) <= sizeof(CUipcMemHandle));

} // namespace

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    return api(__func__, [&] {
        Context &context = current_context();
        std::optional<Region> region = address_space::find(address);
        require(handle && region && region->origin == Origin::device_alloc &&
                owner_of_allocation(region->base));
        if (!region->is_shared)
            drain_before_freeing(context); // its bytes move to a file
        Handle made = {handle_magic, address_space::share(region->base), region->size,
                       machine_device(region->device)};
        *handle = {};
        std::memcpy(handle, &made, sizeof made);
    });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    return api(__func__, [&] {
        Context &context = current_context();
        Handle given{};
        std::memcpy(&given, &handle, sizeof given);
        require(address && flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        require(given.magic == handle_magic, CUDA_ERROR_INVALID_HANDLE);
        if (given.memory.process == getpid())
            fail(CUDA_ERROR_INVALID_CONTEXT, "a process cannot open its own handle");
        int owner = process_device(given.device);
        require(owner == context.device || (settings().peer_access && !is_isolated(given.device)),
                CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
        may_block_behind_kernels(context);
        *address = address_space::open_shared(given.memory, given.size, owner, context.device);
    });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    return api(__func__, [&] {
        Context &context = current_context();
        std::optional<Region> region = address_space::find(address);
        require(region && region->base == address && region->origin == Origin::opened);
        drain_before_freeing(context);
        address_space::erase(address);
    });
}

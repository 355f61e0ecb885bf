// The part of NVML that tells how GPUs reach each other. Unlike CUDA, it ignores
// CUDA_VISIBLE_DEVICES. The numbers are those of nvml.h.
#include "base/base.h"

#include <atomic>

using namespace gpusim;

namespace
{

enum Result : int {
    success = 0,
    uninitialized = 1,
    invalid_argument = 2,
    not_found = 6,
    driver_not_loaded = 9
};
enum Capability : int { reads, writes, nvlink, atomics };
enum Status : int { ok = 0, not_supported = 5 };

enum FabricState : u8 { no_fabric = 0, fabric_completed = 3 };
struct FabricInfo {
    u8 cluster[16];
    Result status;
    u32 clique;
    FabricState state;
};

std::atomic<int> users;
const char devices[max_devices] = {}; // a handle is an address in here

bool is_handle(const char *handle)
{
    return handle >= devices && handle < devices + settings().machine_devices;
}

} // namespace

extern "C" Result nvmlInit_v2()
{
    if (!settings().nvml)
        return driver_not_loaded;
    users++;
    return success;
}

extern "C" Result nvmlShutdown()
{
    if (users == 0)
        return uninitialized;
    users--;
    return success;
}

extern "C" Result nvmlDeviceGetHandleByUUID(const char *uuid, const char **handle)
{
    if (users == 0)
        return uninitialized;
    if (!uuid || !handle)
        return invalid_argument;
    for (int device = 0; device < settings().machine_devices; device++) {
        if (uuid_text(device) == uuid && !is_isolated(device)) {
            *handle = &devices[device];
            return success;
        }
    }
    return not_found;
}

extern "C" Result nvmlDeviceGetP2PStatus(const char *from, const char *to, Capability capability,
                                         Status *status)
{
    if (users == 0)
        return uninitialized;
    if (!is_handle(from) || !is_handle(to) || capability < reads || capability > atomics || !status)
        return invalid_argument;
    bool works = settings().peer_access && (capability <= writes || settings().peer_atomics);
    *status = works ? ok : not_supported;
    return success;
}

extern "C" Result nvmlDeviceGetGpuFabricInfo(const char *device, FabricInfo *info)
{
    if (users == 0)
        return uninitialized;
    if (!is_handle(device) || !info)
        return invalid_argument;
    bool has_joined = settings().clique != 0;
    *info = {{has_joined},
             success,
             static_cast<u32>(settings().clique),
             has_joined ? fabric_completed : no_fabric};
    return success;
}

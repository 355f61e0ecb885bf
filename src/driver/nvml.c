#include "driver/nvml.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* From nvml.h, which not every toolkit has. Calls return 0 on success, and 0 is a status of OK. */
enum capability { READS = 0, WRITES = 1, ATOMICS = 3 };
enum { FABRIC_COMPLETED = 3 };
struct fabric_info {
    unsigned char cluster[16];
    int status;
    unsigned clique;
    unsigned char state;
};

static struct {
    int (*find_device)(const char *uuid, void **device);
    int (*p2p_status)(void *from, void *to, enum capability capability, int *status);
    int (*fabric_info)(void *device, struct fabric_info *info); /* NULL in older drivers */
} nvml;

/* Once for the process: starting NVML takes long, and a node has many peers to ask about. */
static bool load(void)
{
    static bool tried, loaded;
    void *library = tried ? NULL : dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    tried = true;
    if (library) {
        int (*init)(void);
        *(void **)&init = dlsym(library, "nvmlInit_v2");
        *(void **)&nvml.find_device = dlsym(library, "nvmlDeviceGetHandleByUUID");
        *(void **)&nvml.p2p_status = dlsym(library, "nvmlDeviceGetP2PStatus");
        *(void **)&nvml.fabric_info = dlsym(library, "nvmlDeviceGetGpuFabricInfo");
        loaded = init && nvml.find_device && nvml.p2p_status && init() == 0;
    }
    return loaded;
}

static bool find(const unsigned char uuid[16], void **device)
{
    char text[48] = "GPU", *end = text + 3;
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += snprintf(end, 4, "%s%02x", starts_group ? "-" : "", uuid[i]);
    }
    return nvml.find_device(text, device) == 0;
}

bool gsh_nvml_reach(const unsigned char from[16], const unsigned char to[16],
                    enum gsh_gpu_reach *reach)
{
    void *source, *target;
    int reads, writes, atomics;
    if (!load() || !find(from, &source) || !find(to, &target) ||
        nvml.p2p_status(source, target, READS, &reads) != 0 ||
        nvml.p2p_status(source, target, WRITES, &writes) != 0)
        return false;
    if (reads != 0 || writes != 0)
        *reach = GSH_GPU_UNREACHABLE;
    else if (nvml.p2p_status(source, target, ATOMICS, &atomics) != 0 || atomics != 0)
        *reach = GSH_GPU_LOADS_AND_STORES;
    else
        *reach = GSH_GPU_ATOMICS;
    return true;
}

bool gsh_nvml_clique(const unsigned char uuid[16], struct gsh_clique *clique)
{
    static const unsigned char no_cluster[16]; /* as on a single node with NVSwitches */
    void *device;
    struct fabric_info info = {0};
    if (!load() || !nvml.fabric_info || !find(uuid, &device) ||
        nvml.fabric_info(device, &info) != 0 || info.state != FABRIC_COMPLETED ||
        info.status != 0 || memcmp(info.cluster, no_cluster, sizeof no_cluster) == 0)
        return false;
    memcpy(clique->cluster, info.cluster, sizeof info.cluster);
    clique->number = info.clique;
    return true;
}

#include "runtime/report.h"

#include <string.h>

#include <gshmem/abi/module.h>

#include "base/settings.h"
#include "heap/control.h"
#include "heap/globals_segments.h"
#include "heap/gpu_segment.h"
#include "heap/multicast.h"
#include "runtime/gpudirect.h"
#include "transport/network.h"

static void print_version(FILE *out)
{
    fprintf(out, "%s (OpenSHMEM %d.%d)\n", GSHMEM_VENDOR_STRING, GSHMEM_MAJOR_VERSION,
            GSHMEM_MINOR_VERSION);
}

void gsh_report_start_up(void)
{
    gsh_settings_warn_of_typos();
    if (!gsh_settings.version && !gsh_settings.info)
        return;
    print_version(stdout);
    if (gsh_settings.info)
        gsh_settings_print(stdout);
    fflush(stdout);
}

static void print_gpus(FILE *out)
{
    const char *why = "GSHMEM_GPU is off";
    int count = gsh_settings.gpu == GSH_MODE_OFF ? 0 : gsh_gpu_count(NULL, &why);
    if (count == 0)
        fprintf(out, "  none: %s\n", why);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        struct gsh_gpu_info info;
        gsh_gpu_describe(ordinal, &info);
        fprintf(out, "  %d: %s, sm_%d%d, %zu MiB%s\n", ordinal, info.name, info.major, info.minor,
                info.memory / GSH_MIB, info.multicast ? ", NVLink multicast" : "");
    }
}

void gshmemi_report_library(FILE *out)
{
    print_version(out);
    fprintf(out, "\nBuild:\n  %s\n  PMIx\n  UCX, as a module (%s%s)\n", GSH_BUILD_CUDA,
            gsh_network ? "loaded: " : "not needed by this job",
            gsh_network ? gsh_network->version() : "");
    fprintf(out, "  Device ABI %d, level %d\n", GSHMEMI_DEVICE_ABI, GSHMEMI_DEVICE_FEATURES);
    fprintf(out, "\nGPUs:\n");
    print_gpus(out);
    fprintf(out, "\nSettings:\n");
    gsh_settings_print(out);
}

static void describe_path(int pe, char *text, size_t size)
{
    const char *messages = gsh_control_of(pe, 0)      ? "messages in shared memory"
                           : gsh_network_is_one_sided ? "UCX, one-sided"
                                                      : "UCX";
    const char *heap = gsh_control_of(pe, 0) ? "mapped" : messages;
    const char *globals =
        gsh_symmetric.segments[GSH_SEGMENT_GLOBALS].views[pe] ? "mapped" : messages;
    int length = snprintf(text, size, "heap %s; globals %s", heap,
                          gsh_symmetric.globals_differ ? "not symmetric" : globals);
    if (!gsh_gpu)
        return;
    enum gsh_gpu_reach reach = gsh_gpu_segment_reach(pe);
    if (reach == GSH_GPU_UNREACHABLE && !gsh_control_of(pe, 0) && !gsh_gpudirect_why_off())
        snprintf(text + length, size - (size_t)length, "; GPU heap by GPUDirect");
    else if (reach == GSH_GPU_UNREACHABLE)
        snprintf(text + length, size - (size_t)length, "; GPU heap staged through %s", messages);
    else
        snprintf(text + length, size - (size_t)length, "; GPU heap mapped%s",
                 reach == GSH_GPU_ATOMICS ? "" : ", atomics by its owner");
}

void gshmemi_report_paths(FILE *out)
{
    fprintf(out, "  PE %d", gsh_symmetric.me);
    if (gsh_gpu)
        fprintf(out, ", on GPU %d", gsh_gpu->ordinal);
    fprintf(out, "\n");
    if (gsh_multicast_record())
        fprintf(out, "    to its node: NVLink multicast\n");
    else if (gsh_gpu && gsh_multicast_obstacle())
        fprintf(out, "    no multicast, since %s\n", gsh_multicast_obstacle());
    else if (gsh_gpu)
        fprintf(out, "    no multicast, since the driver refused it\n");
    if (gsh_network && gsh_network_devices.names[0])
        fprintf(out, "    its network devices: %s\n", gsh_network_devices.names);
    if (gsh_network && gsh_gpu && gsh_gpudirect_why_off())
        fprintf(out, "    no GPUDirect, since %s\n", gsh_gpudirect_why_off());
    if (gsh_globals_segments_why_private())
        fprintf(out, "    its globals are not mapped: %s\n", gsh_globals_segments_why_private());
    char path[160], next[160];
    for (int first = 0, end; first < gsh_symmetric.n_pes; first = end) {
        describe_path(first, path, sizeof path);
        for (end = first + 1; end < gsh_symmetric.n_pes; end++) {
            describe_path(end, next, sizeof next);
            if (strcmp(path, next) != 0)
                break;
        }
        if (end == first + 1)
            fprintf(out, "    to PE %d: %s\n", first, path);
        else
            fprintf(out, "    to PEs %d-%d: %s\n", first, end - 1, path);
    }
}

#include "transport/network.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include <gshmem/version.h>

#include "base/module.h"
#include "base/settings.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/interfaces.h"
#include "heap/segments.h"

const struct gsh_transport *gsh_network;

static int address_round;

void *gsh_network_address_of(int pe)
{
    size_t bytes;
    return gsh_bootstrap_lookup(address_round, pe, &bytes);
}

__attribute__((noreturn)) static void fail(const char *function, const char *status, int pe)
{
    if (pe < 0)
        gsh_error_fatal(NULL, "UCX: %s failed: %s; check UCX_TLS and UCX_NET_DEVICES", function,
                        status);
    gsh_error_fatal(NULL, "UCX: %s to PE %d failed: %s; it may have ended, or be out of reach",
                    function, pe, status);
}

void gsh_network_open(const char *call, struct gsh_transport_host *host)
{
    const struct gsh_transport *module = gsh_module_load("ucx", "gshmemi_network_module");
    if (!module)
        gsh_error_fatal(call, "this job needs UCX to reach some PEs, but it cannot be loaded: %s",
                        dlerror());
    if (strcmp(module->release, GSHMEM_RELEASE) != 0)
        gsh_error_fatal(call, "the UCX module is from gshmem %s; reinstall", module->release);
    host->fail = fail;
    /* UCX's memory hooks stay as they are: in reloc mode, 1.13 deadlocks in its own malloc. */
    host->devices = gsh_interfaces_without_bridges();
    module->open(host, gsh_symmetric.n_pes);
    free((void *)host->devices);
    if (gsh_settings.gpudirect && !module->handles_gpu_memory())
        gsh_error_fatal(call,
                        "GSHMEM_GPUDIRECT=1 needs CUDA support in UCX, and this UCX %s has none "
                        "or finds no GPU; unset it, or put a UCX built --with-cuda in "
                        "LD_LIBRARY_PATH and allow cuda_copy in UCX_TLS",
                        module->version());
    gsh_network = module;
}

void gsh_network_publish(const char *call, const struct gsh_iface *iface)
{
    address_round = gsh_bootstrap_allgather(call, iface->address, iface->address_bytes);
}

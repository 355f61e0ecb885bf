#include "transport/ucx/network.h"

#include <dlfcn.h>
#include <string.h>

#include <gshmem/version.h>

#include "base/error.h"
#include "base/module.h"
#include "base/settings.h"
#include "bootstrap/bootstrap.h"
#include "heap/segments.h"
#include "transport/message.h"

const struct gsh_network_module *gsh_network;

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

static const struct gsh_network_module *load(const char *call)
{
    const struct gsh_network_module *module = gsh_module_load("ucx", GSH_NETWORK_MODULE_SYMBOL);
    if (!module)
        gsh_error_fatal(call, "this job needs UCX to reach some PEs, but it cannot be loaded: %s",
                        dlerror());
    if (strcmp(module->release, GSHMEM_RELEASE) != 0)
        gsh_error_fatal(call, "the UCX module is from gshmem %s; reinstall", module->release);
    return module;
}

void gsh_network_open(const char *call, struct gsh_network_host callbacks)
{
    static struct gsh_network_host host;
    host = callbacks;
    host.fail = fail;
    host.n_pes = gsh_symmetric.n_pes;
    host.largest_packet = sizeof(struct gsh_packet_header) + GSH_PACKET_BYTES;

    /* UCX's memory hooks stay as they are: in reloc mode, 1.13 deadlocks in its own malloc. */
    const struct gsh_network_module *module = load(call);
    module->open(&host);
    if (gsh_settings.gpudirect && !module->handles_gpu_memory())
        gsh_error_fatal(call,
                        "GSHMEM_GPUDIRECT=1 needs CUDA support in UCX, and this UCX %s has none "
                        "or finds no GPU; unset it, or put a UCX built --with-cuda in "
                        "LD_LIBRARY_PATH and allow cuda_copy in UCX_TLS",
                        module->version());
    gsh_network = module;
}

void gsh_network_publish(const char *call, const void *address, size_t bytes)
{
    address_round = gsh_bootstrap_allgather(call, address, bytes);
}

void gsh_network_close(void)
{
    gsh_network->close();
    gsh_network = NULL;
}

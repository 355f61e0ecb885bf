#include "transport/network.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <gshmem/version.h>

#include "base/module.h"
#include "base/settings.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/interfaces.h"
#include "bootstrap/watchdog.h"
#include "heap/node.h"
#include "heap/segments.h"

const struct gsh_transport *gsh_network;

/* What each PE publishes. */
struct card {
    char version[sizeof((struct gsh_endpoint *)NULL)->other_version];
    char address[];
};

static int card_round;
static char version[sizeof(struct card)];
static struct gsh_devices devices;
static size_t descriptors_of_iface;

static size_t limit_of(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static size_t free_descriptors(void)
{
    size_t limit = limit_of(RLIMIT_NOFILE), used = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return errno == EMFILE ? 0 : limit;
    while (readdir(folder))
        used++;
    closedir(folder);
    return limit - gsh_min(used, limit);
}

/* UCX reports a lack of descriptors as an I/O error or an unreachable peer, and only logs it when
 * it cannot accept a connection. So this looks for itself, while UCX still holds what it had taken.
 */
static void require_descriptors(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) == 0) {
        close(ends[0]);
        close(ends[1]);
    } else if (errno == EMFILE) {
        gsh_error_fatal(NULL,
                        "UCX failed because all %zu file descriptors are in use; raise ulimit -n. "
                        "Over TCP, each peer on another node takes one",
                        limit_of(RLIMIT_NOFILE));
    } else if (errno == ENFILE) {
        gsh_error_fatal(
            NULL, "UCX failed because the system has no file descriptors left; raise fs.file-max");
    }
}

static void explain(char *text, size_t room, enum gsh_fault fault, bool has_peer)
{
    char locking[48] = "unlimited";
    if (limit_of(RLIMIT_MEMLOCK) != RLIM_INFINITY)
        snprintf(locking, sizeof locking, "%zu KiB", limit_of(RLIMIT_MEMLOCK) / GSH_KIB);
    if (fault == GSH_FAULT_BROKEN)
        snprintf(text, room,
                 "the connection broke, so that PE has ended or the network has failed");
    else if (fault == GSH_FAULT_UNREACHABLE)
        snprintf(text, room,
                 "unless that PE has ended, UCX has no device that leads to it, or chose a wrong "
                 "one; it has %s. Check UCX_NET_DEVICES and UCX_TLS",
                 devices.names[0] ? devices.names : "none for a network");
    else if (fault == GSH_FAULT_REGISTRATION)
        snprintf(text, room,
                 "this PE could not register or use its local buffer, which must be writable, and "
                 "fit in ulimit -l (%s)",
                 locking);
    else if (devices.rdma > 0 && limit_of(RLIMIT_MEMLOCK) != RLIM_INFINITY)
        snprintf(text, room, "RDMA pins its buffers, and ulimit -l is %s; raise it", locking);
    else
        snprintf(text, room,
                 has_peer ? "UCX_LOG_LEVEL=info may say more"
                          : "check UCX_TLS and UCX_NET_DEVICES");
}

__attribute__((noreturn)) static void fail(const char *function, const char *status,
                                           enum gsh_fault fault,
                                           const struct gsh_endpoint *endpoint)
{
    require_descriptors();
    char cause[384], versions[128] = "";
    explain(cause, sizeof cause, fault, endpoint != NULL);
    if (!endpoint)
        gsh_error_fatal(NULL, "UCX: %s failed: %s; %s", function, status, cause);
    if (endpoint->other_version[0])
        snprintf(versions, sizeof versions,
                 ". That PE has UCX %s and this one %s; load the same on all nodes",
                 endpoint->other_version, version);
    gsh_error_fatal(NULL, "UCX: %s to PE %d failed: %s; %s%s", function, endpoint->pe, status,
                    cause, versions);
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
    host->logged_error = require_descriptors;
    /* UCX's memory hooks stay as they are: in reloc mode, 1.13 deadlocks in its own malloc. */
    host->devices = gsh_interfaces_without_bridges();
    module->open(host, gsh_symmetric.n_pes);
    free((void *)host->devices);
    module->describe(&devices);
    snprintf(version, sizeof version, "%s", module->version());
    if (gsh_settings.gpudirect && !devices.handle_gpu_memory)
        gsh_error_fatal(call,
                        "GSHMEM_GPUDIRECT=1 needs CUDA support in UCX, and this UCX %s has none "
                        "or finds no GPU; unset it, or put a UCX built --with-cuda in "
                        "LD_LIBRARY_PATH and allow cuda_copy in UCX_TLS",
                        version);
    gsh_network = module;
}

void gsh_network_publish(const char *call, struct gsh_iface *iface)
{
    size_t before = free_descriptors();
    gsh_network->open_iface(iface);
    iface->transport = gsh_network;
    descriptors_of_iface = before - gsh_min(free_descriptors(), before);

    struct card *card = gsh_xmalloc(sizeof *card + iface->address_bytes);
    memcpy(card->version, version, sizeof version);
    memcpy(card->address, iface->address, iface->address_bytes);
    card_round = gsh_bootstrap_allgather(call, card, sizeof *card + iface->address_bytes);
    free(card);
}

void gsh_network_connect(struct gsh_endpoint *endpoint, const void *address)
{
    size_t bytes;
    struct card *card = address ? NULL : gsh_bootstrap_lookup(card_round, endpoint->pe, &bytes);
    if (card && memcmp(card->version, version, sizeof version) != 0) {
        memcpy(endpoint->other_version, card->version, sizeof version - 1);
        gsh_error_debug("PE %d has UCX %s and this one %s, so they use messages and no RMA",
                        endpoint->pe, endpoint->other_version, version);
    }
    /* A TCP connect to an address that drops packets blocks for minutes. */
    char what[48];
    snprintf(what, sizeof what, "a connection to PE %d", endpoint->pe);
    struct gsh_watch watch;
    gsh_watchdog_start(&watch, "UCX", what);
    gsh_network->connect(endpoint, card ? card->address : address);
    gsh_watchdog_stop(&watch);
    free(card);
}

/* At worst every PE's workers reach every other PE. Over TCP, each worker of this PE then takes a
 * socket for each peer and rail, and so does each of the peers' that connects here. Half of the
 * free descriptors are left to the program. */
size_t gsh_network_affordable_workers(void)
{
    if (!gsh_network)
        return SIZE_MAX;
    enum { MOST_RAILS = 2 }; /* UCX's default */
    size_t rails = devices.rdma > 0 ? 0 : gsh_min(gsh_max((size_t)devices.tcp, 1), MOST_RAILS);
    size_t sockets = 2 * rails * (size_t)(gsh_symmetric.n_pes - gsh_node.size);
    size_t spare = free_descriptors() / 2;
    return (spare - gsh_min(sockets, spare)) / gsh_max(descriptors_of_iface + sockets, 1);
}

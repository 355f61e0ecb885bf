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
#include "heap/control.h"
#include "heap/memory_limits.h"
#include "heap/node.h"
#include "transport/cards.h"

/* With the queues that the module asks for, on one card, and with room for them to grow. */
#define PINNED_BY_IFACE (8 * GSH_MIB)

const struct gsh_transport *gsh_network;
struct gsh_devices gsh_network_devices;
bool gsh_network_is_one_sided, gsh_network_is_one_sided_for_all;
atomic_size_t gsh_network_gpu_end;

/* What each PE publishes. */
struct record {
    char version[sizeof((struct gsh_endpoint *)NULL)->other_version];
    bool has_rdma;
    char address[];
};

static int record_round;
static char version[sizeof((struct record *)NULL)->version];
static struct gsh_devices *const devices = &gsh_network_devices;
static enum { NO_TRIAL, IN_TRIAL, TRIAL_FAILED } _Atomic trial;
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
                 devices->names[0] ? devices->names : "none for a network");
    else if (devices->rdma > 0 && limit_of(RLIMIT_MEMLOCK) != RLIM_INFINITY)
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

/* Without buffers UCX would try again, and log that, for ever. */
static void on_logged_error(bool lacks_buffers)
{
    require_descriptors();
    if (lacks_buffers && devices->rdma > 0 && gsh_memory_lockable() != SIZE_MAX)
        fail("allocating buffers", "no memory", GSH_FAULT_OTHER, NULL);
}

/* Of ulimit -l, a quarter each goes to symmetric memory, to the local buffers that UCX keeps
 * registered, and to private workers. The rest is for the main worker and for the program. */
static size_t share_of_locking(void)
{
    size_t limit = gsh_memory_lockable();
    return devices->rdma > 0 && limit != SIZE_MAX ? limit / 4 : SIZE_MAX;
}

size_t gsh_network_pinnable_bytes(void)
{
    return share_of_locking();
}

/* Only UCX knows which devices it would use, and some settings suit RDMA alone. So where it finds
 * cards, it is started a second time. */
static void start_module(const char *call, const struct gsh_transport *module,
                         const struct gsh_transport_host *host, gsh_gpu_attacher *attach_gpu)
{
    char *interfaces = gsh_interfaces_without_bridges(), nearest[sizeof devices->cards];
    struct gsh_network_options options = {.n_pes = gsh_symmetric.n_pes,
                                          .node_pes = gsh_node.machine_pes,
                                          .node_rank = gsh_bootstrap_open(call)->local_rank,
                                          .devices = interfaces,
                                          .atomics = gsh_settings.nic_atomics,
                                          .must_move_gpu_memory =
                                              gsh_settings.gpudirect == GSH_MODE_ON};
    /* UCX's memory hooks stay as they are: in reloc mode, 1.13 deadlocks in its own malloc. */
    module->open(host, &options);
    module->describe(devices);
    if (devices->rdma > 0) {
        module->close();
        if (attach_gpu)
            attach_gpu(call);
        if (gsh_gpu && devices->rdma > 1 &&
            gsh_cards_choose("/sys", devices->cards, gsh_gpu->info.bus_id, options.node_rank,
                             nearest, sizeof nearest))
            options.devices = nearest;
        options.is_rdma = true;
        options.cached_bytes = share_of_locking();
        module->open(host, &options);
        module->describe(devices);
    }
    free(interfaces);
}

void gsh_network_open(const char *call, struct gsh_transport_host *host,
                      gsh_gpu_attacher *attach_gpu)
{
    const struct gsh_transport *module = gsh_module_load("ucx", "gshmemi_network_module");
    if (!module)
        gsh_error_fatal(
            call,
            "this job needs UCX to reach some PEs, but it cannot be loaded: %s; a program that is "
            "linked with the static library needs gshmem's lib folder in LD_LIBRARY_PATH",
            dlerror());
    if (strcmp(module->release, GSHMEM_RELEASE) != 0)
        gsh_error_fatal(call, "the UCX module is from gshmem %s; reinstall", module->release);
    host->fail = fail;
    host->logged_error = on_logged_error;
    start_module(call, module, host, attach_gpu);
    snprintf(version, sizeof version, "%s", module->version());
    if (gsh_settings.gpudirect == GSH_MODE_ON && !devices->handle_gpu_memory)
        gsh_error_fatal(call,
                        "GSHMEM_GPUDIRECT=on needs CUDA support in UCX, and this UCX %s has none "
                        "or finds no GPU; unset it, or put a UCX built --with-cuda in "
                        "LD_LIBRARY_PATH and allow cuda_copy in UCX_TLS",
                        version);
    gsh_network = module;
    gsh_network_is_one_sided =
        gsh_settings.rma == GSH_MODE_AUTO ? devices->is_one_sided : gsh_settings.rma == GSH_MODE_ON;
    /* The fast path would do an atomic on mapped memory with the CPU. */
    if (gsh_settings.nic_atomics)
        gsh_symmetric.fast_pes = gsh_symmetric.untraced_pes = 0;
    gsh_error_debug("UCX %s has %s; it uses RMA %s", version,
                    devices->names[0] ? devices->names : "no network device",
                    gsh_network_is_one_sided           ? "at every size"
                    : gsh_settings.rma == GSH_MODE_OFF ? "never"
                                                       : "for long transfers");
}

void gsh_network_forget(void)
{
    gsh_network = NULL;
    *devices = (struct gsh_devices){0};
    gsh_network_is_one_sided = gsh_network_is_one_sided_for_all = false;
    gsh_network_gpu_end = 0;
}

void gsh_network_publish(const char *call, struct gsh_iface *iface)
{
    size_t before = free_descriptors();
    gsh_network->open_iface(iface);
    iface->transport = gsh_network;
    descriptors_of_iface = before - gsh_min(free_descriptors(), before);

    struct record *record = gsh_xmalloc(sizeof *record + iface->address_bytes);
    memcpy(record->version, version, sizeof version);
    record->has_rdma = devices->rdma > 0;
    memcpy(record->address, iface->address, iface->address_bytes);
    record_round = gsh_bootstrap_allgather(call, record, sizeof *record + iface->address_bytes);
    free(record);
}

void gsh_network_connect(struct gsh_endpoint *endpoint, const void *address)
{
    size_t bytes;
    struct record *record = gsh_bootstrap_lookup(record_round, endpoint->pe, &bytes);
    /* Otherwise UCX aborts by itself when a peer's card stops answering. Over TCP it does not, and
     * the option would rule out its shared memory. It rules out the atomics of newer releases. */
    endpoint->reports_failures = devices->rdma > 0 && record->has_rdma &&
                                 !gsh_control_of(endpoint->pe, 0) && !gsh_settings.nic_atomics;
    if (!address && memcmp(record->version, version, sizeof version) != 0) {
        memcpy(endpoint->other_version, record->version, sizeof version - 1);
        /* Versions of UCX understand each other's messages, but not each other's rkeys. */
        endpoint->refuses_rma = true;
        gsh_error_debug("PE %d has UCX %s and this one %s, so they use messages and no RMA",
                        endpoint->pe, endpoint->other_version, version);
    }
    /* A TCP connect to an address that drops packets blocks for minutes. */
    char what[48];
    snprintf(what, sizeof what, "a connection to PE %d", endpoint->pe);
    struct gsh_watch watch;
    gsh_watchdog_start(&watch, "UCX", what);
    gsh_network->connect(endpoint, address ? address : record->address);
    gsh_watchdog_stop(&watch);
    free(record);
}

/* At worst every PE's workers reach every other PE. Over TCP, each worker of this PE then takes a
 * socket for each peer and rail, and so does each of the peers' that connects here. Half of the
 * free descriptors are left to the program. */
size_t gsh_network_affordable_workers(void)
{
    if (!gsh_network)
        return SIZE_MAX;
    enum { MOST_RAILS = 2 }; /* UCX's default */
    size_t rails = devices->rdma > 0 ? 0 : gsh_min(gsh_max((size_t)devices->tcp, 1), MOST_RAILS);
    size_t sockets = 2 * rails * (size_t)(gsh_symmetric.n_pes - gsh_node.size);
    size_t spare = free_descriptors() / 2;
    size_t by_descriptors =
        (spare - gsh_min(sockets, spare)) / gsh_max(descriptors_of_iface + sockets, 1);
    size_t pinned = PINNED_BY_IFACE * gsh_max((size_t)devices->rdma, 1);
    return gsh_min(by_descriptors, share_of_locking() / pinned);
}

void gsh_network_refused_gpu_memory(int pe)
{
    if (trial == NO_TRIAL)
        gsh_error_fatal(NULL,
                        "UCX refuses to move GPU memory to or from PE %d, although it did at "
                        "start-up; set GSHMEM_GPUDIRECT=off",
                        pe);
    trial = TRIAL_FAILED;
}

void gsh_network_begin_trial(void)
{
    trial = IN_TRIAL;
}

bool gsh_network_end_trial(void)
{
    return atomic_exchange(&trial, NO_TRIAL) == IN_TRIAL;
}

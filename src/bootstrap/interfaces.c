#include "bootstrap/interfaces.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/route.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/settings.h"

/* How likely other machines are to reach an address. */
enum reach { UNUSABLE, LOOPBACK, CONTAINER_BRIDGE, UNROUTED_BRIDGE, IPV6, IPV4 };

/* The kernel is asked, because /sys may show another network namespace. */
static bool is_bridge_or_dummy(const char *name)
{
    struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
    struct ifreq request = {.ifr_data = (void *)&info};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        ioctl(fd, SIOCETHTOOL, &request);
        close(fd);
    }
    return strcmp(info.driver, "bridge") == 0 || strcmp(info.driver, "dummy") == 0;
}

static bool has_gateway(const char *name)
{
    FILE *routes = fopen("/proc/thread-self/net/route", "re");
    bool found = false;
    for (char line[256], through[IF_NAMESIZE], flags[8];
         routes && !found && fgets(line, sizeof line, routes);)
        found = sscanf(line, "%15s %*s %*s %7s", through, flags) == 2 &&
                strcmp(through, name) == 0 && (strtoul(flags, NULL, 16) & RTF_GATEWAY);
    if (routes)
        fclose(routes);
    return found;
}

static enum reach reach_of(const struct ifaddrs *interface)
{
    static const char *const for_containers[] = {"docker", "virbr", "br-", "cni",
                                                 "podman", "lxc",   "lxd", "flannel"};
    const char *name = interface->ifa_name;
    const union gsh_address *address = (const void *)interface->ifa_addr;
    if (!address || !(interface->ifa_flags & IFF_UP))
        return UNUSABLE;
    int family = interface->ifa_addr->sa_family;
    if (family != AF_INET && (family != AF_INET6 || IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr)))
        return UNUSABLE;
    if (interface->ifa_flags & IFF_LOOPBACK)
        return LOOPBACK;
    if (!(interface->ifa_flags & IFF_RUNNING))
        return UNUSABLE;
    enum reach bridge = is_bridge_or_dummy(name) ? UNROUTED_BRIDGE : UNUSABLE;
    for (size_t i = 0; i < GSH_COUNT_OF(for_containers); i++)
        if (strncmp(name, for_containers[i], strlen(for_containers[i])) == 0)
            bridge = CONTAINER_BRIDGE;
    if (bridge != UNUSABLE && !has_gateway(name))
        return bridge;
    return family == AF_INET ? IPV4 : IPV6;
}

/* How much a list in NCCL's syntax wants an interface; 0 if not at all. Earlier entries count for
 * more, and a whole name for more than its start. A ^ makes exclusions of all that follows. */
static int wish_for(const char *list, const char *name)
{
    int wish = 0, worth = INT_MAX;
    bool excluding = false, exact = false, only_exclusions = true;
    for (size_t length; list && *list; list += gsh_max(length, 1), worth -= 2) {
        excluding |= *list == '^';
        exact |= *list == '=';
        length = strcspn(list, ",;^= \t");
        if (length == 0)
            continue;
        char pattern[64];
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, list);
        bool whole = fnmatch(pattern, name, FNM_CASEFOLD) == 0;
        bool matches = whole || (!exact && strncasecmp(list, name, length) == 0);
        if (matches && excluding)
            return 0;
        if (matches && wish == 0)
            wish = worth - !whole;
        only_exclusions &= excluding;
    }
    return only_exclusions ? 1 : wish;
}

int gsh_interfaces_choose(const char *call, struct gsh_id *id)
{
    const char *list = gsh_settings.id_interface;
    if (list && strcasecmp(list, "lo") == 0)
        return 0; /* even where it is down */
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return gsh_error(GSHMEM_ERR_START, call, "cannot list the network interfaces: %s",
                         strerror(errno));
    const struct ifaddrs *best = NULL;
    enum reach best_reach = UNUSABLE;
    int best_wish = 1;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        enum reach reach = reach_of(each);
        int wish = wish_for(list, each->ifa_name);
        if (reach != UNUSABLE && (wish > best_wish || (wish == best_wish && reach > best_reach))) {
            best = each;
            best_reach = reach;
            best_wish = wish;
        }
    }
    if (best && best_reach != LOOPBACK) {
        memcpy(&id->address, best->ifa_addr,
               best->ifa_addr->sa_family == AF_INET ? sizeof id->address.v4
                                                    : sizeof id->address.v6);
        snprintf(id->interface, sizeof id->interface, "%s", best->ifa_name);
        gsh_error_debug("the id's server listens on %s", id->interface);
    }
    freeifaddrs(all);
    if (list && best_reach == UNUSABLE)
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "GSHMEM_ID_INTERFACE=\"%.100s\" allows no interface that is up and has an "
                         "address; `ip address` lists them",
                         list);
    return 0;
}

/* UCX calls /sys/class/infiniband/mlx5_0/ports/1 "mlx5_0:1". */
static void list_rdma_ports(FILE *list)
{
    glob_t ports = {0};
    glob("/sys/class/infiniband/*/ports/*", 0, NULL, &ports);
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        const char *device = ports.gl_pathv[i] + strlen("/sys/class/infiniband/");
        fprintf(list, ",%.*s:%s", (int)strcspn(device, "/"), device, strrchr(device, '/') + 1);
    }
    globfree(&ports);
}

char *gsh_interfaces_without_bridges(void)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return NULL;
    /* Where there are only bridges, the best of them stay. */
    enum reach least = UNUSABLE;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        least = gsh_max(least, gsh_min(reach_of(each), IPV6));
    char *text = NULL;
    size_t length;
    bool leaves_out = false;
    FILE *list = open_memstream(&text, &length);
    if (list) {
        fputs("lo", list);
        for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
            enum reach reach = reach_of(each);
            leaves_out |= reach > LOOPBACK && reach < least;
            if (reach > LOOPBACK && reach >= least)
                fprintf(list, ",%s", each->ifa_name);
        }
        list_rdma_ports(list);
        fclose(list);
    }
    freeifaddrs(all);
    if (leaves_out)
        return text;
    free(text);
    return NULL;
}

#include "bootstrap/id_address.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/wait.h"

enum preference { UNUSABLE, LOOPBACK, GUEST_BRIDGE, IPV6, IPV4 };

static enum preference preference_of(const struct ifaddrs *interface)
{
    /* These lead to containers and virtual machines, and have the same address on every host. */
    static const char *const bridges[] = {"docker", "virbr", "br-", "cni", "podman", "lxc"};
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
    for (size_t i = 0; i < GSH_COUNT_OF(bridges); i++)
        if (strncmp(interface->ifa_name, bridges[i], strlen(bridges[i])) == 0)
            return GUEST_BRIDGE;
    return family == AF_INET ? IPV4 : IPV6;
}

int gsh_id_choose_address(const char *call, union gsh_address *address)
{
    const char *wanted = gsh_settings.id_interface;
    if (wanted && strcasecmp(wanted, "lo") == 0)
        return 0;
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return gsh_error(GSHMEM_ERR_START, call, "cannot list the network interfaces: %s",
                         strerror(errno));
    enum preference best = UNUSABLE;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        enum preference preference = preference_of(each);
        if (preference <= best || (wanted && strcasecmp(wanted, each->ifa_name) != 0))
            continue;
        best = preference;
        if (preference > LOOPBACK)
            memcpy(address, each->ifa_addr,
                   each->ifa_addr->sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6);
    }
    freeifaddrs(all);
    if (wanted && best == UNUSABLE)
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "GSHMEM_ID_INTERFACE=\"%.100s\" is not an interface that is up and has an "
                         "address; `ip address` lists them",
                         wanted);
    return 0;
}

/* Returns 0 or an errno. */
static int await_connection(int fd, const struct sockaddr *address, socklen_t length,
                            uint64_t deadline)
{
    /* Repeating connect() gives the result of the attempt in progress. EAGAIN is a full backlog. */
    while (connect(fd, address, length) != 0 && errno != EISCONN) {
        if (errno == EAGAIN)
            gsh_wait_sleep(10 * GSH_MILLISECOND);
        else if (errno == EINPROGRESS || errno == EALREADY || errno == EINTR)
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 50);
        else
            return errno;
        if (gsh_wait_now() > deadline)
            return ETIMEDOUT;
    }
    return address->sa_family != AF_UNIX || gsh_wire_is_same_user(fd) ? 0 : EACCES;
}

static int connect_to(const struct sockaddr *address, socklen_t length, uint64_t deadline,
                      int *connection)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return errno;
    int error = await_connection(fd, address, length, deadline);
    if (error != 0) {
        close(fd);
        return error;
    }
    fcntl(fd, F_SETFL, 0);
    gsh_wire_tune(fd);
    *connection = fd;
    return 0;
}

int gsh_id_connect(const char *call, const struct gsh_id *id, uint64_t deadline, int *connection)
{
    struct sockaddr_un local;
    socklen_t length = gsh_id_local_address(id, &local);
    int error = connect_to((struct sockaddr *)&local, length, deadline, connection);
    char host[INET6_ADDRSTRLEN] = "", port[8] = "";
    bool has_port = id->address.any.sa_family != AF_UNSPEC;
    if (error == ECONNREFUSED && has_port) {
        error = connect_to(&id->address.any, sizeof id->address, deadline, connection);
        getnameinfo(&id->address.any, sizeof id->address, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    }
    if (error == 0)
        return 0;
    const char *advice = "set GSHMEM_ID_INTERFACE there to an interface that all PEs reach";
    if (error == EMFILE)
        advice = "raise ulimit -n";
    else if (error == EACCES && !*host)
        advice = "it is another user's";
    else if (error == ECONNREFUSED || error == ECONNRESET)
        advice = has_port ? GSH_ID_ADVICE : GSH_ID_ADVICE " on this machine (it has no port)";
    return gsh_error(error == ETIMEDOUT ? GSHMEM_ERR_TIMEOUT : GSHMEM_ERR_START, call,
                     "cannot reach the process that made the id%s%s%s%s: %s; %s",
                     *host ? " at " : "", host, *host ? " port " : "", port, strerror(error),
                     advice);
}

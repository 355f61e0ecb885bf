#include "bootstrap/id_connect.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"

#define CHOOSE_INTERFACE "set GSHMEM_ID_INTERFACE there to an interface that all PEs reach"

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
    bool has_port = id->address.any.sa_family != AF_UNSPEC;
    char where[128] = "";
    if (error == ECONNREFUSED && has_port) {
        error = connect_to(&id->address.any, sizeof id->address, deadline, connection);
        char host[INET6_ADDRSTRLEN] = "", port[8] = "";
        getnameinfo(&id->address.any, sizeof id->address, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
        snprintf(where, sizeof where, " at %s port %s, on its interface %.15s", host, port,
                 id->interface);
    }
    if (error == 0)
        return 0;
    const char *advice = CHOOSE_INTERFACE;
    if (error == EMFILE)
        advice = "raise ulimit -n";
    else if (error == EACCES && !*where)
        advice = "it is another user's";
    else if (error == ECONNREFUSED || error == ECONNRESET)
        /* An address that every node has, as a bridge's often is, leads back to this node. */
        advice = has_port ? GSH_ID_ADVICE "; if it is, " CHOOSE_INTERFACE
                          : GSH_ID_ADVICE " on this machine (it has no port)";
    return gsh_error(error == ETIMEDOUT ? GSHMEM_ERR_TIMEOUT : GSHMEM_ERR_START, call,
                     "cannot reach the process that made the id%s: %s; %s", where, strerror(error),
                     advice);
}

#include "heap/node_socket.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"
#include "bootstrap/id_wire.h"

enum { TICK_MILLISECONDS = 100, IDLE_CONNECTIONS = 64 };

struct request {
    uint64_t secret[2];
    int64_t pe;
};

struct server {
    const struct gsh_handover *handover;
    bool *served;
    int awaited;            /* the first receiver not yet served */
    struct pollfd *watched; /* the listener, then the connections that have sent no request yet */
    size_t watched_count, capacity;
};

static int require(const char *call, const char *what, int result)
{
    if (result < 0)
        gsh_error_fatal(call, "cannot %s: %s%s", what, strerror(errno),
                        errno == EMFILE || errno == ETOOMANYREFS ? "; raise ulimit -n" : "");
    return result;
}

struct gsh_contact gsh_socket_new_contact(const char *call, int pe)
{
    struct gsh_contact contact = {.pe = pe};
    require(call, "get random bytes", getentropy(&contact.name, sizeof contact.name));
    require(call, "get random bytes", getentropy(contact.secret, sizeof contact.secret));
    return contact;
}

socklen_t gsh_socket_address(const struct gsh_contact *contact, int type,
                             struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                          "gshmem-%016" PRIx64 "-%d", contact->name, type);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static int new_socket(const char *call, int type)
{
    return require(call, "open a socket", socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

int gsh_socket_bind(const char *call, const struct gsh_contact *contact, int type)
{
    struct sockaddr_un address;
    socklen_t length = gsh_socket_address(contact, type, &address);
    int fd = new_socket(call, type);
    require(call, "name a socket", bind(fd, (struct sockaddr *)&address, length));
    if (type == SOCK_SEQPACKET)
        require(call, "listen on a socket", listen(fd, SOMAXCONN));
    return fd;
}

struct fd_message {
    char byte;
    struct iovec part;
    struct msghdr header;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(GSH_SOCKET_MAX_FDS * sizeof(int))];
};

static struct cmsghdr *prepare(struct fd_message *message, size_t bytes)
{
    memset(message, 0, sizeof *message);
    message->part = (struct iovec){&message->byte, 1};
    message->header = (struct msghdr){.msg_iov = &message->part,
                                      .msg_iovlen = 1,
                                      .msg_control = message->control,
                                      .msg_controllen = CMSG_SPACE(bytes)};
    return (struct cmsghdr *)message->control;
}

static void send_fds(const struct gsh_handover *handover, int connection, int pe)
{
    struct fd_message message;
    size_t bytes = (size_t)handover->count * sizeof(int);
    struct cmsghdr *rights = prepare(&message, bytes);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), handover->sent, bytes);
    /* A user may have only ulimit -n descriptors in flight. Waiting for earlier receivers to take
     * theirs is safe for a PE that has none to take itself. */
    ssize_t sent;
    for (struct gsh_wait wait = {.spins = UINT32_MAX};
         (sent = TEMP_FAILURE_RETRY(sendmsg(connection, &message.header, MSG_NOSIGNAL))) < 0 &&
         errno == ETOOMANYREFS && handover->sender_count == 0;)
        if (gsh_wait_pause(&wait))
            gsh_wait_report(handover->call, "room to pass descriptors; raise ulimit -n");
    if (sent < 0 && errno == EPIPE)
        gsh_error_fatal(handover->call, "cannot share memory with PE %d: it has ended", pe);
    require(handover->call, "pass a descriptor", (int)sent);
}

static void receive_fds(const struct gsh_handover *handover, int connection, int sender)
{
    int pe = (int)handover->senders[sender].pe;
    struct pollfd watched = {.fd = connection, .events = POLLIN};
    for (struct gsh_wait wait = {.spins = UINT32_MAX}; poll(&watched, 1, TICK_MILLISECONDS) <= 0;)
        if (gsh_wait_pause(&wait))
            gsh_wait_report(handover->call, "PE %d to share its memory", pe);

    struct fd_message message;
    size_t bytes = (size_t)handover->count * sizeof(int);
    struct cmsghdr *rights = prepare(&message, bytes);
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(connection, &message.header, MSG_CMSG_CLOEXEC));
    if (received != 1 || rights->cmsg_len != CMSG_LEN(bytes))
        gsh_error_fatal(handover->call, "got no descriptor from PE %d: %s", pe,
                        received == 1 ? "too many open files; raise ulimit -n" : "it has ended");
    memcpy(handover->received + (size_t)sender * (size_t)handover->count, CMSG_DATA(rights), bytes);
}

static void mark_served(struct server *server, int receiver)
{
    server->served[receiver] = true;
    while (server->awaited < server->handover->receiver_count && server->served[server->awaited])
        server->awaited++;
}

static int find_receiver(const struct gsh_handover *handover, int64_t pe)
{
    for (int receiver = 0; receiver < handover->receiver_count; receiver++)
        if (handover->receivers[receiver] == pe)
            return receiver;
    return -1;
}

/* False if the connection has sent no request yet. */
static bool answer(struct server *server, int connection)
{
    const struct gsh_handover *handover = server->handover;
    struct request request;
    ssize_t got = recv(connection, &request, sizeof request, MSG_TRUNC);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    bool known =
        got == sizeof request && gsh_wire_same_secret(request.secret, handover->me->secret);
    int receiver = known ? find_receiver(handover, request.pe) : -1;
    if (receiver >= 0) {
        send_fds(handover, connection, handover->receivers[receiver]);
        mark_served(server, receiver);
    }
    return true;
}

static void drop(struct server *server, size_t index)
{
    close(server->watched[index].fd);
    server->watched_count--;
    memmove(&server->watched[index], &server->watched[index + 1],
            (server->watched_count - index) * sizeof *server->watched);
}

static void accept_one(struct server *server)
{
    int connection = accept4(server->handover->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED))
        return;
    require(server->handover->call, "accept a connection", connection);
    if (!gsh_wire_is_same_user(connection) || answer(server, connection)) {
        close(connection);
        return;
    }
    if (server->watched_count == server->capacity)
        drop(server, 1);
    server->watched[server->watched_count++] = (struct pollfd){connection, POLLIN, 0};
}

/* Never blocks on one connection, so another process's idle connection delays nobody. */
static void serve(struct server *server, int milliseconds)
{
    if (poll(server->watched, server->watched_count, milliseconds) <= 0)
        return;
    for (size_t i = server->watched_count - 1; i > 0; i--)
        if (server->watched[i].revents && answer(server, server->watched[i].fd))
            drop(server, i);
    if (server->watched[0].revents)
        accept_one(server);
}

static int send_request(struct server *server, const struct gsh_contact *sender)
{
    const struct gsh_handover *handover = server->handover;
    struct sockaddr_un address;
    socklen_t length = gsh_socket_address(sender, SOCK_SEQPACKET, &address);
    int connection = new_socket(handover->call, SOCK_SEQPACKET), result;
    /* Its backlog is full, perhaps because it waits for room in ours. */
    for (struct gsh_wait wait = {.spins = UINT32_MAX};
         (result = connect(connection, (struct sockaddr *)&address, length)) < 0 && errno == EAGAIN;
         serve(server, 1))
        if (gsh_wait_pause(&wait))
            gsh_wait_report(handover->call, "PE %d to accept a connection", (int)sender->pe);
    struct request request = {{sender->secret[0], sender->secret[1]}, handover->me->pe};
    if (result < 0 || !gsh_wire_is_same_user(connection) ||
        TEMP_FAILURE_RETRY(send(connection, &request, sizeof request, MSG_NOSIGNAL)) < 0)
        gsh_error_fatal(handover->call,
                        "cannot reach PE %d on this node: it has ended, or is another user's",
                        (int)sender->pe);
    return connection;
}

static void serve_all(struct server *server)
{
    const struct gsh_handover *handover = server->handover;
    struct gsh_wait wait = {.spins = UINT32_MAX};
    while (server->awaited < handover->receiver_count) {
        int awaited = server->awaited;
        uint64_t start = gsh_wait_now();
        /* Not pausing after each connection keeps a large node's start quick. */
        while (server->awaited < handover->receiver_count &&
               gsh_wait_now() - start < TICK_MILLISECONDS * GSH_MILLISECOND)
            serve(server, TICK_MILLISECONDS);
        if (server->awaited == awaited && gsh_wait_pause(&wait))
            gsh_wait_report(handover->call, "PE %d to ask for shared memory",
                            handover->receivers[awaited]);
    }
}

/* Every PE connects to its senders, then serves its receivers, then reads its replies. That cannot
 * deadlock, since requests wait in the listener's backlog and replies in the socket. */
void gsh_socket_hand_over(const struct gsh_handover *handover)
{
    struct server server = {.handover = handover,
                            .served = gsh_xcalloc((size_t)handover->receiver_count, sizeof(bool)),
                            .watched_count = 1,
                            .capacity = (size_t)handover->receiver_count + IDLE_CONNECTIONS};
    server.watched = gsh_xcalloc(server.capacity, sizeof *server.watched);
    server.watched[0] =
        (struct pollfd){handover->receiver_count ? handover->listener : -1, POLLIN, 0};
    int myself = find_receiver(handover, handover->me->pe);
    if (myself >= 0)
        mark_served(&server, myself);

    int *connections = gsh_xcalloc((size_t)handover->sender_count, sizeof *connections);
    for (int i = 0; i < handover->sender_count; i++)
        connections[i] = handover->senders[i].pe == handover->me->pe
                             ? -1
                             : send_request(&server, &handover->senders[i]);
    serve_all(&server);
    while (server.watched_count > 1)
        drop(&server, server.watched_count - 1);
    for (int i = 0; i < handover->sender_count; i++) {
        if (connections[i] < 0)
            continue;
        receive_fds(handover, connections[i], i);
        close(connections[i]);
    }
    free(connections);
    free(server.watched);
    free(server.served);
}

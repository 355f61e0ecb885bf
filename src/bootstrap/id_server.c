#include "bootstrap/id_server.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/thread.h"
#include "base/wait.h"
#include "bootstrap/id_job.h"
#include "bootstrap/interfaces.h"

/* How long a connection may stay without presenting the secret. */
#define HELLO_TIMEOUT (30 * GSH_SECOND)

enum { TICK_MILLISECONDS = 50, EVENTS = 64, MOST_UNADMITTED = 64 };

struct socket {
    enum role { UNUSED, LISTENER, CONNECTION } role;
    int rank;
    uint64_t opened;
    size_t received; /* of the frame, then of its payload */
    struct gsh_frame frame;
    char *payload;
};

struct server {
    struct server *next;
    uint64_t name;
    int poller, slots;
    int unadmitted;         /* connections without a rank */
    struct socket *sockets; /* by descriptor */
    struct gsh_id_job job;
};

/* Guards the list, and every opening and closing of a server's descriptors, against fork. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct server *servers;

static void hold(void)
{
    pthread_mutex_lock(&lock);
}

static void resume(void)
{
    pthread_mutex_unlock(&lock);
}

/* A forked child's copies would keep the connections open, and hide this process's death. */
static void forget_in_child(void)
{
    for (struct server *server = servers; server; server = server->next) {
        for (; server->slots > 0; server->slots--)
            if (server->sockets[server->slots - 1].role != UNUSED)
                close(server->slots - 1);
        close(server->poller);
        server->poller = -1;
        server->name = 0;
    }
    resume();
}

static void watch_forks(void)
{
    pthread_atfork(hold, resume, forget_in_child);
}

/* Takes over a descriptor even if it fails. Needs the lock. */
static bool add(struct server *server, int fd, enum role role)
{
    if (fd >= server->slots)
        server->sockets = gsh_xrealloc(server->sockets, (size_t)(fd + 1) * sizeof(struct socket));
    while (fd >= server->slots)
        server->sockets[server->slots++] = (struct socket){.rank = GSH_NO_RANK};
    server->sockets[fd] = (struct socket){role, GSH_NO_RANK, .opened = gsh_wait_now()};
    server->unadmitted += role == CONNECTION;
    struct epoll_event event = {EPOLLIN, {.fd = fd}};
    return epoll_ctl(server->poller, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void drop(struct server *server, int fd)
{
    struct socket *socket = &server->sockets[fd];
    if (socket->rank != GSH_NO_RANK)
        gsh_id_job_lose(&server->job, socket->rank);
    else
        server->unadmitted -= socket->role == CONNECTION;
    free(socket->payload); /* NOLINT(clang-analyzer-unix.Malloc): the slot is cleared below */
    hold();
    /* Closing alone would leave it watched while a child that is about to exec has a copy. */
    epoll_ctl(server->poller, EPOLL_CTL_DEL, fd, NULL);
    close(fd);
    *socket = (struct socket){.rank = GSH_NO_RANK};
    resume();
}

static void drop_unranked(struct server *server, enum role role, uint64_t opened_before)
{
    for (int fd = 0; fd < server->slots; fd++) {
        const struct socket *socket = &server->sockets[fd];
        if (socket->role == role && socket->rank == GSH_NO_RANK && socket->opened < opened_before)
            drop(server, fd);
    }
}

static void stop_listening(struct server *server)
{
    drop_unranked(server, LISTENER, UINT64_MAX);
    drop_unranked(server, CONNECTION, UINT64_MAX);
}

/* Anyone can connect, so connections without a rank get few of the process's descriptors. */
static int unadmitted_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return (int)gsh_min(files.rlim_cur / 16 + 1, MOST_UNADMITTED);
}

/* A client sends its HELLO at once, so the oldest is the least likely to be one. If it is one all
 * the same, it connects again. */
static void drop_oldest_unadmitted(struct server *server)
{
    uint64_t oldest = UINT64_MAX - 1;
    for (const struct socket *each = server->sockets; each < server->sockets + server->slots;
         each++)
        if (each->role == CONNECTION && each->rank == GSH_NO_RANK)
            oldest = gsh_min(oldest, each->opened);
    drop_unranked(server, CONNECTION, oldest + 1);
}

static void accept_one(struct server *server, int listener)
{
    if (server->unadmitted >= unadmitted_limit())
        drop_oldest_unadmitted(server);
    struct sockaddr peer = {0};
    hold();
    int fd = accept4(listener, &peer, &(socklen_t){sizeof peer}, SOCK_CLOEXEC), error = errno;
    bool watched = fd >= 0 && add(server, fd, CONNECTION);
    resume();
    if (watched && (peer.sa_family != AF_UNIX || gsh_wire_is_same_user(fd))) {
        gsh_wire_tune(fd);
    } else if (fd >= 0) {
        drop(server, fd);
    } else if (error == EMFILE || error == ENFILE) {
        if (server->unadmitted == 0 && server->job.present > 0)
            gsh_id_job_refuse(&server->job, GSHMEM_ERR_START,
                              "the process that made the id has run out of descriptors after %d "
                              "PEs; raise its ulimit -n",
                              server->job.present);
        if (server->unadmitted == 0)
            gsh_wait_sleep(10 * GSH_MILLISECOND);
        drop_oldest_unadmitted(server);
    }
}

/* Never blocks, so that a slow connection delays no other. False if it is to be closed. */
static bool read_from(struct server *server, int fd)
{
    struct socket *from = &server->sockets[fd];
    char *buffer = from->payload ? from->payload : (char *)&from->frame;
    size_t wanted = from->payload ? from->frame.bytes : sizeof from->frame;
    ssize_t got = recv(fd, buffer + from->received, wanted - from->received, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    from->received += (size_t)got;
    if (from->received < wanted)
        return true;
    from->received = 0;
    bool was_admitted = from->rank != GSH_NO_RANK;
    if (!from->payload && from->frame.bytes > 0) {
        if (from->frame.bytes > (was_admitted ? GSH_FRAME_MAX_BYTES : sizeof(struct gsh_hello)))
            return false;
        from->payload = gsh_xmalloc(from->frame.bytes);
        return true;
    }
    bool keep = gsh_id_job_receive(&server->job, fd, &from->rank, from->frame, from->payload);
    from->payload = NULL;
    server->unadmitted -= !was_admitted && from->rank != GSH_NO_RANK;
    return keep;
}

static void handle_events(struct server *server)
{
    struct epoll_event events[EVENTS];
    bool timed = server->job.deadline || server->unadmitted > 0;
    int count = epoll_wait(server->poller, events, EVENTS, timed ? TICK_MILLISECONDS : -1);
    for (int i = 0; i < count && server->job.state != GSH_JOB_OVER; i++) {
        int fd = events[i].data.fd;
        if (server->sockets[fd].role == LISTENER)
            accept_one(server, fd);
        else if (server->sockets[fd].role == CONNECTION && !read_from(server, fd))
            drop(server, fd);
    }
}

/* This process's own PE is disconnected last, because it waits for that before it goes on. */
static void destroy(struct server *server)
{
    int own = -1;
    stop_listening(server);
    for (int fd = 0; fd < server->slots; fd++)
        if (server->sockets[fd].role != UNUSED &&
            server->sockets[fd].rank != server->job.server_rank)
            drop(server, fd);
        else if (server->sockets[fd].role != UNUSED)
            own = fd;
    hold();
    close(server->poller);
    close(own);
    struct server **link = &servers;
    while (*link != server)
        link = &(*link)->next;
    *link = server->next;
    resume();
    gsh_id_job_free(&server->job);
    free(own < 0 ? NULL : server->sockets[own].payload);
    free(server->sockets);
    free(server);
}

static void *serve(void *argument)
{
    struct server *server = argument;
    bool listening = true;
    for (uint64_t swept = gsh_wait_now(); server->job.state != GSH_JOB_OVER;) {
        handle_events(server);
        uint64_t now = gsh_wait_now();
        if (server->job.deadline && now > server->job.deadline)
            gsh_id_job_expire(&server->job);
        if (server->job.state == GSH_JOB_RUNNING && listening) {
            stop_listening(server);
            listening = false;
        } else if (now - swept > HELLO_TIMEOUT) {
            drop_unranked(server, CONNECTION, swept);
            swept = now;
        }
    }
    destroy(server);
    return NULL;
}

static bool listen_at(struct server *server, struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* The kernel cuts the backlog down to its own limit. */
    return fd >= 0 && add(server, fd, LISTENER) && bind(fd, address, length) == 0 &&
           listen(fd, INT32_MAX) == 0 && getsockname(fd, address, &length) == 0;
}

/* Leaves the cause of a failure in errno. */
static bool open_sockets(struct server *server, struct gsh_id *id)
{
    if (getentropy(id->secret, sizeof id->secret) != 0 ||
        getentropy(&id->name, sizeof id->name) != 0)
        return false;
    server->poller = epoll_create1(EPOLL_CLOEXEC);
    struct sockaddr_un local;
    socklen_t length = gsh_id_local_address(id, &local);
    return server->poller >= 0 && listen_at(server, (struct sockaddr *)&local, length) &&
           (id->address.any.sa_family == AF_UNSPEC ||
            listen_at(server, &id->address.any, sizeof id->address));
}

int gsh_id_server_start(const char *call, bool with_port, gshmem_unique_id_t *result)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct gsh_id id;
    memset(&id, 0, sizeof id);
    int status = with_port ? gsh_interfaces_choose(call, &id) : 0;
    if (status != 0)
        return status;

    struct server *server = gsh_xmalloc(sizeof *server);
    hold();
    *server = (struct server){servers, .poller = -1, .job.server_rank = GSH_NO_RANK};
    servers = server;
    int error = open_sockets(server, &id) ? 0 : errno;
    server->name = id.name;
    resume();
    if (error != 0) {
        destroy(server);
        return gsh_error(GSHMEM_ERR_START, call, "cannot listen for the job's PEs: %s%s",
                         strerror(error), error == EMFILE ? "; raise ulimit -n" : "");
    }
    memcpy(server->job.secret, id.secret, sizeof id.secret);
    pthread_detach(gsh_thread_start("gshmem-server", serve, server));
    id.checksum = gsh_id_checksum(&id);
    memcpy(result, &id, sizeof id);
    return 0;
}

bool gsh_id_server_is_here(const struct gsh_id *id)
{
    hold();
    const struct server *server = servers;
    while (server && server->name != id->name)
        server = server->next;
    resume();
    return server != NULL;
}

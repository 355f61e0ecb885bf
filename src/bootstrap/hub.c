#include "bootstrap/hub.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/thread.h"
#include "base/wait.h"
#include "bootstrap/hub_job.h"
#include "bootstrap/interface.h"

/* How long a connection may stay without saying who it is. */
#define STRANGER_TIMEOUT (30 * GSH_SECOND)

enum { LOCAL, NETWORK, LISTENERS, TICK_MILLISECONDS = 50, EVENTS = 64 };

struct connection {
    struct connection *next, **link;
    int fd, rank;
    uint64_t opened;
    size_t received; /* of the frame, then of its payload */
    struct gsh_frame frame;
    char *payload;
};

struct hub {
    struct hub *next;
    uint64_t name;
    bool has_thread;
    int poller, listeners[LISTENERS];
    struct connection *connections;
    struct gsh_hub_job job;
};

/* Guards the list, and every opening and closing of a hub's descriptors. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hub *hubs;

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void hold(void)
{
    pthread_mutex_lock(&lock);
}

static void resume(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child's copies would keep the connections open when this process dies. */
static void forget_in_child(void)
{
    for (struct hub *hub = hubs; hub; hub = hub->next) {
        hub->name = 0;
        hub->has_thread = true;
        close_fd(&hub->poller);
        for (int i = 0; i < LISTENERS; i++)
            close_fd(&hub->listeners[i]);
        for (struct connection *each = hub->connections; each; each = each->next)
            close_fd(&each->fd);
    }
    resume();
}

static void watch_forks(void)
{
    pthread_atfork(hold, resume, forget_in_child);
}

static bool watch(const struct hub *hub, int fd, void *tag)
{
    struct epoll_event event = {EPOLLIN, {.ptr = tag}};
    return epoll_ctl(hub->poller, EPOLL_CTL_ADD, fd, &event) == 0;
}

/* Closing alone would leave it watched while a child that is about to exec has a copy. */
static void unwatch(const struct hub *hub, int *fd)
{
    if (*fd >= 0)
        epoll_ctl(hub->poller, EPOLL_CTL_DEL, *fd, NULL);
    close_fd(fd);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it cannot see that `link` points into the list. */
static void drop(struct hub *hub, struct connection *connection)
{
    if (connection->rank != GSH_HUB_STRANGER)
        gsh_hub_job_lose(&hub->job, connection->rank);
    hold();
    unwatch(hub, &connection->fd);
    *connection->link = connection->next;
    if (connection->next)
        connection->next->link = connection->link;
    resume();
    free(connection->payload);
    free(connection);
}

/* Returns 0, or why it failed. */
static int take_connection(struct hub *hub, int listener)
{
    int fd = accept4(hub->listeners[listener], NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return errno;
    struct connection *connection = gsh_xmalloc(sizeof *connection);
    *connection = (struct connection){.next = hub->connections,
                                      .link = &hub->connections,
                                      .fd = fd,
                                      .rank = GSH_HUB_STRANGER,
                                      .opened = gsh_wait_now()};
    if ((listener == LOCAL && !gsh_star_is_same_user(fd)) || !watch(hub, fd, connection)) {
        close(fd);
        free(connection);
        return 0;
    }
    gsh_star_tune(fd);
    if (connection->next)
        connection->next->link = &connection->next;
    hub->connections = connection;
    return 0;
}

static bool has_strangers(const struct hub *hub)
{
    const struct connection *each = hub->connections;
    while (each && each->rank != GSH_HUB_STRANGER)
        each = each->next;
    return each != NULL;
}

static void accept_one(struct hub *hub, int listener)
{
    hold();
    int error = take_connection(hub, listener);
    resume();
    if (error != EMFILE && error != ENFILE)
        return;
    if (!has_strangers(hub) && hub->job.present > 0)
        gsh_hub_job_refuse(&hub->job, GSHMEM_ERR_START,
                           "the process that made the id has run out of descriptors after %d PEs; "
                           "raise its ulimit -n",
                           hub->job.present);
    gsh_wait_sleep(10 * GSH_MILLISECOND);
}

/* Never blocks, so that a slow or silent connection delays no other. False if it is to be closed.
 */
static bool read_from(struct hub *hub, struct connection *from)
{
    char *buffer = from->payload ? from->payload : (char *)&from->frame;
    size_t wanted = from->payload ? from->frame.bytes : sizeof from->frame;
    ssize_t got = recv(from->fd, buffer + from->received, wanted - from->received, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    from->received += (size_t)got;
    if (from->received < wanted)
        return true;
    from->received = 0;
    if (!from->payload && from->frame.bytes > 0) {
        bool stranger = from->rank == GSH_HUB_STRANGER;
        if (from->frame.bytes > (stranger ? sizeof(struct gsh_hello) : GSH_FRAME_MAX_BYTES))
            return false;
        from->payload = gsh_xmalloc(from->frame.bytes);
        return true;
    }
    void *payload = from->payload;
    from->payload = NULL;
    return gsh_hub_job_receive(&hub->job, from->fd, &from->rank, from->frame, payload);
}

static void drop_strangers(struct hub *hub, uint64_t opened_before)
{
    for (struct connection *each = hub->connections, *next; each; each = next) {
        next = each->next;
        if (each->rank == GSH_HUB_STRANGER && each->opened < opened_before)
            drop(hub, each);
    }
}

static void stop_listening(struct hub *hub)
{
    hold();
    for (int i = 0; i < LISTENERS; i++)
        unwatch(hub, &hub->listeners[i]);
    resume();
    drop_strangers(hub, UINT64_MAX);
}

static void handle_events(struct hub *hub)
{
    struct epoll_event events[EVENTS];
    bool timed = hub->job.deadline || (hub->job.state != GSH_HUB_RUNNING && hub->connections);
    int count = epoll_wait(hub->poller, events, EVENTS, timed ? TICK_MILLISECONDS : -1);
    for (int i = 0; i < count && hub->job.state != GSH_HUB_OVER; i++) {
        void *tag = events[i].data.ptr;
        if (tag == &hub->listeners[LOCAL] || tag == &hub->listeners[NETWORK])
            accept_one(hub, (int)((int *)tag - hub->listeners));
        else if (!read_from(hub, tag))
            drop(hub, tag);
    }
}

/* The host's connection closes last: it waits for that before it leaves. */
static void destroy(struct hub *hub)
{
    stop_listening(hub);
    for (struct connection *each = hub->connections, *next; each; each = next) {
        next = each->next;
        if (each->rank != hub->job.host)
            drop(hub, each);
    }
    hold();
    close_fd(&hub->poller);
    resume();
    if (hub->connections)
        drop(hub, hub->connections);
    hold();
    struct hub **link = &hubs;
    while (*link != hub)
        link = &(*link)->next;
    *link = hub->next;
    resume();
    gsh_hub_job_free(&hub->job);
    free(hub);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static void *serve(void *unused)
{
    (void)unused;
    hold();
    struct hub *hub = hubs;
    while (hub->has_thread)
        hub = hub->next;
    hub->has_thread = true;
    resume();

    for (uint64_t swept = gsh_wait_now(); hub->job.state != GSH_HUB_OVER;) {
        handle_events(hub);
        uint64_t now = gsh_wait_now();
        if (hub->job.deadline && now > hub->job.deadline)
            gsh_hub_job_expire(&hub->job);
        if (hub->job.state == GSH_HUB_RUNNING && hub->listeners[LOCAL] >= 0) {
            stop_listening(hub);
        } else if (now - swept > STRANGER_TIMEOUT) {
            drop_strangers(hub, swept);
            swept = now;
        }
    }
    destroy(hub);
    return NULL;
}

static bool listen_at(struct hub *hub, int listener, struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    hub->listeners[listener] = fd;
    /* The kernel cuts the backlog down to its own limit. */
    return fd >= 0 && bind(fd, address, length) == 0 && listen(fd, INT32_MAX) == 0 &&
           getsockname(fd, address, &length) == 0 && watch(hub, fd, &hub->listeners[listener]);
}

/* Leaves the cause of a failure in errno. */
static bool open_sockets(struct hub *hub, struct gsh_id *id)
{
    if (getentropy(id->secret, sizeof id->secret) != 0 ||
        getentropy(&id->name, sizeof id->name) != 0)
        return false;
    hub->poller = epoll_create1(EPOLL_CLOEXEC);
    struct sockaddr_un local;
    socklen_t length = gsh_id_local_address(id, &local);
    return hub->poller >= 0 && listen_at(hub, LOCAL, (struct sockaddr *)&local, length) &&
           (id->address.any.sa_family == AF_UNSPEC ||
            listen_at(hub, NETWORK, &id->address.any, sizeof id->address));
}

int gsh_hub_start(const char *call, bool on_network, gshmem_unique_id_t *result)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct gsh_id id;
    memset(&id, 0, sizeof id);
    int status = on_network ? gsh_interface_choose(call, &id.address) : 0;
    if (status != 0)
        return status;

    struct hub *hub = gsh_xmalloc(sizeof *hub);
    *hub = (struct hub){.poller = -1, .listeners = {-1, -1}, .job.host = GSH_HUB_STRANGER};
    hold();
    bool opened = open_sockets(hub, &id);
    int error = errno;
    hub->name = id.name;
    hub->has_thread = !opened;
    memcpy(hub->job.secret, id.secret, sizeof id.secret);
    hub->next = hubs;
    hubs = hub;
    resume();
    if (!opened) {
        destroy(hub);
        return gsh_error(GSHMEM_ERR_START, call, "cannot listen for the job's PEs: %s%s",
                         strerror(error), error == EMFILE ? "; raise ulimit -n" : "");
    }
    pthread_detach(gsh_thread_start("gshmem-hub", serve));
    id.checksum = gsh_id_checksum(&id);
    memcpy(result, &id, sizeof id);
    return 0;
}

bool gsh_hub_is_here(const struct gsh_id *id)
{
    hold();
    const struct hub *hub = hubs;
    while (hub && hub->name != id->name)
        hub = hub->next;
    resume();
    return hub != NULL;
}

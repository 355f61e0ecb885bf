#include "bootstrap/id_wire.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SILENT_SECONDS = 60, PROBE_SECONDS = 10 };

/* FNV-1a. */
uint64_t gsh_wire_hash(const void *data, size_t bytes)
{
    uint64_t value = 0xcbf29ce484222325;
    for (size_t i = 0; i < bytes; i++)
        value = (value ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
    return value;
}

uint64_t gsh_id_checksum(const struct gsh_id *id)
{
    size_t start = offsetof(struct gsh_id, name);
    return gsh_wire_hash((const char *)id + start, sizeof *id - start);
}

socklen_t gsh_id_local_address(const struct gsh_id *id, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                          "gshmem-%016" PRIx64 "-hub", id->name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

uint64_t gsh_wire_machine_id(void)
{
    struct {
        char boot[40], host[256];
    } names = {"", ""};
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        (void)!read(file, names.boot, sizeof names.boot);
        close(file);
    }
    gethostname(names.host, sizeof names.host);
    return gsh_wire_hash(&names, sizeof names);
}

uint64_t gsh_wire_network_id(void)
{
    struct stat namespace;
    return stat("/proc/self/ns/net", &namespace) == 0 ? namespace.st_ino : 0;
}

bool gsh_wire_is_same_user(int connection)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
           peer.uid == geteuid();
}

/* Errors are ignored: a Unix socket refuses the TCP options, and needs none. */
void gsh_wire_tune(int connection)
{
    static const struct {
        int level, name, value;
    } options[] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},
        {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, PROBE_SECONDS},
        {IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS},
        {IPPROTO_TCP, TCP_USER_TIMEOUT, SILENT_SECONDS * 1000},
    };
    for (size_t i = 0; i < GSH_COUNT_OF(options); i++)
        setsockopt(connection, options[i].level, options[i].name, &options[i].value, sizeof(int));
    struct timeval limit = {SILENT_SECONDS, 0};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

static bool send_all(int connection, const void *data, size_t bytes, int flags)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t sent = TEMP_FAILURE_RETRY(
            send(connection, (const char *)data + done, bytes - done, flags | MSG_NOSIGNAL));
        if (sent <= 0)
            return false;
        done += (size_t)sent;
    }
    return true;
}

bool gsh_wire_send(int connection, struct gsh_frame frame, const void *payload)
{
    return send_all(connection, &frame, sizeof frame, frame.bytes ? MSG_MORE : 0) &&
           send_all(connection, payload, frame.bytes, 0);
}

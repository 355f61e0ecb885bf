#include "heap/node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <gshmem/version.h>

#include "base/error.h"
#include "base/settings.h"
#include "bootstrap/id_wire.h"
#include "heap/node_socket.h"

/* How the PEs find their node, with one allgather and no all-to-all:
 *   1. Each publishes a business card: its socket, its network namespace and the sizes it can map.
 *   2. Each reads the cards of lower local PEs until one is of its node. That PE is the leader.
 *   3. The leader reads all the node's cards into a roster, and creates the node's file.
 *   4. The members fetch the file and the roster from the leader's socket. */

/* PE 0's card is followed by its job settings. */
struct card {
    char release[16];
    struct gsh_contact contact;
    uint64_t network_namespace;
    struct gsh_node_sizes sizes;
    uint64_t p2p;
};

/* Only the leader compiles it, since each card can cost a round trip to the PMIx daemon. */
static struct roster {
    struct gsh_node_sizes sizes;
    size_t count;
    struct gsh_contact contacts[];
} * roster;

struct gsh_node gsh_node;

static int listener = -1;

static int publish(const char *call, const struct card *card)
{
    char *settings = gsh_settings_describe_job();
    size_t extra = card->contact.pe == 0 ? strlen(settings) + 1 : 0;
    char *bytes = memcpy(gsh_xmalloc(sizeof *card + extra), card, sizeof *card);
    memcpy(bytes + sizeof *card, settings, extra);
    int round = gsh_bootstrap_allgather(call, bytes, sizeof *card + extra);
    free(bytes);
    free(settings);
    return round;
}

static struct card read_card(const char *call, int round, int pe)
{
    size_t bytes;
    struct card *found = gsh_bootstrap_lookup(round, pe, &bytes);
    if (bytes < sizeof *found + (pe == 0) ||
        strncmp(found->release, GSHMEM_RELEASE, sizeof found->release) != 0)
        gsh_error_fatal(call, "PE %d runs another release of gshmem than " GSHMEM_RELEASE, pe);
    struct card card = *found;
    card.contact.pe = pe;
    if (pe == 0) {
        ((char *)found)[bytes - 1] = '\0';
        gsh_error_require(gsh_settings_compare_job(call, (const char *)(found + 1), pe));
    }
    free(found);
    return card;
}

static bool share_a_node(const struct card *a, const struct card *b)
{
    return a->p2p && b->p2p && a->network_namespace == b->network_namespace;
}

static struct gsh_contact find_leader(const char *call, const struct gsh_job *job, int round,
                                      const struct card *mine)
{
    for (int i = 0; mine->p2p && i < job->local_rank; i++) {
        struct card card = read_card(call, round, job->local_pes[i]);
        if (share_a_node(mine, &card))
            return card.contact;
    }
    return mine->contact;
}

static void compile_roster(const char *call, const struct gsh_job *job, int round,
                           const struct card *mine)
{
    roster->sizes = mine->sizes;
    roster->contacts[roster->count++] = mine->contact;
    for (int i = job->local_rank + 1; mine->p2p && i < job->local_count; i++) {
        struct card card = read_card(call, round, job->local_pes[i]);
        if (!share_a_node(mine, &card))
            continue;
        roster->sizes.heap = gsh_min(roster->sizes.heap, card.sizes.heap);
        roster->sizes.control = gsh_min(roster->sizes.control, card.sizes.control);
        roster->contacts[roster->count++] = card.contact;
    }
}

static size_t roster_bytes(size_t count)
{
    return sizeof *roster + count * sizeof *roster->contacts;
}

static int write_roster(const char *call)
{
    size_t bytes = roster_bytes(roster->count);
    int fd = memfd_create("gshmem-roster", MFD_CLOEXEC);
    if (fd < 0 || write(fd, roster, bytes) != (ssize_t)bytes)
        gsh_error_fatal(call, "cannot create shared memory: %s%s", strerror(errno),
                        errno == EMFILE ? "; raise ulimit -n" : "");
    return fd;
}

static void read_roster(const char *call, const struct gsh_job *job, int fd)
{
    ssize_t got = pread(fd, roster, roster_bytes((size_t)job->local_count), 0);
    if (roster->count > (size_t)job->local_count || got != (ssize_t)roster_bytes(roster->count))
        gsh_error_fatal(call, "the PEs of this node disagree on who they are; check the launcher");
}

static void adopt_roster(int me)
{
    gsh_node.size = (int)roster->count;
    gsh_node.pes = gsh_xcalloc(roster->count, sizeof *gsh_node.pes);
    for (int rank = 0; rank < gsh_node.size; rank++) {
        gsh_node.pes[rank] = (int)roster->contacts[rank].pe;
        if (gsh_node.pes[rank] == me)
            gsh_node.rank = rank;
    }
}

struct gsh_node_sizes gsh_node_open(const char *call, const struct gsh_job *job,
                                    struct gsh_node_sizes offer, gsh_node_create *create, int *file)
{
    struct card mine = {.release = GSHMEM_RELEASE,
                        .contact = gsh_socket_new_contact(call, job->me),
                        .network_namespace = gsh_wire_network_id(),
                        .sizes = offer,
                        .p2p = gsh_settings.p2p};
    gsh_node = (struct gsh_node){.machine_pes = job->local_count};
    gsh_node.doorbell = gsh_socket_bind(call, &mine.contact, SOCK_DGRAM);
    listener = gsh_socket_bind(call, &mine.contact, SOCK_SEQPACKET);

    int round = job->n_pes > 1 ? publish(call, &mine) : 0;
    if (job->me != 0)
        read_card(call, round, 0); /* so that all run one release, with the same settings */
    struct gsh_contact leader = find_leader(call, job, round, &mine);
    roster = gsh_xcalloc(roster_bytes((size_t)job->local_count), 1);

    enum { HEAPS, ROSTER };
    int fds[ROSTER + 1];
    struct gsh_handover handover = {
        .call = call, .me = &mine.contact, .count = ROSTER + 1, .listener = listener};
    if (leader.pe == job->me) {
        compile_roster(call, job, round, &mine);
        adopt_roster(job->me);
        fds[HEAPS] = create(call, roster->sizes);
        fds[ROSTER] = write_roster(call);
        handover.sent = fds;
        handover.receivers = gsh_node.pes;
        handover.receiver_count = gsh_node.size;
        gsh_socket_hand_over(&handover);
    } else {
        handover.senders = &leader;
        handover.sender_count = 1;
        handover.received = fds;
        gsh_socket_hand_over(&handover);
        read_roster(call, job, fds[ROSTER]);
        adopt_roster(job->me);
    }
    close(fds[ROSTER]);
    *file = fds[HEAPS];
    return roster->sizes;
}

void gsh_node_close(void)
{
    close(listener);
    close(gsh_node.doorbell);
    free(gsh_node.pes);
    free(roster);
    gsh_node = (struct gsh_node){0};
}

/* The members below rank `senders` each send one descriptor to all others. */
static void send_to_all(const char *call, int senders, int sent, int *received)
{
    gsh_socket_hand_over(
        &(struct gsh_handover){.call = call,
                               .me = &roster->contacts[gsh_node.rank],
                               .count = 1,
                               .listener = listener,
                               .sent = &sent,
                               .receivers = gsh_node.pes,
                               .receiver_count = gsh_node.rank < senders ? gsh_node.size : 0,
                               .senders = roster->contacts,
                               .sender_count = senders,
                               .received = received});
}

void gsh_node_exchange_fds(const char *call, int sent, int *received)
{
    send_to_all(call, gsh_node.size, sent, received);
}

void gsh_node_broadcast_fd(const char *call, int *fd)
{
    send_to_all(call, 1, *fd, fd);
}

_Static_assert((int)GSH_NODE_MAX_FDS <= GSH_SOCKET_MAX_FDS, "they travel in one message");

void gsh_node_allgather_fds(const char *call, const int *ranks, int count, int sent, int *received)
{
    struct gsh_handover gather = {
        .call = call, .me = &roster->contacts[gsh_node.rank], .count = 1, .listener = listener};
    struct gsh_handover broadcast = gather;
    broadcast.count = count;
    struct gsh_contact senders[GSH_NODE_MAX_FDS];
    if (gsh_node.rank == 0) {
        for (int i = 0; i < count; i++)
            senders[i] = roster->contacts[ranks[i]];
        received[0] = sent; /* stays only if the leader is a sender */
        gather.senders = senders;
        gather.sender_count = count;
        gather.received = received;
        broadcast.sent = received;
        broadcast.receivers = gsh_node.pes;
        broadcast.receiver_count = gsh_node.size;
    } else {
        for (int i = 0; i < count; i++)
            gather.receiver_count += ranks[i] == gsh_node.rank;
        gather.sent = &sent;
        gather.receivers = gsh_node.pes;
        broadcast.senders = roster->contacts;
        broadcast.sender_count = 1;
        broadcast.received = received;
    }
    gsh_socket_hand_over(&gather);
    gsh_socket_hand_over(&broadcast);
    if (gsh_node.rank == 0 && ranks[0] == 0)
        received[0] = -1;
}

void gsh_node_wake(int pe)
{
    for (int rank = 0; rank < gsh_node.size; rank++) {
        if (gsh_node.pes[rank] != pe)
            continue;
        struct sockaddr_un address;
        socklen_t length = gsh_socket_address(&roster->contacts[rank], SOCK_DGRAM, &address);
        /* It fails when the PE has ended, or its queue is full, which wakes it anyway. */
        sendto(gsh_node.doorbell, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, length);
    }
}

void gsh_node_clear_doorbell(void)
{
    char byte;
    for (int i = 0; i < 64 && recv(gsh_node.doorbell, &byte, 1, 0) >= 0; i++)
        continue;
}

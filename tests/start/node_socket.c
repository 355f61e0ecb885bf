/* Who gets a node's descriptors. The module is compiled in, so that the test knows the secret. */
#include "children.h"

#include <sys/mman.h>

#include "heap/node_socket.h"

enum { NOBODY = 65534, ASKERS = 100 };

static struct gsh_contact sender;
static int listener, connected[2];

static void open_sender(void)
{
    sender = gsh_socket_new_contact("test", 0);
    listener = gsh_socket_bind("test", &sender, SOCK_SEQPACKET);
}

static void take_as_member(int pe)
{
    struct gsh_contact member = gsh_socket_new_contact("test", pe);
    int fd = -1;
    gsh_socket_hand_over(&(struct gsh_handover){.call = "test",
                                                .me = &member,
                                                .count = 1,
                                                .senders = &sender,
                                                .sender_count = 1,
                                                .received = &fd});
    char content = 0;
    CHECK_EQ(pread(fd, &content, 1, 0), 1);
    CHECK_EQ(content, 'x');
}

static void give_to_member(void)
{
    int fd = memfd_create("heap", 0);
    CHECK_EQ(write(fd, "x", 1), 1);
    pid_t member = spawn(take_as_member, 1);
    gsh_socket_hand_over(&(struct gsh_handover){.call = "test",
                                                .me = &sender,
                                                .count = 1,
                                                .listener = listener,
                                                .sent = &fd,
                                                .receivers = (int[]){0, 1},
                                                .receiver_count = 2});
    CHECK_EQ(status_of(member), 0);
    close(fd);
    close(listener);
}

static int send_request(uint64_t wrong_bits, uint64_t pe, size_t bytes)
{
    struct sockaddr_un address;
    socklen_t length = gsh_socket_address(&sender, SOCK_SEQPACKET, &address);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    CHECK(connection >= 0);
    CHECK_EQ(connect(connection, (struct sockaddr *)&address, length), 0);
    uint64_t request[4] = {sender.secret[0], sender.secret[1] ^ wrong_bits, pe};
    CHECK(bytes == 0 || write(connection, request, bytes) == (ssize_t)bytes);
    return connection;
}

/* Descriptors travel with a byte. */
static void check_gets_nothing(int connection)
{
    char byte;
    CHECK(read(connection, &byte, 1) <= 0);
    close(connection);
}

TEST(only_a_member_with_the_secret_is_served)
{
    int askers[ASKERS];
    open_sender();
    askers[0] = send_request(1, 1, 24);
    askers[1] = send_request(0, 2, 24);
    askers[2] = send_request(0, 1, 16);
    askers[3] = send_request(0, 1, 32);
    for (int i = 4; i < ASKERS; i++)
        askers[i] = send_request(0, 1, 0);
    give_to_member();
    for (int i = 0; i < ASKERS; i++)
        check_gets_nothing(askers[i]);
}

static void ask_as_another_user(int unused)
{
    (void)unused;
    bool changed = setuid(NOBODY) == 0;
    int connection = changed ? send_request(0, 1, 24) : -1;
    CHECK_EQ(write(connected[1], &changed, 1), 1);
    if (changed)
        check_gets_nothing(connection);
    _exit(0);
}

TEST(another_user_gets_nothing_for_the_secret)
{
    bool changed = false;
    open_sender();
    CHECK_EQ(pipe(connected), 0);
    pid_t stranger = spawn(ask_as_another_user, 0);
    CHECK_EQ(read(connected[0], &changed, 1), 1);
    if (!changed)
        SKIP("only root can become another user");
    give_to_member();
    CHECK_EQ(status_of(stranger), 0);
}

/* Jobs without a launcher, on one machine. CMakeLists.txt has the lines that mistakes must print.
 */
#include "children.h"

#include <fcntl.h>
#include <gshmem.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/un.h>

enum { SIZE = 3, KILLED = 128 + SIGKILL };

static gshmem_unique_id_t id, other_id;
static int size = SIZE, chosen;

static void make_id(void)
{
    CHECK_EQ(gshmem_get_unique_id(&id), 0);
}

/* `job` differs between jobs, so that data from another one would show. */
static void communicate(int rank, int job)
{
    static long global, sum;
    CHECK_EQ(gshmem_my_pe(), rank);
    CHECK_EQ(gshmem_n_pes(), size);
    long *heap = gshmem_malloc(sizeof *heap), before = (rank + size - 1) % size;
    gshmem_long_p(&global, 1000L * job + rank, (rank + 1) % size);
    gshmem_long_atomic_set(heap, job + rank, (rank + 1) % size);
    gshmem_barrier_all();
    CHECK_EQ(global, 1000L * job + before);
    CHECK_EQ(!gshmem_ptr(&global, (int)before), !gshmem_ptr(heap, (int)before));
    CHECK_EQ(gshmem_long_sum_reduce(GSHMEM_TEAM_WORLD, &sum, heap, 1), 0);
    CHECK_EQ(2 * sum, size * (2 * job + size - 1));
    gshmem_free(heap);
}

static void join(int rank)
{
    CHECK_EQ(gshmem_init_with_id(&id, rank, size), 0);
}

static void work(int rank)
{
    join(rank);
    communicate(rank, 1);
    gshmem_finalize();
}

static void work_without_finalize(int rank)
{
    join(rank);
    communicate(rank, 1);
}

static int is_initialized(void)
{
    int initialized = -1;
    gshmem_query_initialized(&initialized);
    return initialized;
}

TEST_OUTSIDE(an_id_starts_one_job_of_any_size)
{
    for (size = 1; size <= 21; size += size < SIZE ? 1 : 18) {
        make_id();
        run_children(size == 2 ? work_without_finalize : work, size, 0);
    }
    size = SIZE;
    CHECK_EQ(gshmem_init_with_id(&id, 0, size), GSHMEM_ERR_START);
}

static void work_in_one_of_two_jobs(int index)
{
    CHECK_EQ(gshmem_init_with_id(index % 2 ? &other_id : &id, index / 2, size), 0);
    for (int round = 0; round < 20; round++)
        communicate(index / 2, 2 * round + index % 2);
    gshmem_finalize();
}

TEST_OUTSIDE(two_jobs_never_meet)
{
    make_id();
    CHECK_EQ(gshmem_get_unique_id(&other_id), 0);
    run_children(work_in_one_of_two_jobs, 2 * size, 0);
}

/* An allgather between children, through memory that they share. */
static struct board {
    pthread_barrier_t barrier;
    char blocks[SIZE][256];
} * board;

static void open_board(void)
{
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(board != MAP_FAILED);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    CHECK_EQ(pthread_barrier_init(&board->barrier, &shared, SIZE), 0);
}

static int allgather(const void *mine, void *all, size_t bytes, void *rank)
{
    CHECK(bytes <= sizeof *board->blocks);
    memcpy(board->blocks[*(int *)rank], mine, bytes);
    pthread_barrier_wait(&board->barrier);
    for (size_t i = 0; i < SIZE; i++)
        memcpy((char *)all + i * bytes, board->blocks[i], bytes);
    pthread_barrier_wait(&board->barrier);
    return 0;
}

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void change_ranks_between_jobs(int index)
{
    CHECK(unsetenv("GSHMEM_ID_INTERFACE") == 0);
    for (int job = 0, descriptors = 0; job < 5; job++) {
        int rank = (index + job) % size;
        CHECK_EQ(gshmem_init_with_allgather(rank, size, allgather, &rank), 0);
        communicate(rank, job);
        if (!getenv("GSHMEM_P2P")) {
            CHECK(gshmem_ptr(&chosen, (rank + 1) % size) != NULL);
            CHECK_EQ(listening_ports(), 0);
        }
        gshmem_finalize();
        if (job > 1)
            CHECK_EQ(open_descriptors(), descriptors);
        descriptors = open_descriptors();
    }
}

TEST_OUTSIDE(a_callback_starts_job_after_job)
{
    open_board();
    run_children(change_ranks_between_jobs, size, 0);
}

/* Each process keeps its rank and the job's size, but gets another partner. */
static gshmem_unique_id_t pair_ids[2][2];

static void change_partners_between_jobs(int index)
{
    for (int round = 0, rank = index % 2; round < 2; round++) {
        int pair = (index / 2 + round * rank) % 2;
        CHECK_EQ(gshmem_init_with_id(&pair_ids[round][pair], rank, size), 0);
        communicate(rank, 2 * round + pair);
        gshmem_finalize();
    }
}

TEST_OUTSIDE(globals_reach_a_new_partner)
{
    size = 2;
    for (int i = 0; i < 4; i++)
        CHECK_EQ(gshmem_get_unique_id(&pair_ids[i / 2][i % 2]), 0);
    run_children(change_partners_between_jobs, 4, 0);
    size = SIZE;
}

static void exit_globally(int rank)
{
    join(rank);
    gshmem_barrier_all();
    if (rank == 1)
        gshmem_global_exit(chosen);
    pause();
}

TEST_OUTSIDE(global_exit_gives_all_the_status)
{
    for (chosen = 0; chosen <= 7; chosen += 7) {
        make_id();
        run_children(exit_globally, size, chosen);
    }
}

/* PE 0 makes the id, so that the server dies with it. */
static void die_if_chosen(int rank)
{
    CHECK_EQ(gshmem_init_with_allgather(rank, size, allgather, &rank), 0);
    /* A child, such as a data loader, outlives its parent here until the whole test is over. */
    pid_t test = getppid();
    if (fork() == 0) {
        while (kill(test, 0) == 0)
            usleep(20000);
        _exit(0);
    }
    gshmem_barrier_all();
    if (rank == chosen)
        (void)raise(SIGKILL);
    if (rank == 1)
        pause();
    gshmem_barrier_all();
}

TEST_OUTSIDE(survivors_end_themselves)
{
    open_board();
    for (chosen = 0; chosen < size; chosen += 2) {
        pid_t children[SIZE];
        for (int rank = 0; rank < SIZE; rank++)
            children[rank] = spawn(die_if_chosen, rank);
        for (int rank = 0; rank < SIZE; rank++)
            CHECK_EQ(status_of(children[rank]), rank == chosen ? KILLED : 1);
    }
}

/* The server's socket, by the name in the id. */
static int connect_to_server(void)
{
    uint64_t name;
    memcpy(&name, id.bytes + 24, sizeof name);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, 64, "gshmem-%016" PRIx64 "-hub", name);
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(connection >= 0);
    CHECK_EQ(connect(connection, (struct sockaddr *)&address, (socklen_t)length + 3), 0);
    return connection;
}

TEST_OUTSIDE(strangers_do_not_spoil_the_job)
{
    make_id();
    for (size_t byte = 0; byte < sizeof id; byte++) {
        CASE("byte %zu", byte);
        other_id = id;
        other_id.bytes[byte] ^= 1;
        CHECK_EQ(gshmem_init_with_id(&other_id, 0, size), GSHMEM_ERR_INVALID);
        CHECK(!is_initialized());
    }
    int silent = connect_to_server(), babbling = connect_to_server();
    char bytes[64];
    memset(bytes, 0xff, sizeof bytes);
    CHECK_EQ(send(babbling, bytes, sizeof bytes, MSG_NOSIGNAL), sizeof bytes);
    run_children(work, size, 0);
    CHECK(read(silent, bytes, 1) <= 0 && read(babbling, bytes, 1) <= 0);
    close(silent);
    close(babbling);
}

static int id_pipe[2];

static void serve_with_few_descriptors(int rank)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}) == 0);
    make_id();
    CHECK_EQ(write(id_pipe[1], &id, sizeof id), sizeof id);
    char go;
    CHECK_EQ(read(id_pipe[1], &go, 1), 1);
    CHECK(open_descriptors() < 64);
    work(rank);
}

static void work_from_rank_1(int index)
{
    work(index + 1);
}

TEST_OUTSIDE(idle_connections_leave_descriptors_for_the_job)
{
    enum { IDLE = 300 };
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, id_pipe) == 0);
    pid_t server = spawn(serve_with_few_descriptors, 0);
    CHECK_EQ(read(id_pipe[0], &id, sizeof id), sizeof id);
    int idle[IDLE];
    for (int i = 0; i < IDLE; i++)
        idle[i] = connect_to_server();
    /* The server has got that far once it has dropped this one. */
    char byte = 0;
    CHECK(read(idle[IDLE - 64], &byte, 1) <= 0);
    CHECK_EQ(write(id_pipe[0], &byte, 1), 1);
    run_children(work_from_rank_1, size - 1, 0);
    CHECK_EQ(status_of(server), 0);
    for (int i = 0; i < IDLE; i++)
        close(idle[i]);
}

static void give_rank_1_twice(int index)
{
    CHECK_EQ(gshmem_init_with_id(&id, index > 0, size), GSHMEM_ERR_INVALID);
}

static void give_other_sizes(int rank)
{
    CHECK_EQ(gshmem_init_with_id(&id, rank, size + rank % 2), GSHMEM_ERR_INVALID);
}

static void wait_in_vain(int rank)
{
    CHECK(setenv("GSHMEM_TIMEOUT", "0.3", 1) == 0);
    CHECK_EQ(gshmem_init_with_id(&id, rank, size), GSHMEM_ERR_TIMEOUT);
}

/* What one process is refused for, all are; and they can try again. */
static void (*mistake)(int index);

static void err_then_work(int rank)
{
    mistake(rank);
    id = other_id;
    work(rank);
}

TEST_OUTSIDE(ranks_that_do_not_add_up_are_refused)
{
    void (*const mistakes[])(int) = {give_rank_1_twice, give_other_sizes};
    for (int i = 0; i < 2; i++) {
        mistake = mistakes[i];
        make_id();
        CHECK_EQ(gshmem_get_unique_id(&other_id), 0);
        run_children(err_then_work, size, 0);
    }
    make_id();
    run_children(wait_in_vain, 1, 0);
}

static int failing_allgather(const void *mine, void *all, size_t bytes, void *argument)
{
    (void)mine, (void)all, (void)bytes;
    if (argument)
        pause();
    return 42;
}

static void gather_out_of_order(int index)
{
    CHECK_EQ(gshmem_init_with_allgather((index + 1) % size, size, allgather, &index),
             GSHMEM_ERR_INVALID);
}

static void gather_for_ever(int rank)
{
    CHECK(setenv("GSHMEM_TIMEOUT", "0.1", 1) == 0);
    gshmem_init_with_allgather(rank, size, failing_allgather, &rank);
}

TEST_OUTSIDE(bad_arguments_change_nothing)
{
    make_id();
    CHECK_EQ(gshmem_get_unique_id(NULL), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_init_with_id(NULL, 0, 1), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_init_with_id(&(gshmem_unique_id_t){{0}}, 0, 1), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_init_with_id(&id, 1, 1), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_init_with_id(&id, -1, 1), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_init_with_id(&id, 0, 0), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_init_with_id(&id, 0, INT32_MAX), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_init_with_allgather(0, 1, NULL, NULL), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_init_with_allgather(0, 1, failing_allgather, NULL), GSHMEM_ERR_START);
    CHECK(setenv("GSHMEM_ID_INTERFACE", "absent0", 1) == 0);
    CHECK_EQ(gshmem_get_unique_id(&other_id), GSHMEM_ERR_INVALID);
    CHECK(setenv("GSHMEM_ID_INTERFACE", "lo", 1) == 0);
    open_board();
    run_children(gather_out_of_order, size, 0);
    run_children(gather_for_ever, 1, 1);

    CHECK(!is_initialized());
    CHECK_EQ(gshmem_init_with_id(&id, 0, 1), 0);
    CHECK_EQ(gshmem_init_with_id(&id, 0, 1), GSHMEM_ERR_INVALID);
    gshmem_finalize();
    CHECK(!is_initialized());
}

/* Under a launcher. */
TEST(a_job_on_one_node_opens_no_port)
{
    CHECK_EQ(listening_ports(), 0);
}

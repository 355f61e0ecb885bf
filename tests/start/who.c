/* who [MODE [ARGUMENTS]]: starts in some way, and prints which PE of how many it is. */
#include <gshmem.h>
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void require(int condition)
{
    if (!condition)
        exit(9);
}

static void say(const char *role)
{
    shmem_barrier_all();
    printf("%s %d of %d\n", role, shmem_my_pe(), shmem_n_pes());
    fflush(stdout);
}

static void await(pid_t child)
{
    int status;
    require(waitpid(child, &status, 0) == child && status == 0);
}

/* Rank 0 writes the id to standard output, and the others read it from standard input. */
static void join_by_id(int rank, int size)
{
    gshmem_unique_id_t id;
    if (rank == 0)
        require(gshmem_get_unique_id(&id) == 0 && (size == 1 || write(1, &id, sizeof id) > 0));
    else
        require(read(0, &id, sizeof id) == sizeof id);
    require(gshmem_init_with_id(&id, rank, size) == 0);
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    char *old_environment[1024] = {0};
    for (int i = 0; i < 1023 && environ[i]; i++)
        old_environment[i] = environ[i];

    if (strcmp(mode, "id") == 0)
        join_by_id(number(argv[2]), number(argv[3]));
    else
        shmem_init();
    if (strcmp(mode, "id") != 0 || number(argv[2]) == number(argv[3]) - 1)
        say(strcmp(mode, "child") == 0 ? "child" : "PE");
    else
        shmem_barrier_all();

    const char *command = getenv("TEST_COMMAND");
    if (command && strcmp(mode, "child") != 0 && shmem_my_pe() == 0)
        require(system(command) == 0); /* NOLINT(cert-env33-c): this is what is tested */
    if (strcmp(mode, "old_environment") == 0) {
        pid_t child = fork();
        if (child == 0)
            _exit(execle(argv[0], argv[0], "child", NULL, old_environment));
        await(child);
    }
    shmem_finalize();

    if (strcmp(mode, "fork_after_finalize") == 0) {
        pid_t child = fork();
        if (child != 0) {
            await(child);
            return 0;
        }
        shmem_init();
        say("child");
    } else if (strcmp(mode, "stop_launcher") == 0) {
        kill(number(argv[2]), SIGSTOP);
        shmem_init();
    }
    return 0;
}

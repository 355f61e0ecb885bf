/* The copy is taken before the fork, because the parent may write as soon as fork returns. */
#include "heap/globals_fork.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CHILD_WITHOUT_MEMORY = 127 };

static bool handlers_registered;

/* Held across a fork and across the move. It guards everything below. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    struct gsh_globals globals; /* No ranges while the globals are private. */
    int fd;
    off_t offset;
    struct stat identity;
} shared;

/* Per thread, because a static build has this file's other variables among the shared ones. */
static _Thread_local struct {
    char *copies[GSH_GLOBALS_MAX_RANGES];
    sigset_t program_mask;
} forking;

/* The program may have closed our descriptor, and opened something else under its number. */
static bool descriptor_is_ours(void)
{
    struct stat file;
    return fstat(shared.fd, &file) == 0 && file.st_dev == shared.identity.st_dev &&
           file.st_ino == shared.identity.st_ino;
}

/* Skips the holes, since reading one through a mapping would allocate it. */
static bool copy_from_file(char *copy, off_t start, off_t end)
{
    for (off_t at = start; at < end;) {
        at = lseek(shared.fd, at, SEEK_DATA);
        if (at < 0 || at >= end)
            return at >= end || errno == ENXIO;
        off_t hole = lseek(shared.fd, at, SEEK_HOLE);
        if (hole < 0)
            return false;
        for (hole = hole < end ? hole : end; at < hole;) {
            const ssize_t got = pread(shared.fd, copy + (at - start), (size_t)(hole - at), at);
            if (got <= 0)
                return false;
            at += got;
        }
    }
    return true;
}

GSH_GLOBALS_UNCHECKED static void copy_from_memory(char *copy,
                                                   const struct gsh_globals_range *range)
{
    const gsh_globals_word *words = (const gsh_globals_word *)range->base;
    for (size_t i = 0; i < range->bytes / sizeof *words; i++)
        if (words[i] != 0)
            ((gsh_globals_word *)copy)[i] = words[i];
}

static void before_fork(void)
{
    /* A signal handler must not run in the child while it still has the parent's globals. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &forking.program_mask);
    pthread_mutex_lock(&lock);

    const int program_errno = errno;
    off_t offset = shared.offset;
    for (int i = 0; i < shared.globals.count; i++) {
        const struct gsh_globals_range *range = &shared.globals.ranges[i];
        const off_t end = offset + (off_t)range->bytes;
        char *copy = mmap(NULL, range->bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (copy != MAP_FAILED && !(descriptor_is_ours() && copy_from_file(copy, offset, end)))
            copy_from_memory(copy, range);
        forking.copies[i] = copy;
        offset = end;
    }
    errno = program_errno;
}

static void finish_fork(void)
{
    pthread_mutex_unlock(&lock);
    pthread_sigmask(SIG_SETMASK, &forking.program_mask, NULL);
}

static void in_parent(void)
{
    for (int i = 0; i < shared.globals.count; i++)
        if (forking.copies[i] != MAP_FAILED)
            munmap(forking.copies[i], shared.globals.ranges[i].bytes);
    finish_fork();
}

static void in_child(void)
{
    for (int i = 0; i < shared.globals.count; i++) {
        const struct gsh_globals_range *range = &shared.globals.ranges[i];
        if (forking.copies[i] != MAP_FAILED &&
            syscall(SYS_mremap, forking.copies[i], range->bytes, range->bytes,
                    MREMAP_MAYMOVE | MREMAP_FIXED, range->base) != -1)
            continue;
        static const char message[] = "gshmem: fork: no memory for the child's copy of the global "
                                      "variables; use posix_spawn or raise the limit\n";
        syscall(SYS_write, STDERR_FILENO, message, sizeof message - 1);
        _exit(CHILD_WITHOUT_MEMORY);
    }
    if (shared.globals.count > 0 && descriptor_is_ours())
        close(shared.fd);
    shared.globals.count = 0;
    finish_fork();
}

/* Registering before the program can makes ours the last handler before a fork and the first
 * after it, so the program's handlers see what they would see without us. */
__attribute__((constructor(101))) static void register_handlers(void)
{
    handlers_registered = pthread_atfork(before_fork, in_parent, in_child) == 0;
}

bool gsh_globals_fork_hold(const struct gsh_globals *globals, int fd, off_t offset)
{
    struct stat identity;
    if (!handlers_registered || fstat(fd, &identity) != 0)
        return false;
    const int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (own_fd < 0)
        return false;
    pthread_mutex_lock(&lock);
    shared.globals = *globals;
    shared.fd = own_fd;
    shared.offset = offset;
    shared.identity = identity;
    return true;
}

void gsh_globals_fork_resume(bool now_shared)
{
    if (!now_shared) {
        shared.globals.count = 0;
        close(shared.fd);
    }
    pthread_mutex_unlock(&lock);
}

/* Moves the globals onto a memfd, so that peers can map them:
 *   1. Write-protect them. A thread that writes now faults, and retries until step 4.
 *   2. Copy the pages in use to the file.
 *   3. Map the file at the same addresses.
 *   4. Allow writes again. None was lost, since none succeeded between the copy and the mapping.
 * This thread must not write to them either. Lazy binding would, and so would the wrappers of a
 * sanitizer linked into the executable, so the four steps call nothing but syscall. */
#include "heap/globals_share.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "heap/globals_fork.h"

enum { MAX_PIECES = 32, PAGEMAP_BATCH = 512, FAULT_RETRY_NS = 100000 };

/* Bits 63 and 62 of a pagemap entry: present, swapped out. */
static const uint64_t page_in_use = UINT64_C(3) << 62;

/* The part of a range that lies in one mapping. */
struct piece {
    char *base;
    size_t bytes;
    off_t offset;
    bool anonymous;
};

struct move {
    int fd;
    int pagemap; /* Negative if unreadable, as in a process that is not dumpable. */
    size_t page;
    int count;
    struct piece pieces[MAX_PIECES];
};

/* Takes one line of /proc/self/maps: "start-end permissions offset device inode path". */
static bool add_pieces(struct move *move, const struct gsh_globals *globals, off_t offset,
                       char *line)
{
    const uintptr_t start = strtoull(line, &line, 16);
    const uintptr_t end = strtoull(line + 1, &line, 16);
    for (int i = 0; i < globals->count; offset += (off_t)globals->ranges[i++].bytes) {
        const struct gsh_globals_range *range = &globals->ranges[i];
        const uintptr_t base = (uintptr_t)range->base;
        if (end <= base || start >= base + range->bytes)
            continue;
        /* The program has protected or shared these pages itself, which a move would undo. */
        if (strncmp(line, " rw-p ", strlen(" rw-p ")) != 0 || move->count == MAX_PIECES)
            return false;
        const size_t from = start > base ? start - base : 0;
        const size_t to = end - base < range->bytes ? end - base : range->bytes;
        move->pieces[move->count++] = (struct piece){
            range->base + from, to - from, offset + (off_t)from, strstr(line, " 00:00 0 ") != NULL};
    }
    return true;
}

static bool find_pieces(struct move *move, const struct gsh_globals *globals, off_t offset,
                        size_t total)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    char *line = NULL;
    size_t capacity = 0;
    bool movable = true;
    while (movable && getline(&line, &capacity, maps) > 0)
        movable = add_pieces(move, globals, offset, line);
    free(line);
    (void)fclose(maps);

    size_t found = 0;
    for (int i = 0; i < move->count; i++) {
        const struct piece *piece = &move->pieces[i];
        /* A coroutine may have its stack in a global array. */
        if ((uintptr_t)__builtin_frame_address(0) - (uintptr_t)piece->base < piece->bytes)
            return false;
        found += piece->bytes;
    }
    return movable && found == total;
}

GSH_GLOBALS_UNCHECKED static bool is_zero(const char *page, size_t bytes)
{
    const gsh_globals_word *words = (const gsh_globals_word *)page;
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        if (words[i] != 0)
            return false;
    return true;
}

static bool write_out(const struct move *move, const struct piece *piece, size_t from, size_t to)
{
    while (from < to) {
        const long written = syscall(SYS_pwrite64, move->fd, piece->base + from, to - from,
                                     piece->offset + (off_t)from);
        if (written <= 0)
            return false;
        from += (size_t)written;
    }
    return true;
}

/* Leaves a hole for every page of zeros, and does not even read those never touched. */
GSH_GLOBALS_UNCHECKED static bool copy_piece(const struct move *move, const struct piece *piece)
{
    uint64_t entries[PAGEMAP_BATCH];
    size_t known = 0, pending = 0;
    for (size_t at = 0; at < piece->bytes; at += move->page) {
        const size_t entry = at / move->page % PAGEMAP_BATCH;
        if (entry == 0 && piece->anonymous) {
            const uintptr_t page_number = (uintptr_t)(piece->base + at) / move->page;
            const long got = syscall(SYS_pread64, move->pagemap, entries, sizeof entries,
                                     page_number * sizeof *entries);
            known = got > 0 ? (size_t)got / sizeof *entries : 0;
        }
        const bool untouched = entry < known && !(entries[entry] & page_in_use);
        if (untouched || is_zero(piece->base + at, move->page)) {
            if (!write_out(move, piece, pending, at))
                return false;
            pending = at + move->page;
        }
    }
    return write_out(move, piece, pending, piece->bytes);
}

static bool protect(const struct move *move, int protection)
{
    bool done = true;
    for (int i = 0; i < move->count; i++)
        done &= syscall(SYS_mprotect, move->pieces[i].base, move->pieces[i].bytes, protection) == 0;
    return done;
}

static bool map_piece(const struct move *move, const struct piece *piece, int sharing)
{
    return syscall(SYS_mmap, piece->base, piece->bytes, PROT_READ, MAP_FIXED | sharing, move->fd,
                   piece->offset) != -1;
}

static bool map_pieces(const struct move *move)
{
    for (int i = 0; i < move->count; i++) {
        if (map_piece(move, &move->pieces[i], MAP_SHARED))
            continue;
        /* The file now holds the only copy of the pieces before this one. */
        while (i-- > 0)
            map_piece(move, &move->pieces[i], MAP_PRIVATE);
        return false;
    }
    return true;
}

static bool move_pieces(const struct move *move)
{
    bool moved = protect(move, PROT_READ);
    for (int i = 0; moved && i < move->count; i++)
        moved = copy_piece(move, &move->pieces[i]);
    moved = moved && map_pieces(move);
    protect(move, PROT_READ | PROT_WRITE);
    return moved;
}

enum {
    /* Far more processor time than delivering a signal or starting a thread takes. */
    SETTLE_CPU_NS = 2000000,
    SETTLE_POLL_NS = 200000,
    /* Gives up on a thread that gets no processor for some seconds. */
    SETTLE_POLLS = 10000,
    /* The C library blocks every signal for a moment, as when it starts a thread. */
    MASK_READINGS = 3,
};

struct thread_status {
    bool running;
    bool blocks_faults;
};

/* A thread that has ended is not running and blocks nothing. */
static struct thread_status read_status(pid_t thread)
{
    struct thread_status status = {false, false};
    char line[256];
    (void)snprintf(line, sizeof line, "/proc/self/task/%d/status", (int)thread);
    FILE *file = fopen(line, "re");
    if (!file)
        return status;
    static const char state[] = "State:\t", blocked[] = "SigBlk:\t";
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, state, strlen(state)) == 0) {
            const char letter = line[strlen(state)];
            if (letter == 'Z' || letter == 'X')
                break;
            status.running = letter == 'R' || letter == 'D';
        } else if (strncmp(line, blocked, strlen(blocked)) == 0) {
            status.blocks_faults = strtoull(line + strlen(blocked), NULL, 16) >> (SIGSEGV - 1) & 1;
        }
    }
    (void)fclose(file);
    return status;
}

static int64_t cpu_ns(pid_t thread)
{
    /* The kernel's name for a thread's clock; pthread_getcpuclockid would need a pthread_t. */
    const clockid_t clock = (clockid_t)(~(unsigned)thread << 3 | 6);
    struct timespec used = {0, 0};
    (void)clock_gettime(clock, &used);
    return (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
}

/* Waits until the thread has finished whatever short step it is in: it sleeps, or has run on. */
static bool settle(pid_t thread)
{
    const int64_t enough = cpu_ns(thread) + SETTLE_CPU_NS;
    for (int i = 0; i < SETTLE_POLLS && read_status(thread).running && cpu_ns(thread) < enough; i++)
        (void)nanosleep(&(struct timespec){0, SETTLE_POLL_NS}, NULL);
    return true;
}

/* The kernel kills the process if a thread faults with SIGSEGV blocked. */
static bool takes_faults(pid_t thread)
{
    for (int i = 0; i < MASK_READINGS; i++) {
        if (!read_status(thread).blocks_faults)
            return true;
        settle(thread);
    }
    return false;
}

static bool all_other_threads(bool (*holds)(pid_t thread))
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return false;
    const pid_t self = gettid();
    bool all = true;
    for (const struct dirent *entry; all && (entry = readdir(threads));) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        all = thread == 0 || thread == self || holds(thread);
    }
    (void)closedir(threads);
    return all;
}

/* A fault that is not ours also repeats, until the program's own handler is back to take it. */
static void retry_later(int signal)
{
    (void)signal;
    static const struct timespec pause = {0, FAULT_RETRY_NS};
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &pause, NULL);
}

static bool move_while_others_wait(const struct move *move)
{
    /* No SA_ONSTACK: an alternate signal stack is often a global array. */
    struct sigaction retry = {.sa_handler = retry_later}, program_action;
    sigset_t program_mask;
    sigfillset(&retry.sa_mask);
    if (sigaction(SIGSEGV, &retry, &program_action) != 0)
        return false;
    pthread_sigmask(SIG_SETMASK, &retry.sa_mask, &program_mask);

    const bool moved = move_pieces(move);

    all_other_threads(settle); /* one may still be on its way from a fault to our handler */
    sigaction(SIGSEGV, &program_action, NULL);
    pthread_sigmask(SIG_SETMASK, &program_mask, NULL);
    return moved;
}

/* Writing past RLIMIT_FSIZE raises SIGXFSZ, even inside the file. */
static bool file_reaches(int fd, off_t end)
{
    struct stat file;
    struct rlimit limit;
    return fstat(fd, &file) == 0 && file.st_size >= end && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           limit.rlim_cur >= (rlim_t)end;
}

bool gsh_globals_share(const struct gsh_globals *globals, int fd, off_t offset)
{
    size_t total = 0;
    for (int i = 0; i < globals->count; i++)
        total += globals->ranges[i].bytes;

    /* In a child of fork, the C library writes to its state before any handler can unshare it. */
    if (gsh_globals_include_libc())
        return false;
    struct move move = {.fd = fd, .page = (size_t)sysconf(_SC_PAGESIZE)};
    if (!file_reaches(fd, offset + (off_t)total) || !find_pieces(&move, globals, offset, total) ||
        !all_other_threads(takes_faults) || !gsh_globals_fork_hold(globals, fd, offset))
        return false;

    move.pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    const bool moved = move_while_others_wait(&move);
    if (move.pagemap >= 0)
        close(move.pagemap);
    gsh_globals_fork_resume(moved);
    return moved;
}

/* Nothing may write to the globals between copying a page and replacing it, and this code runs in
 * fork handlers. So it never allocates, and makes its system calls through syscall: a malloc or a
 * sanitizer that is linked into the executable keeps its state among the globals. */
#include "heap/globals_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "heap/huge_pages.h"
#include "heap/memory_limits.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

/* The part of a range of the globals that lies in one mapping. */
struct piece {
    char *base;
    size_t bytes;
    size_t from_start; /* of the first range */
    int protection;
    bool shared;
    ino_t inode; /* 0 for anonymous memory */
};

typedef bool visitor(const struct gsh_globals_file *file, struct piece piece, void *argument);

/* Reads a number, and steps over the character that ends it. */
static size_t scan(const char **text, size_t base)
{
    for (size_t number = 0;;) {
        const char digit = *(*text)++;
        if (digit >= '0' && digit <= '9')
            number = number * base + (size_t)(digit - '0');
        else if (digit >= 'a' && digit <= 'f')
            number = number * base + (size_t)(digit - 'a' + 10);
        else
            return number;
    }
}

/* A line of /proc/self/maps: "start-end rwxp offset major:minor inode path". */
static struct piece parse_mapping(const char *line)
{
    const uintptr_t start = scan(&line, 16), end = scan(&line, 16);
    struct piece mapping = {.base = (char *)start, /* NOLINT(performance-no-int-to-ptr) */
                            .bytes = end - start,
                            .protection = (line[0] == 'r' ? PROT_READ : 0) |
                                          (line[1] == 'w' ? PROT_WRITE : 0) |
                                          (line[2] == 'x' ? PROT_EXEC : 0),
                            .shared = line[3] == 's'};
    line += sizeof "rwxp";
    for (int skipped = 0; skipped < 3; skipped++)
        scan(&line, 16);
    mapping.inode = scan(&line, 10);
    return mapping;
}

static bool visit_mapping(const struct gsh_globals_file *file, struct piece mapping, visitor *visit,
                          void *argument)
{
    for (int i = 0; i < file->globals.count; i++) {
        const struct gsh_globals_range *range = &file->globals.ranges[i];
        const uintptr_t base = (uintptr_t)range->base;
        const uintptr_t start = gsh_max(base, (uintptr_t)mapping.base);
        const uintptr_t end = gsh_min(base + range->bytes, (uintptr_t)mapping.base + mapping.bytes);
        if (start >= end)
            continue;
        struct piece piece = mapping;
        piece.base = range->base + (start - base);
        piece.bytes = end - start;
        piece.from_start = start - (uintptr_t)file->globals.ranges[0].base;
        if (!visit(file, piece, argument))
            return false;
    }
    return true;
}

/* Stops with false as soon as a visit gives false. Without /proc, as after a chroot, it takes the
 * globals to be as the move left them. */
static bool each_piece(const struct gsh_globals_file *file, visitor *visit, void *argument)
{
    char *const first = file->globals.ranges[0].base;
    const long maps = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0) {
        struct piece all = {first, file->globals.span, 0, READ_WRITE, true, file->inode};
        return visit_mapping(file, all, visit, argument);
    }
    /* The kernel formats only what is asked for, and the executable is among the first lines. */
    char text[1024] = "", line[128] = "";
    bool good = true, past = false;
    size_t length = 0;
    for (long got; good && !past && (got = syscall(SYS_read, maps, text, sizeof text)) > 0;) {
        for (long i = 0; i < got && good && !past; i++) {
            if (length < sizeof line)
                line[length++] = text[i];
            if (text[i] != '\n')
                continue;
            const struct piece mapping = parse_mapping(line);
            past = (uintptr_t)mapping.base >= (uintptr_t)first + file->globals.span;
            good = visit_mapping(file, mapping, visit, argument);
            length = 0;
        }
    }
    syscall(SYS_close, maps);
    return good;
}

/* Onto the file. */

/* A move would undo a protection or a mapping that the program has made, and would lose what this
 * call writes to a stack that lies in a global array. The piece's bytes come off `*unlisted`. */
static bool is_movable(const struct gsh_globals_file *file, struct piece piece, void *unlisted)
{
    (void)file;
    *(size_t *)unlisted -= piece.bytes;
    return piece.protection == READ_WRITE && !piece.shared &&
           (uintptr_t)__builtin_frame_address(0) - (uintptr_t)piece.base >= piece.bytes;
}

GSH_GLOBALS_UNCHECKED static bool is_zero(const char *page, size_t bytes)
{
    const gsh_globals_word *words = (const gsh_globals_word *)page;
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        if (words[i] != 0)
            return false;
    return true;
}

static bool write_out(const struct gsh_globals_file *file, struct piece piece, size_t from,
                      size_t to)
{
    while (from < to) {
        const long written = syscall(SYS_pwrite64, file->fd, piece.base + from, to - from,
                                     file->offset + piece.from_start + from);
        if (written <= 0)
            return false;
        from += (size_t)written;
    }
    return true;
}

struct pagemap {
    int fd; /* negative if unreadable, as in a process that is not dumpable */
    size_t page;
};

/* Leaves a hole for every page of zeros, and does not even read those that were never touched. */
static bool write_piece(const struct gsh_globals_file *file, struct piece piece, void *argument)
{
    const struct pagemap *pagemap = argument;
    const uint64_t present_or_swapped = UINT64_C(3) << 62;
    uint64_t entries[512];
    size_t known = 0, pending = 0;
    for (size_t at = 0; at < piece.bytes; at += pagemap->page) {
        const size_t entry = at / pagemap->page % GSH_COUNT_OF(entries);
        if (entry == 0 && piece.inode == 0) {
            const uintptr_t page_number = (uintptr_t)(piece.base + at) / pagemap->page;
            const long got = syscall(SYS_pread64, pagemap->fd, entries, sizeof entries,
                                     page_number * sizeof *entries);
            known = got > 0 ? (size_t)got / sizeof *entries : 0;
        }
        const bool untouched = entry < known && !(entries[entry] & present_or_swapped);
        if (untouched || is_zero(piece.base + at, pagemap->page)) {
            if (!write_out(file, piece, pending, at))
                return false;
            pending = at + pagemap->page;
        }
    }
    return write_out(file, piece, pending, piece.bytes);
}

static bool map_piece(const struct gsh_globals_file *file, struct piece piece, void *unused)
{
    (void)unused;
    return syscall(SYS_mmap, piece.base, piece.bytes, READ_WRITE, MAP_SHARED | MAP_FIXED, file->fd,
                   file->offset + piece.from_start) != -1;
}

/* The descriptor avoids the standard ones, which the process may have been started without. */
static bool open_file(struct gsh_globals_file *file)
{
    const size_t bytes = file->offset + file->globals.span;
    const int fd =
        bytes <= gsh_memory_largest_file() ? memfd_create("gshmem-globals", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    struct stat status;
    const bool sized = ftruncate(fd, (off_t)bytes) == 0 && fstat(fd, &status) == 0;
    file->fd = sized ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    close(fd);
    if (file->fd < 0)
        return false;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return true;
}

const char *gsh_globals_file_create(struct gsh_globals_file *file,
                                    const struct gsh_globals *globals)
{
    struct gsh_globals_file made = {.globals = *globals};
    made.offset = (uintptr_t)made.globals.ranges[0].base % GSH_HUGE_PAGE;
    size_t unlisted = 0;
    for (int i = 0; i < globals->count; i++)
        unlisted += globals->ranges[i].bytes;
    if (!each_piece(&made, is_movable, &unlisted))
        return "the program has protected or shared some of them, or runs on a stack among them";
    if (unlisted > 0) /* under an emulator; what is not copied would become zeros */
        return "/proc/self/maps does not list all of them";
    if (!open_file(&made))
        return "ulimit -f or ulimit -n allows no file for them";

    struct pagemap pagemap = {open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC),
                              (size_t)getpagesize()};
    const bool written = each_piece(&made, write_piece, &pagemap);
    const struct piece all = {.base = made.globals.ranges[0].base, .bytes = made.globals.span};
    const bool mapped = written && visit_mapping(&made, all, map_piece, NULL);
    if (pagemap.fd >= 0)
        close(pagemap.fd);
    if (written)
        *file = made; /* even if only some ranges are mapped, a child needs its copy of those */
    else
        close(made.fd);
    return mapped ? NULL : "there was no memory to move them";
}

static bool is_on_file(const struct gsh_globals_file *file, struct piece piece, void *unused)
{
    (void)unused;
    return piece.shared && piece.inode == file->inode;
}

/* The program may have closed the descriptor, and opened something else under its number. */
static bool is_open(const struct gsh_globals_file *file)
{
    struct stat status;
    return fstat(file->fd, &status) == 0 && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

const char *gsh_globals_file_check(const struct gsh_globals_file *file)
{
    if (!is_open(file))
        return "the program has closed the descriptor of their file";
    return each_piece(file, is_on_file, NULL) ? NULL : "the program has mapped over some of them";
}

/* Back into private memory. */

/* Skips the holes, since reading one through a mapping would allocate it. */
static bool read_file(const struct gsh_globals_file *file, char *copy)
{
    for (off_t at = 0; (at = lseek(file->fd, at, SEEK_DATA)) >= 0;) {
        /* A huge page may begin before the globals. */
        const off_t hole = lseek(file->fd, at, SEEK_HOLE), start = (off_t)file->offset;
        if (hole < 0)
            return false;
        for (at = at < start ? start : at; at < hole;) {
            const long got = syscall(SYS_pread64, file->fd, copy + (at - start), hole - at, at);
            if (got <= 0)
                return false;
            at += got;
        }
    }
    return errno == ENXIO;
}

GSH_GLOBALS_UNCHECKED static bool read_piece(const struct gsh_globals_file *file,
                                             struct piece piece, void *copy)
{
    if (!is_on_file(file, piece, NULL) || !(piece.protection & PROT_READ))
        return true;
    const gsh_globals_word *words = (const gsh_globals_word *)piece.base;
    for (size_t i = 0; i < piece.bytes / sizeof *words; i++)
        if (words[i] != 0)
            ((gsh_globals_word *)copy)[piece.from_start / sizeof *words + i] = words[i];
    return true;
}

char *gsh_globals_file_copy(const struct gsh_globals_file *file)
{
    char *copy = mmap(NULL, file->globals.span, READ_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED)
        return NULL;
    if (!is_open(file) || !read_file(file, copy))
        each_piece(file, read_piece, copy);
    return copy;
}

/* Leaves what the program has mapped over the file, and keeps the protections that it has set. */
static bool replace_piece(const struct gsh_globals_file *file, struct piece piece, void *copy)
{
    return !is_on_file(file, piece, NULL) ||
           (syscall(SYS_mremap, (char *)copy + piece.from_start, piece.bytes, piece.bytes,
                    MREMAP_MAYMOVE | MREMAP_FIXED, piece.base) != -1 &&
            syscall(SYS_mprotect, piece.base, piece.bytes, piece.protection) == 0);
}

bool gsh_globals_file_replace(struct gsh_globals_file *file, char *copy)
{
    if (!each_piece(file, replace_piece, copy))
        return false;
    munmap(copy, file->globals.span); /* whatever is left of it */
    if (is_open(file))
        close(file->fd);
    file->globals.count = 0;
    return true;
}

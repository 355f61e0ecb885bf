/* Preloaded under qemu-user, it hides where the emulator differs from a kernel. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The emulator leaves the end of the executable's last page inaccessible, as no kernel would. */
static int open_last_page(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    const size_t page = (size_t)getpagesize();
    for (const ElfW(Phdr) *part = program->dlpi_phdr;
         part < program->dlpi_phdr + program->dlpi_phnum; part++) {
        size_t last = (program->dlpi_addr + part->p_vaddr + part->p_memsz - 1) / page * page;
        if (part->p_type == PT_LOAD && part->p_flags & PF_W)
            mprotect((void *)last, page, PROT_READ | PROT_WRITE); /* NOLINT(*-int-to-ptr) */
    }
    return 1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */

/* The emulator's own thread would make gshmem leave the globals unmapped. */
int stat(const char *path, struct stat *status)
{
    int result = fstatat(AT_FDCWD, path, status, 0);
    if (result == 0 && strcmp(path, "/proc/self/task") == 0)
        status->st_nlink--;
    return result;
}

/* The page map counts this machine's pages, which may be smaller than the emulated ones. */
int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    return openat(AT_FDCWD, strcmp(path, "/proc/self/pagemap") == 0 ? "" : path, flags, mode);
}

/* With larger pages the emulator's list of mappings leaves some out. So until the globals have been
 * copied, all memory is said to be private and writable. After that there is no list. */
static int open_plain_maps(void)
{
    dl_iterate_phdr(open_last_page, NULL);
    int maps = memfd_create("maps", MFD_CLOEXEC);
    dprintf(maps, "0-ffffffffffff rw-p 0 0:0 1\n");
    lseek(maps, 0, SEEK_SET);
    return maps;
}

long syscall(long number, ...)
{
    void *words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, void *);
    va_end(arguments);
    static bool has_copied;
    has_copied |= number == SYS_pwrite64;
    if (number == SYS_openat && getpagesize() > 4096 && strcmp(words[1], "/proc/self/maps") == 0)
        return has_copied ? -1 : open_plain_maps();
    long (*real)(long, ...);
    *(void **)&real = dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

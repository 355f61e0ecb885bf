#include "heap/globals_move.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/settings.h"
#include "heap/executable.h"
#include "heap/memory_limits.h"

enum { CHILD_WITHOUT_MEMORY = 127 };

static struct gsh_globals globals;
static struct gsh_globals_file file;
static const char *why_not_moved;
static atomic_bool in_job;

/* Per thread, since several may fork at once. */
static _Thread_local struct {
    char *copy;
    uint64_t program_mask;
} forking;

/* Returns the old mask. The kernel's is one word, where a sigset_t would take scarce static TLS. */
static uint64_t set_signal_mask(uint64_t mask)
{
    uint64_t old = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
    return old;
}

/* Other libraries' constructors and fork handlers may have run before ours. This takes no lock and
 * does not allocate, since in a child of fork a thread that is gone may hold the lock. */
static const char *move_if_alone(void)
{
    struct stat threads; /* the folder has two links, and one for each thread */
    if (stat("/proc/self/task", &threads) != 0)
        return "/proc is not mounted";
    if (threads.st_nlink != 2 + 1)
        return "a library started a thread before gshmem was loaded; link gshmem after it";
    return gsh_globals_file_create(&file, &globals);
}

/* The copy is taken before the fork, because the parent may write as soon as fork returns. Signals
 * stay blocked, so that no handler runs in the child while it has the parent's globals. */
static void before_fork(void)
{
    const int program_errno = errno;
    forking.program_mask = set_signal_mask(UINT64_MAX);
    forking.copy = file.globals.count > 0 ? gsh_globals_file_copy(&file) : NULL;
    errno = program_errno;
}

static void in_parent(void)
{
    if (forking.copy)
        munmap(forking.copy, file.globals.span);
    set_signal_mask(forking.program_mask);
}

static void in_child(void)
{
    if (file.globals.count > 0) {
        if (!forking.copy || !gsh_globals_file_replace(&file, forking.copy)) {
            static const char message[] = "gshmem: fork: no memory for the child's copy of the "
                                          "global variables; use posix_spawn or raise the limit\n";
            syscall(SYS_write, STDERR_FILENO, message, sizeof message - 1);
            _exit(CHILD_WITHOUT_MEMORY);
        }
        /* Only a child that was forked outside a job can become a PE. */
        why_not_moved = in_job ? "the process was forked from a PE" : move_if_alone();
    }
    set_signal_mask(forking.program_mask);
}

/* The move makes fork dearer, so a program that will have no peer on its node is spared it. */
static bool expects_peers(void)
{
    const char *local_pes = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    return (getenv("PMIX_RANK") && !(local_pes && strcmp(local_pes, "1") == 0)) ||
           gsh_executable_imports("_init_with_") || /* an id or an allgather, with any prefix */
           gsh_executable_imports("_init_attr");    /* the same in NVSHMEM's names */
}

/* dlopen adds a library to the program's scope, if at all, only after its constructors have run.
 * This is false with a static glibc too, whose state is among the globals and is written in a child
 * of fork before any handler runs. */
static bool is_loaded_with_the_program(void)
{
    const struct gsh_executable executable = gsh_executable_find();
    Dl_info ours, its;
    if (gsh_executable_header(&executable, PT_INTERP) && dladdr(&globals, &ours) &&
        dladdr(executable.headers, &its) && ours.dli_fbase == its.dli_fbase)
        return true; /* the static library */
    void *program = dlopen(NULL, RTLD_LAZY);
    const bool found = program && dlsym(program, "gshmemi_init_with_id");
    if (program)
        dlclose(program);
    (void)dlerror(); /* or the program's next call would report our failure */
    return found;
}

/* For constructors that ran before ours. The kernel counts the pins of RDMA and VFIO, but not
 * always those of io_uring. CUDA's are not counted either, but it starts threads. */
static bool may_have_pinned_pages(void)
{
    bool pinned =
        gsh_memory_process_status("VmPin:") > 0 || gsh_memory_process_status("VmLck:") > 0;
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return pinned;
    for (const struct dirent *entry; !pinned && (entry = readdir(descriptors));) {
        char target[32] = "";
        pinned = readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0 &&
                 strcmp(target, "anon_inode:[io_uring]") == 0;
    }
    closedir(descriptors);
    return pinned;
}

static const char *move_at_load(void)
{
    /* Registering before the program or its malloc can makes ours the last handler before a fork
     * and the first after it, so their handlers see what they would see without us. */
    if (pthread_atfork(before_fork, in_parent, in_child) != 0)
        return "there was no memory to move them";
    gsh_settings_read_early(&gsh_settings.map_globals);
    gsh_settings_read_early(&gsh_settings.p2p);
    if (gsh_settings.map_globals == GSH_MODE_OFF || !gsh_settings.p2p)
        return "GSHMEM_MAP_GLOBALS or GSHMEM_P2P was off when the program started";
    if (gsh_settings.map_globals == GSH_MODE_AUTO && !expects_peers())
        return "no peer was expected when the program started; set GSHMEM_MAP_GLOBALS=on";
    if (!is_loaded_with_the_program())
        return "gshmem was loaded by dlopen; link the executable with it";
    if (may_have_pinned_pages())
        return "a library may have pinned memory before gshmem was loaded; link gshmem after it";
    gsh_globals_find(&globals);
    const uint64_t program_mask = set_signal_mask(UINT64_MAX);
    const char *why = move_if_alone();
    set_signal_mask(program_mask);
    return why;
}

__attribute__((constructor)) static void on_load(void)
{
    const int program_errno = errno;
    why_not_moved = move_at_load();
    errno = program_errno;
}

const struct gsh_globals_file *gsh_globals_begin_job(const char **why_private)
{
    in_job = true;
    *why_private = why_not_moved ? why_not_moved : gsh_globals_file_check(&file);
    return *why_private ? NULL : &file;
}

void gsh_globals_end_job(void)
{
    in_job = false;
}

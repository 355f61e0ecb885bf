/* PEs that dump core, or start without standard descriptors. The test is their parent. */
#include "children.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <gshmem.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define MIB ((size_t)1 << 20)
#define LARGEST_CORE (256 * MIB)
enum { SIZE = 2 };

static gshmem_unique_id_t id;
static long global;
static struct {
    long *small, *last_of_large, *peers_heap, *peers_global;
} * addresses;

static void dump_core_on_pe_0(int rank)
{
    CHECK_EQ(gshmem_init_with_id(&id, rank, SIZE), 0);
    long *small = gshmem_malloc(sizeof *small), *large = gshmem_malloc(20 * MIB);
    gshmem_free(gshmem_malloc(2 * LARGEST_CORE));
    large += 20 * MIB / sizeof *large - 1;
    global = 41, *small = 42;
    gshmem_long_p(large, 43, 1 - rank);
    gshmem_barrier_all();
    if (rank == 1)
        pause();
    *addresses =
        (__typeof__(*addresses)){small, large, gshmem_ptr(small, 1), gshmem_ptr(&global, 1)};
    CHECK_EQ(setrlimit(RLIMIT_CORE, &(struct rlimit){LARGEST_CORE, LARGEST_CORE}), 0);
    abort();
}

/* As a debugger would read it; -1 if the file does not have it. */
static long read_core(int core, const long *address)
{
    Elf64_Ehdr file;
    Elf64_Phdr part;
    long value = -1;
    CHECK_EQ(pread(core, &file, sizeof file, 0), sizeof file);
    for (size_t i = 0; i < file.e_phnum; i++) {
        CHECK_EQ(pread(core, &part, sizeof part, file.e_phoff + i * sizeof part), sizeof part);
        const size_t offset = (uintptr_t)address - part.p_vaddr;
        if (part.p_type == PT_LOAD && offset < part.p_filesz)
            CHECK_EQ(pread(core, &value, sizeof value, part.p_offset + offset), sizeof value);
    }
    return value;
}

static bool cores_go_to_the_working_folder(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return false;
#endif
    char pattern[256] = "";
    struct rlimit limit;
    FILE *file = fopen("/proc/sys/kernel/core_pattern", "re");
    CHECK(file && fgets(pattern, sizeof pattern, file) && fclose(file) == 0);
    CHECK_EQ(getrlimit(RLIMIT_CORE, &limit), 0);
    return strncmp(pattern, "core", 4) == 0 && !strchr(pattern, '/') &&
           limit.rlim_max >= LARGEST_CORE;
}

static int open_and_unlink_core(void)
{
    DIR *folder = opendir(".");
    CHECK(folder != NULL);
    const struct dirent *entry;
    while ((entry = readdir(folder)) && entry->d_name[0] == '.')
        continue;
    CHECK(entry != NULL);
    const int core = open(entry->d_name, O_RDONLY);
    CHECK_EQ(unlink(entry->d_name) + closedir(folder), 0);
    return core;
}

TEST_OUTSIDE(a_core_file_has_this_pes_memory_alone)
{
    if (!cores_go_to_the_working_folder())
        SKIP("core files are off, or go elsewhere");
    char folder[] = "/tmp/gshmem-core-XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    addresses =
        mmap(NULL, sizeof *addresses, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK_EQ(gshmem_get_unique_id(&id), 0);
    const pid_t first = spawn(dump_core_on_pe_0, 0), second = spawn(dump_core_on_pe_0, 1);
    CHECK_EQ(status_of(first), 128 + SIGABRT);
    CHECK(status_of(second) != 0);
    const int core = open_and_unlink_core();
    CHECK_EQ(chdir("/") + rmdir(folder), 0);

    CHECK_EQ(read_core(core, &global), 41);
    CHECK_EQ(read_core(core, addresses->small), 42);
    CHECK_EQ(read_core(core, addresses->last_of_large), 43);
    CHECK_EQ(read_core(core, addresses->peers_heap), -1);
    CHECK_EQ(read_core(core, addresses->peers_global), -1);
    CHECK(lseek(core, 0, SEEK_END) < (off_t)LARGEST_CORE);
    CHECK_EQ(close(core), 0);
}

static void close_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
}

static void check_standard_descriptors_unusable(void)
{
    char byte = 'x';
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        CHECK(write(fd, &byte, 1) < 0 && errno == EBADF);
        CHECK(read(fd, &byte, 1) < 0 && errno == EBADF);
    }
}

static void run_pe(int rank)
{
    close_standard_descriptors();
    CHECK_EQ(gshmem_init_with_id(&id, rank, SIZE), 0);
    long *block = gshmem_malloc(MIB);
    gshmem_long_p(block, 42, 1 - rank);
    gshmem_long_p(&global, 41, 1 - rank);
    gshmem_barrier_all();
    check_standard_descriptors_unusable();
    CHECK(*block == 42 && global == 41);
    gshmem_finalize();
}

/* Its children's globals move while the descriptors are closed. */
static void start_job(int unused)
{
    (void)unused;
    close_standard_descriptors();
    const pid_t child = fork();
    if (child == 0) {
        check_standard_descriptors_unusable();
        _exit(0);
    }
    CHECK_EQ(status_of(child), 0);
    CHECK_EQ(gshmem_get_unique_id(&id), 0);
    check_standard_descriptors_unusable();
    run_children(run_pe, SIZE, 0);
}

TEST_OUTSIDE(closed_standard_descriptors_stay_unusable)
{
    run_children(start_job, 1, 0);
}

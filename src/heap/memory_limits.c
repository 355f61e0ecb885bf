#include "heap/memory_limits.h"

#include <ctype.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* The number after `label` at the start of a line, or `otherwise`. */
static size_t read_number(const char *folder, const char *name, const char *label, size_t otherwise)
{
    char line[PATH_MAX + 64];
    snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *file = fopen(line, "re");
    if (!file)
        return otherwise;
    size_t number = otherwise, label_length = strlen(label);
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, label, label_length) != 0)
            continue;
        const char *digits = line + label_length + strspn(line + label_length, " \t");
        if (isdigit((unsigned char)*digits))
            number = strtoull(digits, NULL, 10);
        break;
    }
    fclose(file);
    return number;
}

size_t gsh_memory_process_status(const char *label)
{
    return read_number("/proc/self", "status", label, 0);
}

size_t gsh_memory_total(void)
{
    struct sysinfo machine = {0};
    sysinfo(&machine);
    return (machine.totalram + machine.totalswap) * machine.mem_unit;
}

struct cgroup_files {
    const char *marker; /* before the path in /proc/self/cgroup */
    const char *mount, *limit, *usage, *active_cache, *inactive_cache;
};

/* The least room in a cgroup and its ancestors. Cached files count as room. */
static size_t cgroup_room(const struct cgroup_files *files, const char *path)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%.*s", files->mount, (int)strcspn(path, "\n"), path);
    size_t room = SIZE_MAX;
    for (; strlen(folder) >= strlen(files->mount); *strrchr(folder, '/') = '\0') {
        size_t limit = read_number(folder, files->limit, "", SIZE_MAX);
        if (limit == SIZE_MAX)
            continue;
        size_t usage = read_number(folder, files->usage, "", 0);
        usage -= gsh_min(usage, read_number(folder, "memory.stat", files->active_cache, 0));
        usage -= gsh_min(usage, read_number(folder, "memory.stat", files->inactive_cache, 0));
        room = gsh_min(room, limit - gsh_min(limit, usage));
    }
    return room;
}

size_t gsh_memory_available(void)
{
    static const struct cgroup_files versions[] = {
        {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "active_file ", "inactive_file "},
        {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
         "total_active_file ", "total_inactive_file "},
    };
    size_t kib = read_number("/proc", "meminfo", "MemAvailable:", gsh_memory_total() / GSH_KIB);
    size_t available = (kib + read_number("/proc", "meminfo", "SwapFree:", 0)) * GSH_KIB;

    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return available;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        for (size_t i = 0; i < GSH_COUNT_OF(versions); i++) {
            const char *marker = strstr(line, versions[i].marker);
            if (marker)
                available = gsh_min(available,
                                    cgroup_room(&versions[i], marker + strlen(versions[i].marker)));
        }
    }
    fclose(groups);
    return available;
}

size_t gsh_memory_lockable(void)
{
    struct __user_cap_header_struct asked = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {{0}};
    struct rlimit locking = {RLIM_INFINITY, 0};
    syscall(SYS_capget, &asked, held);
    if (!(held[0].effective & 1u << CAP_IPC_LOCK))
        getrlimit(RLIMIT_MEMLOCK, &locking);
    return locking.rlim_cur;
}

size_t gsh_memory_largest_file(void)
{
    struct rlimit file = {RLIM_INFINITY, 0};
    getrlimit(RLIMIT_FSIZE, &file);
    return file.rlim_cur;
}

size_t gsh_memory_mappable(void)
{
    struct rlimit space = {RLIM_INFINITY, 0};
    getrlimit(RLIMIT_AS, &space);
    size_t used =
        space.rlim_cur == RLIM_INFINITY ? 0 : gsh_memory_process_status("VmSize:") * GSH_KIB;
    return gsh_min((space.rlim_cur - gsh_min(space.rlim_cur, used)) / 2, gsh_memory_largest_file());
}

char *gsh_memory_reserve(size_t bytes, size_t anchor, size_t alignment)
{
    char *room = mmap(NULL, bytes + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t skipped = -((uintptr_t)room + anchor) & (alignment - 1);
    munmap(room, skipped);
    munmap(room + skipped + bytes, alignment - skipped);
    return room + skipped;
}

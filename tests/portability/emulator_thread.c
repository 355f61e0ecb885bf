/* Preloaded under qemu-user, which has a thread of its own in the process. That thread never
 * touches the program's memory, but gshmem would count it and leave the globals unmapped. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int stat(const char *path, struct stat *status)
{
    int result = fstatat(AT_FDCWD, path, status, 0);
    if (result == 0 && strcmp(path, "/proc/self/task") == 0)
        status->st_nlink--;
    return result;
}

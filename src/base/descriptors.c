#include "base/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

void gsh_descriptors_reserve_standard(void)
{
    int fd;
    do
        fd = open("/dev/null", O_PATH | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

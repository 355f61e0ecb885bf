/* Started without standard descriptors, so only its status can tell of a failure. */
#include "support.h"

#include <errno.h>

TEST(they_still_fail_as_closed_ones_do)
{
    char *block = shmem_calloc(2, MIB), byte = 'x';
    shmem_putmem(block, block + MIB, MIB, next);
    shmem_barrier_all();
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        CHECK(write(fd, &byte, 1) < 0 && errno == EBADF);
        CHECK(read(fd, &byte, 1) < 0 && errno == EBADF);
    }
    CHECK_EQ(block[0], 0);
}

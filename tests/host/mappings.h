/* What /proc says about this process's memory. */
#ifndef GSH_TESTS_HOST_MAPPINGS_H
#define GSH_TESTS_HOST_MAPPINGS_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The sum of a field of smaps, such as "Rss:", in bytes, over the mappings whose first line has
 * `name` and that overlap the range. */
static inline size_t smaps_sum(const char *field, const char *name, const void *base, size_t bytes)
{
    FILE *smaps = fopen("/proc/self/smaps", "re");
    if (!smaps)
        abort();
    size_t sum = 0;
    int counts = 0;
    for (char line[512], *rest; fgets(line, sizeof line, smaps);) {
        const uintptr_t start = strtoull(line, &rest, 16);
        if (*rest == '-')
            counts = strstr(line, name) && start < (uintptr_t)base + bytes &&
                     strtoull(rest + 1, NULL, 16) > (uintptr_t)base;
        else if (counts && strncmp(line, field, strlen(field)) == 0)
            sum += strtoull(line + strlen(field), NULL, 10) * 1024;
    }
    (void)fclose(smaps);
    return sum;
}

static inline size_t sum_over_gshmem_files(const char *field)
{
    return smaps_sum(field, "memfd:gshmem-", NULL, SIZE_MAX);
}

#endif

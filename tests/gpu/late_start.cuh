/* support.cuh, for programs that start with a plain shmem_init and attach the GPU later. */
#ifndef GSH_TESTS_GPU_LATE_START_CUH
#define GSH_TESTS_GPU_LATE_START_CUH

static void start();
#define HARNESS_INIT() start()
#include "support.cuh"

/* TEST_SETTING="PE NAME=value" applies to one PE, before it loads the driver. */
static void start()
{
    shmem_init();
    if (const char *setting = getenv("TEST_SETTING")) {
        char *rest;
        if (strtol(setting, &rest, 10) == shmem_my_pe())
            CHECK_EQ(putenv(rest + 1), 0);
    }
}

#endif

/* The GPU layer of a build without nvcc. */
#include "base/error.h"
#include "driver/gpu.h"

const struct gsh_gpu *gsh_gpu;

int gsh_gpu_count(const char *call, const char **why)
{
    (void)call;
    *why = "this gshmem was built without CUDA";
    return 0;
}

bool gsh_gpu_is_chosen(void)
{
    return false;
}

void gsh_gpu_choose(const char *call, int ordinal)
{
    gsh_error_fatal(call, "there is no GPU %d in a build without CUDA", ordinal);
}

void gsh_gpu_describe(int ordinal, struct gsh_gpu_info *info)
{
    (void)info;
    gsh_error_fatal(NULL, "there is no GPU %d in a build without CUDA", ordinal);
}

void gsh_gpu_attach(const char *call, int local_rank)
{
    (void)local_rank;
    gsh_error_fatal(call, "there is no GPU to attach in a build without CUDA");
}

void gsh_gpu_await(const char *call)
{
    (void)call;
}

// Device code from several places: two units linked with -rdc, and a library loaded late.
#include "check.h"

#include <dlfcn.h>

extern __device__ int linked_offset;
__device__ int linked_scale(int value);
__device__ void linked_pressure(volatile int *words);

// Every unit has one of this name.
static __constant__ int own = 1;
__managed__ int managed = 5;

__global__ void combine(int *out)
{
    *out = linked_scale(own) + linked_offset + managed++;
}

TEST(separately_compiled_units_call_each_other)
{
    int *out = on_device<int>();
    int two = 2;
    OK(cudaMemcpyToSymbol(own, &two, sizeof two));
    managed += 1;
    combine<<<1, 1>>>(out);
    CHECK_EQ(fetch(out), 2 * 100 + 30 + 6);
    CHECK_EQ(managed, 7);
}

static __global__ void calls_a_large_function(int *words)
{
    linked_pressure(words);
}

TEST(a_kernel_takes_the_registers_of_what_it_is_linked_to)
{
    cudaFuncAttributes large{}, small{};
    OK(cudaFuncGetAttributes(&large, calls_a_large_function));
    OK(cudaFuncGetAttributes(&small, combine));
    CHECK(large.numRegs > 100 && small.numRegs > 0 && small.numRegs <= 32);
    calls_a_large_function<<<1, 1024>>>(nullptr);
    CHECK_EQ(cudaGetLastError(), cudaErrorLaunchOutOfResources);
}

TEST(a_library_can_be_loaded_again_and_again)
{
    int *out = on_device<int>();
    for (int round = 0; round < 2; round++) {
        void *library = dlopen(PLUGIN, RTLD_NOW);
        CHECK(library);
        reinterpret_cast<void (*)(int *)>(dlsym(library, "run_plugin"))(out);
        CHECK_EQ(fetch(out), 77);
        OK(cudaMemset(out, 0, sizeof *out));
        OK(dlclose(library));
    }
}

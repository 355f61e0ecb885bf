// A kernel's registers limit its blocks, as on a GPU.
#include "check.h"
#include "register_pressure.h"

#include <cuda_occupancy.h>

#include <string>

// It wants more than the limit, so it takes exactly that many.
template <int Registers>
__global__ void __maxnreg__(Registers) takes(int *words, volatile int *started, volatile int *go)
{
    if (threadIdx.x == 0 && started) {
        started[blockIdx.x] = 1;
        while (!*go) {
        }
    }
    hold_at_once<Registers + 16>(words);
}

__global__ void __launch_bounds__(96) bounded() {}

static cudaFuncAttributes attributes_of(const void *kernel)
{
    cudaFuncAttributes attributes{};
    OK(cudaFuncGetAttributes(&attributes, kernel));
    return attributes;
}

template <int Registers>
static void check_limit(int most_threads)
{
    cudaFuncAttributes attributes = attributes_of(reinterpret_cast<void *>(takes<Registers>));
    CHECK_EQ(attributes.numRegs, Registers);
    CHECK_EQ(attributes.maxThreadsPerBlock, most_threads);
    int *words = on_device<int>(256);
    takes<Registers><<<1, most_threads>>>(words, nullptr, nullptr);
    finish();
    if (most_threads == 1024)
        return;
    takes<Registers><<<1, most_threads + 1>>>(words, nullptr, nullptr);
    CHECK_EQ(cudaGetLastError(), cudaErrorLaunchOutOfResources);
    finish(); // the error does not stick
}

TEST(registers_limit_the_size_of_a_block)
{
    check_limit<64>(1024);
    check_limit<66>(896);
    check_limit<112>(512);
}

TEST(a_refusal_says_why)
{
    expect_output("takes 66 registers, so a block can have at most 896 threads",
                  [] { takes<66><<<1, dim3(32, 32)>>>(nullptr, nullptr, nullptr); });
}

TEST(launch_bounds_limit_it_too)
{
    CHECK_EQ(attributes_of(reinterpret_cast<void *>(bounded)).maxThreadsPerBlock, 96);
    bounded<<<1, 96>>>();
    finish();
    bounded<<<1, 97>>>();
    CHECK_EQ(cudaGetLastError(), cudaErrorInvalidValue);
}

template <int Registers>
static void check_occupancy()
{
    cudaDeviceProp properties{};
    OK(cudaGetDeviceProperties(&properties, 0));
    cudaOccDeviceProp device(properties);
    cudaOccFuncAttributes kernel(attributes_of(reinterpret_cast<void *>(takes<Registers>)));
    cudaOccDeviceState state;
    for (int threads = 1; threads <= 1024; threads += 11) {
        cudaOccResult expected{};
        OK(cudaOccMaxActiveBlocksPerMultiprocessor(&expected, &device, &kernel, &state, threads,
                                                   0));
        int blocks = -1;
        OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, takes<Registers>, threads, 0));
        CHECK_EQ(blocks, std::min(expected.activeBlocksPerMultiprocessor,
                                  properties.maxBlocksPerMultiProcessor));
    }
}

TEST(occupancy_agrees_with_the_toolkits_calculator)
{
    check_occupancy<64>();
    check_occupancy<66>();
    check_occupancy<112>();
}

TEST(only_the_blocks_whose_registers_fit_are_resident)
{
    set("GPUSIM_SMS", "1");
    int *words = on_device<int>(256);
    volatile int *started = pinned<int>(4);
    volatile int *go = pinned<int>();
    takes<112><<<4, 256>>>(words, started, go);
    while (!started[0] || !started[1])
        usleep(1000);
    usleep(50000);
    CHECK(!started[2] && !started[3]);
    *go = 1;
    finish();
    CHECK(started[2] && started[3]);

    void *arguments[] = {&words, &started, &go};
    CHECK_EQ(cudaLaunchCooperativeKernel(takes<112>, 3, 256, arguments),
             cudaErrorCooperativeLaunchTooLarge);
}

// As NVRTC gives it, without machine code.
static CUresult load_ptx(CUfunction &kernel, const std::string &more = "")
{
    std::string text = ".version 8.0\n.target sm_90\n.address_size 64\n"
                       ".visible .entry large(.param .u64 p) .maxnreg 80 {\n"
                       ".reg .u64 %p; .reg .u32 %r<100>; ld.param.u64 %p, [p];\n";
    for (int k = 0; k < 100; k++)
        text += "ld.volatile.u32 %r" + std::to_string(k) + ", [%p];\n";
    for (int k = 0; k < 100; k++)
        text += "st.volatile.u32 [%p], %r" + std::to_string(k) + ";\n";
    text += more + "}\n";
    OK(cudaSetDevice(0));
    CUmodule module = nullptr;
    CUresult result = cuModuleLoadData(&module, text.c_str());
    return result ? result : cuModuleGetFunction(&kernel, module, "large");
}

static void check_ptx(int registers, CUresult launch_of_1024)
{
    CUfunction kernel = nullptr;
    OK(load_ptx(kernel));
    int value = -1;
    OK(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel));
    CHECK_EQ(value, registers);
    int *word = on_device<int>();
    void *arguments[] = {&word};
    CHECK_EQ(cuLaunchKernel(kernel, 1, 1, 1, 1024, 1, 1, 0, nullptr, arguments, nullptr),
             launch_of_1024);
    finish();
}

TEST(ptx_alone_has_no_count_and_no_limit)
{
    set("GPUSIM_PTXAS", "");
    check_ptx(0, CUDA_SUCCESS);
}

TEST(ptxas_can_be_asked_for_the_count)
{
    set("GPUSIM_PTXAS", PTXAS);
    check_ptx(80, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    CUfunction kernel = nullptr;
    CHECK_EQ(load_ptx(kernel, "add.u32 %r0, %p, %r1;"), CUDA_ERROR_INVALID_PTX);
}

TEST(a_missing_ptxas_is_an_error)
{
    set("GPUSIM_PTXAS", "/nowhere/ptxas");
    expect_output("cannot run GPUSIM_PTXAS=/nowhere/ptxas", [] {
        CUfunction kernel = nullptr;
        CHECK_EQ(load_ptx(kernel), CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
    });
}

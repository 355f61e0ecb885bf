// Multicast objects and the multimem instructions.
#include "cost_report.h"
#include "shared_memory.h"

#include <cstdint>
#include <thread>

constexpr CUmemAllocationHandleType by_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
using Handle = CUmemGenericAllocationHandle;

static Handle new_object(unsigned devices, size_t size = chunk_size)
{
    Handle object = 0;
    CUmulticastObjectProp properties{devices, size, by_descriptor, 0};
    OK(cuMulticastCreate(&object, &properties));
    return object;
}

static Handle new_memory(int device)
{
    Handle memory = 0;
    CUmemAllocationProp properties = exportable_on(device);
    OK(cuMemCreate(&memory, chunk_size, &properties, 0));
    return memory;
}

// Binds zeroed memory of the current device, and returns its plain address.
static void *bind_new_memory(Handle object, int device)
{
    Handle memory = new_memory(device);
    OK(cuMulticastBindMem(object, 0, memory, 0, chunk_size, 0));
    void *plain = map_chunk(memory, device);
    OK(cudaMemset(plain, 0, chunk_size));
    finish();
    return plain;
}

// All four devices in this process. Kernels run on device 0.
template <typename T>
struct Team {
    T *copies[4];
    T *all;

    explicit Team(int binders = 4)
    {
        OK(cudaSetDevice(0));
        Handle object = new_object(4);
        for (int device = 0; device < 4; device++)
            OK(cuMulticastAddDevice(object, device));
        for (int device = binders; device-- > 0;) {
            OK(cudaSetDevice(device));
            copies[device] = static_cast<T *>(bind_new_memory(object, device));
        }
        all = static_cast<T *>(map_chunk(object, 0));
    }

    void hold(T first, T second, T third, T fourth, int count = 1)
    {
        const T values[] = {first, second, third, fourth};
        for (int device = 0; device < 4; device++)
            for (int at = 0; at < count; at++)
                OK(cudaMemcpy(copies[device] + at, &values[device], sizeof(T), cudaMemcpyDefault));
        finish();
    }
};

#define REDUCE(name, T, letter, form)                                                              \
    __global__ void name(const T *all, T *result)                                                  \
    {                                                                                              \
        asm volatile("multimem.ld_reduce.global." form " %0, [%1];"                                \
                     : "=" letter(result[threadIdx.x])                                             \
                     : "l"(all)                                                                    \
                     : "memory");                                                                  \
    }
REDUCE(add_u32, int, "r", "add.u32")
REDUCE(min_s32, int, "r", "min.s32")
REDUCE(min_u32, int, "r", "min.u32")
REDUCE(xor_b32, int, "r", "xor.b32")
REDUCE(max_s64, int64_t, "l", "max.s64")
REDUCE(add_f32, float, "f", "add.f32")
REDUCE(add_f64, double, "d", "add.f64")
REDUCE(add_bf16, unsigned, "r", "add.bf16x2")
REDUCE(add_bf16_as_f32, unsigned, "r", "add.acc::f32.bf16x2")
REDUCE(max_f16, unsigned, "r", "max.f16x2")

template <typename T>
static T *reduced(void (*kernel)(const T *, T *), const Team<T> &team, int threads = 1)
{
    T *result = pinned<T>(threads);
    kernel<<<1, threads>>>(team.all, result);
    finish();
    return result;
}

TEST(a_load_reduces_all_copies)
{
    Team<int> ints;
    ints.hold(5, -3, 9, 16);
    CHECK_EQ(*reduced(add_u32, ints), 27);
    CHECK_EQ(*reduced(min_s32, ints), -3);
    CHECK_EQ(*reduced(min_u32, ints), 5);
    CHECK_EQ(*reduced(xor_b32, ints), 5 ^ -3 ^ 9 ^ 16);
    Team<int64_t> longs;
    longs.hold(-1, int64_t{1} << 40, 7, INT64_MIN);
    CHECK_EQ(*reduced(max_s64, longs), int64_t{1} << 40);
    Team<double> doubles;
    doubles.hold(0.5, 0.25, 8, -1);
    CHECK_EQ(*reduced(add_f64, doubles), 7.75);
    Team<unsigned> halves; // 1, 2, -4 and NaN, beside -4, -2, 1 and 0
    halves.hold(0xc4003c00, 0xc0004000, 0x3c00c400, 0x00007fff);
    CHECK_EQ(*reduced(max_f16, halves), 0x3c004000);
}

TEST(sums_are_not_in_the_order_of_the_devices)
{
    Team<float> floats;
    floats.hold(0x1p24F, 1, 1, -0x1p24F); // 0 in that order
    const float *sums = reduced(add_f32, floats, 64);
    bool seen[3] = {};
    for (int at = 0; at < 64; at++) {
        CHECK(sums[at] == 0 || sums[at] == 1 || sums[at] == 2);
        seen[static_cast<int>(sums[at])] = true;
    }
    CHECK(seen[0] && seen[2]);
}

TEST(short_floats_are_rounded_once_only_if_asked)
{
    Team<unsigned> team; // 256, 1, 1 and 0: bfloat16 has 258, but not 257
    team.hold(0x4380, 0x3f80, 0x3f80, 0);
    const unsigned *wide = reduced(add_bf16_as_f32, team, 64);
    const unsigned *narrow = reduced(add_bf16, team, 64);
    int lost = 0;
    for (int at = 0; at < 64; at++) {
        CHECK_EQ(wide[at], 0x4381);
        lost += narrow[at] == 0x4380;
    }
    CHECK(lost > 0);
}

__global__ void store_and_add(float *all)
{
    asm volatile("multimem.st.global.v4.f32 [%0], {%1, %2, %1, %2};" ::"l"(all + 4), "f"(1.0F),
                 "f"(2.0F)
                 : "memory");
    asm volatile("multimem.red.global.add.f32 [%0], %1;" ::"l"(all), "f"(0.5F) : "memory");
    asm volatile("multimem.st.global.v8.f16 [%0], {%1, %1, %1, %1, %1, %1, %1, %2};" ::"l"(all + 8),
                 "h"(short{0}), "h"(short{0x4040})
                 : "memory");
}

TEST(stores_and_reductions_reach_all_copies)
{
    Team<float> team;
    team.hold(0, 1, 2, 3);
    store_and_add<<<1, 6>>>(team.all);
    finish();
    for (int device = 0; device < 4; device++) {
        const float expected[] = {device + 3.0F, 0, 0, 0, 1, 2, 1, 2, 0, 0, 0, 3, 0};
        for (int at = 0; at < 13; at++)
            CHECK_EQ(fetch(team.copies[device] + at), expected[at]);
    }
}

__global__ void plain_store(int *word)
{
    *word = 1;
}

template <typename Launch>
static void expect_fault(const char *text, cudaError_t error, Launch launch)
{
    expect_output(text, [&] {
        launch();
        CHECK_EQ(cudaDeviceSynchronize(), error);
    });
}

TEST(wrong_addresses_fault)
{
    expect_fault("only multimem instructions", cudaErrorIllegalAddress,
                 [] { plain_store<<<1, 1>>>(Team<int>().all); });
    expect_fault("not a multicast address", cudaErrorIllegalAddress,
                 [] { add_u32<<<1, 1>>>(Team<int>().copies[0], pinned<int>()); });
    expect_fault("only 3 of 4 devices", cudaErrorIllegalAddress,
                 [] { add_u32<<<1, 1>>>(Team<int>(3).all, pinned<int>()); });
    expect_fault("misaligned", cudaErrorMisalignedAddress,
                 [] { store_and_add<<<1, 1>>>(Team<float>().all + 1); });
    expect_output("only multimem instructions",
                  [] { CHECK_EQ(cudaMemset(Team<int>().all, 0, 4), cudaErrorInvalidValue); });
}

TEST(forms_that_ptxas_refuses_fault)
{
    for (const char *form : {"add.v2.u32 {%r0, %r1}", "min.f32 %r0", "add.s64 %d1",
                             "add.v2.f64 {%d0, %d1}", "add.acc::f32.f32 %r0"}) {
        expect_fault("does not implement", cudaErrorIllegalInstruction, [&] {
            char ptx[256];
            std::snprintf(ptx, sizeof ptx,
                          ".version 9.0\n.target sm_90\n.address_size 64\n.visible .entry k() {\n"
                          ".reg .b32 %%r<2>; .reg .b64 %%d<2>;\n"
                          "multimem.ld_reduce.global.%s, [%%d0]; ret; }",
                          form);
            CUmodule module = nullptr;
            CUfunction kernel = nullptr;
            OK(cudaSetDevice(0));
            OK(cuModuleLoadData(&module, ptx));
            OK(cuModuleGetFunction(&kernel, module, "k"));
            OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
        });
    }
}

TEST(the_calls_check_their_arguments)
{
    OK(cudaSetDevice(0));
    Handle object = 0;
    CUmulticastObjectProp odd{2, chunk_size + 4096, by_descriptor, 0};
    CHECK_EQ(cuMulticastCreate(&object, &odd), CUDA_ERROR_INVALID_VALUE);
    object = new_object(2, 2 * chunk_size);
    OK(cuMulticastAddDevice(object, 0));
    CHECK_EQ(cuMulticastAddDevice(object, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMulticastAddDevice(object, 1));
    CHECK_EQ(cuMulticastAddDevice(object, 2), CUDA_ERROR_INVALID_VALUE);

    Handle memory = new_memory(0);
    Handle unshareable = 0;
    CUmemAllocationProp properties = exportable_on(0);
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_NONE;
    OK(cuMemCreate(&unshareable, chunk_size, &properties, 0));
    CHECK_EQ(cuMulticastBindMem(object, 0, unshareable, 0, chunk_size, 0),
             CUDA_ERROR_INVALID_VALUE);
    CHECK_EQ(cuMulticastBindMem(object, 0, new_memory(2), 0, chunk_size, 0),
             CUDA_ERROR_INVALID_DEVICE);
    for (size_t offset : {size_t{4096}, 2 * chunk_size})
        CHECK_EQ(cuMulticastBindMem(object, offset, memory, 0, chunk_size, 0),
                 CUDA_ERROR_INVALID_VALUE);
    OK(cuMulticastBindMem(object, chunk_size, memory, 0, chunk_size, 0));
    CHECK_EQ(cuMulticastBindMem(object, chunk_size, memory, 0, chunk_size, 0),
             CUDA_ERROR_INVALID_VALUE);
    CHECK_EQ(cuMulticastUnbind(object, 0, 0, 2 * chunk_size), CUDA_ERROR_INVALID_VALUE);
    OK(cuMulticastUnbind(object, 0, chunk_size, chunk_size));
    OK(cuMulticastBindMem(object, chunk_size, memory, 0, chunk_size, 0));
}

TEST(only_the_normal_profile_has_multicast)
{
    for (bool hostile : {false, true}) {
        CHECK_EQ(
            status_of(spawn([&] {
                set("GPUSIM_PROFILE", hostile ? "hostile" : "normal");
                int supported = -1;
                Handle object = 0;
                CUmulticastObjectProp properties{2, chunk_size, 0, 0};
                OK(cuInit(0));
                OK(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, 0));
                CHECK_EQ(supported, !hostile);
                CHECK_EQ(cuMulticastCreate(&object, &properties),
                         hostile ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS);
            })),
            0);
    }
}

TEST(binding_and_mapping_wait_for_the_last_device)
{
    OK(cudaSetDevice(0));
    Handle object = new_object(2);
    OK(cuMulticastAddDevice(object, 0));
    int returned = 0;
    std::thread binder([&] {
        OK(cuMulticastBindMem(object, 0, new_memory(0), 0, chunk_size, 0));
        __atomic_add_fetch(&returned, 1, __ATOMIC_SEQ_CST);
    });
    std::thread mapper([&] {
        CUdeviceptr address = 0;
        OK(cuMemAddressReserve(&address, chunk_size, 0, 0, 0));
        OK(cuMemMap(address, chunk_size, 0, object, 0));
        __atomic_add_fetch(&returned, 1, __ATOMIC_SEQ_CST);
    });
    usleep(50000);
    CHECK_EQ(__atomic_load_n(&returned, __ATOMIC_SEQ_CST), 0);
    OK(cuMulticastAddDevice(object, 1));
    binder.join();
    mapper.join();
}

// Message passing between two processes. Word 0 is the data; the others are flags.
enum Fence { nowhere, at_writer, at_reader };

struct Exchange {
    bool multicast_store; // else the load is the multicast one
    Fence alias_fence;
    bool releases = true;
};

__device__ void raise_flag(int *all)
{
    asm volatile("multimem.st.relaxed.sys.global.u32 [%0], 1;" ::"l"(all) : "memory");
}

__device__ void await_flag(const volatile int *plain)
{
    while (!*plain)
        continue;
    __threadfence_system();
}

__global__ void write_message(Exchange exchange, int *plain, int *all)
{
    await_flag(plain + 32);
    if (exchange.multicast_store)
        asm volatile("multimem.st.global.u32 [%0], 42;" ::"l"(all) : "memory");
    else
        *plain = 42;
    if (exchange.alias_fence == at_writer)
        asm volatile("fence.proxy.alias;" ::: "memory");
    if (exchange.releases)
        __threadfence_system();
    raise_flag(all + 64);
    await_flag(plain + 96);
}

__global__ void read_message(Exchange exchange, int *plain, int *all, int *result)
{
    raise_flag(all + 32);
    await_flag(plain + 64);
    if (exchange.alias_fence == at_reader)
        asm volatile("fence.proxy.alias;" ::: "memory");
    if (exchange.multicast_store)
        *result = *plain;
    else
        asm volatile("multimem.ld_reduce.global.add.u32 %0, [%1];"
                     : "=r"(*result)
                     : "l"(all)
                     : "memory");
    raise_flag(all + 96);
}

// Exits with what the reader saw, or with 1 if it faulted. Neither maps the other's memory.
static void pass_message(Exchange exchange)
{
    int sockets[2];
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    auto meet = [&](int side) {
        char byte = 0;
        CHECK(write(sockets[side], &byte, 1) == 1 && read(sockets[side], &byte, 1) == 1);
    };
    Handle object = 0;
    spawn([&] {
        OK(cudaSetDevice(1));
        intptr_t descriptor = pass_descriptor(sockets[1], -1);
        OK(cuMemImportFromShareableHandle(&object, reinterpret_cast<void *>(descriptor),
                                          by_descriptor));
        OK(cuMulticastAddDevice(object, 1));
        auto *plain = static_cast<int *>(bind_new_memory(object, 1));
        meet(1);
        write_message<<<1, 1>>>(exchange, plain, static_cast<int *>(map_chunk(object, 1)));
        pause(); // until the reader has ended
    });
    OK(cudaSetDevice(0));
    object = new_object(2);
    int descriptor = -1;
    OK(cuMemExportToShareableHandle(&descriptor, object, by_descriptor, 0));
    pass_descriptor(sockets[0], descriptor);
    OK(cuMulticastAddDevice(object, 0));
    auto *plain = static_cast<int *>(bind_new_memory(object, 0));
    int *result = pinned<int>();
    meet(0);
    read_message<<<1, 1>>>(exchange, plain, static_cast<int *>(map_chunk(object, 0)), result);
    std::exit(cudaDeviceSynchronize() == cudaSuccess ? *result : 1);
}

TEST(an_alias_fence_is_needed_and_may_be_on_either_side)
{
    for (bool multicast_store : {false, true}) {
        for (Fence fence : {at_writer, at_reader})
            CHECK_EQ(status_of(spawn([&] { pass_message({multicast_store, fence}); })), 42);
        expect_output(
            "no fence.proxy.alias",
            [&] {
                pass_message({multicast_store, nowhere});
            },
            1);
    }
}

TEST(a_multicast_store_needs_a_release_too)
{
    bool stale = false;
    for (int attempt = 0; attempt < 20 && !stale; attempt++)
        stale = status_of(spawn([] { pass_message({true, at_writer, false}); })) == 0;
    CHECK(stale);
}

__global__ void raise_everywhere(int *all)
{
    asm volatile("multimem.st.relaxed.sys.global.u32 [%0], 1;" ::"l"(all) : "memory");
}

__global__ void await_own(const volatile int *flag)
{
    while (!*flag) {
    }
}

TEST(the_meter_counts_one_crossing_of_the_link)
{
    Team<int> team;
    int *result = on_device<int>();
    cuGpusimCost(nullptr);
    add_u32<<<1, 1>>>(team.all, result);
    finish();
    Report().chain(0, 1, 0, 1, 0, 0).expect(0, "peer_read=4");

    raise_everywhere<<<1, 1>>>(team.all);
    finish();
    OK(cudaSetDevice(2));
    await_own<<<1, 1>>>(team.copies[2]);
    finish();
    Report().expect(0, "peer_written=4").chain(2, 1, 1, 0, 0, 0);
}

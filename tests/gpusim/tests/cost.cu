// The cost meter, on kernels whose counts are known by hand.
#include "cost_report.h"
#include "shared_memory.h"

#include <chrono>
#include <string>

using u32 = unsigned;
using u64 = unsigned long long;

#define DEFINE_LOAD(name, order)                                                                   \
    __device__ u32 load_##name(const u32 *word)                                                    \
    {                                                                                              \
        u32 value;                                                                                 \
        asm volatile("ld." order ".u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");           \
        return value;                                                                              \
    }
DEFINE_LOAD(weak, "weak")
DEFINE_LOAD(relaxed, "relaxed.sys")
DEFINE_LOAD(acquire, "acquire.sys")

__device__ uint2 load_pair(const u32 *words)
{
    uint2 pair{};
    asm volatile("ld.volatile.v2.u32 {%0, %1}, [%2];" : "=r"(pair.x), "=r"(pair.y) : "l"(words));
    return pair;
}

__device__ void store_relaxed(u32 *word, u32 value)
{
    asm volatile("st.relaxed.sys.u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
}

__device__ void store_release(u32 *word, u32 value)
{
    asm volatile("st.release.sys.u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
}

__device__ void wait_for(const u32 *word, u32 least)
{
    while (load_acquire(word) < least) {
    }
}

__device__ void fence(int times)
{
    for (int k = 0; k < times; k++)
        __threadfence_system();
}

template <typename Body>
__global__ void kernel(Body body)
{
    body();
}

template <typename Body>
static void start(int device, Body body, int blocks = 1, int threads = 1)
{
    OK(cudaSetDevice(device));
    kernel<<<blocks, threads>>>(body);
    OK(cudaGetLastError());
}

static void finish_all()
{
    for (int device = 0; device < 3; device++) {
        OK(cudaSetDevice(device));
        finish();
    }
}

// Zeroed words on each of three devices that reach each other, and a meter that has just started.
struct Node {
    u32 *a, *b, *c;

    Node()
    {
        int device = 0;
        for (u32 **words : {&a, &b, &c}) {
            OK(cudaSetDevice(device));
            for (int other = 0; other < 3; other++)
                if (other != device)
                    OK(cudaDeviceEnablePeerAccess(other, 0));
            *words = on_device<u32>(4096);
            device++;
        }
        cuGpusimCost(nullptr);
    }
};

static Report report()
{
    finish_all();
    return {};
}

// The counts must not depend on the order in which things run.
template <typename Body>
static void on_many_seeds(Body body)
{
    for (int seed = 1; seed <= 8; seed++)
        CHECK_EQ(status_of(spawn([&] {
                     set("GPUSIM_SEED", std::to_string(seed).c_str());
                     set("GPUSIM_WEAK_MEMORY", seed % 4 ? "1" : "0");
                     body();
                 })),
                 0);
}

TEST(a_line_has_the_fixed_fields_first)
{
    Node n;
    start(
        1, [] __device__ {}, 3, 64);
    start(
        1, [] __device__ {}, 2, 32);
    CHECK_EQ(report().text.find("cost test device=1 launches=2 hops=0 reads=0 fences=0 pcie=0 "
                                "grids=3x64+2x32 blocks=5 "),
             0);
    CHECK(report().text.empty());
}

TEST(without_a_label_it_only_starts_again)
{
    Node n;
    start(0, [] __device__ { fence(1); });
    finish_all();
    cuGpusimCost(nullptr);
    start(0, [] __device__ {});
    report().chain(0, 1, 0, 0, 0, 0);
}

TEST(a_meter_that_was_never_started_says_so)
{
    expect_output("nothing was counted for 'first'", [] { cuGpusimCost("first"); });
}

TEST(a_file_that_cannot_be_made_is_an_error)
{
    set("GPUSIM_COST_FILE", "/dev/null/meter");
    expect_output(
        "GPUSIM_COST_FILE=/dev/null/meter: Not a directory", [] { cuInit(0); }, 2);
}

TEST(only_system_fences_count)
{
    Node n;
    auto body = [=] __device__ {
        __threadfence_block();
        __threadfence();
        __threadfence_system();
        store_release(n.b + threadIdx.x, 1);
    };
    start(0, body, 1, 32);
    report().chain(0, 1, 0, 0, 2, 0).expect(0, "all_fences=64 movers=32 peer_written=128");
}

TEST(dependent_reads_add_up)
{
    Node n;
    start(0, [=] __device__ { n.a[0] = load_weak(n.b + load_weak(n.b + load_weak(n.b))); });
    report().chain(0, 1, 0, 3, 0, 0).expect(0, "peer_read=12");
    start(0, [=] __device__ { n.a[0] = load_relaxed(n.b + load_relaxed(n.b)); });
    report().chain(0, 1, 0, 2, 0, 0);
    start(0, [=] __device__ { n.a[0] = load_weak(n.a + load_weak(n.a)); });
    report().chain(0, 1, 0, 0, 0, 0).expect(0, "peer_read=0");
}

TEST(a_load_stalls_at_its_first_use)
{
    Node n;
    start(0, [=] __device__ {
        u32 x = load_relaxed(n.b), y = load_relaxed(n.b + 1), z = load_relaxed(n.c);
        n.a[0] = x + y + z;
    });
    report().chain(0, 1, 0, 1, 0, 0);
    start(0, [=] __device__ {
        for (int k = 0; k < 3; k++)
            store_relaxed(n.a + k, load_relaxed(n.b + k));
    });
    report().chain(0, 1, 0, 3, 0, 0);
}

TEST(an_acquire_stalls_at_once)
{
    Node n;
    start(0, [=] __device__ {
        u32 x = load_acquire(n.b), y = load_acquire(n.b + 1);
        n.a[0] = x + y;
    });
    report().chain(0, 1, 0, 2, 0, 0);
}

TEST(an_atomic_is_a_round_trip_only_if_it_fetches)
{
    Node n;
    start(0, [=] __device__ { n.a[0] = atomicAdd_system(n.b, atomicAdd_system(n.b, 1)); });
    report().chain(0, 1, 0, 2, 0, 0);
    start(0, [=] __device__ { asm volatile("red.relaxed.sys.add.u32 [%0], 1;" ::"l"(n.b)); });
    report().chain(0, 1, 0, 0, 0, 0);
}

TEST(barriers_join_threads)
{
    Node n;
    auto body = [=] __device__ {
        fence(threadIdx.x == 3);
        __syncwarp();
        fence(threadIdx.x == 4);
        __syncthreads();
        fence(threadIdx.x == 40);
        __syncwarp();
        fence(threadIdx.x == 5);
    };
    start(0, body, 2, 64);
    report().chain(0, 1, 0, 0, 3, 0);
}

TEST(a_store_is_a_hop_for_whoever_waits)
{
    on_many_seeds([] {
        Node n;
        start(2, [=] __device__ { wait_for(n.c, 1); });
        start(1, [=] __device__ { wait_for(n.b, 1), store_relaxed(n.c, 1); });
        start(0, [=] __device__ { store_release(n.b, 1); });
        report().chain(0, 1, 0, 0, 1, 0).chain(1, 1, 1, 0, 1, 0).chain(2, 1, 2, 0, 1, 0);
        // A flag of an earlier interval is not waited for.
        start(1, [=] __device__ { wait_for(n.b, 1); });
        report().chain(1, 1, 0, 0, 0, 0);
    });
}

TEST(flags_between_blocks_carry_the_chain_but_are_no_hops)
{
    on_many_seeds([] {
        Node n;
        auto body = [=] __device__ {
            fence(blockIdx.x == 2 ? 2 : 0);
            if (atomicAdd(n.a, 1) == gridDim.x - 1)
                fence(1);
        };
        start(0, body, 6);
        report().chain(0, 1, 0, 0, 3, 0);
    });
}

TEST(each_half_of_a_vector_is_a_flag)
{
    for (int half = 0; half < 2; half++) {
        on_many_seeds([=] {
            Node n;
            start(1, [=] __device__ {
                uint2 word{};
                while (word.y != 7)
                    word = load_pair(n.b + 2 * half);
                wait_for(n.b + 5 + 2 * half, 7);
                n.b[100] = word.x;
            });
            start(0, [=] __device__ {
                asm volatile("st.volatile.v4.u32 [%0], {0, 7, 5, 7};" ::"l"(n.b));
                fence(1);
                asm volatile("st.volatile.v2.u64 [%0], {%1, %1};" ::"l"(n.b + 4), "l"(7ULL << 32));
            });
            report().chain(1, 1, 1, 0, 1, 0);
        });
    }
    Node n;
    start(0, [=] __device__ { asm volatile("st.volatile.v4.u32 [%0], {0, 7, 5, 7};" ::"l"(n.b)); });
    start(1, [=] __device__ { wait_for(n.b + 1, 7); });
    start(2, [=] __device__ { wait_for(n.b + 3, 7); });
    report().chain(1, 1, 1, 0, 0, 0).chain(2, 1, 1, 1, 0, 0);
}

TEST(a_wait_is_charged_for_the_first_value_that_ends_it)
{
    for (u32 least : {0, 1, 7, 20}) {
        CHECK_EQ(status_of(spawn([=] {
                     Node n;
                     start(0, [=] __device__ {
                         for (u32 value = 1; value <= 20; value++)
                             store_release(n.b, value);
                     });
                     finish();
                     start(1, [=] __device__ { wait_for(n.b, least); });
                     report().chain(1, 1, least > 0, 0, least, 0);
                 })),
                 0);
    }
}

TEST(a_value_used_as_data_is_charged_for_its_own_store)
{
    Node n;
    start(0, [=] __device__ { store_release(n.b, 1), store_release(n.b, 2); });
    finish();
    start(1, [=] __device__ { n.b[1] = load_relaxed(n.b); });
    report().chain(1, 1, 1, 0, 2, 0);
}

TEST(a_counter_depends_on_all_who_added)
{
    on_many_seeds([] {
        Node n;
        start(0, [=] __device__ { wait_for(n.a, 40); });
        start(
            1, [=] __device__ { fence(threadIdx.x == 9 ? 3 : 0), atomicAdd_system(n.a, 1); }, 1,
            20);
        start(
            2, [=] __device__ { atomicAdd_system(n.a, 1); }, 1, 20);
        report().chain(0, 1, 1, 0, 3, 0);
    });
}

TEST(a_wait_on_a_peers_memory_is_one_read)
{
    on_many_seeds([] {
        Node n;
        start(0, [=] __device__ { wait_for(n.b, 1); });
        usleep(2000);
        start(1, [=] __device__ { store_release(n.b, 1); });
        report().chain(0, 1, 0, 1, 1, 0);
    });
}

static void ping_pong(u32 *own, u32 *other, int device, u32 rounds)
{
    start(device, [=] __device__ {
        for (u32 round = 1; round <= rounds; round++) {
            if (device == 0)
                store_relaxed(other, round % 2);
            while (load_relaxed(own) != round % 2) {
            }
            if (device == 1)
                store_relaxed(other, round % 2);
        }
    });
}

TEST(a_word_may_be_rewritten_for_ever)
{
    set("GPUSIM_COST_STAMPS", "1K");
    Node n;
    ping_pong(n.a, n.b, 0, 5000);
    ping_pong(n.b, n.a, 1, 5000);
    Report counts = report();
    counts.chain(0, 1, 10000, 0, 0, 0).chain(1, 1, 9999, 0, 0, 0);
    CHECK(counts.text.find("lost=") == std::string::npos);
}

TEST(there_may_be_any_number_of_intervals)
{
    Node n;
    start(0, [=] __device__ { store_release(n.b, 1); });
    finish();
    for (int interval = 0; interval < 3 * 4096; interval++)
        cuGpusimCost(nullptr);
    start(0, [=] __device__ { store_relaxed(n.b + 1, 1); });
    start(1, [=] __device__ { wait_for(n.b, 1), wait_for(n.b + 1, 1); });
    report().chain(1, 1, 1, 0, 0, 0);
}

TEST(history_that_was_overwritten_is_reported)
{
    set("GPUSIM_COST_STAMPS", "16");
    expect_output("raise GPUSIM_COST_STAMPS", [] {
        Node n;
        start(0, [=] __device__ {
            for (int k = 0; k < 100; k++)
                store_relaxed(n.b + 2 * k, 1);
        });
        finish();
        start(1, [=] __device__ { wait_for(n.b, 1); });
        report().expect(1, "lost=1");
    });
}

TEST(plain_stores_are_flags_only_on_request)
{
    for (int weak_flags = 0; weak_flags < 2; weak_flags++) {
        CHECK_EQ(status_of(spawn([=] {
                     set("GPUSIM_COST_WEAK_FLAGS", weak_flags ? "1" : "0");
                     Node n;
                     start(0, [=] __device__ { n.b[0] = 1; });
                     start(1, [=] __device__ { wait_for(n.b, 1); });
                     report().chain(1, 1, weak_flags, 0, 0, 0);
                 })),
                 0);
    }
}

TEST(pinned_memory_costs_round_trips_and_polls_count_apart)
{
    Node n;
    u32 *words = pinned<u32>(4);
    start(0, [=] __device__ { words[2] = load_weak(words + load_relaxed(words)); });
    report().chain(0, 1, 0, 0, 0, 2).expect(0, "host_read=8 host_written=4 pinned_polls=0");
    start(0, [=] __device__ {
        for (int look = 0; look < 5 && !load_acquire(words); look++) {
        }
    });
    report().chain(0, 1, 0, 0, 0, 0).expect(0, "pinned_polls=5");
    start(0, [=] __device__ { wait_for(words, 1); });
    usleep(2000);
    __atomic_store_n(words, 1, __ATOMIC_RELEASE);
    report().chain(0, 1, 0, 0, 0, 1);
}

TEST(copies_and_stream_operations_take_no_launch)
{
    Node n;
    OK(cudaSetDevice(1));
    OK(cuStreamWaitValue32(nullptr, reinterpret_cast<CUdeviceptr>(n.b), 1,
                           CU_STREAM_WAIT_VALUE_GEQ));
    OK(cudaSetDevice(0));
    OK(cudaMemcpyAsync(n.b + 8, n.a, 1000, cudaMemcpyDefault));
    OK(cuStreamWriteValue32(nullptr, reinterpret_cast<CUdeviceptr>(n.b), 1, 0));
    Report counts = report();
    counts.chain(0, 0, 0, 0, 0, 0).expect(0, "copies=1 copy_bytes=1000 stream_ops=1 grids=none");
    counts.chain(1, 0, 1, 0, 0, 0);
}

TEST(kernels_clocks_can_be_slowed)
{
    set("GPUSIM_CLOCK_DIVISOR", "1000");
    auto began = std::chrono::steady_clock::now();
    start(0, [] __device__ {
        for (long long first = clock64(); clock64() - first <= 100000;) {
        }
    });
    finish();
    CHECK(std::chrono::steady_clock::now() - began >= std::chrono::milliseconds(100));
}

extern "C" __global__ void gshmemi_serve_inbox(u32 *flags)
{
    fence(2);
    store_relaxed(flags, 1);
    wait_for(flags + 1, 1);
    fence(1);
}

TEST(the_service_kernel_counts_apart_and_may_outlive_an_interval)
{
    Node n;
    OK(cudaSetDevice(1));
    cudaStream_t stream = nullptr;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    gshmemi_serve_inbox<<<1, 1, 0, stream>>>(n.b);
    start(1, [=] __device__ { wait_for(n.b, 1); });
    OK(cudaStreamSynchronize(nullptr));
    Report().chain(101, 1, 0, 0, 2, 0).expect(1, "grids=1x1");
    start(0, [=] __device__ { store_relaxed(n.b + 1, 1); });
    report().chain(101, 1, 1, 0, 1, 0);
}

TEST(processes_share_the_file_and_a_later_job_starts_afresh)
{
    char path[] = "/tmp/gpusim-cost-XXXXXX";
    close(mkstemp(path));
    set("GPUSIM_COST_FILE", path);
    auto play = [](void *memory, int device) {
        auto *words = static_cast<u32 *>(memory);
        cuGpusimCost(nullptr);
        start(device, [=] __device__ {
            if (device == 1)
                store_release(words, 1);
            wait_for(words + device, 1);
            store_release(words + 1, 1);
        });
        finish();
        // The memory is device 0's, so its answer is no hop, but a read.
        Report().chain(device, 1, 1, device, 2 + device, 0);
    };
    int failures = 0;
    for (int job = 0; job < 3; job++)
        failures += status_of(spawn([&] {
            in_two_processes([&](void *memory) { play(memory, 0); },
                             [&](void *memory) { play(memory, 1); });
        }));
    unlink(path);
    CHECK_EQ(failures, 0);
}

// The guest stores 1, calls the meter once more than the owner, and stores 2.
static void wait_behind_a_guest(u32 least, const char *expected)
{
    char path[] = "/tmp/gpusim-cost-XXXXXX";
    close(mkstemp(path));
    set("GPUSIM_COST_FILE", path);
    auto owner = [&](void *memory) {
        auto *word = static_cast<u32 *>(memory);
        cuGpusimCost(nullptr);
        while (fetch(word) != 2)
            usleep(1000);
        unlink(path);
        start(0, [=] __device__ { wait_for(word, least); });
        finish();
        Report().expect(0, expected);
    };
    in_two_processes(owner, [](void *memory) {
        for (u32 value = 1; value <= 2; value++) {
            cuGpusimCost(nullptr);
            start(1, [=] __device__ { store_release(static_cast<u32 *>(memory), value); });
            finish();
        }
    });
}

TEST(a_sender_may_be_an_interval_ahead)
{
    wait_behind_a_guest(1, "hops=1 fences=1");
}

TEST(waiting_for_a_later_interval_is_reported)
{
    expect_output("has called cuGpusimCost more often", [] { wait_behind_a_guest(2, "lost=1"); });
}

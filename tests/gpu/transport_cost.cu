/* What waits, the inbox and g cost by the simulator's meter, and what the proxy costs a core. */
#include <malloc.h>
#include <signal.h>

#include "cost.cuh"
#include "proxy_sleep.cuh"

static void check_stayed_on_gpu(const Cost &cost)
{
    CHECK_EQ(cost.of_kernels("launches"), 1);
    for (const char *name : {"pcie", "pinned_polls", "host_read", "host_written"})
        CHECK_EQ(cost.of_kernels(name), 0);
}

TEST(a_wait_that_ends_soon_touches_gpu_memory_only)
{
    Arena arena;
    int *flag = arena.filled(1, 0);
    Cost::start();
    run(1, 96, [=] __device__ {
        if (threadIdx.x < 32)
            gshmem_int_wait_until_warp(flag, GSHMEM_CMP_EQ, 1);
        if (threadIdx.x == 32)
            gshmem_int_wait_until_any(flag, 1, nullptr, GSHMEM_CMP_EQ, 1);
        for (int i = 0; threadIdx.x == 64 && i <= 100; i++)
            gshmem_int_atomic_set(flag, i == 100, gshmem_my_pe());
    });
    check_stayed_on_gpu(Cost());
}

TEST(failed_polls_and_a_quiet_touch_gpu_memory_only)
{
    Arena arena;
    uint64_t *signal = arena.filled<uint64_t>(1, 0);
    Cost::start();
    run(1, 64, [=] __device__ {
        for (int i = 0; i < 100; i++) {
            KERNEL_CHECK(!gshmem_uint64_test(signal, GSHMEM_CMP_EQ, 1));
            KERNEL_CHECK(!gshmem_uint64_test_all(signal, 1, nullptr, GSHMEM_CMP_EQ, 1));
            KERNEL_CHECK_EQ(gshmem_signal_fetch(signal), 0);
        }
        gshmem_quiet_block();
    });
    Cost cost;
    check_stayed_on_gpu(cost);
    CHECK_EQ(cost.of_kernels("all_fences"), 1);
}

template <bool Relaxed>
static long peer_reads_of_gather()
{
    constexpr int count = 8;
    Arena arena;
    int *table = arena.filled(100 * count, me + 1);
    Cost::start();
    run(1, 1, [=] __device__ {
        int values[count], sum = 0, pe = next_pe();
#pragma unroll
        for (int i = 0; i < count; i++)
            values[i] =
                Relaxed ? gshmem_g_relaxed(&table[100 * i], pe) : gshmem_g(&table[100 * i], pe);
        for (int value : values)
            sum += value;
        KERNEL_CHECK_EQ(sum, count * (pe + 1));
    });
    return Cost().of_kernels("reads");
}

TEST(relaxed_loads_are_in_flight_together)
{
    CHECK_EQ(peer_reads_of_gather<false>(), 8);
    CHECK_EQ(peer_reads_of_gather<true>(), 1);
}

/* The most that one sender can have in the inbox is a little under 1 MiB. */
constexpr long pieces = 240, pieces_in_a_mib = (1 << 20) / GSHMEMI_PIECE_BYTES;
constexpr size_t inbox_bytes = pieces * GSHMEMI_PIECE_BYTES;

/* The host puts to its own GPU, where a kernel that shuts out the service kernel calls `wait` only
 * once the inbox holds everything. So the counts do not depend on the host's pace. That gate costs
 * the kernel one or two round trips. */
template <class Wait>
static Cost cost_of_inbox(unsigned blocks, unsigned threads, Wait wait)
{
    Arena arena;
    byte *box = arena.filled(inbox_bytes, untouched);
    byte *source = arena.copy_of(pattern_of(me, inbox_bytes), HOST_HEAP);
    uint64_t *signal = arena.filled<uint64_t>(1, 0);
    volatile int *gate = arena.filled(2, 0, PINNED);
    gshmemi_state state;
    CUDA(cudaMemcpyFromSymbol(&state, gshmemi_module_state, sizeof state));
    Cost::start();
    launch(blocks, threads, [=] __device__ {
        if (threadIdx.x == 0) {
            gate[0] = 1;
            while (!gate[1])
                continue;
        }
        __syncthreads();
        wait(signal);
    });
    while (!gate[0])
        usleep(100);
    for (size_t at = 0; at < inbox_bytes; at += GSHMEMI_PIECE_BYTES)
        gshmem_putmem(box + at, source + at, GSHMEMI_PIECE_BYTES, me);
    gshmem_signal_add(signal, 1, me);
    for (;; usleep(100)) {
        uint32_t posted = __atomic_load_n(&state.pinned->inbox_posted.value, __ATOMIC_ACQUIRE);
        if (state.pinned->inbox_tasks[(posted - 1) % GSHMEMI_INBOX_TASKS].address ==
                (uintptr_t)signal &&
            posted != state.pinned->inbox_done.value)
            break;
    }
    gate[1] = 1;
    gshmem_quiet();
    CUDA(cudaDeviceSynchronize());
    Cost cost;
    CHECK_HOLDS(box, pattern_of(me, inbox_bytes));
    return cost;
}

TEST(the_service_kernel_takes_at_most_16_round_trips_for_a_mib)
{
    Cost cost = cost_of_inbox(1, 1, [] __device__(uint64_t *) {});
    CHECK(cost.of_service("host_read") >= (long)inbox_bytes);
    CHECK(cost.of_service("pcie") * pieces_in_a_mib <= 16 * pieces);
}

static long round_trips_of_waits(unsigned blocks, unsigned threads)
{
    CASE("%u blocks of %u threads", blocks, threads);
    Cost cost = cost_of_inbox(blocks, threads, [] __device__(uint64_t * signal) {
        gshmem_signal_wait_until_block(signal, GSHMEM_CMP_EQ, 1);
    });
    CHECK(cost.of_kernels("host_read") >= (long)inbox_bytes);
    return cost.of_kernels("pcie");
}

TEST(one_waiting_block_takes_at_most_1100_round_trips_for_a_mib)
{
    CHECK(round_trips_of_waits(1, 64) * pieces_in_a_mib <= 1100 * pieces);
}

/* An even share would be a sixteenth. The scheduler decides who claims what. */
TEST(waiting_blocks_share_the_inbox)
{
    CHECK(round_trips_of_waits(16, 32) * pieces_in_a_mib <= 1100 / 4 * pieces);
}

/* A piece is 16 tasks of 12 rows and 8 of 8. Each takes a round trip, and one for every 3 rows.
 * The rest go to the gate, the poll and the signal. */
TEST(a_lone_thread_keeps_three_loads_in_flight)
{
    long rest = round_trips_of_waits(1, 1) - pieces * (16 * 5 + 8 * 4);
    CHECK(rest == 3 || rest == 4);
}

static __global__ void keep_busy(volatile int *state)
{
    for (*state = 1; *state == 1;)
        __nanosleep(1000);
}

/* Without a free multiprocessor, nothing serves PE 1's inbox until its kernel ends. */
TEST(a_flood_on_many_contexts_stays_with_its_sender)
{
    constexpr size_t contexts = 64, bytes = 120000;
    Arena arena;
    byte *boxes = arena.filled(contexts * bytes, untouched);
    volatile int *state = arena.filled(1, 0, PINNED);
    vector<byte> source = pattern_of(0, contexts * bytes);
    vector<gshmem_ctx_t> senders(me == 0 ? contexts : 0);
    if (me == 1)
        for (keep_busy<<<1, 1>>>(state); *state == 0;)
            usleep(100);
    size_t before = mallinfo2().uordblks;
    gshmem_sync_all();
    for (size_t i = 0; i < senders.size(); i++) {
        CHECK_EQ(gshmem_ctx_create(0, &senders[i]), 0);
        gshmem_ctx_putmem_nbi(senders[i], boxes + i * bytes, &source[i * bytes], bytes, 1);
    }
    gshmem_sync_all();
    usleep(200000);
    CHECK(me == 0 || mallinfo2().uordblks < before + (3 << 20));
    *state = 2;
    for (gshmem_ctx_t sender : senders)
        gshmem_ctx_destroy(sender);
    gshmem_barrier_all();
    if (me == 1)
        CHECK_HOLDS(boxes, source);
}

static __global__ void put_and_quiet(long *word)
{
    gshmem_long_p(word, 1, 1);
    gshmem_quiet();
}

/* The host fills the window to a PE that has stopped, so the proxy cannot even start the put. */
TEST(a_kernel_waits_behind_a_full_window)
{
    static long word;
    static int process;
    static char piece[4096];
    process = getpid();
    gshmem_barrier_all();
    if (me == 1)
        for (;;)
            pause();
    pid_t target = gshmem_int_g(&process, 1);
    CHECK_EQ(kill(target, SIGSTOP), 0);
    usleep(200000);
    for (int i = 0; i < 255; i++)
        gshmem_putmem_nbi(piece, piece, sizeof piece, 1);
    put_and_quiet<<<1, 1>>>(&word);
    CUDA(cudaDeviceSynchronize());
}

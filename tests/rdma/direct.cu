/* GPUDirect, through peer_memory.c: what crosses the FIFOs, pinned memory and the network. It needs
 * nodes that have equally many consecutive PEs. */
#include <atomic>

#include "../gpu/cost.cuh"

constexpr size_t mib = 1 << 20;

static size_t counter(const char *name)
{
    auto *found = (std::atomic<size_t> *)dlsym(RTLD_DEFAULT, name);
    CHECK(found != nullptr);
    return *found;
}

static __device__ unsigned sum;

static unsigned tickets_taken()
{
    run(1, 1, [] __device__ {
        sum = 0;
        for (unsigned ticket : gshmemi::resident()->fifo_tickets)
            sum += ticket;
    });
    unsigned found;
    CUDA(cudaMemcpyFromSymbol(&found, sum, sizeof found));
    return found;
}

struct Traffic {
    unsigned entries;
    size_t by_card;
    long launches, host_read;
};

template <class Call>
static Traffic traffic_of(Call call)
{
    unsigned tickets = tickets_taken();
    size_t moved = counter("peer_memory_moved");
    Cost::start();
    call();
    finish();
    Cost cost;
    Traffic traffic = {tickets_taken() - tickets, counter("peer_memory_moved") - moved,
                       cost.of_kernels("launches"), cost.of_kernels("host_read")};
    printf("%u entries, %zu bytes by card\n", traffic.entries, traffic.by_card);
    return traffic;
}

static int distant_pe(int nodes_on)
{
    return (me + n_pes + nodes_on * gshmem_team_n_pes(GSHMEM_TEAM_SHARED)) % n_pes;
}

TEST(a_long_transfer_is_one_entry_and_no_byte_touches_the_host)
{
    Arena arena;
    const int to = distant_pe(1), from = distant_pe(-1);
    byte *source = arena.copy_of(pattern_of(me, mib)), *dest = arena.filled(mib + 1, untouched) + 1;
    uint64_t *signal = arena.filled<uint64_t>(1, 0);
    auto check = [&](const char *name, int owner, auto call) {
        CASE("%s", name);
        CUDA(cudaMemset(dest, untouched, mib));
        Traffic traffic = traffic_of(call);
        CHECK_HOLDS(dest, pattern_of(owner, mib));
        CHECK(traffic.entries <= 2 && traffic.host_read < 512);
        CHECK(traffic.by_card == mib || traffic.by_card == mib + 1);
    };
    auto put = [=] __device__ { gshmem_putmem(dest, source, mib, to); };
    auto put_nbi = [=] __device__ { gshmem_putmem_nbi_warp(dest, source, mib, to); };
    auto get = [=] __device__ {
        KERNEL_CHECK_EQ(dest[threadIdx.x], untouched);
        gshmem_getmem_block(dest, source, mib, to);
        KERNEL_CHECK_EQ(dest[threadIdx.x], pattern(to, threadIdx.x));
    };
    auto put_signal = [=] __device__ {
        gshmem_putmem_signal_nbi_block(dest, source, mib, signal, 1, GSHMEM_SIGNAL_SET, to);
        gshmem_signal_wait_until(signal, GSHMEM_CMP_EQ, 1);
        KERNEL_CHECK_EQ(dest[mib - 1 - threadIdx.x], pattern(from, mib - 1 - threadIdx.x));
    };
    check("put", from, [&] { launch(1, 1, put); });
    check("put_nbi_warp", from, [&] { launch(1, 32, put_nbi); });
    check("get_block", to, [&] { launch(1, 64, get); });
    check("put_signal_nbi_block", from, [&] { launch(1, 64, put_signal); });
    check("put_signal on a stream", from, [&] {
        gshmem_putmem_signal_on_stream(dest, source, mib, signal, 1, GSHMEM_SIGNAL_ADD, to,
                                       nullptr);
    });
    check("get on a stream", to, [&] { gshmem_getmem_on_stream(dest, source, mib, to, nullptr); });
    check("put by the host", from, [&] { gshmem_putmem_nbi(dest, source, mib, to); });
    check("get by the host", to, [&] { gshmem_getmem(dest, source, mib, to); });
}

TEST(a_source_may_change_once_a_put_returns)
{
    constexpr size_t count = 4096;
    Arena arena;
    const int to = distant_pe(1);
    int *source = arena.filled(count, 0), *dest = arena.filled(8 * count, -1);
    run(1, 64, [=] __device__ {
        for (int round = 0; round < 8; round++) {
            for (size_t i = threadIdx.x; i < count; i += blockDim.x)
                source[i] = round;
            gshmem_int_put_block(dest + round * count, source, count, to);
        }
    });
    for (int round = 0; round < 8; round++)
        CHECK_HOLDS(dest + round * count, vector<int>(count, round));
}

TEST(collectives_cross_the_network_at_most_twice_on_all_rails)
{
    constexpr size_t count = mib / sizeof(int) + 3, bytes = count * sizeof(int);
    const size_t rails = gshmem_team_n_pes(GSHMEM_TEAM_SHARED), nodes = n_pes / rails;
    Arena arena;
    vector<int> mine(count), sums(count);
    for (size_t i = 0; i < count; i++) {
        mine[i] = (int)i + me;
        sums[i] = n_pes * (int)i + n_pes * (n_pes - 1) / 2;
    }
    int *source = arena.copy_of(mine), *dest = arena.filled(count + 1, -1) + 1;
    auto by_block = [=] __device__ {
        gshmem_int_sum_reduce_block(GSHMEM_TEAM_WORLD, dest, source, count);
    };
    for (bool on_stream : {true, false}) {
        CASE("allreduce %s", on_stream ? "on a stream" : "by a block");
        CUDA(cudaMemset(dest, 0, bytes));
        Traffic traffic = traffic_of([&] {
            if (on_stream)
                gshmem_int_sum_reduce_on_stream(GSHMEM_TEAM_WORLD, dest, source, count, nullptr);
            else
                launch(1, 128, by_block);
        });
        CHECK_HOLDS(dest, sums);
        /* What this PE fetches and what it sends are each its rail's share of the other nodes'. */
        size_t share = 2 * bytes / rails * (nodes - 1) / nodes;
        CHECK(traffic.by_card > share - 2048 && traffic.by_card < share + 2048);
        CHECK(traffic.entries <= 40 && traffic.launches == 1 && traffic.host_read < 8192);
    }

    CASE("alltoall");
    const size_t block = count / n_pes;
    Traffic traffic = traffic_of(
        [&] { gshmem_int_alltoall_on_stream(GSHMEM_TEAM_WORLD, dest, source, block, nullptr); });
    for (int pe = 0; pe < n_pes; pe++)
        CHECK_EQ(download(dest + pe * block, block).back(), (me + 1) * block - 1 + pe);
    CHECK_EQ(traffic.by_card, (n_pes - rails) * block * sizeof(int));
    CHECK(traffic.entries <= n_pes - rails + 2 * (nodes - 1));
}

/* The block lies in several chunks, and the two sides of the put reach their edges apart. */
TEST(transfers_cross_chunks_and_freed_chunks_are_let_go)
{
    constexpr size_t bytes = 80 * mib, length = 2 * mib;
    const int to = distant_pe(1), from = distant_pe(-1);
    size_t registered = 0;
    for (int round = 0; round < 2; round++) {
        byte *block = (byte *)gshmem_malloc(bytes);
        CHECK(block != nullptr);
        registered = counter("peer_memory_registered");
        for (size_t at = 0; at + length <= bytes / 2; at += length) {
            byte *source = block + at + 1, *dest = block + bytes - at - length;
            upload(source, vector<byte>(length, (byte)(me + at / mib + round)));
            CHECK_EQ(gshmem_putmem_on_stream(dest, source, length - 3, to, nullptr), 0);
            finish();
            CHECK_HOLDS(dest + mib, vector<byte>(mib - 3, (byte)(from + at / mib + round)));
        }
        gshmem_free(block);
        CHECK(counter("peer_memory_registered") + 32 * mib <= registered);
    }
}

TEST(memory_beyond_what_cards_can_reach_is_staged)
{
    constexpr size_t length = 20000;
    Arena arena;
    const int to = distant_pe(1), from = distant_pe(-1);
    byte *low = arena.copy_of(pattern_of(me, length));
    byte *block = (byte *)gshmem_malloc(100 * mib), *high = block + 99 * mib;
    CHECK(block != nullptr);
    Traffic traffic = traffic_of([&] { gshmem_putmem_on_stream(high, low, length, to, nullptr); });
    CHECK_HOLDS(high, pattern_of(from, length));
    CHECK_EQ(traffic.by_card, 0);
    gshmem_free(block);
}

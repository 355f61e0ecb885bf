/* Transfers by each engine: a kernel's own stores, bulk copies and copy engines. Engines.cmake
 * chooses among them. */
#include <dlfcn.h>

#include "spans.cuh"
#include "streams.cuh"

constexpr size_t kib = 1024;

TEST(transfers_move_exactly_their_bytes)
{
    /* Around a vector, a tile and the depth of the pipeline; then several blocks. */
    const size_t cases[][3] = {{0, 0, 8},
                               {0, 0, 15},
                               {0, 0, 16},
                               {5, 5, 16},
                               {1, 1, 45},
                               {4, 0, 600},
                               {0, 0, 8 * kib},
                               {9, 9, 8 * kib + 40},
                               {0, 0, 40 * kib + 16},
                               {15, 15, 150 * kib + 3}};
    Spans spans;
    for (const size_t *each : cases)
        spans.add({each[0], each[1], each[2], 1, 0, 0});
    Stream stream;
    for (Memory local : {DEVICE, PINNED}) {
        check_both_directions(
            "a stream", spans, GPU_HEAP, local,
            [&](byte *dest, const byte *source, int pe, bool puts) {
                auto move = puts ? gshmem_putmem_on_stream : gshmem_getmem_on_stream;
                for (Span span : spans.list)
                    CHECK_EQ(move(dest + span.to, source + span.from, span.length, pe, stream), 0);
            });
    }
}

/* A put of several blocks with a signal, to the next PE. */
struct Message {
    static constexpr size_t bytes = 96 * kib;
    byte *dest, *source;
    uint64_t *signal;

    explicit Message(Arena &arena)
        : dest(arena.filled(bytes, untouched)), source(arena.filled<byte>(bytes, 0, DEVICE)),
          signal(arena.filled<uint64_t>(1, 0))
    {
    }

    void send(int op, uint64_t value, cudaStream_t stream) const
    {
        ENQUEUE(gshmem_putmem_signal, dest, source, bytes, signal, value, op, next, stream);
    }

    /* It looks at every page as soon as the signal is there. */
    void expect(uint64_t value, byte content, cudaStream_t stream) const
    {
        Message message = *this;
        launch(
            1, 32,
            [=] __device__ {
                gshmem_signal_wait_until(message.signal, GSHMEM_CMP_GE, value);
                for (size_t end = bytes - threadIdx.x * 64; end > 2 * kib; end -= 2 * kib)
                    KERNEL_CHECK_EQ(message.dest[end - 1], content);
                KERNEL_CHECK_EQ(*message.signal, value);
            },
            stream);
    }
};

/* Two streams and a graph are under way together, so they must not share a counter. */
TEST(signals_follow_their_data_on_streams_and_in_graphs)
{
    Arena arena;
    Stream streams[3];
    const Message messages[] = {Message(arena), Message(arena), Message(arena)};
    cudaGraphExec_t replay;
    cudaGraph_t graph = capture(streams[2], [&] {
        messages[2].send(GSHMEM_SIGNAL_SET, 1, streams[2]);
        ENQUEUE(gshmem_uint_atomic_set, (unsigned *)messages[2].dest, 0x77, next, streams[2]);
    });
    CUDA(cudaGraphInstantiate(&replay, graph, 0));
    /* One PE sends at a time, so that the next is already waiting when a signal comes. */
    for (int round = 0; round < 6; round++) {
        int sender = round % n_pes;
        auto content = [&](int i) { return (byte)(16 * i + round + 1); };
        for (int i = 0; i < 3; i++) {
            CUDA(cudaMemset(messages[i].signal, 0, sizeof(uint64_t)));
            CUDA(cudaMemset(messages[i].source, content(i), Message::bytes));
        }
        finish();
        if (me == sender) {
            messages[0].send(GSHMEM_SIGNAL_SET, 1, streams[0]);
            messages[1].send(GSHMEM_SIGNAL_ADD, 1, streams[1]);
            CUDA(cudaGraphLaunch(replay, streams[2]));
        }
        for (int i = 0; i < 3 && previous == sender; i++)
            messages[i].expect(1, content(i), streams[i]);
        finish();
        if (previous == sender)
            CHECK_HOLDS(messages[2].dest, {0x77, 0, 0, 0, content(2)});
    }
    CUDA(cudaGraphExecDestroy(replay));
    CUDA(cudaGraphDestroy(graph));
}

TEST(a_thread_puts_from_shared_memory)
{
    constexpr size_t words = 2560;
    /* The first is for the bulk engine. The others are too short, misaligned or ragged. */
    const size_t cases[][3] = {
        {4, 0, words - 4}, {4, 0, 100}, {5, 0, words - 8}, {4, 4, words - 5}};
    for (const size_t *each : cases) {
        Span span = {each[0], each[1], each[2], 1, 0, 0};
        CASE("%zu words from %zu to %zu", span.length, span.from, span.to);
        Arena arena;
        int *dest = arena.filled(words + 8, -1);
        uint64_t *signal = arena.filled<uint64_t>(1, 0);
        run(1, 64, [=] __device__ {
            __shared__ __align__(16) int tile[words];
            for (size_t i = threadIdx.x; i < words; i += blockDim.x)
                tile[i] = (int)i + gshmem_my_pe();
            __syncthreads();
            if (threadIdx.x == 0)
                gshmem_int_put_signal(dest + span.to, tile + span.from, span.length, signal, 1,
                                      GSHMEM_SIGNAL_SET, next_pe());
            __syncthreads();
            tile[threadIdx.x + 8] = -2; /* the source may be reused */
            gshmem_signal_wait_until(signal, GSHMEM_CMP_EQ, 1);
            for (size_t i = threadIdx.x; i < words + 8; i += blockDim.x) {
                int sent = (int)(i - span.to + span.from) + previous_pe();
                KERNEL_CHECK_EQ(dest[i], i - span.to < span.length ? sent : -1);
            }
        });
    }
}

/* Each captured launch keeps a counter, of which there are 4,096. */
TEST(signals_outlast_the_counters)
{
    Arena arena;
    Stream stream;
    Message message(arena);
    CUDA(cudaMemset(message.source, 7, Message::bytes));
    finish();
    size_t launches = 0;
    cudaGraph_t graph = capture(stream, [&] {
        for (int i = 0; i < 4096; i++)
            message.send(GSHMEM_SIGNAL_ADD, 1, stream);
    });
    CUDA(cudaGraphDestroy(graph));
    graph = capture(stream, [&] { message.send(GSHMEM_SIGNAL_ADD, 1, stream); });
    CUDA(cudaGraphGetNodes(graph, nullptr, &launches));
    CHECK_EQ(launches, 2);
    CUDA(cudaGraphDestroy(graph));
    message.send(GSHMEM_SIGNAL_ADD, 1, stream);
    message.expect(1, 7, stream);
    finish();
}

TEST(a_large_put_is_metered)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    auto meter = (void (*)(const char *))dlsym(driver, "cuGpusimCost");
    if (!meter)
        SKIP("only the simulator has a meter");
    constexpr size_t bytes = 1024 * kib;
    Arena arena;
    Stream stream;
    byte *dest = arena.filled(bytes, untouched), *source = arena.copy_of(pattern_of(me, bytes));
    uint64_t *signal = arena.filled<uint64_t>(1, 0);
    meter(nullptr);
    shmem_barrier_all();
    if (me == 0)
        ENQUEUE(gshmem_putmem_signal, dest, source, bytes, signal, 5, GSHMEM_SIGNAL_SET, 1, stream);
    else if (me == 1)
        ENQUEUE(gshmem_signal_wait_until, signal, GSHMEM_CMP_EQ, 5, stream);
    CUDA(cudaStreamSynchronize(stream));
    shmem_barrier_all();
    meter("put");
    finish();
    if (me == 1) {
        CHECK_HOLDS(dest, pattern_of(0, bytes));
        CHECK_HOLDS(signal, {5});
    }
}

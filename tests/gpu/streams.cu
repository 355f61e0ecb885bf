/* Calls on streams and in graphs. */
#include "plans.cuh"
#include "spans.cuh"
#include "streams.cuh"

TEST(transfers_take_every_kind_of_memory)
{
    constexpr Memory pairs[][2] = {{GPU_HEAP, DEVICE},
                                   {GPU_HEAP, PINNED},
                                   {GPU_HEAP, PAGEABLE},
                                   {HOST_HEAP, GPU_HEAP},
                                   {GLOBALS, HOST_HEAP}};
    Spans contiguous, strided = strided_spans();
    for (Span span : vector<Span>{{0, 0, 0, 1, 0, 0},
                                  {8, 3, 8, 1, 0, 0},
                                  {1, 6, 37, 1, 0, 0},
                                  {3, 3, 4097, 1, 0, 0},
                                  {4, 0, 70001, 1, 0, 0}})
        contiguous.add(span);
    Stream stream;
    for (const Memory *pair : pairs) {
        check_both_directions(
            "a stream", contiguous, pair[0], pair[1],
            [&](byte *dest, const byte *source, int pe, bool puts) {
                auto put = gshmem_putmem_on_stream, get = gshmem_getmem_on_stream;
                if (pair[1] == PAGEABLE)
                    put = gshmem_putmem_nbi_on_stream, get = gshmem_getmem_nbi_on_stream;
                for (Span span : contiguous.list)
                    CHECK_EQ((puts ? put : get)(dest + span.to, source + span.from, span.length, pe,
                                                stream),
                             0);
                ENQUEUE(gshmem_quiet, stream);
            });
        check_both_directions(
            "a stream, strided", strided, pair[0], pair[1],
            [&](byte *dest, const byte *source, int pe, bool puts) {
                for (Span span : strided.list) {
                    short *to = (short *)dest + span.to, *from = (short *)source + span.from;
                    if (span.length == 1)
                        CHECK_EQ((puts ? gshmem_short_iput_on_stream : gshmem_short_iget_on_stream)(
                                     to, from, span.to_stride, span.from_stride, span.blocks, pe,
                                     stream),
                                 0);
                    else
                        CHECK_EQ(
                            (puts ? gshmem_short_ibput_on_stream : gshmem_short_ibget_on_stream)(
                                to, from, span.to_stride, span.from_stride, span.length,
                                span.blocks, pe, stream),
                            0);
                }
            });
    }
}

TEST(words_are_updated_in_stream_order)
{
    for (Memory memory : {GPU_HEAP, GLOBALS}) {
        CASE("%s", memory_names[memory]);
        Arena arena;
        Stream stream;
        unsigned *words = arena.filled(3, 9u, memory);
        short *shorts = arena.filled<short>(3, 9, memory);
        uint64_t *signals = arena.filled<uint64_t>(3, 9, memory);
        ENQUEUE(gshmem_uint_atomic_set, &words[1], 0x70, next, stream);
        ENQUEUE(gshmem_uint_atomic_inc, &words[1], next, stream);
        ENQUEUE(gshmem_uint_atomic_add, &words[1], 0x80000002, next, stream);
        ENQUEUE(gshmem_fence, stream);
        ENQUEUE(gshmem_uint_atomic_and, &words[1], 0x80000035, next, stream);
        ENQUEUE(gshmem_uint_atomic_or, &words[1], 0x90, next, stream);
        ENQUEUE(gshmem_uint_atomic_xor, &words[1], 0x45, next, stream);
        ENQUEUE(gshmem_short_p, &shorts[1], -me, next, stream);
        ENQUEUE(gshmem_signal_set, &signals[1], 1ull << 63, next, stream);
        ENQUEUE(gshmem_signal_add, &signals[1], me, next, stream);
        finish();
        CHECK_HOLDS(words, {9, 0x800000f4, 9});
        CHECK_HOLDS(shorts, {9, (short)-previous, 9});
        CHECK_HOLDS(signals, {9, (1ull << 63) + previous, 9});
    }
}

/* The stream stays busy until another host has seen this one return from the call. */
TEST(waits_return_at_once_and_hold_back_the_stream)
{
    Arena arena;
    Stream stream;
    int *words = arena.filled(4, 0), *seen = arena.filled(4, 9, PINNED);
    int *status = arena.copy_of<int>({0, 1, 0, 0}, DEVICE);
    int *values = arena.copy_of<int>({-1, 5, -3, -4}, PINNED);
    for (int form = 0; form < 3; form++) {
        CASE("form %d", form);
        upload(words, {0, 0, 0, 0});
        if (form == 0)
            ENQUEUE(gshmem_int_wait_until, &words[3], GSHMEM_CMP_LT, -3, stream);
        else if (form == 1)
            ENQUEUE(gshmem_int_wait_until_all, words, 4, status, GSHMEM_CMP_LT, 0, stream);
        else
            ENQUEUE(gshmem_int_wait_until_all_vector, words, 4, status, GSHMEM_CMP_EQ, values,
                    stream);
        CUDA(cudaMemcpyAsync(seen, words, 4 * sizeof(int), cudaMemcpyDeviceToHost, stream));
        for (int i : {0, 2, 3}) {
            CHECK_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
            gshmem_barrier_all();
            gshmem_int_atomic_set(&words[i], -1 - i, next);
            gshmem_barrier_all();
        }
        finish();
        CHECK_HOLDS(seen, {-1, 0, -3, -4});
    }
}

/* One round of a pipeline: a kernel produces, the stream exchanges, a kernel consumes. All that
 * differs between rounds lives on the GPU, so a graph of one round can be replayed. */
struct Pipeline {
    static constexpr int threads = 32;
    Arena arena;
    int count, rounds = 0;
    int *produced = arena.filled(count, me, DEVICE), *received = arena.filled(count + 1, -1);
    int *sums = arena.filled(3, 0);
    uint64_t *signal = arena.filled<uint64_t>(1, 0);

    explicit Pipeline(int count) : count(count) {}

    void produce(cudaStream_t stream) const
    {
        int *data = produced, length = count;
        launch(
            1, threads, [=] __device__ { data[(length - 1) * threadIdx.x / (threads - 1)] += 10; },
            stream);
    }

    void exchange(cudaStream_t stream) const
    {
        ENQUEUE(gshmem_int_put_signal, received, produced, count, signal, 1, GSHMEM_SIGNAL_ADD,
                next, stream);
        ENQUEUE(gshmem_signal_wait_until, signal, GSHMEM_CMP_NE, 0, stream);
        int *data = received, *sum = sums, length = count;
        launch(
            1, threads,
            [=] __device__ { atomicAdd(sum, data[(length - 1) * threadIdx.x / (threads - 1)]); },
            stream);
        ENQUEUE(gshmem_signal_set, signal, 0, me, stream);
        ENQUEUE(gshmem_int_sum_reduce, GSHMEM_TEAM_WORLD, &sums[1], sums, 1, stream);
    }

    void check() const
    {
        finish();
        int tens = 10 * rounds * (rounds + 1) / 2;
        int total = threads * (n_pes * tens + rounds * n_pes * (n_pes - 1) / 2);
        CHECK_HOLDS(sums, {threads * (tens + rounds * previous), total, 0});
        CHECK_HOLDS(received + count - 2, {previous, previous + 10 * rounds, -1});
    }
};

TEST(every_kind_of_stream_keeps_its_order)
{
    Stream created;
    for (cudaStream_t stream :
         {(cudaStream_t) nullptr, cudaStreamLegacy, cudaStreamPerThread, (cudaStream_t)created}) {
        CASE("stream %p", (void *)stream);
        Pipeline pipeline(stream == created ? 20000 : 100);
        for (; pipeline.rounds < 3; pipeline.rounds++) {
            pipeline.produce(stream);
            pipeline.exchange(stream);
        }
        pipeline.check();
    }
}

TEST(events_order_streams_of_different_priority)
{
    int lowest, highest;
    CUDA(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    Stream compute(lowest), communicate(highest);
    cudaEvent_t event;
    CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    Pipeline pipeline(500);
    for (; pipeline.rounds < 4; pipeline.rounds++) {
        pipeline.produce(compute);
        CUDA(cudaEventRecord(event, compute));
        CUDA(cudaStreamWaitEvent(communicate, event));
        pipeline.exchange(communicate);
        CUDA(cudaEventRecord(event, communicate));
        CUDA(cudaStreamWaitEvent(compute, event));
    }
    pipeline.check();
    CUDA(cudaEventDestroy(event));
}

/* In a given round some PEs replay while others call directly. Hosts and kernels use the team in
 * between. */
TEST(graphs_replay_among_direct_calls)
{
    Stream stream;
    for (int count : {100, 20000}) {
        CASE("%d elements", count);
        Pipeline pipeline(count);
        auto round = [&] {
            pipeline.produce(stream);
            pipeline.exchange(stream);
        };
        cudaGraph_t graph = capture(stream, round);
        cudaGraphExec_t replay;
        CUDA(cudaGraphInstantiate(&replay, graph));
        CHECK_HOLDS(pipeline.received, {-1});
        for (gshmem_barrier_all(); pipeline.rounds < 5; pipeline.rounds++) {
            if ((pipeline.rounds + me) % 3 == 2)
                round();
            else
                CUDA(cudaGraphLaunch(replay, stream));
            if (pipeline.rounds == 1)
                launch(
                    1, 1, [] __device__ { gshmem_barrier_all(); }, stream);
            if (pipeline.rounds == 2)
                gshmem_sync_all();
        }
        pipeline.check();
        CUDA(cudaGraphExecDestroy(replay));
        CUDA(cudaGraphDestroy(graph));
    }
}

TEST(streams_run_every_collective)
{
    Arena arena;
    Stream stream;
    auto follow = [&](const Plan &plan, int *buffer) { enqueue_plan(plan, buffer, stream); };
    check_plan(Plan(whole_world(), {0, 301}), GPU_HEAP, follow);
    CASE("host heap");
    Members evens = team_of(0, 1, (n_pes + 1) / 2);
    check_plan(Plan(evens, {70}), HOST_HEAP, follow);
    gshmem_team_destroy(evens.team);
    CASE("active set");
    check_plan(Plan(active_set_of(n_pes / 3, 0, n_pes - n_pes / 3, arena, GLOBALS), {35}), GPU_HEAP,
               follow);
}

/* From 64 KiB on, several blocks move the data between two launches that wait. */
TEST(large_collectives_replay_from_a_graph)
{
    Plan plan(whole_world(), {16500});
    plan.add(ALLTOALLS, 16500 / n_pes / n_pes, false);
    Stream stream;
    check_plan(plan, GPU_HEAP, [&](const Plan &, int *buffer) {
        cudaGraph_t graph = capture(stream, [&] { enqueue_plan(plan, buffer, stream); });
        cudaGraphExec_t replay;
        CUDA(cudaGraphInstantiate(&replay, graph));
        CUDA(cudaGraphLaunch(replay, stream));
        CUDA(cudaStreamSynchronize(stream));
        CUDA(cudaGraphExecDestroy(replay));
        CUDA(cudaGraphDestroy(graph));
    });
}

TEST(a_barrier_on_a_stream_completes_what_kernels_have_put)
{
    Arena arena;
    Stream stream;
    int *words = arena.filled(8, 0), *seen = arena.filled(8, 0, PINNED);
    for (int round = 1; round <= 3; round++) {
        launch(
            8, 1, [=] __device__ { gshmem_int_p(&words[blockIdx.x], round, next_pe()); }, stream);
        ENQUEUE(gshmem_barrier_all, stream);
        CUDA(cudaMemcpyAsync(seen, words, 8 * sizeof(int), cudaMemcpyDeviceToHost, stream));
        ENQUEUE(gshmem_sync_all, stream);
        CUDA(cudaStreamSynchronize(stream));
        CHECK_HOLDS(seen, vector<int>(8, round));
    }
}

TEST(mistakes_and_empty_transfers_enqueue_nothing)
{
    Arena arena;
    Stream stream;
    long on_stack[GSHMEM_SYNC_SIZE] = {}, *heap = arena.filled(8, 1L);
    long *psync = arena.filled(GSHMEM_SYNC_SIZE, 0L);
    uint64_t *signal = arena.filled<uint64_t>(1, 0);
    gshmem_team_t world = GSHMEM_TEAM_WORLD, destroyed = split_world(0, 1, n_pes);
    gshmem_team_destroy(destroyed);
    constexpr size_t too_many = (size_t)1 << 40;
#define REFUSE(routine, ...) CHECK_EQ(routine##_on_stream(__VA_ARGS__, stream), GSHMEM_ERR_INVALID)
    cudaGraph_t graph = capture(stream, [&] {
        ENQUEUE(gshmem_long_put, heap, heap + 1, 0, next, stream);
        ENQUEUE(gshmem_getmem, nullptr, nullptr, 0, next, stream);
        REFUSE(gshmem_long_put, nullptr, heap, 1, next);
        REFUSE(gshmem_long_put, heap, nullptr, 1, next);
        REFUSE(gshmem_long_put, on_stack, heap, 1, next);
        REFUSE(gshmem_long_put, heap, heap, too_many, next);
        REFUSE(gshmem_long_put, heap, heap, 1, n_pes);
        REFUSE(gshmem_long_get, nullptr, heap, 1, next);
        REFUSE(gshmem_long_get, heap, heap, SIZE_MAX / 8 + 2, next);
        REFUSE(gshmem_long_iput, heap, heap, too_many, 1, 2, next);
        REFUSE(gshmem_long_p, heap, 1, -1);
        REFUSE(gshmem_ctx_long_p, GSHMEM_CTX_INVALID, heap, 1, 0);
        REFUSE(gshmem_long_atomic_inc, (long *)((char *)heap + 4), next);
        REFUSE(gshmem_long_put_signal, heap, heap + 4, 1, nullptr, 1, GSHMEM_SIGNAL_SET, next);
        REFUSE(gshmem_long_put_signal, heap, heap + 4, 1, signal, 1, 99, next);
        REFUSE(gshmem_long_put_signal, nullptr, heap, 1, signal, 1, GSHMEM_SIGNAL_SET, next);
        REFUSE(gshmem_signal_wait_until, signal, 99, 0);
        REFUSE(gshmem_long_wait_until, on_stack, GSHMEM_CMP_EQ, 0);
        REFUSE(gshmem_team_sync, destroyed);
        REFUSE(gshmem_long_broadcast, world, heap, heap + 4, 1, n_pes);
        REFUSE(gshmem_long_broadcast, GSHMEM_TEAM_INVALID, heap, heap + 4, 1, 0);
        REFUSE(gshmem_long_sum_reduce, world, nullptr, heap, 1);
        REFUSE(gshmem_long_sum_reduce, world, heap, on_stack, 1);
        REFUSE(gshmem_long_fcollect, world, heap, heap, too_many);
        REFUSE(gshmem_long_collect, world, nullptr, heap, 1);
        REFUSE(gshmem_long_alltoall, world, heap, nullptr, 1);
        REFUSE(gshmem_long_alltoalls, world, heap, heap + 4, 0, 1, 1);
        REFUSE(gshmem_barrier, 0, 0, n_pes + 1, psync);
        REFUSE(gshmem_barrier, 0, 0, n_pes, on_stack);
    });
    size_t nodes = 1;
    CUDA(cudaGraphGetNodes(graph, nullptr, &nodes));
    CHECK_EQ(nodes, 0);
    CUDA(cudaGraphDestroy(graph));

    ENQUEUE(gshmem_long_sum_reduce, world, heap, heap + 4, 1, stream);
    ENQUEUE(gshmem_long_put_signal, heap, nullptr, 0, signal, 7, GSHMEM_SIGNAL_SET, next, stream);
    finish();
    CHECK_HOLDS(heap, {n_pes, 1});
    CHECK_HOLDS(signal, {7});
}

TEST(a_stream_of_another_gpu_is_refused)
{
    int own, devices;
    CUDA(cudaGetDevice(&own));
    CUDA(cudaGetDeviceCount(&devices));
    Arena arena;
    int *word = arena.filled(1, 0);
    if (devices > 1) {
        CUDA(cudaSetDevice((own + 1) % devices));
        Stream stream;
        CUDA(cudaSetDevice(own));
        CHECK(gshmem_int_p_on_stream(word, 1, next, stream) != 0);
        CHECK(gshmem_barrier_all_on_stream(stream) != 0);
    }
    finish();
    CHECK_HOLDS(word, {0});
}

/* PE 0 starts, and each other PE passes the message on. */
static void pass_round(byte *buffer, byte *back, size_t bytes, cudaStream_t stream)
{
    if (me != 0)
        ENQUEUE(gshmem_recv, buffer, bytes, previous, stream);
    ENQUEUE(gshmem_send, buffer, bytes, next, stream);
    if (me == 0)
        ENQUEUE(gshmem_recv, back, bytes, previous, stream);
}

TEST(messages_take_every_kind_of_memory)
{
    constexpr Memory memories[] = {DEVICE, PAGEABLE, GPU_HEAP, PINNED, GLOBALS};
    constexpr size_t sizes[] = {70001, 0, 1, 4097, 33000};
    Stream stream;
    for (size_t i = 0; i < std::size(sizes); i++) {
        CASE("%zu bytes", sizes[i]);
        Arena arena;
        vector<byte> expected = pattern_of((int)i, sizes[i] + 1), blank(sizes[i] + 1, untouched);
        expected.back() = untouched;
        /* Symmetric memory has to be allocated by all. */
        Memory memory = memories[i] > GLOBALS && me % 2 ? DEVICE : memories[i];
        byte *buffer = arena.copy_of(me == 0 ? expected : blank, memory);
        byte *back = arena.copy_of(blank, i % 2 ? DEVICE : PAGEABLE);
        pass_round(buffer, back, sizes[i], stream);
        CUDA(cudaStreamSynchronize(stream));
        CHECK_HOLDS(me == 0 ? back : buffer, expected);

        upload(back, blank);
        CHECK_EQ(gshmem_send(buffer, sizes[i], next), 0);
        CHECK_EQ(gshmem_recv(back, sizes[i], previous), 0);
        CHECK_HOLDS(back, expected);
    }
    CHECK_EQ(gshmem_send_on_stream(nullptr, 1, next, stream), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_recv_on_stream(nullptr, 0, n_pes, stream), GSHMEM_ERR_INVALID);
}

TEST(messages_replay_from_a_graph)
{
    Arena arena;
    Stream stream;
    byte *buffer = arena.filled<byte>(40, 0, DEVICE), *back = arena.filled<byte>(40, 0, DEVICE);
    cudaGraph_t graph = capture(stream, [&] { pass_round(buffer, back, 40, stream); });
    cudaGraphExec_t replay;
    CUDA(cudaGraphInstantiate(&replay, graph));
    for (int round = 0; round < 7; round++) {
        upload(buffer, pattern_of(me + round, 40));
        if ((round + me) % 3 == 2)
            pass_round(buffer, back, 40, stream);
        else
            CUDA(cudaGraphLaunch(replay, stream));
        CUDA(cudaStreamSynchronize(stream));
        CHECK_HOLDS(me == 0 ? back : buffer, pattern_of(round, 40));
    }
    CUDA(cudaGraphExecDestroy(replay));
    CUDA(cudaGraphDestroy(graph));
}

TEST(a_sender_waits_for_room)
{
    constexpr size_t bytes = (1 << 20) + 40000;
    Arena arena;
    Stream stream;
    byte *buffer = arena.copy_of(pattern_of(me, bytes), DEVICE);
    if (me == 0 && n_pes > 1)
        ENQUEUE(gshmem_send, buffer, bytes, 1, stream);
    shmem_sync_all();
    if (me == 1)
        ENQUEUE(gshmem_recv, buffer, bytes, 0, stream);
    CUDA(cudaStreamSynchronize(stream));
    CHECK_HOLDS(buffer, pattern_of(me == 1 ? 0 : me, bytes));
}

/* Transfers and their ordering, from kernels and from the host. */
#include "put_signal.cuh"
#include "spans.cuh"

static __global__ void move_spans(Callers callers, const Span *spans, size_t count, byte *dest,
                                  const byte *source, int pe, bool puts)
{
    if (!callers.include_me())
        return;
    for (const Span *span = spans; span < spans + count; span++) {
        if (puts)
            TOGETHER(callers, gshmem_putmem, dest + span->to, source + span->from, span->length,
                     pe);
        else
            TOGETHER(callers, gshmem_getmem, dest + span->to, source + span->from, span->length,
                     pe);
    }
}

static __global__ void move_strided(Callers callers, const Span *spans, size_t count, byte *dest,
                                    const byte *source, int pe, bool puts)
{
    for (size_t i = 0; callers.include_me() && i < count; i++) {
        Span span = spans[i];
        short *to = (short *)dest + span.to;
        const short *from = (const short *)source + span.from;
        ptrdiff_t dst = span.to_stride, sst = span.from_stride;
        /* iput and iget are the same code with blocks of one, so one scope each will do. */
        if (span.length == 1 && puts && callers.scope == Callers::WARP)
            gshmem_short_iput_warp(to, from, dst, sst, span.blocks, pe);
        else if (span.length == 1 && !puts && callers.scope == Callers::THREAD)
            gshmem_iget16(to, from, dst, sst, span.blocks, pe);
        else if (puts)
            TOGETHER(callers, gshmem_short_ibput, to, from, dst, sst, span.length, span.blocks, pe);
        else
            TOGETHER(callers, gshmem_short_ibget, to, from, dst, sst, span.length, span.blocks, pe);
    }
}

static void check_kernel(decltype(move_spans) *kernel, const Spans &spans)
{
    Arena arena;
    const Span *list = arena.copy_of(spans.list, DEVICE);
    auto check = [&](Callers callers, Memory symmetric, Memory local) {
        check_both_directions(callers.name, spans, symmetric, local,
                              [&](byte *dest, const byte *source, int pe, bool puts) {
                                  kernel<<<1, callers.block>>>(callers, list, spans.list.size(),
                                                               dest, source, pe, puts);
                                  CUDA(cudaGetLastError());
                              });
    };
    for (Callers callers : all_callers)
        check(callers, GPU_HEAP, callers.scope == Callers::WARP ? GPU_HEAP : DEVICE);
    check(all_callers[2], HOST_HEAP, DEVICE);
    check(all_callers[3], GLOBALS, PINNED);
}

TEST(kernels_move_any_length_at_any_alignment)
{
    check_kernel(move_spans, contiguous_spans());
}

TEST(kernels_move_strided_blocks)
{
    check_kernel(move_strided, strided_spans());
}

TEST(the_host_moves_between_all_kinds_of_memory)
{
    constexpr Memory pairs[][2] = {{GPU_HEAP, GPU_HEAP}, {GPU_HEAP, PAGEABLE}, {GPU_HEAP, PINNED},
                                   {GPU_HEAP, DEVICE},   {HOST_HEAP, DEVICE},  {GLOBALS, GPU_HEAP}};
    Spans contiguous = contiguous_spans(), strided = strided_spans();
    for (const Memory *pair : pairs) {
        check_both_directions("the host", contiguous, pair[0], pair[1],
                              [&](byte *dest, const byte *source, int pe, bool puts) {
                                  for (Span span : contiguous.list)
                                      (puts ? (span.to % 2 ? shmem_putmem : shmem_putmem_nbi)
                                            : (span.to % 2 ? shmem_getmem : shmem_getmem_nbi))(
                                          dest + span.to, source + span.from, span.length, pe);
                              });
        check_both_directions("the host, strided", strided, pair[0], pair[1],
                              [&](byte *dest, const byte *source, int pe, bool puts) {
                                  for (Span span : strided.list)
                                      (puts ? shmem_ibput16 : shmem_ibget16)(
                                          dest + 2 * span.to, source + 2 * span.from,
                                          span.to_stride, span.from_stride, span.length,
                                          span.blocks, pe);
                              });
    }
}

TEST(shared_and_local_memory_serve_as_the_local_side)
{
    constexpr size_t shared_bytes = 333, local_bytes = 21, threads = 40;
    constexpr size_t bytes = shared_bytes + threads * local_bytes;
    Arena arena;
    byte *source = arena.copy_of(pattern_of(me, bytes)), *dest = arena.filled(bytes + 1, untouched);
    run(1, threads, [=] __device__ {
        __shared__ byte shared[shared_bytes];
        byte local[local_bytes];
        size_t own = shared_bytes + threadIdx.x * local_bytes;
        gshmem_getmem_nbi_block(shared, source, shared_bytes, next_pe());
        gshmem_getmem_nbi(local, source + own, local_bytes, next_pe());
        gshmem_quiet_block();
        KERNEL_CHECK_EQ(shared[threadIdx.x * 8], pattern(next_pe(), threadIdx.x * 8));
        KERNEL_CHECK_EQ(local[threadIdx.x % 21], pattern(next_pe(), own + threadIdx.x % 21));
        gshmem_putmem_nbi_block(dest, shared, shared_bytes, next_pe());
        gshmem_putmem_nbi(dest + own, local, local_bytes, next_pe());
    });
    vector<byte> expected = pattern_of(me, bytes);
    expected.push_back(untouched);
    CHECK_HOLDS(dest, expected);
}

/* Every width, with the top bit set, since the FIFOs use that bit for themselves. */
TEST(single_elements_leave_their_neighbours)
{
    for (Memory memory : symmetric_memories) {
        CASE("%s", memory_names[memory]);
        Arena arena;
        auto *chars = arena.filled<signed char>(5, 1, memory);
        short *shorts = arena.filled<short>(5, 1, memory);
        float *floats = arena.filled(5, 1.0f, memory);
        double *doubles = arena.filled(5, 1.0, memory);
        gshmem_schar_p(&chars[3], -9, next);
        gshmem_short_p(&shorts[3], -9, next);
        gshmem_float_p(&floats[3], -9, next);
        gshmem_double_p(&doubles[3], -9, next);
        gshmem_quiet();
        run(1, 1, [=] __device__ {
            int value = -2 - gshmem_my_pe(), pe = next_pe();
            gshmem_schar_p(&chars[1], value, pe);
            gshmem_short_p(&shorts[1], value, pe);
            gshmem_float_p(&floats[1], value, pe);
            gshmem_double_p(&doubles[1], value, pe);
            gshmem_quiet();
            KERNEL_CHECK_EQ(gshmem_schar_g(&chars[1], pe), value);
            KERNEL_CHECK_EQ(gshmem_short_g(&shorts[3], pe), -9);
            KERNEL_CHECK_EQ(gshmem_float_g(&floats[1], pe), value);
            KERNEL_CHECK_EQ(gshmem_double_g(&doubles[3], pe), -9);
            KERNEL_CHECK_EQ(gshmem_schar_g_relaxed(&chars[1], pe), value);
            KERNEL_CHECK_EQ(gshmem_ctx_double_g_relaxed(GSHMEM_CTX_DEFAULT, &doubles[3], pe), -9);
        });
        auto value = (signed char)(-2 - previous);
        CHECK_HOLDS(chars, {1, value, 1, -9, 1});
        CHECK_HOLDS(shorts, {1, value, 1, -9, 1});
        CHECK_HOLDS(floats, {1, (float)value, 1, -9, 1});
        CHECK_HOLDS(doubles, {1, (double)value, 1, -9, 1});
        CHECK_EQ(gshmem_schar_g(&chars[1], next), -2 - me);
        CHECK_EQ(gshmem_double_g(&doubles[1], next), -2 - me);
        CHECK_EQ(gshmem_g_relaxed(&doubles[1], next), -2 - me);
    }
}

TEST(fence_and_quiet_put_data_before_a_flag)
{
    constexpr int rounds = 4, words = 70;
    for (Callers callers : all_callers) {
        CASE("%s", callers.name);
        Arena arena;
        int *data = arena.filled(rounds * words, 0), *flag = arena.filled(1, 0);
        run(1, callers.block, [=] __device__ {
            for (int round = 0; callers.include_me() && round < rounds; round++) {
                int *part = data + round * words;
                for (int i = callers.rank(); i < words; i += callers.size()) {
                    int pair[2] = {round + 1, round + 1};
                    if (i % 2 == 0)
                        gshmem_int_put(&part[i], pair, 2, next_pe());
                }
                round % 2 ? TOGETHER(callers, gshmem_fence) : TOGETHER(callers, gshmem_quiet);
                if (callers.rank() == 0)
                    gshmem_int_p(flag, round + 1, next_pe());
                TOGETHER(callers, gshmem_int_wait_until, flag, GSHMEM_CMP_GT, round);
                for (int i = callers.rank(); i < words; i += callers.size())
                    KERNEL_CHECK_EQ(part[i], round + 1);
            }
        });
    }
}

static void flood(int blocks, int threads, int laps, Memory memory)
{
    CASE("%d blocks of %d, %s", blocks, threads, memory_names[memory]);
    int count = blocks * threads * laps;
    Arena arena;
    int *words = arena.filled(count + 1, -1, memory), *total = arena.filled(2, 0, memory);
    run(blocks, threads, [=] __device__ {
        for (int i = blockIdx.x * threads + threadIdx.x; i < count; i += blocks * threads) {
            gshmem_int_p(&words[i], i + gshmem_my_pe(), next_pe());
            if (i % 8 == 0)
                gshmem_int_atomic_add(total, 8, 0);
        }
        if (threadIdx.x % 16 == 0)
            KERNEL_CHECK_EQ(gshmem_int_g(&words[count], next_pe()), -1);
    });
    vector<int> expected(count + 1, -1);
    for (int i = 0; i < count; i++)
        expected[i] = i + previous;
    CHECK_HOLDS(words, expected);
    CHECK_HOLDS(total, {me == 0 ? count * n_pes : 0, 0});
}

/* First more threads than a FIFO has slots, then more than a lap of every FIFO. */
TEST(a_flood_wraps_the_fifos)
{
    for (Memory memory : {GPU_HEAP, HOST_HEAP}) {
        flood(1, GSHMEMI_FIFO_SLOTS + 8, 3, memory);
        flood(GSHMEMI_FIFOS + 1, 2, GSHMEMI_FIFO_SLOTS / 2 + 8, memory);
    }
}

TEST(a_kernel_sees_what_a_host_signalled)
{
    constexpr size_t rounds = 4, bytes = 5000;
    Arena arena;
    byte *box = arena.filled(rounds * bytes, untouched);
    uint64_t *signal = arena.filled<uint64_t>(1, 0);
    /* Only PE 0 has a kernel, since the sender's copies could queue behind one of its own. */
    int sender = n_pes - 1;
    auto receive = [=] __device__ {
        for (size_t round = 0; round < rounds; round++) {
            gshmem_signal_wait_until_block(signal, GSHMEM_CMP_GT, round);
            for (size_t i = round * bytes + threadIdx.x; i < (round + 1) * bytes; i += blockDim.x)
                KERNEL_CHECK_EQ(box[i], pattern(sender, i));
        }
    };
    if (me == 0 && me != sender)
        launch(1, 64, receive);
    vector<byte> message = pattern_of(me, rounds * bytes);
    for (size_t at = 0; me == sender && at < rounds * bytes; at += bytes)
        gshmem_putmem_signal(box + at, &message[at], bytes, signal, 1, GSHMEM_SIGNAL_ADD, 0);
    if (n_pes == 1)
        launch(1, 64, receive);
    finish();
    CHECK_HOLDS(signal, {me == 0 ? rounds : 0});
}

TEST(a_host_sees_what_a_kernel_signalled)
{
    constexpr size_t bytes = 9000;
    for (Memory memory : {GPU_HEAP, HOST_HEAP}) {
        CASE("signal in %s", memory_names[memory]);
        Arena arena;
        byte *box = arena.filled(bytes, untouched, HOST_HEAP);
        byte *source = arena.copy_of(pattern_of(me, bytes));
        uint64_t *signal = arena.filled<uint64_t>(1, 0, memory);
        launch(1, 32, [=] __device__ {
            gshmem_putmem_signal_nbi_warp(box, source, bytes, signal, 1ull << 63, GSHMEM_SIGNAL_SET,
                                          next_pe());
        });
        CHECK_EQ(gshmem_signal_wait_until(signal, GSHMEM_CMP_NE, 0), 1ull << 63);
        CHECK(memcmp(box, pattern_of(previous, bytes).data(), bytes) == 0);
        finish();
    }
}

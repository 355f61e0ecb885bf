/* The rows in which PE 0 works on the last PE, which may be itself; and a signal round all PEs. */
#ifndef BENCH_GPU_TRANSFER_ROWS_CUH
#define BENCH_GPU_TRANSFER_ROWS_CUH

#include "rows.cuh"

enum { THREADS = 256, BLOCK_FLOATS = 1024 };

static uint64_t *words; /* a target, the sum of what was fetched, and the ring's signal */

static __global__ void move_by_grid(bool puts, float *to, const float *from, size_t count, int pe)
{
    size_t share = (count / gridDim.x + BLOCK_FLOATS) / BLOCK_FLOATS * BLOCK_FLOATS;
    size_t first = min(blockIdx.x * share, count), length = min(share, count - first);
    if (puts)
        nvshmemx_float_put_nbi_block(to + first, from + first, length, pe);
    else
        nvshmemx_float_get_nbi_block(to + first, from + first, length, pe);
    __syncthreads();
    if (threadIdx.x == 0)
        nvshmem_quiet();
}

enum word_row { P, G, FETCH_ADD, PUT_SIGNAL };

/* Each leaves `count` in the target, or the sum of what it fetched in the word after it. */
template <word_row Row>
static __global__ void use_word(uint64_t *target, float *data, int count, int pe)
{
    uint64_t sum = 0;
    if (Row != P)
        nvshmem_uint64_p(target, Row == G, pe);
    nvshmem_quiet();
    for (int i = 1; i <= count; i++) {
        if (Row == P)
            nvshmem_uint64_p(target, i, pe);
        if (Row == G)
            sum += nvshmem_uint64_g(target, pe);
        if (Row == FETCH_ADD)
            sum = nvshmem_uint64_atomic_fetch_add(target, 1, pe) + 1;
        if (Row == PUT_SIGNAL)
            nvshmem_float_put_signal(data, data + 2, 2, target, 1, NVSHMEM_SIGNAL_ADD, pe);
        if (Row == P || Row == PUT_SIGNAL)
            nvshmem_quiet();
    }
    target[1] = Row == G || Row == FETCH_ADD ? sum : nvshmem_uint64_g(target, pe);
}

static __global__ void put_each_element(float *to, const float *from, size_t count, int pe)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        nvshmem_float_p(to + i, from[i], pe);
    nvshmem_quiet();
}

static __global__ void pass_round_ring(uint64_t *signal, uint64_t done, int laps)
{
    int pe = nvshmem_my_pe(), next = (pe + 1) % nvshmem_n_pes();
    for (uint64_t lap = done + 1; lap <= done + laps; lap++) {
        if (pe == 0)
            nvshmemx_signal_op(signal, lap, NVSHMEM_SIGNAL_SET, next);
        nvshmem_signal_wait_until(signal, NVSHMEM_CMP_GE, lap);
        if (pe != 0)
            nvshmemx_signal_op(signal, lap, NVSHMEM_SIGNAL_SET, next);
    }
    nvshmem_quiet();
}

static uint64_t read_word(int index)
{
    uint64_t word;
    CUDA(cudaMemcpy(&word, words + index, sizeof word, cudaMemcpyDeviceToHost));
    return word;
}

/* `receiver` then holds the pattern of `sender`. */
template <class Enqueue>
static double transfer_row(const char *row, size_t count, int sender, int receiver, double copy,
                           Enqueue enqueue)
{
    clear_dest(count);
    const double time = measure(callers::first_pe, [&](int repeats) {
        for (int i = 0; i < repeats; i++)
            enqueue();
        nvshmemx_quiet_on_stream(stream);
    });
    nvshmem_barrier_all();
    const bool is_right =
        me != receiver || dest_holds(row, count, [=](size_t i) { return pattern(sender, i); });
    finish_row(row, count * sizeof(float), is_right, time, copy);
    return time;
}

static void run_sized_rows(size_t count, int blocks)
{
    const int last = pes - 1;
    double copy = -1;
    auto beside_copy = [&](const char *row, int sender, int receiver, auto enqueue) {
        if (!is_wanted(row))
            return;
        if (copy < 0)
            copy = transfer_row("raw_copy", count, 0, 0, 0, [&] {
                CUDA(cudaMemcpyAsync(dest, source, count * sizeof(float), cudaMemcpyDeviceToDevice,
                                     stream));
            });
        transfer_row(row, count, sender, receiver, copy, enqueue);
    };
    beside_copy("put_on_stream", 0, last,
                [&] { nvshmemx_float_put_on_stream(dest, source, count, last, stream); });
    beside_copy("get_on_stream", last, 0,
                [&] { nvshmemx_float_get_on_stream(dest, source, count, last, stream); });
    beside_copy("put_by_grid", 0, last, [&] {
        move_by_grid<<<blocks, THREADS, 0, stream>>>(true, dest, source, count, last);
    });
    beside_copy("get_by_grid", last, 0, [&] {
        move_by_grid<<<blocks, THREADS, 0, stream>>>(false, dest, source, count, last);
    });
    if (count <= 1 << 18)
        beside_copy("p_by_grid", 0, last, [&] {
            put_each_element<<<blocks, THREADS, 0, stream>>>(dest, source, count, last);
        });
}

static bool word_holds(const char *row, int index, uint64_t expected)
{
    const uint64_t word = read_word(index);
    if (word != expected)
        fprintf(stderr, "FAILED: %s: got %lu, expected %lu\n", row, word, expected);
    return word == expected;
}

template <word_row Row>
static void run_word_row(const char *row)
{
    if (!is_wanted(row))
        return;
    int count = 0;
    const double time = measure(callers::first_pe, [&](int repeats) {
        count = repeats;
        use_word<Row><<<1, 1, 0, stream>>>(words, dest, count, pes - 1);
    });
    finish_row(row, sizeof(uint64_t), me != 0 || word_holds(row, 1, count), time);
    nvshmem_barrier_all();
}

static void run_ring()
{
    if (!is_wanted("ring"))
        return;
    uint64_t done = 0;
    const double time = measure(callers::all, [&](int laps) {
        pass_round_ring<<<1, 1, 0, stream>>>(words + 2, done, laps);
        done += laps;
    });
    finish_row("ring", sizeof(uint64_t), word_holds("ring", 2, done), time);
    nvshmem_barrier_all();
}

static void run_transfer_rows(int multiprocessors)
{
    words = (uint64_t *)nvshmem_calloc(3, sizeof(uint64_t));
    require(words, "nvshmem_calloc");
    for (size_t count : counts_up_to(most, 3, false, {2, 256, 2000}))
        run_sized_rows(count, is_simulated() ? 2 : 4 * multiprocessors);
    run_word_row<P>("p_and_quiet");
    run_word_row<G>("g");
    run_word_row<FETCH_ADD>("fetch_add");
    run_word_row<PUT_SIGNAL>("put_signal_and_quiet");
    run_ring();
    nvshmem_free(words);
}

#endif

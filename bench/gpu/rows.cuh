/* What the rows of gshmem-bench-gpu share: the buffers, the options, and how a row is measured. */
#ifndef BENCH_GPU_ROWS_CUH
#define BENCH_GPU_ROWS_CUH

#include <nvshmem.h>
#include <nvshmemx.h>

#include "timing.cuh"

static int me, pes;
static cudaStream_t stream;
/* Symmetric. The first two have room for `most` floats and one more. */
static float *source, *dest;
static int *agreed_repeats;
static size_t most;

static const char *only = "";
static int rows_run;
static bool saw_wrong_result;

static bool is_wanted(const char *row)
{
    const bool wanted = strstr(row, only) != nullptr;
    rows_run += wanted;
    return wanted;
}

/* In floats. On the simulator, those listed. On a GPU, every `step`th power of two, and with `odd`
 * a length just above every other one. */
static std::vector<size_t> counts_up_to(size_t limit, int step, bool odd,
                                        std::initializer_list<size_t> simulated)
{
    std::vector<size_t> counts(simulated);
    if (!is_simulated()) {
        counts.clear();
        for (int power = 0; (size_t)1 << power <= limit; power += step) {
            counts.push_back((size_t)1 << power);
            if (odd && power > 0 && power / step % 2 == 1)
                counts.push_back(counts.back() + 1);
        }
    }
    counts.erase(std::upper_bound(counts.begin(), counts.end(), limit), counts.end());
    return counts;
}

enum class callers { first_pe, all };

/* Microseconds for one operation, where enqueue(n) puts n of them on the stream. A trial chooses n,
 * so that a row takes about as long whatever it does. That matters most to PEs that share a GPU,
 * where each wait for a peer costs a time slice. The simulator takes the same steps, with
 * few repeats. */
template <class Enqueue>
static double measure(callers who, Enqueue enqueue)
{
    const double sample_microseconds = 5000, most_repeats = is_simulated() ? 2 : 1000;
    if (who == callers::first_pe && me != 0)
        return 0;
    enqueue(1); /* loads the kernels */
    CUDA(cudaStreamSynchronize(stream));
    const double trial = microseconds_of(stream, [&] { enqueue(1); });
    int repeats = (int)std::max(1.0, std::min(sample_microseconds / trial, most_repeats));
    if (who == callers::all) {
        CUDA(cudaMemcpy(agreed_repeats, &repeats, sizeof repeats, cudaMemcpyHostToDevice));
        CUDA(cudaDeviceSynchronize());
        nvshmem_barrier_all();
        repeats = nvshmem_int_g(agreed_repeats, 0);
        nvshmem_barrier_all();
    }
    std::vector<double> samples(repeats > 2 ? 5 : 1);
    for (double &sample : samples)
        sample = microseconds_of(stream, [&] { enqueue(repeats); }) / repeats;
    return median_of(samples);
}

/* On all PEs, before any writes there. */
static void clear_dest(size_t count)
{
    CUDA(cudaMemset(dest, 0, (count + 1) * sizeof(float)));
    CUDA(cudaDeviceSynchronize());
    nvshmem_barrier_all();
}

/* The element after the last must be untouched. */
template <class Value>
static bool dest_holds(const char *row, size_t count, Value value_at)
{
    return holds(row, dest, count + 1, [=](size_t i) { return i < count ? value_at(i) : 0.0f; });
}

/* A wrong result fails the run at its end, so that the other rows are still measured. */
static void finish_row(const char *row, size_t bytes, bool is_right, double microseconds,
                       double copy = 0, double bus_bytes = 0)
{
    saw_wrong_result |= !is_right;
    if (me == 0 && is_right)
        print_row(row, pes, bytes, microseconds, copy, bus_bytes);
    else if (me == 0)
        printf("%s,%d,%zu,wrong result,,\n", row, pes, bytes);
    fflush(stdout);
}

#endif

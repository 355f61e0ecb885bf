/* What the GPU benchmarks share: timing a stream, checking a buffer, and a row of output. */
#ifndef BENCH_GPU_TIMING_CUH
#define BENCH_GPU_TIMING_CUH

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CUDA(call) require((call) == cudaSuccess, #call)

inline void require(bool is_so, const char *what)
{
    if (is_so)
        return;
    fprintf(stderr, "FAILED: %s (%s)\n", what, cudaGetErrorString(cudaGetLastError()));
    _Exit(1);
}

/* Its times mean nothing, so rows run once, at small sizes, for their checks. */
inline bool is_simulated()
{
    static const bool answer = [] {
        cudaDeviceProp device;
        CUDA(cudaGetDeviceProperties(&device, 0));
        return strcasestr(device.name, "sim") != nullptr;
    }();
    return answer;
}

/* How long the stream takes for what enqueue() gives it. */
template <class Enqueue>
double microseconds_of(cudaStream_t stream, Enqueue enqueue)
{
    cudaEvent_t start, end;
    float milliseconds = 0;
    CUDA(cudaEventCreate(&start));
    CUDA(cudaEventCreate(&end));
    CUDA(cudaEventRecord(start, stream));
    enqueue();
    CUDA(cudaEventRecord(end, stream));
    CUDA(cudaEventSynchronize(end));
    CUDA(cudaEventElapsedTime(&milliseconds, start, end));
    CUDA(cudaEventDestroy(start));
    CUDA(cudaEventDestroy(end));
    return 1e3 * milliseconds;
}

inline double median_of(std::vector<double> samples)
{
    std::sort(samples.begin(), samples.end());
    return samples[samples.size() / 2];
}

/* The median, after a run to warm up. Each run is `repeats` operations. */
template <class Enqueue>
double microseconds_each(cudaStream_t stream, int repeats, Enqueue enqueue)
{
    std::vector<double> samples(is_simulated() ? 1 : 5);
    if (!is_simulated())
        enqueue();
    for (double &sample : samples)
        sample = microseconds_of(stream, enqueue) / repeats;
    return median_of(samples);
}

/* Small whole numbers, so that sums are exact. */
inline float pattern(int pe, size_t index)
{
    return (float)(index % 1021 + 1 + (size_t)pe);
}

template <class Value>
void fill(float *buffer, size_t count, Value value_at)
{
    std::vector<float> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = value_at(i);
    CUDA(cudaMemcpy(buffer, values.data(), count * sizeof(float), cudaMemcpyHostToDevice));
    CUDA(cudaDeviceSynchronize());
}

/* Prints the first element that is wrong. */
template <class Value>
bool holds(const char *row, const float *buffer, size_t count, Value value_at)
{
    std::vector<float> values(count);
    CUDA(cudaMemcpy(values.data(), buffer, count * sizeof(float), cudaMemcpyDeviceToHost));
    for (size_t i = 0; i < count; i++) {
        if (values[i] != value_at(i)) {
            fprintf(stderr, "FAILED: %s: element %zu of %zu is %g, expected %g\n", row, i, count,
                    values[i], value_at(i));
            return false;
        }
    }
    return true;
}

template <class Value>
void check(const char *row, const float *buffer, size_t count, Value value_at)
{
    if (!holds(row, buffer, count, value_at))
        _Exit(1);
}

inline float sum_of_patterns(int pes, size_t index)
{
    return (float)pes * (pattern(0, index) + (float)(pes - 1) / 2);
}

inline void print_heading()
{
    puts("row,pes,bytes,microseconds,share_of_copy,bus_gb_per_s");
}

/* `copy` is the time of a device-to-device copy of that size, and `bus_bytes` what crosses a link.
 * Either may be 0, which leaves its column empty. */
inline void print_row(const char *row, int pes, size_t bytes, double microseconds, double copy = 0,
                      double bus_bytes = 0)
{
    printf("%s,%d,%zu,", row, pes, bytes);
    if (is_simulated()) {
        puts("not measured,,");
        return;
    }
    printf("%.4f,", microseconds);
    if (copy > 0)
        printf("%.3f", copy / microseconds);
    putchar(',');
    if (bus_bytes > 0)
        printf("%.4g", bus_bytes / microseconds / 1e3);
    putchar('\n');
}

#endif

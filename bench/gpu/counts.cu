/* Makes each call that its arguments name once, under the simulator's cost meter, and checks the
 * result. A row is CALL/FORM/BYTES, as in allreduce/stream/4100. scripts/device-cost runs this.
 *
 * BYTES is what a PE sends to each other PE, or the length of a reduction's result. A transfer goes
 * to the next PE, and the root of a collective is PE 1. */
#include <dlfcn.h>
#include <gshmem.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace
{

constexpr int root = 1;
constexpr int block_threads = 512;
constexpr unsigned char untouched = 0xee;

struct Arguments {
    unsigned char *dest, *source;
    size_t bytes;
    uint64_t *signal;
    uint64_t turn; /* counts the rows */
    long *psync;
    int me, pes, next, previous;

    __host__ __device__ float *dest_floats() const { return reinterpret_cast<float *>(dest); }
    __host__ __device__ float *source_floats() const { return reinterpret_cast<float *>(source); }
    __host__ __device__ int8_t *dest_int8() const { return reinterpret_cast<int8_t *>(dest); }
    __host__ __device__ int8_t *source_int8() const { return reinterpret_cast<int8_t *>(source); }
    __host__ __device__ size_t floats() const { return bytes / sizeof(float); }
};

[[noreturn]] void die(const std::string &message)
{
    std::fprintf(stderr, "gshmem-counts: %s\n", message.c_str());
    gshmem_global_exit(1);
    std::abort();
}

void must(cudaError_t status)
{
    if (status != cudaSuccess)
        die(cudaGetErrorString(status));
}

/* Element i of a PE's source. Sums of these are exact, and fit in a byte for up to 16 PEs. */
int input(int pe, size_t i)
{
    return static_cast<int>((i * 5 + i / 7 + pe * 3) % 8);
}

int sum_of(int pes, size_t i)
{
    int sum = 0;
    for (int pe = 0; pe < pes; pe++)
        sum += input(pe, i);
    return sum;
}

/* Element i of dest after a call with n elements; `none` if the call leaves it alone. */
using Expected = int (*)(const Arguments &a, size_t n, size_t i);
constexpr int none = -1;

struct Call {
    const char *name, *form;
    void (*run)(const Arguments &a, cudaStream_t stream);
    size_t element; /* 1, or 4 for a float */
    Expected expected;
};

template <typename Body>
__global__ void __launch_bounds__(block_threads) kernel(Body body, Arguments a)
{
    body(a);
}

/* Fetches eight elements at a time before it uses any. */
template <bool Relaxed>
__device__ void gather(const Arguments &a)
{
    constexpr size_t batch = 8;
    for (size_t first = 0; first < a.floats(); first += batch) {
        float values[batch];
#pragma unroll
        for (size_t i = 0; i < batch; i++) {
            const float *element = a.source_floats() + min(first + i, a.floats() - 1);
            values[i] =
                Relaxed ? gshmem_float_g_relaxed(element, a.next) : gshmem_float_g(element, a.next);
        }
#pragma unroll
        for (size_t i = 0; i < batch; i++)
            a.dest_floats()[min(first + i, a.floats() - 1)] = values[i];
    }
}

/* The arguments of each of these are statements, which may use `a` and, on the host, `stream`. */
#define ON_HOST(...)                                                                               \
    []([[maybe_unused]] const Arguments &a, [[maybe_unused]] cudaStream_t stream) { __VA_ARGS__; }
#define IN_KERNEL(threads, ...)                                                                    \
    [](const Arguments &arguments, cudaStream_t stream) {                                          \
        kernel<<<1, threads, 0, stream>>>(                                                         \
            [] __device__(const Arguments &a) {                                                    \
                (void)a;                                                                           \
                __VA_ARGS__;                                                                       \
            },                                                                                     \
            arguments);                                                                            \
    }
#define RESULT(expression)                                                                         \
    []([[maybe_unused]] const Arguments &a, [[maybe_unused]] size_t n,                             \
       [[maybe_unused]] size_t i) -> int { return (expression); }
#define BOTH_FORMS(name, element, result, routine, ...)                                            \
    {name, "stream", ON_HOST(gshmem_##routine##_on_stream(__VA_ARGS__, stream)), element,          \
     RESULT(result)},                                                                              \
    {                                                                                              \
        name, "block", IN_KERNEL(block_threads, gshmem_##routine##_block(__VA_ARGS__)), element,   \
            RESULT(result)                                                                         \
    }

#define WORLD GSHMEM_TEAM_WORLD
#define BYTES a.dest, a.source, a.bytes
#define FLOATS a.dest_floats(), a.source_floats(), a.floats()
#define FROM(pe) (i < n ? input(pe, i) : none)
#define CONCATENATED (i < n * a.pes ? input(i / n, i % n) : none)
#define EVERY_OTHER(pe) (i < 2 * n && i % 2 == 0 ? input(pe, i / 2) : none)
#define SIGNAL a.signal, a.turn, GSHMEM_SIGNAL_SET, a.next
#define SIGNALLED a.signal, GSHMEM_CMP_GE, a.turn

} // namespace

/* nvcc wants a function with linkage around a device lambda. */
std::vector<Call> all_calls()
{
    // clang-format off
    return {
        {"barrier", "stream", ON_HOST(gshmem_barrier_all_on_stream(stream)), 1, RESULT(none)},
        {"barrier", "block", IN_KERNEL(block_threads, gshmem_barrier_all_block()), 1, RESULT(none)},
        BOTH_FORMS("sync", 1, none, team_sync, WORLD),
        BOTH_FORMS("allreduce", 4, i < n ? sum_of(a.pes, i) : none, float_sum_reduce, WORLD, FLOATS),
        BOTH_FORMS("allreduce_int8", 1, i < n ? sum_of(a.pes, i) : none,
                   int8_sum_reduce, WORLD, a.dest_int8(), a.source_int8(), a.bytes),
        BOTH_FORMS("to_all", 4, i < n ? sum_of(a.pes, i) : none,
                   float_sum_to_all, FLOATS, 0, 0, a.pes, nullptr, a.psync),
        BOTH_FORMS("reduce_scatter", 4, i < n ? sum_of(a.pes, a.me * n + i) : none,
                   float_sum_reduce_scatter, WORLD, FLOATS),
        BOTH_FORMS("scan", 4, i < n ? sum_of(a.me + 1, i) : none, float_sum_inscan, WORLD, FLOATS),
        BOTH_FORMS("broadcast", 1, FROM(root), broadcastmem, WORLD, BYTES, root),
        BOTH_FORMS("fcollect", 1, CONCATENATED, fcollectmem, WORLD, BYTES),
        BOTH_FORMS("collect", 1, CONCATENATED, collectmem, WORLD, BYTES),
        BOTH_FORMS("alltoall", 1, i < n * a.pes ? input(i / n, a.me * n + i % n) : none,
                   alltoallmem, WORLD, BYTES),
        BOTH_FORMS("alltoalls", 4,
                   i < 2 * n * a.pes && i % 2 == 0 ? input(i / 2 / n, a.me * n + i / 2 % n) : none,
                   float_alltoalls, WORLD, a.dest_floats(), a.source_floats(), 2, 1, a.floats()),
        BOTH_FORMS("scatter", 1, i < n ? input(root, a.me * n + i) : none,
                   scattermem, WORLD, BYTES, root),
        BOTH_FORMS("gather", 1, a.me == root ? CONCATENATED : none, gathermem, WORLD, BYTES, root),

        BOTH_FORMS("put", 1, FROM(a.previous), putmem, BYTES, a.next),
        BOTH_FORMS("get", 1, FROM(a.next), getmem, BYTES, a.next),
        BOTH_FORMS("iput", 4, EVERY_OTHER(a.previous),
                   float_iput, a.dest_floats(), a.source_floats(), 2, 1, a.floats(), a.next),
        BOTH_FORMS("iget", 4, EVERY_OTHER(a.next),
                   float_iget, a.dest_floats(), a.source_floats(), 2, 1, a.floats(), a.next),
        /* These and send go from PE 0 to PE 1, which waits. */
        {"put_signal", "stream",
         ON_HOST(if (a.me == 0) gshmem_putmem_signal_on_stream(BYTES, SIGNAL, stream);
                 if (a.me == 1) gshmem_signal_wait_until_on_stream(SIGNALLED, stream)),
         1, RESULT(a.me == 1 ? FROM(0) : none)},
        {"put_signal", "block",
         IN_KERNEL(block_threads, if (a.me == 0) gshmem_putmem_signal_block(BYTES, SIGNAL);
                                  if (a.me == 1) gshmem_signal_wait_until_block(SIGNALLED)),
         1, RESULT(a.me == 1 ? FROM(0) : none)},
        {"send", "stream",
         ON_HOST(if (a.me == 0) gshmem_send_on_stream(a.source, a.bytes, 1, stream);
                 if (a.me == 1) gshmem_recv_on_stream(a.dest, a.bytes, 0, stream)),
         1, RESULT(a.me == 1 ? FROM(0) : none)},
        {"quiet", "stream", ON_HOST(gshmem_quiet_on_stream(stream)), 1, RESULT(none)},
        {"quiet", "block", IN_KERNEL(block_threads, gshmem_quiet_block()), 1, RESULT(none)},
        {"p", "stream", ON_HOST(gshmem_float_p_on_stream(a.dest_floats(), 3, a.next, stream)),
         4, RESULT(i == 0 ? 3 : none)},
        {"p", "thread", IN_KERNEL(1, gshmem_float_p(a.dest_floats(), 3, a.next)),
         4, RESULT(i == 0 ? 3 : none)},
        {"g", "thread", IN_KERNEL(1, *a.dest_floats() = gshmem_float_g(a.source_floats(), a.next)),
         4, RESULT(i == 0 ? input(a.next, 0) : none)},
        {"g_loop", "thread", IN_KERNEL(1, gather<false>(a)), 4, RESULT(i < n ? input(a.next, i) : none)},
        {"g_relaxed_loop", "thread", IN_KERNEL(1, gather<true>(a)),
         4, RESULT(i < n ? input(a.next, i) : none)},
        {"fetch_add", "thread",
         IN_KERNEL(1, *a.dest_floats() = gshmem_float_atomic_fetch_add(a.source_floats(), 1, a.next)),
         4, RESULT(i == 0 ? input(a.next, 0) : none)},
        {"put", "host", ON_HOST(gshmem_putmem(BYTES, a.next); gshmem_quiet()),
         1, RESULT(FROM(a.previous))},
    };
    // clang-format on
}

namespace
{

struct Row {
    std::string label;
    Call call;
    size_t bytes;
};

Row parse(const std::string &label)
{
    for (const Call &call : all_calls()) {
        std::string prefix = std::string(call.name) + "/" + call.form + "/";
        if (label.compare(0, prefix.size(), prefix) != 0)
            continue;
        std::string digits = label.substr(prefix.size());
        if (digits.empty() || digits.size() > 9 ||
            digits.find_first_not_of("0123456789") != std::string::npos)
            die(label + " does not end in a number of bytes below 1,000,000,000");
        size_t bytes = std::stoul(digits);
        if (bytes % call.element)
            die(label + " is not a whole number of floats");
        return {label, call, bytes};
    }
    die(label + " names no call and form that this program has");
}

/* The elements that any call of a row may touch, and a few more. */
size_t span_of(const Row &row, int pes)
{
    return row.bytes / row.call.element * 2 * pes + 16;
}

std::vector<unsigned char> pack(const Row &row, size_t count, const Arguments &a, Expected value)
{
    std::vector<unsigned char> bytes(count * row.call.element, untouched);
    for (size_t i = 0; i < count; i++) {
        int element = value(a, row.bytes / row.call.element, i);
        auto real = static_cast<float>(element);
        if (element != none && row.call.element == 1)
            bytes[i] = element;
        else if (element != none)
            std::memcpy(&bytes[i * sizeof real], &real, sizeof real);
    }
    return bytes;
}

/* The barriers are the host's, so they add nothing to the counts. */
void measure(const Row &row, Arguments a, cudaStream_t stream, void (*meter)(const char *label))
{
    size_t count = span_of(row, a.pes);
    a.bytes = row.bytes;
    std::vector<unsigned char> data = pack(row, count, a, RESULT(input(a.me, i)));
    must(cudaMemcpyAsync(a.source, data.data(), data.size(), cudaMemcpyHostToDevice, stream));
    must(cudaMemsetAsync(a.dest, untouched, data.size(), stream));
    must(cudaStreamSynchronize(stream));
    gshmem_sync_all();
    meter(nullptr);
    gshmem_sync_all();
    row.call.run(a, stream);
    must(cudaGetLastError());
    must(cudaStreamSynchronize(stream));
    gshmem_sync_all();
    meter(row.label.c_str());

    gshmem_barrier_all();
    must(cudaMemcpyAsync(data.data(), a.dest, data.size(), cudaMemcpyDeviceToHost, stream));
    must(cudaStreamSynchronize(stream));
    if (data != pack(row, count, a, row.call.expected))
        die(row.label + " gave a wrong result on PE " + std::to_string(a.me));
}

} // namespace

int main(int argc, char **argv)
{
    gshmem_init();
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    auto meter =
        reinterpret_cast<void (*)(const char *)>(driver ? dlsym(driver, "cuGpusimCost") : nullptr);
    Arguments a{};
    a.me = gshmem_my_pe();
    a.pes = gshmem_n_pes();
    a.next = (a.me + 1) % a.pes;
    a.previous = (a.me + a.pes - 1) % a.pes;
    if (!meter || !std::getenv("GPUSIM_COST_FILE") || a.pes < 2 || argc < 2)
        die("this needs the simulator, GPUSIM_COST_FILE, 2 PEs or more, and rows to count");

    std::vector<Row> rows;
    size_t room = 0;
    for (int at = 1; at < argc; at++) {
        rows.push_back(parse(argv[at]));
        room = std::max(room, span_of(rows.back(), a.pes) * rows.back().call.element);
    }
    a.dest = static_cast<unsigned char *>(gshmem_malloc(room));
    a.source = static_cast<unsigned char *>(gshmem_malloc(room));
    a.signal = static_cast<uint64_t *>(gshmem_calloc(1, sizeof(uint64_t)));
    a.psync = static_cast<long *>(gshmem_calloc(GSHMEM_SYNC_SIZE, sizeof(long)));
    if (!a.dest || !a.source || !a.signal || !a.psync)
        die("the GPU heap has no room for these rows");
    cudaStream_t stream = nullptr;
    must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (const Row &row : rows) {
        a.turn++;
        measure(row, a, stream, meter);
    }
    must(cudaStreamDestroy(stream));
    gshmem_finalize();
}

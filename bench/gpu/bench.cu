/* gshmem-bench-gpu: transfers and collectives, each checked and timed, as CSV.
 * It is written in NVSHMEM's names, so that either library builds it. */
#include "collective_rows.cuh"
#include "transfer_rows.cuh"

[[noreturn]] static void refuse(const char *cause)
{
    fprintf(stderr,
            "gshmem-bench-gpu: %s\n"
            "usage: gshmem-bench-gpu [--only TEXT] [--most BYTES]\n"
            "  --only TEXT    run the rows whose names hold the text, such as allreduce\n"
            "  --most BYTES   the largest size; by default 64 MiB\n",
            cause);
    exit(2);
}

/* Returns the bytes of --most, or 0. */
static size_t read_options(char **word)
{
    size_t bytes = 0;
    for (; *word; word += 2) {
        char *end = nullptr;
        if (strcmp(*word, "--only") != 0 && strcmp(*word, "--most") != 0)
            refuse((std::string("unknown option ") + *word).c_str());
        if (!word[1])
            refuse((std::string(*word) + " needs a value").c_str());
        if (strcmp(*word, "--only") == 0)
            only = word[1];
        else if (bytes = strtoull(word[1], &end, 10); *end || bytes < 16 || bytes >> 40)
            refuse("--most needs a number of bytes, from 16 to a TiB");
    }
    return bytes;
}

int main(int, char **argv)
{
    const size_t most_bytes = read_options(argv + 1);
    nvshmem_init();
    me = nvshmem_my_pe(), pes = nvshmem_n_pes();
    int devices, multiprocessors;
    CUDA(cudaGetDeviceCount(&devices));
    const int device = nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE) % devices;
    CUDA(cudaSetDevice(device));
    CUDA(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

    most = (most_bytes ? most_bytes : is_simulated() ? 2 << 20 : 64 << 20) / sizeof(float);
    source = (float *)nvshmem_malloc((most + 1) * sizeof(float));
    dest = (float *)nvshmem_malloc((most + 1) * sizeof(float));
    agreed_repeats = (int *)nvshmem_malloc(sizeof(int));
    require(source && dest && agreed_repeats, "nvshmem_malloc");
    fill(source, most + 1, [](size_t i) { return pattern(me, i); });
    if (me == 0)
        print_heading();
    run_transfer_rows(multiprocessors);
    run_collective_rows();

    nvshmem_free(agreed_repeats);
    nvshmem_free(dest);
    nvshmem_free(source);
    nvshmem_finalize();
    if (rows_run == 0)
        refuse("no row's name holds the text of --only");
    return saw_wrong_result ? 1 : 0;
}

/* Reads the simulator's cost meter. */
#ifndef GSH_TESTS_GPU_COST_CUH
#define GSH_TESTS_GPU_COST_CUH

#include <dlfcn.h>
#include <string>

#include "support.cuh"

/* What this process's GPU and its service kernel did since the meter was last read. */
class Cost
{
    std::string text;

    static void call_meter(const char *label)
    {
        auto meter =
            (void (*)(const char *))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGpusimCost");
        CHECK(meter != nullptr);
        meter(label);
    }

    /* 0 for a device that did nothing. */
    long field(int offset, const char *name) const
    {
        int device;
        CUDA(cudaGetDevice(&device));
        size_t line = text.find("device=" + std::to_string(device + offset) + " ");
        if (line == std::string::npos)
            return 0;
        std::string key = std::string(" ") + name + "=";
        size_t at = text.find(key, line);
        CHECK(at != std::string::npos);
        return strtol(&text[at + key.size()], nullptr, 10);
    }

public:
    /* Collective. */
    static void start()
    {
        gshmem_barrier_all();
        CUDA(cudaDeviceSynchronize());
        call_meter(nullptr);
        shmem_barrier_all();
    }

    Cost()
    {
        FILE *log = tmpfile();
        CHECK(log && fflush(stdout) == 0);
        int saved = dup(STDOUT_FILENO);
        dup2(fileno(log), STDOUT_FILENO);
        call_meter("test");
        dup2(saved, STDOUT_FILENO);
        close(saved);
        char output[4096] = {};
        CHECK(pread(fileno(log), output, sizeof output - 1, 0) >= 0 && fclose(log) == 0);
        text = output;
        printf("%s %s\n%s", harness_running, harness_case, output);
    }

    long of_kernels(const char *name) const { return field(0, name); }
    long of_service(const char *name) const { return field(100, name); }
};

#endif

/* A kernel compiled at run time. The build defines where the source and the headers are. */
#include <cuda.h>
#include <dlfcn.h>
#include <fstream>
#include <iterator>
#include <nvrtc.h>
#include <string>

#include "linked_part.h"

/* The driver is looked up, since a machine without a GPU has none to link. */
#define DRIVER(name) ((decltype(&name))dlsym(driver, #name))

static std::string compile(const std::string &source, const char *option = "-DPLAIN")
{
    const char *options[] = {"-arch=compute_75", "-DKERNEL=from_nvrtc", option, NVRTC_INCLUDES};
    nvrtcProgram program;
    CHECK_EQ(nvrtcCreateProgram(&program, source.c_str(), "part.cu", 0, nullptr, nullptr), 0);
    nvrtcResult result = nvrtcCompileProgram(program, sizeof options / sizeof *options, options);
    size_t bytes;
    CHECK_EQ(nvrtcGetProgramLogSize(program, &bytes), 0);
    std::string text(bytes, '\0');
    CHECK_EQ(nvrtcGetProgramLog(program, &text[0]), 0);
    fputs(text.c_str(), stderr);
    CHECK_EQ(result, NVRTC_SUCCESS);
    CHECK(text.find("warning") == std::string::npos);
    CHECK_EQ(nvrtcGetPTXSize(program, &bytes), 0);
    text.resize(bytes);
    CHECK_EQ(nvrtcGetPTX(program, &text[0]), 0);
    CHECK_EQ(nvrtcDestroyProgram(&program), 0);
    return text;
}

TEST(a_module_from_nvrtc_calls_gshmem)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    CHECK(driver != nullptr);
    std::ifstream file(PART_SOURCE);
    std::string source(std::istreambuf_iterator<char>(file), {});
    CUmodule module, unrelated;
    CUfunction kernel;
    CHECK_EQ(DRIVER(cuModuleLoadData)(&module, compile(source).c_str()), 0);
    CHECK_EQ(DRIVER(cuModuleLoadData)(&unrelated, compile("__global__ void idle() {}").c_str()), 0);
    CHECK_EQ(gshmem_module_init(nullptr), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_module_init(unrelated), GSHMEM_ERR_INVALID);
    CHECK_EQ(gshmem_module_init(module), 0);
    CHECK_EQ(DRIVER(cuModuleGetFunction)(&kernel, module, "from_nvrtc"), 0);
    check_put([=](void **arguments) {
        return DRIVER(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
    });
    CHECK_EQ(DRIVER(cuModuleUnload)(module), 0);
    CHECK_EQ(DRIVER(cuModuleUnload)(unrelated), 0);

    /* It was not known at init, so allocations have not been recorded for it. */
    const std::string checked = compile("#define GSHMEM_CHECK\n" + source, "-rdc=true");
    CHECK(checked.find("gshmemi_module_checks") != std::string::npos);
    CHECK_EQ(DRIVER(cuModuleLoadData)(&module, checked.c_str()), 0);
    CHECK_EQ(gshmem_module_init(module), GSHMEM_ERR_INVALID);
}

/* Modules that the program loads itself, and libraries that it loads late: each is served or
 * refused. TEST_IMAGE and TEST_LIBRARY name builds of linked_part.cu. The job's expected output
 * holds the reasons. */
#include <cuda.h>
#include <dlfcn.h>
#include <fstream>
#include <gshmem/abi/module.h>
#include <iterator>
#include <nvshmemx.h>
#include <string>

#include "../gpu/linked_part.h"

/* The driver is looked up, since a machine without a GPU has none to link. */
#define QUOTED(name) #name
#define DRIVER(name) ((decltype(&name))dlsym(dlopen("libcuda.so.1", RTLD_NOW), QUOTED(name)))

static std::string image()
{
    std::ifstream file(getenv("TEST_IMAGE"), std::ios::binary);
    CHECK(file.is_open());
    return {std::istreambuf_iterator<char>(file), {}};
}

static CUmodule load(const std::string &code)
{
    CUmodule module;
    CHECK_EQ(DRIVER(cuModuleLoadData)(&module, code.c_str()), 0);
    return module;
}

static std::string variable_in(CUmodule module, const char *name, CUdeviceptr *address = nullptr)
{
    CUdeviceptr found;
    size_t bytes;
    CHECK_EQ(DRIVER(cuModuleGetGlobal)(&found, &bytes, module, name), 0);
    std::string value(bytes, '\0');
    CHECK_EQ(DRIVER(cuMemcpyDtoH)(&value[0], found, bytes), 0);
    if (address)
        *address = found;
    return value;
}

static void check_runs(CUmodule module)
{
    CUfunction kernel;
    CHECK_EQ(DRIVER(cuModuleGetFunction)(&kernel, module, "offline"), 0);
    check_put([=](void **arguments) {
        return DRIVER(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
    });
    gshmemi_state state;
    memcpy(&state, variable_in(module, "gshmemi_module_state").data(), sizeof state);
    CHECK_EQ(state.bytes, sizeof state);
    CHECK_EQ(state.features, GSHMEMI_DEVICE_FEATURES);
}

static void check_served(CUmodule module)
{
    CHECK_EQ(gshmem_module_init(module), 0);
    check_runs(module);
}

static void check_refused(CUmodule module)
{
    CHECK_EQ(gshmem_module_init(module), GSHMEM_ERR_INVALID);
    CHECK_EQ(nvshmemx_cumodule_init(module), NVSHMEMX_ERROR_INVALID_VALUE);
    CHECK_EQ(variable_in(module, "gshmemi_module_state").find_first_not_of('\0'),
             std::string::npos);
}

/* Makes the module claim to come from other headers. */
static CUmodule load_as(uint32_t abi, uint32_t features)
{
    CUmodule module = load(image());
    CUdeviceptr address;
    gshmemi_module info;
    memcpy(&info, variable_in(module, "gshmemi_module_info", &address).data(), sizeof info);
    CHECK(info.abi == GSHMEMI_DEVICE_ABI && info.features == GSHMEMI_DEVICE_FEATURES);
    info.abi = abi, info.features = features;
    CHECK_EQ(DRIVER(cuMemcpyHtoD)(address, &info, sizeof info), 0);
    CHECK_EQ(cudaDeviceSynchronize(), 0);
    return module;
}

TEST(the_image_is_served)
{
    check_served(load(image()));
    CUmodule module = load(image());
    CHECK_EQ(nvshmemx_cumodule_init(module), NVSHMEMX_SUCCESS);
    check_runs(module);
}

TEST(the_image_is_refused)
{
    check_refused(load(image()));
}

TEST(older_levels_are_served_and_newer_ones_refused)
{
    check_served(load_as(GSHMEMI_DEVICE_ABI, GSHMEMI_DEVICE_FEATURES - 1));
    check_refused(load_as(GSHMEMI_DEVICE_ABI, GSHMEMI_DEVICE_FEATURES + 1));
    check_refused(load_as(GSHMEMI_DEVICE_ABI + 1, 1));
}

/* All that NVRTC made of the headers of ABI 3 for the library to find. */
TEST(a_module_without_info_is_refused)
{
    check_refused(load(".version 7.0\n.target sm_75\n.address_size 64\n"
                       ".visible .const .align 8 .b8 gshmemi_module_state[96];\n"));
}

/* The marks are what the linker keeps of a second file. The image is relocatable PTX. */
TEST(one_linked_file_can_have_a_module_refused)
{
    const std::string newer = "has_level_" + std::to_string(GSHMEMI_DEVICE_FEATURES + 1);
    for (const std::string &mark : {newer, std::string("checks")})
        check_refused(load(image() + "\n.weak .const .u8 gshmemi_module_" + mark + ";\n"));
}

static void *load_library()
{
    void *library = dlopen(getenv("TEST_LIBRARY"), RTLD_NOW);
    CHECK(library != nullptr);
    puts("loaded");
    CHECK_EQ(fflush(stdout), 0);
    return library;
}

/* These three end the job, in the call that they name. */
TEST(load_and_refresh)
{
    load_library();
    gshmem_module_refresh();
}

TEST(load_and_malloc)
{
    load_library();
    gshmem_malloc(1);
}

TEST(load_and_finalize)
{
    load_library();
}

TEST(a_refused_library_can_be_unloaded)
{
    void *library = load_library();
    CHECK_EQ(gshmemi_check_gpu("a launch"), GSHMEM_ERR_INVALID);
    CHECK_EQ(dlclose(library), 0);
    CHECK_EQ(gshmemi_check_gpu("a launch"), 0);
    gshmem_free(gshmem_malloc(1));
}

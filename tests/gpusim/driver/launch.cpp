// Libraries, modules and kernels: loading them, asking about them and launching them.
#include "driver/driver.h"

using namespace gpusim;

namespace
{

constexpr size_t parameter_limit = 32764;

// Withdraws the handles that were given out for its parts.
struct Owner : Object {
    std::unordered_map<std::string, const void *> named;

    void unload()
    {
        for (const auto &[name, part] : named)
            if (std::shared_ptr<Object> object = find_object(part))
                withdraw(*object);
        withdraw(*this);
    }
};

// CUlibrary: loaded into a context when first needed there.
struct Library : Owner {
    std::shared_ptr<Image> image;
    std::unordered_map<const Context *, const void *> modules;
};

// CUkernel
struct Kernel : Object {
    const void *library = nullptr;
    std::string name;
};

// CUmodule
struct LoadedModule : Owner {
    std::shared_ptr<const Module> module;
};

// CUfunction: decoded when first needed.
struct LoadedKernel : Object {
    std::shared_ptr<const Module> module;
    const Symbol *symbol = nullptr;
    std::shared_ptr<const Program> program;
    std::optional<u32> dynamic_shared_limit;
    u32 largest_cluster = 8;

    u32 max_dynamic_shared() const
    {
        return dynamic_shared_limit.value_or(default_shared_limit -
                                             std::min(program->shared_bytes, default_shared_limit));
    }
};

std::shared_ptr<Image> image_from(const void *code)
{
    require(code);
    return std::make_shared<Image>(extract_code(code));
}

std::shared_ptr<LoadedModule> load(const std::shared_ptr<Image> &image, Context &context)
{
    auto loaded = std::make_shared<LoadedModule>();
    loaded->context = &context;
    loaded->module = std::make_shared<Module>(image, context.device);
    publish(loaded);
    return loaded;
}

std::shared_ptr<LoadedModule> module_in(Context &context, const void *library_handle)
{
    std::shared_ptr<Library> library = lookup<Library>(library_handle);
    if (!find_object(library->modules[&context]))
        may_block_behind_kernels(context);
    // Another thread may have loaded it during that wait.
    if (!find_object(library->modules[&context]))
        library->modules[&context] = load(library->image, context)->handle;
    return lookup<LoadedModule>(library->modules[&context]);
}

std::shared_ptr<LoadedKernel> kernel_in(LoadedModule &loaded, const char *name)
{
    require(name);
    const Symbol *symbol = loaded.module->find(name);
    require(symbol && symbol->kind == Symbol::kernel, CUDA_ERROR_NOT_FOUND);
    const void *&handle = loaded.named[name];
    if (!handle) {
        auto kernel = std::make_shared<LoadedKernel>();
        kernel->context = loaded.context;
        kernel->module = loaded.module;
        kernel->symbol = symbol;
        handle = publish(kernel);
    }
    return lookup<LoadedKernel>(handle);
}

std::shared_ptr<LoadedKernel> kernel_in(Context &context, const Kernel &kernel)
{
    return kernel_in(*module_in(context, kernel.library), kernel.name.c_str());
}

// Takes a CUkernel too, as the launch calls do.
std::shared_ptr<LoadedKernel> decoded(CUfunction handle, Context *context = nullptr)
{
    std::shared_ptr<Kernel> portable = find<Kernel>(handle);
    std::shared_ptr<LoadedKernel> kernel =
        portable ? kernel_in(context ? *context : current_context(), *portable)
                 : lookup<LoadedKernel>(handle);
    if (!kernel->program)
        may_block_behind_kernels(*kernel->context);
    // A launch holds the program, which holds the module, so unloading never disturbs one.
    if (!kernel->program)
        kernel->program = {decode(*kernel->module, *kernel->symbol).release(),
                           [module = kernel->module](const Program *program) { delete program; }};
    return kernel;
}

std::vector<std::string> kernel_names(const LoadedModule &loaded)
{
    std::vector<std::string> names;
    for (const Symbol &symbol : loaded.module->all_symbols())
        if (symbol.kind == Symbol::kernel)
            names.emplace_back(symbol.declaration.name);
    return names;
}

void give_variable(const LoadedModule &loaded, const char *name, CUdeviceptr *address, size_t *size)
{
    require(name && (address || size));
    const Symbol *symbol = loaded.module->find(name);
    require(symbol && symbol->kind == Symbol::variable, CUDA_ERROR_NOT_FOUND);
    if (address)
        *address = symbol->address;
    if (size)
        *size = symbol->declaration.size;
}

bool defines_kernel(const Image &image, const std::string &name)
{
    for (const std::string &text : image.units)
        if (text.find(".entry " + name + "(") != std::string::npos)
            return true;
    return false;
}

std::vector<u8> pack_parameters(const Program &program, void **pointers, void **extra)
{
    require(!(pointers && extra) && program.parameter_bytes <= parameter_limit);
    std::vector<u8> block(program.parameter_bytes);
    if (block.empty())
        return block;
    if (pointers) {
        for (Slice slice : program.entry->parameters) {
            require(*pointers);
            std::memcpy(&block[slice.offset], *pointers++, slice.size);
        }
        return block;
    }
    const void *buffer = nullptr;
    size_t size = 0;
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = *static_cast<size_t *>(extra[1]);
        else
            fail(CUDA_ERROR_INVALID_VALUE);
    }
    if (!buffer || size < block.size())
        fail(CUDA_ERROR_INVALID_VALUE);
    std::memcpy(block.data(), buffer, block.size());
    return block;
}

u32 occupancy(const LoadedKernel &kernel, u64 threads, u64 dynamic_shared)
{
    if (threads > kernel.program->max_threads || dynamic_shared > kernel.max_dynamic_shared())
        return 0;
    return resident_blocks_per_sm(threads,
                                  round_up(kernel.program->shared_bytes, 16) + dynamic_shared,
                                  kernel.program->registers);
}

u32 largest_block(const Program &program)
{
    return std::min(program.max_threads, resident_threads_per_sm(program.registers));
}

// The shape that the launch or the kernel gives, which must be the same if both do.
std::optional<Dim3> cluster_of(const LoadedKernel &kernel, Dim3 grid, std::optional<Dim3> given)
{
    const std::vector<u32> &own = kernel.symbol->cluster;
    if (!own.empty()) {
        require(!given || (given->x == own[0] && given->y == own[1] && given->z == own[2]),
                CUDA_ERROR_INVALID_CLUSTER_SIZE);
        given = {own[0], own[1], own[2]};
    }
    require(!given || (settings().architecture >= 90 && given->volume() > 0 &&
                       given->volume() <= kernel.largest_cluster && grid.x % given->x == 0 &&
                       grid.y % given->y == 0 && grid.z % given->z == 0),
            CUDA_ERROR_INVALID_CLUSTER_SIZE);
    return given;
}

void launch(CUfunction function, Dim3 grid, Dim3 block, u32 dynamic_shared, CUstream handle,
            void **pointers, void **extra, bool cooperative, std::optional<Dim3> cluster = {})
{
    std::shared_ptr<Stream> stream = stream_from(handle);
    std::shared_ptr<LoadedKernel> kernel = decoded(function, stream->context);
    require(kernel->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    require(grid.volume() && grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535);
    require(block.x <= 1024 && block.y <= 1024 && block.z <= 64);
    const Program &program = *kernel->program;
    require(block.volume() <= program.max_threads);
    if (block.volume() > largest_block(program))
        fail(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
             "%s takes %u registers, so a block can have at most %u threads", program.name.c_str(),
             program.registers, largest_block(program));
    u64 resident = occupancy(*kernel, block.volume(), dynamic_shared);
    require(resident > 0);
    require(!cooperative || grid.volume() <= resident * settings().multiprocessors,
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    cluster = cluster_of(*kernel, grid, cluster);
    if (cluster && cluster->volume() > resident * settings().multiprocessors)
        fail(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the cluster does not fit; raise GPUSIM_SMS");

    auto work = std::make_shared<Work>();
    work->kind = Work::kernel;
    work->launch = {kernel->program, grid,
                    block,           dynamic_shared,
                    cooperative,     pack_parameters(*kernel->program, pointers, extra),
                    cluster};
    enqueue(*stream, work);
}

int attribute_value(const LoadedKernel &kernel, CUfunction_attribute attribute)
{
    require(attribute < CU_FUNC_ATTRIBUTE_MAX);
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return largest_block(*kernel.program);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return kernel.program->shared_bytes;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return kernel.program->entry->frame_bytes;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return kernel.max_dynamic_shared();
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return kernel.program->registers;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return 90;
    default: return 0;
    }
}

} // namespace

CUresult cuLibraryLoadData(CUlibrary *handle, const void *code, CUjit_option *, void **, unsigned,
                           CUlibraryOption *, void **, unsigned)
{
    return api(__func__, [&] {
        require(handle);
        auto library = std::make_shared<Library>();
        library->image = image_from(code);
        give(handle, publish(library));
    });
}

CUresult cuLibraryUnload(CUlibrary handle)
{
    return api(__func__, [&] {
        std::shared_ptr<Library> library = lookup<Library>(handle);
        for (const auto &[context, module] : library->modules)
            if (std::shared_ptr<LoadedModule> loaded = find<LoadedModule>(module))
                loaded->unload();
        library->unload();
    });
}

CUresult cuLibraryGetKernel(CUkernel *handle, CUlibrary library_handle, const char *name)
{
    return api(__func__, [&] {
        std::shared_ptr<Library> library = lookup<Library>(library_handle);
        require(handle && name);
        if (!library->named.count(name)) {
            require(defines_kernel(*library->image, name), CUDA_ERROR_NOT_FOUND);
            auto kernel = std::make_shared<Kernel>();
            kernel->library = library_handle;
            kernel->name = name;
            library->named[name] = publish(kernel);
        }
        give(handle, const_cast<void *>(library->named[name]));
    });
}

CUresult cuLibraryGetModule(CUmodule *handle, CUlibrary library)
{
    return api(__func__, [&] { give(handle, module_in(current_context(), library)->handle); });
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    return api(__func__,
               [&] { give_variable(*module_in(current_context(), library), name, address, size); });
}

CUresult cuKernelGetFunction(CUfunction *handle, CUkernel kernel)
{
    return api(__func__, [&] {
        give(handle, kernel_in(current_context(), *lookup<Kernel>(kernel))->handle);
    });
}

CUresult cuModuleLoadData(CUmodule *handle, const void *code)
{
    return api(__func__, [&] {
        require(handle);
        may_block_behind_kernels(current_context());
        give(handle, load(image_from(code), current_context())->handle);
    });
}

CUresult cuModuleLoadDataEx(CUmodule *handle, const void *code, unsigned, CUjit_option *, void **)
{
    return cuModuleLoadData(handle, code);
}

CUresult cuModuleLoadFatBinary(CUmodule *handle, const void *code)
{
    return cuModuleLoadData(handle, code);
}

CUresult cuModuleUnload(CUmodule handle)
{
    return api(__func__, [&] {
        std::shared_ptr<LoadedModule> loaded = lookup<LoadedModule>(handle);
        may_block_behind_kernels(*loaded->context);
        loaded->unload();
    });
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    return api(__func__, [&] { give(mode, CU_MODULE_LAZY_LOADING); });
}

CUresult cuModuleGetFunction(CUfunction *handle, CUmodule module, const char *name)
{
    return api(__func__, [&] {
        // Asking for a function by name is what loads it.
        std::shared_ptr<LoadedKernel> kernel = kernel_in(*lookup<LoadedModule>(module), name);
        give(handle, decoded(static_cast<CUfunction>(kernel->handle))->handle);
    });
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule module)
{
    return api(__func__, [&] { give(count, kernel_names(*lookup<LoadedModule>(module)).size()); });
}

CUresult cuModuleEnumerateFunctions(CUfunction *handles, unsigned room, CUmodule module)
{
    return api(__func__, [&] {
        std::shared_ptr<LoadedModule> loaded = lookup<LoadedModule>(module);
        std::vector<std::string> names = kernel_names(*loaded);
        require(handles);
        for (size_t at = 0; at < std::min<size_t>(room, names.size()); at++)
            give(handles + at, kernel_in(*loaded, names[at].c_str())->handle);
    });
}

CUresult cuFuncGetName(const char **name, CUfunction handle)
{
    return api(__func__, [&] { give(name, decoded(handle)->program->name.c_str()); });
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    return api(__func__,
               [&] { give_variable(*lookup<LoadedModule>(module), name, address, size); });
}

CUresult cuFuncLoad(CUfunction handle)
{
    return api(__func__, [&] {
        lookup<LoadedKernel>(handle);
        decoded(handle);
    });
}

CUresult cuFuncIsLoaded(CUfunctionLoadingState *state, CUfunction handle)
{
    return api(__func__, [&] {
        give(state, lookup<LoadedKernel>(handle)->program ? CU_FUNCTION_LOADING_STATE_LOADED
                                                          : CU_FUNCTION_LOADING_STATE_UNLOADED);
    });
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle)
{
    return api(__func__, [&] { give(value, attribute_value(*decoded(handle), attribute)); });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
    return api(__func__, [&] {
        std::shared_ptr<LoadedKernel> kernel = decoded(handle);
        if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
            return require(value >= -1 && value <= 100);
        if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
            kernel->largest_cluster = value ? 16 : 8;
            return;
        }
        require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0 &&
                value + kernel->program->shared_bytes <= opt_in_shared_limit);
        kernel->dynamic_shared_limit = value;
    });
}

// The shares of cache and shared memory are only a preference.
CUresult cuFuncSetCacheConfig(CUfunction handle, CUfunc_cache)
{
    return api(__func__, [&] { decoded(handle); });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction handle, int threads,
                                                     size_t dynamic_shared)
{
    return api(__func__, [&] {
        require(threads > 0);
        give(blocks, occupancy(*decoded(handle), threads, dynamic_shared));
    });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction handle,
                                                              int threads, size_t dynamic_shared,
                                                              unsigned)
{
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, handle, threads, dynamic_shared);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z,
                        unsigned dynamic_shared, CUstream stream, void **parameters, void **extra)
{
    return api(__func__, [&] {
        launch(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_shared,
               stream, parameters, extra, false);
    });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned dynamic_shared, CUstream stream,
                                   void **parameters)
{
    return api(__func__, [&] {
        launch(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_shared,
               stream, parameters, nullptr, true);
    });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction function, void **parameters,
                          void **extra)
{
    return api(__func__, [&] {
        require(c);
        bool cooperative = false;
        std::optional<Dim3> cluster;
        for (const CUlaunchAttribute *next = c->attrs; next < c->attrs + c->numAttrs; next++) {
            if (next->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
                cooperative = next->value.cooperative;
            else if (next->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
                cluster = {next->value.clusterDim.x, next->value.clusterDim.y,
                           next->value.clusterDim.z};
            else if (next->id != CU_LAUNCH_ATTRIBUTE_IGNORE &&
                     next->id != CU_LAUNCH_ATTRIBUTE_PRIORITY &&
                     next->id != CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE &&
                     next->id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
                fail(CUDA_ERROR_NOT_SUPPORTED, "launch attribute %d is not simulated", next->id);
        }
        launch(function, {c->gridDimX, c->gridDimY, c->gridDimZ},
               {c->blockDimX, c->blockDimY, c->blockDimZ}, c->sharedMemBytes, c->hStream,
               parameters, extra, cooperative, cluster);
    });
}

PER_THREAD_TWIN(cuLaunchKernel, ptsz);
PER_THREAD_TWIN(cuLaunchCooperativeKernel, ptsz);
PER_THREAD_TWIN(cuLaunchKernelEx, ptsz);

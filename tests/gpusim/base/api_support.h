// What the driver and the runtime both need to define their C interfaces.
#pragma once

#include <cuda.h>

// For the arguments that CUDA 13 added to some calls.
#if CUDA_VERSION >= 13000
#define SINCE_CUDA_13(...) __VA_ARGS__
#else
#define SINCE_CUDA_13(...)
#define cuDeviceGetUuid cuDeviceGetUuid_v2
#endif
#if CUDA_VERSION < 12080
extern "C" CUresult cuStreamGetDevice(CUstream stream, CUdevice *device);
#endif

// The simulated driver's only export that NVIDIA's lacks. While it is set, stream 0 means the
// calling thread's own stream.
extern "C" void gpusim_use_per_thread_stream(bool enabled);

namespace gpusim
{

// Refers to a lambda for the length of a call; far cheaper to compile than std::function.
template <typename Result>
class Callback
{
public:
    template <typename Lambda>
    Callback(const Lambda &lambda)
        : closure(&lambda), invoke([](const void *stored) -> Result {
              return (*static_cast<const Lambda *>(stored))();
          })
    {
    }
    Result operator()() const { return invoke(closure); }

private:
    const void *closure;
    Result (*invoke)(const void *);
};

template <auto Function>
struct PerThread;

template <typename Result, typename... Arguments, Result (*Function)(Arguments...)>
struct PerThread<Function> {
    static Result call(Arguments... arguments)
    {
        gpusim_use_per_thread_stream(true);
        Result result = Function(arguments...);
        gpusim_use_per_thread_stream(false);
        return result;
    }
};

} // namespace gpusim

// Defines the twin of a call, name_ptsz or name_ptds, that --default-stream per-thread selects.
// An indirect function saves spelling out its parameters.
#define PER_THREAD_TWIN(name, suffix) PER_THREAD_TWIN_EXPANDED(name, suffix)
#define PER_THREAD_TWIN_EXPANDED(name, suffix)                                                     \
    extern "C" decltype(name) *resolve_##name()                                                    \
    {                                                                                              \
        return gpusim::PerThread<name>::call;                                                      \
    }                                                                                              \
    extern "C" decltype(name) name##_##suffix __attribute__((ifunc("resolve_" #name)))

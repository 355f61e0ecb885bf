// Every call of CUDA's exists, so that any program loads. One that is not simulated says so, once,
// and fails as not supported. The build lists the calls as NAME(call) lines.
#pragma once

#include <atomic>
#include <cstdio>

namespace gpusim
{

inline void report_missing(const char *call, std::atomic_flag &reported)
{
    if (!reported.test_and_set())
        std::fprintf(stderr,
                     "gpusim: %s is not simulated, and fails; leave it out of the run, or use a "
                     "GPU\n",
                     call);
}

} // namespace gpusim

// Weak, so a real definition wins. The section tells these from the real ones.
#define GPUSIM_MISSING_CALL(call, result)                                                          \
    extern "C" __attribute__((weak, section("missing_calls"))) int call()                          \
    {                                                                                              \
        static std::atomic_flag reported;                                                          \
        gpusim::report_missing(#call, reported);                                                   \
        return result;                                                                             \
    }

// The runtime's calls that are not simulated. Its header stays out, as the prototypes would clash.
#include "base/missing_calls.h"

namespace gpusim::runtime
{
int fail_as_not_supported();
}

#define NAME(call) GPUSIM_MISSING_CALL(call, gpusim::runtime::fail_as_not_supported())
#include "runtime_calls.inc"

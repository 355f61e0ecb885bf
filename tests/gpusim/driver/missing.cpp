// The driver's calls that are not simulated. cuda.h stays out, as its prototypes would clash.
#include "base/missing_calls.h"

constexpr int not_supported = 801;

#define NAME(call) GPUSIM_MISSING_CALL(call, not_supported)
#include "driver_calls.inc"

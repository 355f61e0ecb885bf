// The runtime is a client of the driver's public calls, whose error codes and handles it shares.
#pragma once

#include "base/api_support.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace gpusim::runtime
{

// Throws the code, to be caught by `plain` or `in_context`.
void check(CUresult result);
void require(bool condition, cudaError_t code = cudaErrorInvalidValue);

// Run the body of a call and keep its error for cudaGetLastError. The second first makes sure of
// a context: the driver's current one, or else the primary context of device 0.
cudaError_t plain(Callback<CUresult> body);
cudaError_t in_context(Callback<CUresult> body);

int fail_as_not_supported();

CUcontext primary_context(int device);

// The address of `size` bytes at `offset` in a registered variable.
void *symbol_address(const void *symbol, size_t offset, size_t size);

inline CUdeviceptr address_of(const void *pointer)
{
    return reinterpret_cast<CUdeviceptr>(pointer);
}

} // namespace gpusim::runtime

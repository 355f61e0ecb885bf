// How many registers a kernel takes. Only ptxas knows, so this reads its machine code (a cubin).
#pragma once

#include "base/base.h"

#include <string_view>
#include <unordered_map>

namespace gpusim
{

using RegisterCounts = std::unordered_map<std::string, u32>; // by the kernel's name

// In a linked cubin, a kernel's count covers the functions that it calls.
RegisterCounts read_register_counts(std::string_view cubin);

// Compiles PTX with the program that GPUSIM_PTXAS names, as a driver would when it loads a module.
RegisterCounts compile_for_register_counts(const std::string &ptx);

} // namespace gpusim

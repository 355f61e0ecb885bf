/* The kernel that copies between a program's buffer and the stage, on this GPU. */
#ifndef GSH_KERNELS_RUN_STAGE_CUH
#define GSH_KERNELS_RUN_STAGE_CUH

#include <gshmem/device/rma/copy.cuh>

#include "commands.h"
#include "fp8.h"
#include "grid_scope.cuh"

extern "C" __global__ void __launch_bounds__(1024) gshmemi_stage(gsh_stage_command command)
{
    using namespace gshmemi;
    gsh_fp8 format = command.narrow_type == GSH_e4m3 ? GSH_FP8_E4M3 : GSH_FP8_E5M2;
    for (size_t row = 0; row < command.rows; row++) {
        char *dest = command.dest + (ptrdiff_t)row * command.dest_pitch;
        const char *source = command.source + (ptrdiff_t)row * command.source_pitch;
        if (command.conversion == GSH_COPY) {
            copy<grid_scope>(dest, source, command.width);
            continue;
        }
        for (size_t i = grid_scope::rank(); i < command.width; i += grid_scope::size()) {
            if (command.conversion == GSH_WIDEN)
                ((uint32_t *)dest)[i] = gsh_fp8_widen(format, (uint8_t)source[i]);
            else
                dest[i] = (char)gsh_fp8_narrow(format, ((const uint32_t *)source)[i]);
        }
    }
}

#endif

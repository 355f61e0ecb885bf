/* Asks NVML about a GPU that CUDA_VISIBLE_DEVICES hides from the driver. It is loaded only then. */
#ifndef GSH_DRIVER_NVML_H
#define GSH_DRIVER_NVML_H

#include "driver/gpu.h"

/* How one GPU reaches another, by their UUIDs. False if there is no NVML, or it cannot tell. */
bool gsh_nvml_reach(const unsigned char from[16], const unsigned char to[16],
                    enum gsh_gpu_reach *reach);

/* False if NVML is missing, or the GPU has joined no fabric. */
bool gsh_nvml_clique(const unsigned char uuid[16], struct gsh_clique *clique);

#endif

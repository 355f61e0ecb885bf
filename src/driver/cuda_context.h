/* What the files of the GPU layer share. */
#ifndef GSH_DRIVER_CUDA_CONTEXT_H
#define GSH_DRIVER_CUDA_CONTEXT_H

#include "driver/cuda_driver.h"
#include "driver/gpu.h"

extern GSH_HIDDEN CUdevice gsh_cuda_device; /* the attached one */

CUstreamCaptureMode gsh_cuda_enter(void);
void gsh_cuda_leave(const CUstreamCaptureMode *saved);

/* Makes the attached context current until the end of the block. */
#define IN_CONTEXT                                                                                 \
    __attribute__((cleanup(gsh_cuda_leave), unused)) CUstreamCaptureMode saved_mode =              \
        gsh_cuda_enter()

extern GSH_HIDDEN const struct gsh_gpu_multicast gsh_cuda_multicast;
extern GSH_HIDDEN const struct gsh_gpu_streams gsh_cuda_streams;

#endif

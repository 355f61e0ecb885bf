/* What later releases of CUDA 12 added to cuda.h, for a build with an earlier one. The numbers and
 * layouts are the driver's ABI. Whether the driver has them is found out at run time. */
#ifndef GSH_DRIVER_CUDA_12_H
#define GSH_DRIVER_CUDA_12_H

#include <cuda.h>

#if CUDA_VERSION < 12010
#define CU_CTX_SYNC_MEMOPS 0x80
#define CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED ((CUdevice_attribute)132)
#define CU_MULTICAST_GRANULARITY_RECOMMENDED 1
typedef struct {
    unsigned numDevices;
    size_t size;
    unsigned long long handleTypes, flags;
} CUmulticastObjectProp;
CUresult cuCtxSetFlags(unsigned flags);
CUresult cuMulticastGetGranularity(size_t *bytes, const CUmulticastObjectProp *of, int option);
CUresult cuMulticastCreate(CUmemGenericAllocationHandle *object, const CUmulticastObjectProp *of);
CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle object, CUdevice device);
CUresult cuMulticastBindAddr(CUmemGenericAllocationHandle object, size_t offset, CUdeviceptr memory,
                             size_t bytes, unsigned long long flags);
CUresult cuMulticastUnbind(CUmemGenericAllocationHandle object, CUdevice device, size_t offset,
                           size_t bytes);
#endif

#if CUDA_VERSION < 12030
#define CU_MEM_HANDLE_TYPE_FABRIC ((CUmemAllocationHandleType)0x8)
typedef struct {
    unsigned char data[64];
} CUmemFabricHandle;
#endif

#if CUDA_VERSION < 12040
#define CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED ((CUdevice_attribute)128)
CUresult cuFuncLoad(CUfunction function);
#endif

/* Before CUDA 13 the plain name is the old call, which gives a MIG instance its parent's UUID. */
#ifndef cuDeviceGetUuid
#define cuDeviceGetUuid cuDeviceGetUuid_v2
#endif

#endif

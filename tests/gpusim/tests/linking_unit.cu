// The other unit of linking.cu.
#include "register_pressure.h"

static __constant__ int own = 100;
__device__ int linked_offset = 30;

__device__ int linked_scale(int value)
{
    return value * own;
}

__device__ void linked_pressure(volatile int *words)
{
    hold_at_once<100>(words);
}

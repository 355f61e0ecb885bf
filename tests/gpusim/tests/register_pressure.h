// Code that needs at least `Count` registers, or else spills.
#pragma once

template <int Count>
__device__ __forceinline__ void hold_at_once(volatile int *words)
{
    int values[Count];
#pragma unroll
    for (int k = 0; k < Count; k++)
        values[k] = words[k];
#pragma unroll
    for (int k = 0; k < Count; k++)
        words[k] = values[k];
}

/* The CUDA driver for tests in C, found at run time as the library finds it. */
#ifndef GSH_TESTS_GPU_DRIVER_H
#define GSH_TESTS_GPU_DRIVER_H

#include <cuda.h>
#include <dlfcn.h>
#include <gshmem.h>
#include <pthread.h>
#include <unistd.h>

#include "harness.h"

static inline void *driver_symbol(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *symbol = driver ? dlsym(driver, name) : NULL;
    CHECK(symbol);
    return symbol;
}

/* Two steps, so that cuda.h's macros turn a name into its versioned symbol first. */
#define SYMBOL_TEXT(symbol) #symbol
#define DRIVER(name) (__extension__(__typeof__(name) *) driver_symbol(SYMBOL_TEXT(name)))
#define CU(name, ...) CHECK_EQ(DRIVER(name)(__VA_ARGS__), CUDA_SUCCESS)

static inline CUstream new_stream(void)
{
    CUstream stream;
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

static inline void *open_gate(void *gate)
{
    usleep(200000);
    __atomic_store_n((uint32_t *)gate, 1, __ATOMIC_RELEASE);
    return NULL;
}

static inline uint32_t *new_gate(void)
{
    static uint32_t *gates;
    if (!gates)
        CU(cuMemAllocHost, (void **)&gates, 4096);
    *gates = 0;
    return gates++;
}

static inline void open_soon(uint32_t *gate)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, open_gate, gate), 0);
    CHECK_EQ(pthread_detach(thread), 0);
}

/* Holds up a stream for a while, as a long kernel would. */
static inline void delay(CUstream stream)
{
    uint32_t *gate = new_gate();
    CU(cuStreamWaitValue32, stream, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ);
    open_soon(gate);
}

static inline int int_at(const int *on_gpu)
{
    int value;
    CU(cuMemcpyDtoH, &value, (CUdeviceptr)on_gpu, sizeof value);
    return value;
}

/* The simulator's. */
unsigned long cuGpusimCalls(void);

#endif

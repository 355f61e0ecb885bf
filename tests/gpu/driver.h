/* The CUDA driver for tests in C, found at run time as the library finds it. */
#ifndef GSH_TESTS_GPU_DRIVER_H
#define GSH_TESTS_GPU_DRIVER_H

#include <cuda.h>
#include <dlfcn.h>
#include <gshmem.h>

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

/* The simulator's. */
unsigned long cuGpusimCalls(void);

#endif

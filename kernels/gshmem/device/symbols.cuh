/* The variables that the library looks for in a module: its copy of the state, and what it was
 * compiled for. gshmem_module_init finds them by name, so the names are part of the ABI. */
#ifndef GSHMEM_DEVICE_SYMBOLS_CUH
#define GSHMEM_DEVICE_SYMBOLS_CUH

#include <gshmem/device/arch/ptx.cuh>

#if defined(__CUDACC_RDC__)
/* A static variable would get a name that nobody can predict. An inline one keeps its name, and the
 * linked files share it. Before C++17 that is an extension, which would draw a warning. */
#ifdef __CUDACC_RTC__
#define GSHMEMI_NAMED __attribute__((used)) inline __constant__
#else
#pragma GCC system_header
#define GSHMEMI_NAMED __attribute__((used, visibility("hidden"))) inline __constant__
#endif
#define GSHMEMI_LINKING GSHMEMI_MODULE_RELOCATABLE
#elif defined(__CUDACC_RTC__) || defined(GSHMEMI_LIBRARY)
#define GSHMEMI_NAMED __constant__
#define GSHMEMI_LINKING 0
#elif defined(__clang__) && defined(__CUDA__)
/* With `used`, clang would not notice that the host writes the state, and read it as all zeros. */
#define GSHMEMI_NAMED static __constant__
#define GSHMEMI_LINKING 0
#else
#define GSHMEMI_NAMED static __attribute__((used)) __constant__
#define GSHMEMI_LINKING 0
#endif

#define GSHMEMI_THIS_MODULE                                                                        \
    {                                                                                              \
        sizeof(gshmemi_module), GSHMEMI_DEVICE_ABI, GSHMEMI_DEVICE_FEATURES,                       \
            GSHMEMI_LINKING | (gshmemi::p2p_only ? GSHMEMI_MODULE_P2P_ONLY : 0) |                  \
                (gshmemi::checking ? GSHMEMI_MODULE_CHECKS : 0)                                    \
    }

#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 3033
#endif

extern "C" {
GSHMEMI_NAMED gshmemi_state_copy gshmemi_module_state;
GSHMEMI_NAMED gshmemi_module gshmemi_module_info = GSHMEMI_THIS_MODULE;

/* The linker keeps one file's info, though the files may differ in age and flags. So each also
 * leaves marks, of which it keeps the union. */
#ifdef __CUDACC_RDC__
#define GSHMEMI_MARK_LEVEL(level) GSHMEMI_NAMED char gshmemi_module_has_level_##level;
GSHMEMI_FEATURE_LEVELS(GSHMEMI_MARK_LEVEL)
#ifdef GSHMEM_P2P_ONLY
GSHMEMI_NAMED char gshmemi_module_is_p2p_only;
#endif
#ifdef GSHMEM_CHECK
GSHMEMI_NAMED char gshmemi_module_checks;
#endif
#endif
}

#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic pop
#endif

#endif

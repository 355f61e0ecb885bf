#include "base/cpu.h"

struct gsh_cpu gsh_cpu;

#ifdef __x86_64__
#include <cpuid.h>
#include <unistd.h>

#define ZEN5_FAMILY 26

static size_t half_of_cache(int name, size_t usual)
{
    long bytes = sysconf(name);
    return (bytes > 0 ? (size_t)bytes : usual) / 2;
}

static unsigned cpu_family(void)
{
    unsigned signature = 0, unused;
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    return (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
}

__attribute__((constructor)) static void examine_cpu(void)
{
    __builtin_cpu_init();
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    gsh_cpu.vector_bytes = __builtin_cpu_supports("avx2") ? 32 : 0;
    /* CPUs with AVX-512 but without VBMI2 lower their clock for it, and for milliseconds after.
     * Doing without costs them up to 40% on aligned copies of 4 KiB. */
    if (has_avx512 && __builtin_cpu_supports("avx512vbmi2"))
        gsh_cpu.vector_bytes = 64;
    else if (has_avx512 && __builtin_cpu_is("intel"))
        gsh_cpu.kind = GSH_CPU_SKYLAKE_SERVER;
    gsh_cpu.reads_move_lines = __builtin_cpu_is("amd");
    if (__builtin_cpu_is("amd") && cpu_family() >= ZEN5_FAMILY)
        gsh_cpu.kind = GSH_CPU_ZEN5;
    gsh_cpu.fits_l1 = half_of_cache(_SC_LEVEL1_DCACHE_SIZE, 32 * GSH_KIB);
    gsh_cpu.fits_l2 = half_of_cache(_SC_LEVEL2_CACHE_SIZE, GSH_MIB);
    /* The C library may report all of a socket's caches, of which a core uses one. */
    gsh_cpu.fits_l3 = gsh_min(half_of_cache(_SC_LEVEL3_CACHE_SIZE, 32 * GSH_MIB), 16 * GSH_MIB);
}
#endif

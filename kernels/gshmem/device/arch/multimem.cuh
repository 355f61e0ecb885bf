/* NVLink multicast (sm_90): one instruction stores to every GPU's copy of an address, or has the
 * switch reduce them. The addresses lie in the multicast view, and are aligned to their size.
 *
 * The view is an alias of the heaps. Between a store through one and a load through the other,
 * PTX requires the usual release and acquire, and also a fence_alias by some thread on the way. */
#ifndef GSHMEM_DEVICE_MULTIMEM_CUH
#define GSHMEM_DEVICE_MULTIMEM_CUH

#include <gshmem/device/arch/ptx.cuh>

GSHMEMI_BEGIN

/* Whether this pass of the compiler has the instructions, of which the last came with CUDA 12.2.
 * Without them the functions below trap. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 &&                                              \
    (!defined(__CUDACC_VER_MAJOR__) || __CUDACC_VER_MAJOR__ > 12 || __CUDACC_VER_MINOR__ >= 2)
constexpr bool has_multimem = true;
#define GSHMEMI_MULTIMEM(instruction) instruction
#else
constexpr bool has_multimem = false;
#define GSHMEMI_MULTIMEM(instruction) "trap;"
#endif

enum class multimem_type { u32, s32, u64, s64, f32, f64, f16, bf16 };
enum class multimem_op { add, min, max, bit_and, bit_or, bit_xor };

/* Floating-point values are only added, in an order that the switch chooses. */
GSHMEMI_INLINE constexpr bool multimem_reduces(multimem_type type, multimem_op op)
{
    return type < multimem_type::f32 || op == multimem_op::add;
}

GSHMEMI_INLINE void fence_alias()
{
    asm volatile("fence.proxy.alias;" ::: "memory");
}

/* What one instruction moves. Only the narrower floating-point types have vectors. */
GSHMEMI_INLINE constexpr int multimem_bytes(multimem_type type)
{
    return type <= multimem_type::s32                                 ? 4
           : type <= multimem_type::s64 || type == multimem_type::f64 ? 8
                                                                      : 16;
}

/* A weak store of the first 4, 8 or 16 bytes, which keeps their bits. */
GSHMEMI_INLINE void multimem_store(void *address, uint4 words, int bytes)
{
    if (bytes == 16)
        asm volatile(GSHMEMI_MULTIMEM("multimem.st.global.v4.f32 [%0], {%1, %2, %3, %4};")
                     :
                     : GSHMEMI_AT(address), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
                     : "memory");
    else if (bytes == 8)
        asm volatile(GSHMEMI_MULTIMEM("multimem.st.global.v2.f32 [%0], {%1, %2};")
                     :
                     : GSHMEMI_AT(address), "r"(words.x), "r"(words.y)
                     : "memory");
    else
        asm volatile(GSHMEMI_MULTIMEM("multimem.st.global.b32 [%0], %1;")
                     :
                     : GSHMEMI_AT(address), "r"(words.x)
                     : "memory");
}

/* Each reduces what is at `at` into the start of `result`. */
#define GSHMEMI_REDUCE_VECTOR(form)                                                                \
    asm volatile(GSHMEMI_MULTIMEM("multimem.ld_reduce.global." form " {%0, %1, %2, %3}, [%4];")    \
                 : "=r"(result.x), "=r"(result.y), "=r"(result.z), "=r"(result.w)                  \
                 : GSHMEMI_AT(at)                                                                  \
                 : "memory")
#define GSHMEMI_REDUCE_32(form)                                                                    \
    asm volatile(GSHMEMI_MULTIMEM("multimem.ld_reduce.global." form " %0, [%1];")                  \
                 : "=r"(result.x)                                                                  \
                 : GSHMEMI_AT(at)                                                                  \
                 : "memory")
#define GSHMEMI_REDUCE_64(form)                                                                    \
    asm volatile(GSHMEMI_MULTIMEM("{ .reg .b64 word; multimem.ld_reduce.global." form              \
                                  " word, [%2];"                                                   \
                                  "mov.b64 {%0, %1}, word; }")                                     \
                 : "=r"(result.x), "=r"(result.y)                                                  \
                 : GSHMEMI_AT(at)                                                                  \
                 : "memory")

#define GSHMEMI_DEFINE_REDUCE_INTEGERS(bits)                                                       \
    GSHMEMI_INLINE uint4 multimem_reduce_##bits(const void *at, bool is_signed, multimem_op op)    \
    {                                                                                              \
        uint4 result = {};                                                                         \
        if (op == multimem_op::add)                                                                \
            GSHMEMI_REDUCE_##bits("add.u" #bits);                                                  \
        else if (op == multimem_op::bit_and)                                                       \
            GSHMEMI_REDUCE_##bits("and.b" #bits);                                                  \
        else if (op == multimem_op::bit_or)                                                        \
            GSHMEMI_REDUCE_##bits("or.b" #bits);                                                   \
        else if (op == multimem_op::bit_xor)                                                       \
            GSHMEMI_REDUCE_##bits("xor.b" #bits);                                                  \
        else if (op == multimem_op::min && is_signed)                                              \
            GSHMEMI_REDUCE_##bits("min.s" #bits);                                                  \
        else if (op == multimem_op::min)                                                           \
            GSHMEMI_REDUCE_##bits("min.u" #bits);                                                  \
        else if (is_signed)                                                                        \
            GSHMEMI_REDUCE_##bits("max.s" #bits);                                                  \
        else                                                                                       \
            GSHMEMI_REDUCE_##bits("max.u" #bits);                                                  \
        return result;                                                                             \
    }
GSHMEMI_DEFINE_REDUCE_INTEGERS(32)
GSHMEMI_DEFINE_REDUCE_INTEGERS(64)

/* A weak load of multimem_bytes(type), reduced over all GPUs, where multimem_reduces(type, op). f16
 * and bf16 are summed as f32 and rounded once. With constant arguments only the chosen form is
 * left. */
GSHMEMI_INLINE uint4 multimem_load_reduce(const void *at, multimem_type type, multimem_op op)
{
    uint4 result = {};
    if (type <= multimem_type::s32)
        result = multimem_reduce_32(at, type == multimem_type::s32, op);
    else if (type <= multimem_type::s64)
        result = multimem_reduce_64(at, type == multimem_type::s64, op);
    else if (type == multimem_type::f32)
        GSHMEMI_REDUCE_VECTOR("add.v4.f32");
    else if (type == multimem_type::f64)
        GSHMEMI_REDUCE_64("add.f64");
    else if (type == multimem_type::f16)
        GSHMEMI_REDUCE_VECTOR("add.acc::f32.v4.f16x2");
    else
        GSHMEMI_REDUCE_VECTOR("add.acc::f32.v4.bf16x2");
    return result;
}

GSHMEMI_END

#endif

/* Accesses to global memory with the order and scope that PTX gives them. */
#ifndef GSHMEM_DEVICE_PTX_CUH
#define GSHMEM_DEVICE_PTX_CUH

#include <gshmem/abi/module.h>

#define GSHMEMI_INLINE __device__ __forceinline__

/* ptxas serialises the wgmma instructions of a kernel that can reach an assertion, or under -rdc
 * any call. So code for sm_90a has neither, unless it asks for checks. */
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && !defined(GSHMEM_CHECK)
#define GSHMEMI_MAY_HAVE_WGMMA 1
#else
#define GSHMEMI_MAY_HAVE_WGMMA 0
#endif

/* GSHMEMI_OUTLINE is for long code that waits anyway. Inlined, it makes a kernel of many calls take
 * minutes to compile. GSHMEMI_NEVER_RETURNS is the same for failures. */
#if GSHMEMI_MAY_HAVE_WGMMA && defined(__CUDACC_RDC__)
#define GSHMEMI_CALLED GSHMEMI_INLINE
#else
#define GSHMEMI_CALLED __attribute__((noinline)) inline __device__
#endif
#define GSHMEMI_NEVER_RETURNS [[noreturn]] GSHMEMI_CALLED

#if !GSHMEMI_MAY_HAVE_WGMMA && defined(__CUDACC_RDC__) && defined(__local_maxnreg__)
/* Under -rdc a function is compiled by itself, and would take any number of registers. A limit here
 * replaces those of -maxrregcount and of launch bounds, and a kernel with a lower one does not
 * compile. So the default is what full occupancy allows. */
#ifndef GSHMEM_RDC_REGISTERS
#define GSHMEM_RDC_REGISTERS 32
#endif
#define GSHMEMI_OUTLINE __local_maxnreg__(GSHMEM_RDC_REGISTERS) GSHMEMI_CALLED
/* The compiler forgets that limit if it drops a constant argument. It drops none from a function
 * whose address is taken, so each that has a scalar argument names itself with this. */
#define GSHMEMI_KEEP_LIMIT(...) asm volatile("" ::"l"(&__VA_ARGS__))
#else
#define GSHMEMI_OUTLINE GSHMEMI_CALLED
#define GSHMEMI_KEEP_LIMIT(...)
#endif

#define GSHMEMI_BEGIN                                                                              \
    namespace gshmemi                                                                              \
    {                                                                                              \
    namespace                                                                                      \
    {
#define GSHMEMI_END                                                                                \
    }                                                                                              \
    }

GSHMEMI_BEGIN

#if defined(GSHMEM_P2P_ONLY) && defined(GSHMEM_CHECK)
#error "GSHMEM_CHECK needs the slow path, which GSHMEM_P2P_ONLY leaves out"
#endif
#ifdef GSHMEM_P2P_ONLY
constexpr bool p2p_only = true;
#else
constexpr bool p2p_only = false;
#endif
#ifdef GSHMEM_CHECK
constexpr bool checking = true;
#else
constexpr bool checking = false;
#endif

#define GSHMEMI_AT(pointer) "l"(__cvta_generic_to_global(pointer))

#define GSHMEMI_DEFINE_LOAD(name, kind)                                                            \
    GSHMEMI_INLINE uint64_t name(const void *word, unsigned width)                                 \
    {                                                                                              \
        uint64_t wide;                                                                             \
        uint32_t narrow;                                                                           \
        if (width == 8) {                                                                          \
            asm volatile("ld." kind ".global.b64 %0, [%1];"                                        \
                         : "=l"(wide)                                                              \
                         : GSHMEMI_AT(word)                                                        \
                         : "memory");                                                              \
            return wide;                                                                           \
        }                                                                                          \
        if (width == 4)                                                                            \
            asm volatile("ld." kind ".global.b32 %0, [%1];"                                        \
                         : "=r"(narrow)                                                            \
                         : GSHMEMI_AT(word)                                                        \
                         : "memory");                                                              \
        else if (width == 2)                                                                       \
            asm volatile("ld." kind ".global.u16 %0, [%1];"                                        \
                         : "=r"(narrow)                                                            \
                         : GSHMEMI_AT(word)                                                        \
                         : "memory");                                                              \
        else                                                                                       \
            asm volatile("ld." kind ".global.u8 %0, [%1];"                                         \
                         : "=r"(narrow)                                                            \
                         : GSHMEMI_AT(word)                                                        \
                         : "memory");                                                              \
        return narrow;                                                                             \
    }                                                                                              \
    GSHMEMI_INLINE uint32_t name(const uint32_t *word)                                             \
    {                                                                                              \
        return (uint32_t)name(word, 4);                                                            \
    }

#define GSHMEMI_DEFINE_STORE(name, kind)                                                           \
    GSHMEMI_INLINE void name(void *word, uint64_t bits, unsigned width)                            \
    {                                                                                              \
        uint32_t narrow = (uint32_t)bits;                                                          \
        if (width == 8)                                                                            \
            asm volatile("st." kind ".global.b64 [%0], %1;" ::GSHMEMI_AT(word), "l"(bits)          \
                         : "memory");                                                              \
        else if (width == 4)                                                                       \
            asm volatile("st." kind ".global.b32 [%0], %1;" ::GSHMEMI_AT(word), "r"(narrow)        \
                         : "memory");                                                              \
        else if (width == 2)                                                                       \
            asm volatile("st." kind ".global.u16 [%0], %1;" ::GSHMEMI_AT(word), "r"(narrow)        \
                         : "memory");                                                              \
        else                                                                                       \
            asm volatile("st." kind ".global.u8 [%0], %1;" ::GSHMEMI_AT(word), "r"(narrow)         \
                         : "memory");                                                              \
    }                                                                                              \
    GSHMEMI_INLINE void name(uint32_t *word, uint32_t value)                                       \
    {                                                                                              \
        name(word, value, 4);                                                                      \
    }

GSHMEMI_DEFINE_LOAD(load_relaxed, "relaxed.sys")
GSHMEMI_DEFINE_LOAD(load_acquire, "acquire.sys")
GSHMEMI_DEFINE_LOAD(load_acquire_gpu, "acquire.gpu")
GSHMEMI_DEFINE_STORE(store_relaxed, "relaxed.sys")
GSHMEMI_DEFINE_STORE(store_release, "release.sys")
GSHMEMI_DEFINE_STORE(store_release_gpu, "release.gpu")

/* Two words at once. They may arrive apart. */
GSHMEMI_INLINE void store_pair(uint64_t *words, uint64_t first, uint64_t second)
{
    asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" ::GSHMEMI_AT(words), "l"(first),
                 "l"(second)
                 : "memory");
}

/* A plain store, which the compiler cannot split. */
GSHMEMI_INLINE void store_whole(void *address, uint4 words)
{
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::GSHMEMI_AT(address), "r"(words.x),
                 "r"(words.y), "r"(words.z), "r"(words.w)
                 : "memory");
}

GSHMEMI_INLINE ulonglong2 load_pair(const uint64_t *words)
{
    ulonglong2 pair;
    asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];"
                 : "=l"(pair.x), "=l"(pair.y)
                 : GSHMEMI_AT(words)
                 : "memory");
    return pair;
}

/* A plain load of 16 bytes, which stays in its place among the other accesses. */
GSHMEMI_INLINE ulonglong2 load_words(uint64_t global_address)
{
    ulonglong2 pair;
    asm volatile("ld.global.v2.b64 {%0, %1}, [%2];"
                 : "=l"(pair.x), "=l"(pair.y)
                 : "l"(global_address)
                 : "memory");
    return pair;
}

/* Likewise a store, which tears neither word. */
GSHMEMI_INLINE void store_words(uint64_t global_address, ulonglong2 pair)
{
    asm volatile("st.global.v2.b64 [%0], {%1, %2};" ::"l"(global_address), "l"(pair.x), "l"(pair.y)
                 : "memory");
}

/* Orders all that this thread has done or seen before its later stores, for the whole system. */
GSHMEMI_INLINE void fence_system()
{
    asm volatile("fence.acq_rel.sys;" ::: "memory");
}

/* Also orders earlier stores before later loads. */
GSHMEMI_INLINE void fence_system_full()
{
    asm volatile("fence.sc.sys;" ::: "memory");
}

/* The same value, which the compiler can neither hoist out of a loop nor reuse. Working it out
 * again is cheaper than the registers that would hold it. */
template <class T>
GSHMEMI_INLINE T opaque(T value)
{
    asm volatile("" : "+r"(value));
    return value;
}

/* Likewise for a variable of 64 bits, from here on. */
template <class T>
GSHMEMI_INLINE void forget(T &value)
{
    asm volatile("" : "+l"(value));
}

/* For an array whose address is in constant memory. Indexed plainly, that address would be loaded
 * into registers before any loop around. */
template <class T>
GSHMEMI_INLINE T *element_at(T *array, unsigned index)
{
    return (T *)((char *)array + opaque(index * (unsigned)sizeof(T)));
}

/* A special register, read again at each use, for the same reason. */
#define GSHMEMI_DEFINE_SPECIAL(name, ptx)                                                          \
    GSHMEMI_INLINE unsigned name()                                                                 \
    {                                                                                              \
        unsigned value;                                                                            \
        asm volatile("mov.u32 %0, %%" ptx ";" : "=r"(value));                                      \
        return value;                                                                              \
    }
GSHMEMI_DEFINE_SPECIAL(lane, "laneid")
GSHMEMI_DEFINE_SPECIAL(thread_x, "tid.x")
GSHMEMI_DEFINE_SPECIAL(thread_y, "tid.y")
GSHMEMI_DEFINE_SPECIAL(thread_z, "tid.z")
GSHMEMI_DEFINE_SPECIAL(threads_in_y, "ntid.y")
GSHMEMI_DEFINE_SPECIAL(block_x, "ctaid.x")
GSHMEMI_DEFINE_SPECIAL(block_y, "ctaid.y")
GSHMEMI_DEFINE_SPECIAL(block_z, "ctaid.z")

/* In units of 2^20 ns. */
GSHMEMI_INLINE uint32_t coarse_time()
{
    uint64_t nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return (uint32_t)(nanoseconds >> 20);
}

template <class T>
GSHMEMI_INLINE uint64_t to_bits(T value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    return bits;
}

template <class T>
GSHMEMI_INLINE T from_bits(uint64_t bits)
{
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#define GSHMEMI_LOAD_IF(Register, letter, type)                                                    \
    {                                                                                              \
        Register bits = (Register)otherwise;                                                       \
        asm volatile("{ .reg .pred loads; setp.ne.u32 loads, %2, 0;"                               \
                     "@loads ld.relaxed.sys.global." type " %0, [%1]; }"                           \
                     : "+" letter(bits)                                                            \
                     : GSHMEMI_AT(word), "r"((unsigned)loads)                                      \
                     : "memory");                                                                  \
        memcpy(&value, &bits, sizeof value < sizeof bits ? sizeof value : sizeof bits);            \
    }

/* The word if `loads`, or else the low bits of `otherwise`. It goes straight to a register of T's
 * size, so that no conversion has to wait for it. */
template <class T>
GSHMEMI_INLINE T load_relaxed_or(bool loads, const void *word, uint64_t otherwise)
{
    T value;
    if (sizeof(T) == 8)
        GSHMEMI_LOAD_IF(uint64_t, "l", "b64")
    else if (sizeof(T) == 4)
        GSHMEMI_LOAD_IF(uint32_t, "r", "b32")
    else if (sizeof(T) == 2)
        GSHMEMI_LOAD_IF(uint16_t, "h", "b16")
    else
        GSHMEMI_LOAD_IF(uint16_t, "h", "u8")
    return value;
}

GSHMEMI_INLINE uint32_t add_on_gpu(uint32_t *word, uint32_t value)
{
    asm volatile("atom.relaxed.gpu.global.add.u32 %0, [%1], %0;"
                 : "+r"(value)
                 : GSHMEMI_AT(word)
                 : "memory");
    return value;
}

/* Adds 1, as an acquire and a release among this GPU's threads. Returns the old value. */
GSHMEMI_INLINE uint32_t count_in_order(uint32_t *word)
{
    uint32_t old;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], 0xffffffff;"
                 : "=r"(old)
                 : GSHMEMI_AT(word)
                 : "memory");
    return old;
}

/* Leaves the word's old value in `value`. `more` names a further operand, or is empty. */
#define GSHMEMI_ATOM_AS(order, name, letter, more)                                                 \
    asm volatile("atom." order ".sys.global." name " %0, [%1], " more "%0;"                        \
                 : "+" letter(value)                                                               \
                 : GSHMEMI_AT(word), letter(compare)                                               \
                 : "memory")
#define GSHMEMI_ATOM(name, letter, more)                                                           \
    if (Acquire)                                                                                   \
        GSHMEMI_ATOM_AS("acquire", name, letter, more);                                            \
    else                                                                                           \
        GSHMEMI_ATOM_AS("relaxed", name, letter, more);                                            \
    return value

#define GSHMEMI_DEFINE_UPDATE(Word, bits, letter)                                                  \
    template <bool Acquire>                                                                        \
    GSHMEMI_INLINE Word update_word(void *word, unsigned op, Word value, Word compare)             \
    {                                                                                              \
        switch (op) {                                                                              \
        case GSHMEMI_OP_SWAP: GSHMEMI_ATOM("exch.b" bits, letter, "");                             \
        case GSHMEMI_OP_COMPARE_SWAP: GSHMEMI_ATOM("cas.b" bits, letter, "%2, ");                  \
        case GSHMEMI_OP_ADD: GSHMEMI_ATOM("add.u" bits, letter, "");                               \
        case GSHMEMI_OP_AND: GSHMEMI_ATOM("and.b" bits, letter, "");                               \
        case GSHMEMI_OP_OR: GSHMEMI_ATOM("or.b" bits, letter, "");                                 \
        case GSHMEMI_OP_XOR: GSHMEMI_ATOM("xor.b" bits, letter, "");                               \
        default: GSHMEMI_ATOM("add.f" bits, letter, "");                                           \
        }                                                                                          \
    }
GSHMEMI_DEFINE_UPDATE(uint32_t, "32", "r")
GSHMEMI_DEFINE_UPDATE(uint64_t, "64", "l")

/* An operation on a word of GPU memory, relaxed or as an acquire. Returns the old value, or 0 for
 * a store. */
template <bool Acquire = false>
GSHMEMI_INLINE uint64_t apply(void *word, unsigned op, unsigned width, uint64_t operand,
                              uint64_t compare)
{
    if (op == GSHMEMI_OP_LOAD)
        return Acquire ? load_acquire(word, width) : load_relaxed(word, width);
    if (op == GSHMEMI_OP_STORE) {
        store_relaxed(word, operand, width);
        return 0;
    }
    if (width == 4)
        return update_word<Acquire>(word, op, (uint32_t)operand, (uint32_t)compare);
    return update_word<Acquire>(word, op, operand, compare);
}

GSHMEMI_END

#endif

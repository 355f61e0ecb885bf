/* Operations on one aligned word of host memory. A value travels in the low bytes of a uint64_t. */
#ifndef GSH_BASE_WORD_H
#define GSH_BASE_WORD_H

#include <string.h>

#include <gshmem/abi/transport.h>

#include "base/copy.h"

struct gsh_word_op {
    enum gshmemi_op op;
    unsigned width;
    uint64_t operand, compare;
};

GSH_INLINE uint64_t gsh_word_from(const void *value, size_t width)
{
    uint64_t bits = 0;
    memcpy(&bits, value, width);
    return bits;
}

GSH_INLINE bool gsh_word_aligned(uintptr_t address, size_t width)
{
    return (address & (width - 1)) == 0;
}

/* True for a range that one load or store moves whole. */
GSH_INLINE bool gsh_is_word(uintptr_t address, size_t bytes)
{
    return bytes - 1 < 8 && (bytes & (bytes - 1)) == 0 && gsh_word_aligned(address, bytes);
}

static inline bool gsh_word_op_valid(unsigned op, size_t width, uintptr_t address)
{
    return op < GSHMEMI_OP_PUT && gsh_is_word(address, width) &&
           (op <= GSHMEMI_OP_STORE || width >= 4);
}

/* Acquire: pairs with gsh_word_store, so what came before a flag is there when the flag is. */
GSH_INLINE uint64_t gsh_word_load(const void *word, size_t width)
{
    switch (width) {
    case 1: return __atomic_load_n((const uint8_t *)word, __ATOMIC_ACQUIRE);
    case 2: return __atomic_load_n((const uint16_t *)word, __ATOMIC_ACQUIRE);
    case 4: return __atomic_load_n((const uint32_t *)word, __ATOMIC_ACQUIRE);
    default: return __atomic_load_n((const uint64_t *)word, __ATOMIC_ACQUIRE);
    }
}

GSH_INLINE void gsh_word_store(void *word, size_t width, uint64_t bits)
{
    switch (width) {
    case 1: __atomic_store_n((uint8_t *)word, (uint8_t)bits, __ATOMIC_RELEASE); break;
    case 2: __atomic_store_n((uint16_t *)word, (uint16_t)bits, __ATOMIC_RELEASE); break;
    case 4: __atomic_store_n((uint32_t *)word, (uint32_t)bits, __ATOMIC_RELEASE); break;
    default: __atomic_store_n((uint64_t *)word, bits, __ATOMIC_RELEASE); break;
    }
}

#define GSH_DEFINE_UPDATE(name, Word)                                                              \
    GSH_INLINE Word name(void *address, enum gshmemi_op op, Word operand, Word old)                \
    {                                                                                              \
        __typeof__(Word) *word = address;                                                          \
        switch (op) {                                                                              \
        case GSHMEMI_OP_SWAP: return __atomic_exchange_n(word, operand, __ATOMIC_SEQ_CST);         \
        case GSHMEMI_OP_ADD: return __atomic_fetch_add(word, operand, __ATOMIC_SEQ_CST);           \
        case GSHMEMI_OP_AND: return __atomic_fetch_and(word, operand, __ATOMIC_SEQ_CST);           \
        case GSHMEMI_OP_OR: return __atomic_fetch_or(word, operand, __ATOMIC_SEQ_CST);             \
        case GSHMEMI_OP_XOR: return __atomic_fetch_xor(word, operand, __ATOMIC_SEQ_CST);           \
        default:                                                                                   \
            __atomic_compare_exchange_n(word, &old, operand, false, __ATOMIC_SEQ_CST,              \
                                        __ATOMIC_SEQ_CST);                                         \
            return old;                                                                            \
        }                                                                                          \
    }
GSH_DEFINE_UPDATE(gsh_word_update32, uint32_t)
GSH_DEFINE_UPDATE(gsh_word_update64, uint64_t)
#undef GSH_DEFINE_UPDATE

static inline uint64_t gsh_word_add_float(void *word, unsigned width, uint64_t operand)
{
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } sum, addend = {operand};
    for (uint64_t seen = gsh_word_load(word, width), old;; seen = old) {
        sum.bits = seen;
        if (width == 4) {
            sum.narrow += addend.narrow;
            old = gsh_word_update32(word, GSHMEMI_OP_COMPARE_SWAP, (uint32_t)sum.bits,
                                    (uint32_t)seen);
        } else {
            sum.wide += addend.wide;
            old = gsh_word_update64(word, GSHMEMI_OP_COMPARE_SWAP, sum.bits, seen);
        }
        if (old == seen)
            return old;
    }
}

/* Returns the old value, or 0 for a store. */
GSH_INLINE uint64_t gsh_word_apply(void *word, struct gsh_word_op action)
{
    if (action.op == GSHMEMI_OP_LOAD)
        return gsh_word_load(word, action.width);
    if (action.op == GSHMEMI_OP_STORE) {
        gsh_word_store(word, action.width, action.operand);
        return 0;
    }
    if (action.op == GSHMEMI_OP_FLOAT_ADD)
        return gsh_word_add_float(word, action.width, action.operand);
    if (action.width == 4)
        return gsh_word_update32(word, action.op, (uint32_t)action.operand,
                                 (uint32_t)action.compare);
    return gsh_word_update64(word, action.op, action.operand, action.compare);
}

/* Copies to symmetric memory. A single word may be a flag, so it must not tear. */
GSH_INLINE void gsh_copy_to_symmetric(void *dest, const void *source, size_t bytes)
{
    if (bytes == 8 && gsh_word_aligned((uintptr_t)dest, 8))
        gsh_word_store(dest, 8, gsh_word_from(source, 8));
    else if (GSH_LIKELY(bytes > 4) || !gsh_is_word((uintptr_t)dest, bytes))
        gsh_copy(dest, source, bytes);
    else if (bytes == 4)
        gsh_word_store(dest, 4, gsh_word_from(source, 4));
    else if (bytes == 2)
        gsh_word_store(dest, 2, gsh_word_from(source, 2));
    else
        gsh_word_store(dest, 1, gsh_word_from(source, 1));
}

#endif

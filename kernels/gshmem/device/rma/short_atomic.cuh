/* Atomics on the 16-bit floats. Cards and the inbox have none of that width, so they are loops of
 * compare-and-swap on the 32 bits around the element, as they are on the host. */
#ifndef GSHMEM_DEVICE_RMA_SHORT_ATOMIC_CUH
#define GSHMEM_DEVICE_RMA_SHORT_ATOMIC_CUH

#include <gshmem/device/arch/short_floats.cuh>
#include <gshmem/device/rma/atomic.cuh>

GSHMEMI_BEGIN

/* `op` is a swap or a floating-point add. */
template <class T>
GSHMEMI_INLINE T fetch_short(unsigned call, unsigned op, T *dest, T value, int pe)
{
    check_range(call, GSHMEMI_ARG_DEST, dest, sizeof(T));
    /* An odd address stays odd, so the proxy reports it. */
    unsigned shift = (unsigned)(uintptr_t)dest & 2;
    const char *word = (const char *)dest - shift;
    shift *= 8;
    for (uint32_t expected = 0;;) { /* a guess, which costs no more than a load if it is wrong */
        T old = from_bits<T>((uint16_t)(expected >> shift)), next = value;
        if (op != GSHMEMI_OP_SWAP)
            next = arithmetic<T>::narrow(arithmetic<T>::widen(old) + arithmetic<T>::widen(value));
        uint32_t change = (uint32_t)(to_bits(old) ^ to_bits(next)) << shift;
        auto seen = (uint32_t)fetch_bits(call, GSHMEMI_OP_COMPARE_SWAP, word, 4, expected ^ change,
                                         expected, pe);
        if (seen == expected)
            return old;
        expected = seen;
    }
}

template <class T>
GSHMEMI_INLINE void update_short(unsigned call, unsigned op, T *dest, T value, int pe)
{
    fetch_short(call, op, dest, value, pe);
}

GSHMEMI_END

#endif

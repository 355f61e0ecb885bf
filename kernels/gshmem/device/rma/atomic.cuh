/* Operations on single words: p, g, atomics and signals. A signal is a release. Whatever returns a
 * value is an acquire, as on the host: a get that follows it must not be served from a stale cache.
 * Only g_relaxed is not. */
#ifndef GSHMEM_DEVICE_ATOMIC_CUH
#define GSHMEM_DEVICE_ATOMIC_CUH

#include <gshmem/device/transport.cuh>

GSHMEMI_BEGIN

/* A misaligned word has no view, so it goes to the proxy, which reports it. */
GSHMEMI_INLINE view view_of_word(const void *address, unsigned op, unsigned width, int pe)
{
    /* The heap's size is a multiple of any width, so the first byte decides. */
    return view_of(address, 1, pe, op > GSHMEMI_OP_STORE, is_aligned(address, width));
}

GSHMEMI_INLINE void update_at(view there, unsigned call, unsigned op, void *address, unsigned width,
                              uint64_t operand, int pe, ordering order = in_order)
{
    if (there.exists)
        apply(there.address, op, width, operand, 0);
    else
        post_update(call, op, address, width, operand, pe, order);
}

GSHMEMI_INLINE void update_bits(unsigned call, unsigned op, void *address, unsigned width,
                                uint64_t operand, int pe, ordering order = in_order)
{
    update_at(view_of_word(address, op, width, pe), call, op, address, width, operand, pe, order);
}

GSHMEMI_INLINE uint64_t fetch_bits(unsigned call, unsigned op, const void *address, unsigned width,
                                   uint64_t operand, uint64_t compare, int pe)
{
    view there = view_of_word(address, op, width, pe);
    if (there.exists)
        return apply<true>(there.address, op, width, operand, compare);
    return post_fetch(call, op, address, width, operand, compare, pe);
}

template <class T>
GSHMEMI_INLINE void update(unsigned call, unsigned op, T *dest, T value, int pe)
{
    check_range(call, GSHMEMI_ARG_DEST, dest, sizeof(T));
    update_bits(call, op, dest, sizeof(T), to_bits(value), pe, unordered);
}

/* A loop of fetching atomics may be waiting for an update that sits in the inbox. So one call in
 * 64, picked by a hash of the clock, counts as 64 failed polls. */
template <class T>
GSHMEMI_INLINE T fetch(unsigned call, unsigned op, const T *address, T value, T compare, int pe)
{
    if ((unsigned)clock64() * 0x9e3779b9u >> 26 == 0 && state().n_pes > 0)
        poll_failed(64);
    check_range(call, op == GSHMEMI_OP_LOAD ? GSHMEMI_ARG_SOURCE : GSHMEMI_ARG_DEST, address,
                sizeof(T));
    return from_bits<T>(
        fetch_bits(call, op, address, sizeof(T), to_bits(value), to_bits(compare), pe));
}

template <class T>
GSHMEMI_INLINE void fetch_into(unsigned call, T *result, unsigned op, const T *address, T value,
                               T compare, int pe)
{
    require_buffer(call, GSHMEMI_ARG_FETCH, result);
    *result = fetch(call, op, address, value, compare, pe);
}

template <class T>
GSHMEMI_INLINE T load(unsigned call, const T *source, int pe)
{
    check_range(call, GSHMEMI_ARG_SOURCE, source, sizeof(T));
    return from_bits<T>(fetch_bits(call, GSHMEMI_OP_LOAD, source, sizeof(T), 0, 0, pe));
}

/* g_relaxed. An acquire would hold up the thread's later loads, and empty the multiprocessor's L1
 * cache. The load comes last in the code, since a thread stalls at the first use of its result. */
template <class T>
GSHMEMI_INLINE T load_unordered(unsigned call, const T *source, int pe)
{
    check_range(call, GSHMEMI_ARG_SOURCE, source, sizeof(T));
    view there = view_of_word(source, GSHMEMI_OP_LOAD, sizeof(T), pe);
    uint64_t fetched =
        there.exists ? 0 : post_fetch(call, GSHMEMI_OP_LOAD, source, sizeof(T), 0, 0, pe);
    return load_relaxed_or<T>(there.exists, there.address, fetched);
}

/* Follows all that this thread has stored or seen stored. With `after_fifo` it also follows what
 * this block has posted: through the FIFO it would anyway, but a direct store would not. */
GSHMEMI_INLINE void send_signal(unsigned call, uint64_t *sig_addr, uint64_t signal, int sig_op,
                                int pe, bool after_fifo = false)
{
    require(sig_op == GSHMEM_SIGNAL_SET || sig_op == GSHMEM_SIGNAL_ADD, call, GSHMEMI_BAD_SIGNAL_OP,
            sig_op);
    check_range(call, GSHMEMI_ARG_WORD, sig_addr, 8);
    unsigned op = sig_op == GSHMEM_SIGNAL_SET ? GSHMEMI_OP_STORE : GSHMEMI_OP_ADD;
    view there = view_of_word(sig_addr, op, 8, pe);
    if (after_fifo && there.exists)
        drain_own_fifo();
    /* Release: pairs with the acquire that ends a wait, so the data is there before the signal. */
    fence_system();
    update_at(there, call, op, sig_addr, 8, signal, pe);
}

GSHMEMI_END

#endif

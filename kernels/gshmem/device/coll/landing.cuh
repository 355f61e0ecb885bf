/* A fold across nodes under GPUDirect. Each scope takes tiles of the range in turn:
 *   1. It locks a landing buffer, and has a card fetch the tile's distant terms into that.
 *   2. It folds them with the mapped ones, into the mapped dests.
 *   3. It has a card copy the result from its own dest to the distant ones.
 * So a tile costs one FIFO entry for each distant term and copy, and no byte touches the host.
 * A buffer's holder waits only for the network, so those who wait for a buffer get one in the end.
 */
#ifndef GSHMEM_DEVICE_COLL_LANDING_CUH
#define GSHMEM_DEVICE_COLL_LANDING_CUH

#include <gshmem/device/coll/two_shot.cuh>

GSHMEMI_BEGIN

constexpr unsigned most_landed_terms = 32;

/* Whether fold_by_rdma can do it. */
GSHMEMI_INLINE bool suits_rdma(const fold &work, unsigned width)
{
    return work.terms <= (int)most_landed_terms && !work.range.is_scan() &&
           is_aligned(work.range.source, width) &&
           is_direct(work.range.dest, work.range.source, work.range.bytes);
}

GSHMEMI_INLINE gshmemi_landing *landing()
{
    return (gshmemi_landing *)(state().heap + resident()->landing);
}

template <class Scope>
GSHMEMI_OUTLINE unsigned lock_landing_buffer()
{
    GSHMEMI_KEEP_LIMIT(lock_landing_buffer<Scope>);
    unsigned buffer = block_x() % GSHMEMI_LANDING_BUFFERS;
    while (Scope::leads() && atomicCAS(&landing()->locks[buffer], 0, 1) != 0) {
        buffer = (buffer + 1) % GSHMEMI_LANDING_BUFFERS;
        __nanosleep(64);
    }
    return (unsigned)Scope::share(buffer);
}

/* A term's part of the buffer has a line to spare, so that a tile can lie as its source does within
 * a pack. Short tiles let the network and the arithmetic of different scopes overlap. */
GSHMEMI_INLINE unsigned landing_pitch(int terms)
{
    return min(GSHMEMI_LANDING_BYTES / 128 / (unsigned)terms, 513u) * 128;
}

GSHMEMI_INLINE landed_terms terms_in(unsigned buffer, const fold &work)
{
    return {landing()->buffers[buffer] + (unsigned)(uintptr_t)work.range.source % pack_bytes,
            landing_pitch(work.terms)};
}

/* It calls `describe` for the fold anew, since few values can stay in registers across a wait. */
template <class Callers, class Describe, class Accumulator>
GSHMEMI_INLINE void fold_by_rdma(Describe describe, const Accumulator &zero)
{
    using Scope = typename Callers::scope;
    auto tile = [&](unsigned turn) {
        fold work = describe();
        size_t each = landing_pitch(work.terms) - 128, end = work.range.bytes;
        size_t at = min(((size_t)opaque(turn) * Callers::parts() + Callers::part()) * each, end);
        work.range = slice_of(work.range, at, min(at + each, end));
        return work;
    };
    /* Step 0 locks the buffer. The next get the terms, one folds, and the rest put the copies. */
    unsigned turn = 0, buffer = 0;
#pragma unroll 1
    for (int step = 0;; step++) {
        fold work = tile(turn);
        int copy = step - work.terms - 1;
        if (work.range.bytes == 0)
            return;
        if (step == 0) {
            buffer = lock_landing_buffer<Scope>();
        } else if (copy == 0) {
            fold_mapped<Scope, 1>(work, zero, terms_in(buffer, work));
            Scope::sync();
            if (Scope::leads())
                store_release_gpu(&landing()->locks[buffer], 0);
        } else if (copy == work.copies) {
            step = -1, turn++;
        } else {
            bool gets = copy < 0, is_last_term = copy == -1;
            int pe = work.level.pe(gets ? work.giver(step - 1) : work.level.after_me(copy));
            const char *remote = gets ? work.range.source : work.range.dest;
            const char *local = gets ? terms_in(buffer, work).at(step - 1) : work.range.dest;
            if (Scope::leads() && heap_of(pe) == 0)
                post_direct(work.level.call, gets ? GSHMEMI_OP_GET : GSHMEMI_OP_PUT, remote, local,
                            work.range.bytes, pe);
            if (is_last_term && Scope::leads())
                await_direct();
            Scope::sync();
        }
    }
}

GSHMEMI_END

#endif

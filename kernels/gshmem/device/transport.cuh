/* The seam to the proxy: how a kernel reaches what it has not mapped, and how it waits. rma/ uses
 * only what is here, `payload_of` and waiter.cuh, so another transport could go behind them.
 *
 * What a block posts to one PE takes effect in order, except that pieces and `unordered` updates
 * may pass what they do not overlap. Nothing is complete until a drain. */
#ifndef GSHMEM_DEVICE_TRANSPORT_CUH
#define GSHMEM_DEVICE_TRANSPORT_CUH

#include <gshmem/device/transport/fifo.cuh>
#include <gshmem/device/transport/waiter.cuh>

GSHMEMI_BEGIN

/* A store or an atomic that returns nothing. */
GSHMEMI_INLINE void post_update(unsigned call, unsigned op, void *address, unsigned width,
                                uint64_t operand, int pe, ordering order)
{
    post(take_slot(), head_of(call, op, width, false, pe, order), address, operand, 0);
}

/* A load or an atomic that returns the old value. It is an acquire. */
GSHMEMI_INLINE uint64_t post_fetch(unsigned call, unsigned op, const void *address, unsigned width,
                                   uint64_t operand, uint64_t compare, int pe)
{
    return fetch_through_fifo(head_of(call, op, width, true, pe), address, operand, compare);
}

/* What a wait is for, as enum gshmemi_note describes it, in two registers. */
struct wait_note {
    uint64_t head;

    GSHMEMI_INLINE wait_note(unsigned call, gshmemi_note reason, unsigned width, int subject)
        : head(head_of(call, reason, width, false, subject))
    {
    }
    GSHMEMI_INLINE unsigned call() const { return (uint16_t)(head >> GSHMEMI_HEAD_CALL); }
    GSHMEMI_INLINE unsigned width() const { return head >> GSHMEMI_HEAD_WIDTH & 15; }
};

/* Tells the host of a wait that has timed out. */
GSHMEMI_OUTLINE void report_wait(wait_note note, const void *word, uint64_t seen, uint64_t wanted)
{
    GSHMEMI_KEEP_LIMIT(report_wait);
    post(take_slot(), note.head, word, seen, wanted);
}

/* Under GSHMEM_CHECK, has the host end the job unless the range lies in one allocation. */
GSHMEMI_INLINE void check_range(unsigned call, gshmemi_argument which, const void *address,
                                size_t bytes)
{
    if (checking && bytes > 0)
        fetch_through_fifo(head_of(call, GSHMEMI_CHECK_RANGE, 0, true, 0), address, bytes, which);
}

/* A crew (a thread or a warp; see scope.cuh) moves a piece of up to 4 KiB in three steps: it takes
 * a slot, all its threads copy to or from the slot's payload, and its leader hands the slot on. The
 * piece starts `skew` bytes into the payload, unless the proxy is to use `host_buffer` instead. */

template <class Crew>
GSHMEMI_INLINE unsigned begin_put_piece()
{
    return Crew::share(Crew::leads() ? take_slot() : 0);
}

template <class Crew>
GSHMEMI_INLINE void end_put_piece(unsigned call, unsigned slot, void *dest, unsigned bytes, int pe,
                                  unsigned skew = 0, const void *host_buffer = nullptr)
{
    Crew::sync();
    if (!Crew::leads())
        return;
    /* Release: pairs with the host's acquire of the entry, so the payload is there. */
    fence_system();
    post(slot, head_of(call, GSHMEMI_OP_PUT, skew, false, pe, unordered), dest, bytes,
         (uintptr_t)host_buffer << 1 >> 1);
}

template <class Crew>
GSHMEMI_INLINE unsigned begin_get_piece(unsigned call, const void *source, unsigned bytes, int pe,
                                        unsigned skew = 0, void *host_buffer = nullptr)
{
    unsigned slot = 0;
    if (Crew::leads()) {
        slot = take_slot();
        post(slot, head_of(call, GSHMEMI_OP_GET, skew, true, pe, unordered), source, bytes,
             (uintptr_t)host_buffer << 1 >> 1);
        await_answer(slot);
    }
    return Crew::share(slot);
}

template <class Crew>
GSHMEMI_INLINE void end_get_piece(unsigned slot)
{
    Crew::sync();
    if (Crew::leads())
        release_answer(slot);
}

/* Whether a card can move a range between this GPU's heap and an unmapped PE's. A piece or less is
 * copied instead, which frees its source at once. */
GSHMEMI_INLINE bool is_direct(const void *remote, const void *local, size_t bytes)
{
    if (p2p_only || bytes <= GSHMEMI_PIECE_BYTES)
        return false;
    uint64_t higher = max((uintptr_t)remote - (uintptr_t)state().heap,
                          (uintptr_t)local - (uintptr_t)state().heap);
    return higher < state().heap_bytes &&
           higher + bytes <= load_relaxed(&resident()->direct_end, 8);
}

/* By one thread, for such a range. The local side is the card's until a drain. */
GSHMEMI_INLINE void post_direct(unsigned call, gshmemi_op op, const void *remote, const void *local,
                                size_t bytes, int pe)
{
    unsigned slot = take_slot();
    /* Release: the card reads what this thread has seen, and writes after it. */
    fence_system();
    post(slot, head_of(call, op, 0, false, pe, unordered), remote, bytes,
         (uintptr_t)local << 1 >> 1);
}

/* Waits until all that this block has posted is complete. */
GSHMEMI_INLINE void drain_own_fifo()
{
    drain_fifo(own_fifo());
}

/* The same after direct entries. Acquire: a card has written what this block reads next. */
GSHMEMI_INLINE void await_direct()
{
    drain_own_fifo();
    fence_system();
}

/* Drains all of the GPU's FIFOs. If that has posted nothing, it is one load of GPU memory. */
GSHMEMI_INLINE void drain_fifos()
{
    require_initialized();
    if (!p2p_only && load_relaxed(&resident()->fifos_used)) {
#pragma unroll 1
        for (unsigned fifo = 0; fifo < GSHMEMI_FIFOS; fifo++)
            drain_fifo(fifo);
    }
}

GSHMEMI_END

#endif

/* The way out of a kernel: entries in pinned rings, which the host executes in order. A thread
 * takes a ticket, waits for its slot to be free, and fills it in. It holds one ticket at a time. */
#ifndef GSHMEM_DEVICE_RING_CUH
#define GSHMEM_DEVICE_RING_CUH

#include <gshmem/device/scope.cuh>
#include <gshmem/device/state.cuh>
#include <gshmem/device/transport/inbox.cuh>

GSHMEMI_BEGIN

/* Blocks spread over the rings, so that a busy one does not delay all others. */
GSHMEMI_INLINE unsigned own_ring()
{
    return (blockIdx.x + blockIdx.y + blockIdx.z) % GSHMEMI_RINGS;
}

GSHMEMI_INLINE uint32_t take_ticket(unsigned ring)
{
    require_initialized();
    store_relaxed(&resident()->rings_used, 1);
    uint32_t ticket = add_on_gpu(unmerged(&resident()->ring_tickets[ring]), 1);
    /* The host has seen an entry before any later ticket gets a slot. */
    if (ticket < GSHMEMI_RING_SLOTS)
        store_relaxed(&pinned()->rings_used.value, 1);
    return ticket;
}

/* Whether all tickets below `goal` have retired. Acquire: pairs with the host's release, directly
 * or through the thread that last looked. */
GSHMEMI_INLINE bool has_retired(unsigned ring, uint32_t goal)
{
    if ((int32_t)(load_acquire_gpu(&resident()->ring_retired[ring]) - goal) >= 0)
        return true;
    uint32_t retired = load_acquire(&pinned()->ring_retired[ring].value);
    if ((int32_t)(retired - goal) < 0)
        return false;
    store_release_gpu(&resident()->ring_retired[ring], retired);
    return true;
}

/* A ring's number asks to wait until all that it holds is complete. */
enum errand : unsigned { get_a_slot = GSHMEMI_RINGS, serve_once };

/* Every wait serves the inbox, where what it waits for may be stuck. They all do it here, so that a
 * kernel holds one server. Returns the slot, or whether there was an entry to serve. */
GSHMEMI_INLINE unsigned attend(unsigned errand)
{
    unsigned ring = errand == get_a_slot ? own_ring() : errand;
    uint32_t goal = 0;
    if (errand == get_a_slot)
        goal = take_ticket(ring) - (GSHMEMI_RING_SLOTS - 1);
    else if (errand != serve_once)
        goal = load_relaxed(&resident()->ring_tickets[ring]);
    while (ring == serve_once || !has_retired(opaque(ring), goal)) {
        bool served = serve_one_entry();
        if (ring == serve_once)
            return served;
        if (!served)
            __nanosleep(512);
    }
    return ring * GSHMEMI_RING_SLOTS + (goal - 1) % GSHMEMI_RING_SLOTS;
}

/* It calls nothing, since each level of calls adds its registers to the kernel's. */
GSHMEMI_OUTLINE unsigned call_to_attend(unsigned errand)
{
    return attend(errand);
}

/* Every wait pauses with this. */
GSHMEMI_INLINE void pause(unsigned &spins)
{
    if (p2p_only || ++spins % 8 != 0)
        return;
    spins = opaque(spins);
    if (call_to_attend(serve_once))
        spins--; /* so that the next pause serves again */
    else
        __nanosleep(min(spins * 4, 2048u));
}

/* A program that polls is waiting too. */
GSHMEMI_INLINE void poll_failed()
{
    if (!p2p_only)
        call_to_attend(serve_once);
}

/* Returns the index of a free slot. */
template <bool FewestRegisters = false>
GSHMEMI_INLINE unsigned take_slot()
{
    return FewestRegisters ? attend(get_a_slot) : call_to_attend(get_a_slot);
}

GSHMEMI_INLINE gshmemi_ring_entry *entry_of(unsigned slot)
{
    return element_at(pinned()->ring_entries, slot);
}

GSHMEMI_INLINE char *payload_of(unsigned slot)
{
    return pinned()->ring_payloads[slot].bytes;
}

GSHMEMI_INLINE uint64_t head_of(unsigned call, unsigned op, unsigned width, bool fetches, int pe)
{
    return (uint64_t)(unsigned)pe << GSHMEMI_HEAD_PE | (uint64_t)call << GSHMEMI_HEAD_CALL |
           (uint64_t)op << GSHMEMI_HEAD_OP | (uint64_t)width << GSHMEMI_HEAD_WIDTH |
           (uint64_t)fetches << GSHMEMI_HEAD_FETCHES;
}

GSHMEMI_INLINE void post(unsigned slot, uint64_t head, const void *address, uint64_t operand,
                         uint64_t compare)
{
    constexpr uint64_t valid = 1ull << GSHMEMI_VALID_BIT;
    gshmemi_ring_entry *entry = entry_of(slot);
    head |= operand >> 63 << GSHMEMI_HEAD_OPERAND_TOP | compare >> 63 << GSHMEMI_HEAD_COMPARE_TOP;
    store_pair(&entry->operand, operand | valid, compare | valid);
    store_pair(&entry->head, head | valid, (uintptr_t)address | valid);
}

/* Acquire: pairs with the host's release, so the answer is in the slot's payload. */
GSHMEMI_INLINE void await_answer(unsigned slot)
{
    for (unsigned spins = 0; load_acquire(&entry_of(slot)->answer) != GSHMEMI_ANSWER_READY;)
        pause(spins);
}

/* Release: the host reuses the payload only after it has been read. */
GSHMEMI_INLINE void release_answer(unsigned slot)
{
    store_release(&entry_of(slot)->answer, GSHMEMI_ANSWER_TAKEN);
}

GSHMEMI_OUTLINE uint64_t fetch_through_ring(uint64_t head, const void *address, uint64_t operand,
                                            uint64_t compare)
{
    unsigned slot = take_slot();
    post(slot, head, address, operand, compare);
    await_answer(slot);
    uint64_t old = *(const uint64_t *)payload_of(slot);
    release_answer(slot);
    return old;
}

/* Under GSHMEM_CHECK, has the host end the job unless the range lies in one allocation. */
GSHMEMI_INLINE void check_range(unsigned call, gshmemi_argument which, const void *address,
                                size_t bytes)
{
    if (checking && bytes > 0)
        fetch_through_ring(head_of(call, GSHMEMI_CHECK_RANGE, 0, true, 0), address, bytes, which);
}

/* A crew moves a piece in three steps: it begins, all its threads use the payload, and it ends.
 * The piece starts `skew` bytes into the payload, unless the host uses a host buffer instead. */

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
    post(slot, head_of(call, GSHMEMI_OP_PUT, skew, false, pe), dest, bytes,
         (uintptr_t)host_buffer << 1 >> 1);
}

template <class Crew>
GSHMEMI_INLINE unsigned begin_get_piece(unsigned call, const void *source, unsigned bytes, int pe,
                                        unsigned skew = 0, void *host_buffer = nullptr)
{
    unsigned slot = 0;
    if (Crew::leads()) {
        slot = take_slot();
        post(slot, head_of(call, GSHMEMI_OP_GET, skew, true, pe), source, bytes,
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

GSHMEMI_INLINE void drain_ring(unsigned ring)
{
    call_to_attend(ring);
}

/* Waits until all that this GPU has posted is complete. */
GSHMEMI_INLINE void drain_rings()
{
    require_initialized();
    if (!p2p_only && load_relaxed(&resident()->rings_used)) {
#pragma unroll 1
        for (unsigned ring = 0; ring < GSHMEMI_RINGS; ring++)
            drain_ring(ring);
    }
}

GSHMEMI_END

#endif

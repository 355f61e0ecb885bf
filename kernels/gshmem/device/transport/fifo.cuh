/* The way out of a kernel: bounded FIFOs in pinned memory, each with many producers and one
 * consumer, the host's proxy.
 *   1. A thread takes a ticket, with an atomic in GPU memory.
 *   2. It waits until the entry that had its slot one lap earlier has retired.
 *   3. It writes the entry. Each word has a valid bit, as in NCCL's LL, so only a payload needs a
 *      fence.
 *   4. The proxy executes entries in ticket order, and retires each once it is complete.
 * A post costs one atomic and two 16-byte stores over PCIe, and a fetch also a poll of its answer.
 * A thread holds one ticket at a time, so the oldest ticket's holder never waits for a later one.
 * tests/models/fifo.pml checks it. */
#ifndef GSHMEM_DEVICE_FIFO_CUH
#define GSHMEM_DEVICE_FIFO_CUH

#include <gshmem/device/scope.cuh>
#include <gshmem/device/state.cuh>
#include <gshmem/device/transport/inbox.cuh>

GSHMEMI_BEGIN

/* Blocks spread over the FIFOs, so that a busy one does not delay all others. */
GSHMEMI_INLINE unsigned own_fifo()
{
    return (block_x() + block_y() + block_z()) % GSHMEMI_FIFOS;
}

GSHMEMI_INLINE uint32_t take_ticket(unsigned fifo)
{
    require_initialized();
    store_relaxed(&resident()->fifos_used, 1);
    uint32_t ticket = add_on_gpu(unmerged(&resident()->fifo_tickets[fifo]), 1);
    /* Tells the host's quiet to look at the FIFOs. After the first lap it knows from the entries.
     */
    if (ticket < GSHMEMI_FIFO_SLOTS)
        store_relaxed(&pinned()->fifos_used.value, 1);
    return ticket;
}

/* Whether all tickets below `goal` have retired. Acquire: pairs with the host's release, directly
 * or through the thread that last looked. */
GSHMEMI_INLINE bool has_retired(unsigned fifo, uint32_t goal)
{
    if ((int32_t)(load_acquire_gpu(&resident()->fifo_retired[fifo]) - goal) >= 0)
        return true;
    uint32_t retired = load_acquire(&pinned()->fifo_retired[fifo].value);
    if ((int32_t)(retired - goal) < 0)
        return false;
    store_release_gpu(&resident()->fifo_retired[fifo], retired);
    return true;
}

constexpr unsigned no_fifo = GSHMEMI_FIFOS;

enum progress_made : unsigned { nothing_to_serve, served_inbox, reached_end };

/* One step of a wait for a FIFO's tickets below `end` to retire. Meanwhile it serves the inbox,
 * since the peer may be waiting for this GPU in turn. Other waits pass no_fifo just to serve, so
 * that a kernel has one copy of that code. To need few registers, it calls nothing and leaves the
 * loop to its callers. */
GSHMEMI_OUTLINE progress_made progress(unsigned fifo, uint32_t end = 0)
{
    GSHMEMI_KEEP_LIMIT(progress);
    if (!p2p_only && fifo != no_fifo) {
        if (has_retired(fifo, end))
            return reached_end;
        __nanosleep(256);
    }
    return serve_inbox<1>() ? served_inbox : nothing_to_serve;
}

/* Returns the index of a free slot. */
GSHMEMI_INLINE unsigned take_slot()
{
    uint32_t end = take_ticket(own_fifo()) - (GSHMEMI_FIFO_SLOTS - 1);
    while (progress(own_fifo(), end) != reached_end)
        continue;
    return own_fifo() * GSHMEMI_FIFO_SLOTS + (end - 1) % GSHMEMI_FIFO_SLOTS;
}

/* Waits until all that the FIFO holds is complete. */
GSHMEMI_INLINE void drain_fifo(unsigned fifo)
{
    uint32_t end = load_relaxed(&resident()->fifo_tickets[fifo]);
    while (progress(fifo, end) != reached_end)
        continue;
}

GSHMEMI_INLINE gshmemi_fifo_entry *entry_of(unsigned slot)
{
    return element_at(pinned()->fifo_entries, slot);
}

GSHMEMI_INLINE char *payload_of(unsigned slot)
{
    return pinned()->fifo_payloads[slot].bytes;
}

/* Whether an entry takes effect after all earlier ones of its FIFO to the same PE. */
enum ordering : unsigned { in_order, unordered };

GSHMEMI_INLINE uint64_t head_of(unsigned call, unsigned op, unsigned width, bool fetches, int pe,
                                ordering order = in_order)
{
    return (uint64_t)(unsigned)pe << GSHMEMI_HEAD_PE | (uint64_t)call << GSHMEMI_HEAD_CALL |
           (uint64_t)op << GSHMEMI_HEAD_OP | (uint64_t)width << GSHMEMI_HEAD_WIDTH |
           (uint64_t)fetches << GSHMEMI_HEAD_FETCHES | (uint64_t)order << GSHMEMI_HEAD_UNORDERED;
}

GSHMEMI_INLINE void post(unsigned slot, uint64_t head, const void *address, uint64_t operand,
                         uint64_t compare)
{
    constexpr uint64_t valid = 1ull << GSHMEMI_VALID_BIT;
    gshmemi_fifo_entry *entry = entry_of(slot);
    head |= operand >> 63 << GSHMEMI_HEAD_OPERAND_TOP | compare >> 63 << GSHMEMI_HEAD_COMPARE_TOP;
    store_pair(&entry->operand, operand | valid, compare | valid);
    store_pair(&entry->head, head | valid, (uintptr_t)address | valid);
}

/* Posts a note if that needs no wait, and returns whether it did. */
GSHMEMI_INLINE bool try_to_post(uint64_t head)
{
    unsigned fifo = own_fifo();
    uint32_t ticket = load_relaxed(&resident()->fifo_tickets[fifo]);
    if (ticket - load_acquire(&pinned()->fifo_retired[fifo].value) >= GSHMEMI_FIFO_SLOTS ||
        apply(&resident()->fifo_tickets[fifo], GSHMEMI_OP_COMPARE_SWAP, 4, ticket + 1, ticket) !=
            ticket)
        return false;
    store_relaxed(&pinned()->fifos_used.value, 1);
    post(fifo * GSHMEMI_FIFO_SLOTS + ticket % GSHMEMI_FIFO_SLOTS, head, nullptr, 0, 0);
    return true;
}

/* Acquire: pairs with the host's release, so the answer is in the slot's payload. */
GSHMEMI_INLINE void await_answer(unsigned slot)
{
    for (unsigned spins = 0; load_acquire(&entry_of(slot)->answer) != GSHMEMI_ANSWER_READY;)
        if (++spins % 8 == 0 && progress(no_fifo) == served_inbox)
            spins--; /* so that the next turn serves again */
}

/* Release: the host reuses the payload only after it has been read. */
GSHMEMI_INLINE void release_answer(unsigned slot)
{
    store_release(&entry_of(slot)->answer, GSHMEMI_ANSWER_TAKEN);
}

GSHMEMI_OUTLINE uint64_t fetch_through_fifo(uint64_t head, const void *address, uint64_t operand,
                                            uint64_t compare)
{
    GSHMEMI_KEEP_LIMIT(fetch_through_fifo);
    unsigned slot = take_slot();
    post(slot, head, address, operand, compare);
    await_answer(slot);
    uint64_t old = *(const uint64_t *)payload_of(slot);
    release_answer(slot);
    return old;
}

GSHMEMI_END

#endif

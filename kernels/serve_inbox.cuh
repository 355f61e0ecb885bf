/* The service kernel: one block that executes the inbox until it is empty. It waits for no PE. */
#ifndef GSH_KERNELS_SERVE_INBOX_CUH
#define GSH_KERNELS_SERVE_INBOX_CUH

#include <gshmem/device/rma/copy.cuh>
#include <gshmem/device/transport/inbox.cuh>

GSHMEMI_BEGIN

enum { BATCH = 64, ATTEMPTS = 1024 };

/* Returns the turn that it has taken, or an odd one. A waiting thread keeps one for one entry. */
GSHMEMI_INLINE uint32_t await_turn(gshmemi_resident *resident)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint32_t turn = load_relaxed(&resident->inbox_turn);
        if (turn % 2 == 0 && take_turn(&resident->inbox_turn, turn)) {
            fence_system(); /* acquire: pairs with the last server's release */
            return turn;
        }
        __nanosleep(200);
    }
    return 1;
}

GSHMEMI_INLINE void execute_batch(gshmemi_pinned *pinned, uint32_t turn, unsigned count)
{
    /* All at once, since each read of pinned memory is a round trip over the bus. */
    __shared__ gshmemi_inbox_entry entries[BATCH];
    unsigned own_slot = GSHMEMI_INBOX_SLOT(turn + 2 * threadIdx.x);
    if (threadIdx.x < count)
        entries[threadIdx.x] = pinned->inbox_entries[own_slot];
    __syncthreads();
    for (unsigned i = 0; i < count; i++) {
        const gshmemi_inbox_entry &entry = entries[i];
        if (entry.op >= GSHMEMI_OP_PUT) {
            copy<block_scope>(entry.to, entry.from, entry.bytes);
        } else if (threadIdx.x == 0) {
            /* Release: the word may be the signal for earlier entries, and pairs with a wait's
             * acquire. */
            fence_system();
            pinned->inbox_entries[GSHMEMI_INBOX_SLOT(turn + 2 * i)].operand =
                apply(entry.address, entry.op, entry.bytes, entry.operand, entry.compare);
        }
        __syncthreads();
    }
    if (threadIdx.x < count)
        store_release(&pinned->inbox_entries[own_slot].executed, turn + 2 * threadIdx.x + 2);
}

GSHMEMI_END

/* It needs at least BATCH threads. */
extern "C" __global__ void gshmemi_serve_inbox(gshmemi_pinned *pinned, gshmemi_resident *resident)
{
    using namespace gshmemi;
    bool leads = threadIdx.x == 0;
    uint32_t turn = (uint32_t)block_scope::share(leads ? await_turn(resident) : 0);
    if (turn % 2)
        return;
    for (;;) {
        /* Acquire: pairs with the host's release; the barrier in share hands it to the block. */
        uint32_t posted =
            (uint32_t)block_scope::share(leads ? load_acquire(&pinned->inbox_posted.value) : 0);
        if (posted == turn)
            break;
        unsigned count = min((posted - turn) / 2, (unsigned)BATCH);
        execute_batch(pinned, turn, count);
        turn += 2 * count;
    }
    if (leads)
        store_release_gpu(&resident->inbox_turn, turn);
}

#endif

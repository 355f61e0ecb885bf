/* How waits and polls pass their time. At first they look only at their own word in GPU memory.
 * Once they have lasted they also serve the inbox, where what they wait for may be stuck. */
#ifndef GSHMEM_DEVICE_WAITER_CUH
#define GSHMEM_DEVICE_WAITER_CUH

#include <gshmem/device/transport/fifo.cuh>

GSHMEMI_BEGIN

/* A wait's state is one word, to save registers. At first it counts spins. Once the wait has
 * lasted, it holds this bit and the time at which its timeout began. */
constexpr uint32_t is_timed = 1u << 31;

/* Starts or checks the timeout, and returns the new state. That lacks is_timed once the time has
 * run out. With a `call`, the host has then been told that the wait is for `pe`. */
GSHMEMI_INLINE uint32_t watch_timeout(uint32_t wait, unsigned call, int pe)
{
    uint32_t now = coarse_time() | is_timed;
    if (!(wait & is_timed))
        wait = now;
    if (((now - wait) & ~is_timed) >= state().timeout &&
        (call == 0 || try_to_post(head_of(call, GSHMEMI_WAITS_FOR_PE, 0, false, pe))))
        wait = ~is_timed;
    return wait;
}

/* These call nothing, since each level of calls adds its registers to the kernel's. */

GSHMEMI_OUTLINE uint32_t call_to_watch_timeout(uint32_t wait, unsigned call, int pe)
{
    GSHMEMI_KEEP_LIMIT(call_to_watch_timeout);
    return watch_timeout(wait, call, pe);
}

GSHMEMI_OUTLINE uint32_t pause_long(uint32_t wait, unsigned call, int pe)
{
    GSHMEMI_KEEP_LIMIT(pause_long);
    wait = watch_timeout(wait, call, pe);
    if (!serve_inbox<3>())
        __nanosleep(256);
    return wait;
}

/* Paces a loop that waits for other PEs. Any threads may use one, converged or not. Without the
 * attribute, CUDA 12.0 warns that one whose only use is pause_for is never used. */
class __attribute__((unused)) waiter
{
    uint32_t wait = 0;

    /* Under GSHMEM_P2P_ONLY the inbox holds only short host calls, and nothing times out. */
    GSHMEMI_INLINE bool needs_long_pause()
    {
        if (__builtin_expect(wait < state().quick_spins, 1))
            wait++;
        else if (p2p_only)
            progress(no_fifo);
        else
            return true;
        return false;
    }

public:
    /* Returns true when the wait has timed out, and the host should be told. */
    GSHMEMI_INLINE bool pause()
    {
        if (!needs_long_pause())
            return false;
        wait = pause_long(wait, 0, 0);
        return !(wait & is_timed);
    }

    /* Tells the host by itself. `awaited` gives the PE, only once the wait has lasted. A caller
     * that is short of registers serves the inbox with one load in flight. */
    template <bool FewestRegisters = false, class Pe>
    GSHMEMI_INLINE void pause_for(unsigned call, Pe awaited)
    {
        if (!needs_long_pause())
            return;
        int pe = awaited();
        wait = FewestRegisters ? call_to_watch_timeout(wait, call, pe) : pause_long(wait, call, pe);
        if (FewestRegisters && progress(no_fifo) == nothing_to_serve)
            __nanosleep(256);
    }
};

/* A program that polls is waiting too, but has nowhere to count its spins, so that is done in GPU
 * memory. Threads that share a counter may lose counts, which only delays a look at the inbox. */
GSHMEMI_INLINE void poll_failed(unsigned times = 1)
{
    unsigned thread = thread_in_block() + 33 * (blockIdx.x + blockIdx.y + blockIdx.z);
    uint32_t *counter = &resident()->failed_polls[thread % GSHMEMI_POLL_COUNTERS];
    uint32_t failures = load_relaxed(counter) + times;
    if (failures < state().quick_spins)
        store_relaxed(counter, failures);
    else if (progress(no_fifo) == nothing_to_serve)
        store_relaxed(counter, 0);
}

GSHMEMI_END

#endif

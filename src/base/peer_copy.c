/* An ordinary store must first take its line back from the reader. If that is on another die, this
 * is five times slower than streaming past the caches; if they share a cache, it is the quicker.
 * Threads and virtual CPUs move, so both ways are timed, the worse one now and then. */
#include "base/peer_copy.h"

#include "base/copy.h"
#include "base/wait.h"

enum { COPIES_PER_TRIAL = 64 };

void gsh_copy_for_peers(void *dest, const void *source, size_t bytes)
{
    static _Thread_local uint64_t cached_cost, streamed_cost; /* in nanoseconds for a MiB */
    static _Thread_local unsigned copies;
    if (bytes < GSH_PEER_COPY_BYTES) {
        gsh_copy(dest, source, bytes);
        return;
    }
    bool streams = (cached_cost > 2 * streamed_cost) != (++copies % COPIES_PER_TRIAL == 0);
    uint64_t start = gsh_wait_now(), *cost = streams ? &streamed_cost : &cached_cost;
    gsh_copy_part(dest, source, bytes, streams ? SIZE_MAX : bytes);
    uint64_t measured = (gsh_wait_now() - start) * GSH_MIB / bytes;
    /* One copy that was preempted does not turn the choice. */
    *cost = *cost ? gsh_min(measured, *cost + *cost / 2) : measured;
}

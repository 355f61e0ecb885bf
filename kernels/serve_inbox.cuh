/* The service kernel, which executes the inbox up to the ticket `posted`. Any grid will do, and its
 * blocks need not be resident together. It waits for no PE. */
#ifndef GSH_KERNELS_SERVE_INBOX_CUH
#define GSH_KERNELS_SERVE_INBOX_CUH

#include <gshmem/device/transport/inbox.cuh>

extern "C" __global__ void __launch_bounds__(1024) gshmemi_serve_inbox(uint32_t posted)
{
    using namespace gshmemi;
    for (;;) {
        inbox_round round = current_round();
        if (round.has_tasks())
            take_task<12>();
        else if ((int32_t)(round.end() - posted) >= 0)
            return;
        else if (threadIdx.x == 0 && lock_inbox())
            open_round(load_relaxed(&resident()->inbox_done), posted);
        else
            __nanosleep(64);
    }
}

#endif

/* The way out of kernels: executes what they post to their FIFOs, each FIFO in order, and retires
 * an entry once it is complete at its target. It checks the entries too, which spares kernels the
 * code. No CUDA call is made. Callers hold the main worker's lock. */
#ifndef GSH_RMA_PROXY_H
#define GSH_RMA_PROXY_H

#include "transport/message.h"

/* `call_names` lists the device routines by number, each followed by a space. */
void gsh_proxy_open(struct gshmemi_pinned *memory, const char *call_names);
void gsh_proxy_close(void);

/* Returns whether there was anything to do. */
bool gsh_proxy_serve(void);
bool gsh_proxy_idle(void);

/* Whether a kernel has posted, or has been in a lasting wait, since the last call. */
bool gsh_proxy_heard_from_kernel(void);

/* True once a kernel has asked to end the job. If that is for a mistake, it ends here. */
bool gsh_proxy_exit_requested(int *status);

/* False while no kernel has posted anything. Needs no lock. */
bool gsh_proxy_in_use(void);

/* How far kernels have posted, and whether all of that has retired. */
struct gsh_proxy_mark {
    uint32_t tickets[GSHMEMI_FIFOS];
};
struct gsh_proxy_mark gsh_proxy_mark(void);
bool gsh_proxy_reached(const struct gsh_proxy_mark *mark);

#endif

/* The proxy: the host's side of the FIFOs out of kernels (see device/transport/fifo.cuh). It runs
 * as part of progress, and makes no CUDA call.
 *   1. It takes each FIFO's entries in order, and checks them, which spares kernels that code.
 *   2. It executes one itself if the CPU maps the target, and else sends it as a message.
 *   3. It retires an entry once that is complete at its target, and any answer has been read.
 * So a kernel's quiet only has to wait until its entries have retired. */
#ifndef GSH_RMA_PROXY_H
#define GSH_RMA_PROXY_H

#include <gshmem/abi/transport.h>

#include "base/compiler.h"

/* `call_names` lists the device routines by number, each followed by a space. Closing follows that
 * of progress. */
void gsh_proxy_open(struct gshmemi_pinned *memory, const char *call_names);
void gsh_proxy_close(void);

/* False while no kernel has posted anything. */
bool gsh_proxy_in_use(void);

/* Waits until all that kernels have posted so far is complete. */
void gsh_proxy_flush(const char *call);

#endif

/* Chooses the RDMA card for a GPU. Under one PCIe switch the two talk at full speed; through a
 * CPU's root, and still more between sockets, they reach a fraction of that. */
#ifndef GSH_TRANSPORT_CARDS_H
#define GSH_TRANSPORT_CARDS_H

#include "base/compiler.h"

/* Of the fastest ports in `cards` (as in struct gsh_devices), names the one nearest to the GPU with
 * that PCI address. `rank` on the node picks among equals. False if `sysfs` does not tell. */
bool gsh_cards_choose(const char *sysfs, const char *cards, const char *gpu_bus_id, int rank,
                      char *name, size_t room);

#endif

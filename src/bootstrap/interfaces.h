/* Chooses among this machine's network interfaces. Bridges such as docker0 are the trap: they are
 * up, often have the same address on every node, and lead only to the node's own containers. */
#ifndef GSH_BOOTSTRAP_INTERFACES_H
#define GSH_BOOTSTRAP_INTERFACES_H

#include "bootstrap/id_wire.h"

/* Gives an id the address and the name of the best interface that GSHMEM_ID_INTERFACE allows, or
 * leaves it alone if that is loopback. Returns 0 or a status. */
int gsh_interfaces_choose(const char *call, struct gsh_id *id);

/* A value for UCX_NET_DEVICES, to be freed, with every device but such bridges. NULL if there is
 * nothing to leave out. */
char *gsh_interfaces_without_bridges(void);

#endif

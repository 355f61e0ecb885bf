/* Loads the transport to other nodes. UCX is slow to load and hooks into libc, so it sits in a
 * module that a job on one node never loads. */
#ifndef GSH_TRANSPORT_NETWORK_H
#define GSH_TRANSPORT_NETWORK_H

#include "transport/transport.h"

/* NULL in a job on one node. */
extern GSH_HIDDEN const struct gsh_transport *gsh_network;

/* Fills in the host's `fail`. */
void gsh_network_open(const char *call, struct gsh_transport_host *host);

/* Collective over the job: makes the address of this PE's main interface known. */
void gsh_network_publish(const char *call, const struct gsh_iface *iface);
/* A copy, to be freed. */
void *gsh_network_address_of(int pe);

#endif

/* Loads the transport to other nodes. UCX is slow to load and hooks into libc, so it sits in a
 * module that a job on one node never loads. */
#ifndef GSH_TRANSPORT_NETWORK_H
#define GSH_TRANSPORT_NETWORK_H

#include "transport/transport.h"

/* NULL in a job on one node. */
extern GSH_HIDDEN const struct gsh_transport *gsh_network;

/* Fills in the host's `fail` and `logged_error`. */
void gsh_network_open(const char *call, struct gsh_transport_host *host);

/* Collective over the job: opens the main worker's interface, and makes its address known. */
void gsh_network_publish(const char *call, struct gsh_iface *iface);

/* Connects to the private worker at the address, or without one to the PE's main worker. */
void gsh_network_connect(struct gsh_endpoint *endpoint, const void *address);

/* How many more private workers each PE of the job may use, as far as this PE's descriptors go. */
size_t gsh_network_affordable_workers(void);

#endif

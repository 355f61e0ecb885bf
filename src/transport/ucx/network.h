/* The way to PEs on other nodes. UCX is slow to load and hooks into libc, so it sits in a module
 * that is loaded only when some PE cannot be mapped. */
#ifndef GSH_TRANSPORT_UCX_NETWORK_H
#define GSH_TRANSPORT_UCX_NETWORK_H

#include "transport/ucx/module.h"

/* NULL in a job on one node. */
extern GSH_HIDDEN const struct gsh_network_module *gsh_network;

/* Takes the first three fields of the host. */
void gsh_network_open(const char *call, struct gsh_network_host callbacks);
void gsh_network_close(void);

/* Collective over the job: makes this PE's address known. */
void gsh_network_publish(const char *call, const void *address, size_t bytes);
/* A copy, to be freed. */
void *gsh_network_address_of(int pe);

#endif

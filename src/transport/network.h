/* Loads the transport to other nodes, and knows what it can do. UCX is slow to load and hooks into
 * libc, so it sits in a module that a job on one node never loads. */
#ifndef GSH_TRANSPORT_NETWORK_H
#define GSH_TRANSPORT_NETWORK_H

#include <stdatomic.h>

#include "base/settings.h"
#include "transport/transport.h"

/* NULL in a job on one node. The rest is then zero. */
extern GSH_HIDDEN const struct gsh_transport *gsh_network;
extern GSH_HIDDEN struct gsh_devices gsh_network_devices;
/* Whether this PE uses RMA at every size, and whether all do. */
extern GSH_HIDDEN bool gsh_network_is_one_sided, gsh_network_is_one_sided_for_all;
/* Every PE has registered its GPU heap up to this offset. It is 0 without GPUDirect. */
extern GSH_HIDDEN atomic_size_t gsh_network_gpu_end;

/* Gives this PE its GPU, if there is one. */
typedef void gsh_gpu_attacher(const char *call);

/* Fills in the host's `fail` and `logged_error`. If there are RDMA cards it first attaches the GPU,
 * unless that is NULL, since the card should be near it. */
void gsh_network_open(const char *call, struct gsh_transport_host *host,
                      gsh_gpu_attacher *attach_gpu);
void gsh_network_forget(void);

/* Collective over the job: opens the main worker's interface, and makes its address known. */
void gsh_network_publish(const char *call, struct gsh_iface *iface);

/* Connects to the private worker at the address, or without one to the PE's main worker. */
void gsh_network_connect(struct gsh_endpoint *endpoint, const void *address);

/* How many more private workers each PE of the job may use, as far as this PE's limits go. */
size_t gsh_network_affordable_workers(void);
/* How much symmetric memory this PE may pin. */
size_t gsh_network_pinnable_bytes(void);

/* Whether RMA may be tried on a range. Long transfers alone are not worth keys for the control
 * segment. */
static inline bool gsh_network_can_reach(struct gsh_place place, size_t bytes)
{
    return place.segment == GSH_SEGMENT_GPU       ? place.offset + bytes <= gsh_network_gpu_end
           : place.segment == GSH_SEGMENT_CONTROL ? gsh_network_is_one_sided
                                                  : true;
}

/* Whether the network does all atomics on a word, also for its owner and that PE's node. */
static inline bool gsh_network_does_atomics(struct gsh_place place)
{
    return gsh_settings.nic_atomics && gsh_network && place.segment < GSH_SEGMENT_GPU;
}

/* A transfer of GPU memory could not begin. That ends the job, except during a trial. */
void gsh_network_refused_gpu_memory(int pe);
void gsh_network_begin_trial(void);
/* Returns whether nothing was refused. */
bool gsh_network_end_trial(void);

#endif

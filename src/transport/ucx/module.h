/* What the files of the UCX module share. */
#ifndef GSH_TRANSPORT_UCX_MODULE_H
#define GSH_TRANSPORT_UCX_MODULE_H

#include <stdatomic.h>
#include <ucp/api/ucp.h>

#include "transport/transport.h"

/* context.c: UCP's context, its settings and its log. */

extern struct gsh_ucx {
    const struct gsh_transport_host *host;
    ucp_context_h context;
    struct gsh_devices devices;
} gsh_ucx;

/* While set, this thread's calls may fail, and UCX is not to log that. */
extern _Thread_local bool gsh_ucx_is_trying;
extern atomic_bool gsh_ucx_has_refused; /* a transfer */

void gsh_ucx_open(const struct gsh_transport_host *host, const struct gsh_network_options *options);
void gsh_ucx_close(void);
void gsh_ucx_mute_log(void);

/* requests.c: calls that may fail, and operations that go on after their call. */

/* The start of every UCX request. */
struct gsh_ucx_request {
    struct gsh_endpoint *endpoint;
    struct gsh_target written; /* of a flush */
};

/* These end the job on a failure. */
void gsh_ucx_require(const char *function, ucs_status_t status);
void gsh_ucx_require_of(const struct gsh_endpoint *endpoint, const char *function,
                        ucs_status_t status);

/* Options for an operation on host memory, or with `on_gpu` on a GPU's. */
ucp_request_param_t gsh_ucx_options(ucp_send_nbx_callback_t callback, void *argument, bool on_gpu);
/* True if the operation goes on, and will call back. */
bool gsh_ucx_began(struct gsh_endpoint *endpoint, const char *function, ucs_status_ptr_t request);
/* For the callback. It frees the request. */
struct gsh_endpoint *gsh_ucx_finished(const char *function, void *request, ucs_status_t status);

/* rma.c: as in struct gsh_transport. */

void *gsh_ucx_register(struct gsh_key *key, bool on_gpu);
void gsh_ucx_deregister(void *handle);
void *gsh_ucx_unpack_rkey(struct gsh_endpoint *endpoint, const struct gsh_key *key);
void gsh_ucx_destroy_rkey(void *rkey);
bool gsh_ucx_transfer(struct gsh_endpoint *endpoint, const struct gsh_transfer *transfer,
                      unsigned *pending);
void gsh_ucx_flush(struct gsh_endpoint *endpoint, struct gsh_target written, unsigned *pending);
void gsh_ucx_fence(struct gsh_endpoint *endpoint);

/* Older releases keep freed memory pinned until the next registration. */
void gsh_ucx_unpin_freed_memory(void);

#endif

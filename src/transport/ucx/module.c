/* The transport between nodes, on UCP: workers, endpoints, and packets as eager active messages. */
#include "transport/ucx/module.h"

#include <gshmem/version.h>

enum { PACKET_ID = 0, SENDS_PER_ENDPOINT = 4 };

static void (*unload_hook)(void);

static void before_unload(void (*hook)(void))
{
    unload_hook = hook;
}

__attribute__((destructor)) static void unload(void)
{
    if (unload_hook)
        unload_hook();
}

static void describe(struct gsh_devices *devices)
{
    *devices = gsh_ucx.devices;
}

static ucs_status_t on_packet(void *argument, const void *header, size_t header_bytes, void *data,
                              size_t bytes, const ucp_am_recv_param_t *attributes)
{
    (void)header, (void)header_bytes;
    const struct gsh_iface *iface = argument;
    if (!iface->is_closing && !(attributes->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))
        gsh_ucx.host->deliver(iface->worker, data, bytes);
    return UCS_OK;
}

static void open_iface(struct gsh_iface *iface)
{
    ucp_worker_h worker;
    ucp_address_t *address;
    ucp_worker_params_t serialized = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    gsh_ucx_require("ucp_worker_create", ucp_worker_create(gsh_ucx.context, &serialized, &worker));
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = PACKET_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_packet,
        .arg = iface};
    gsh_ucx_require("ucp_worker_set_am_recv_handler",
                    ucp_worker_set_am_recv_handler(worker, &handler));
    gsh_ucx_require("ucp_worker_get_address",
                    ucp_worker_get_address(worker, &address, &iface->address_bytes));
    iface->handle = worker;
    iface->address = address;
}

static void on_failure(void *endpoint, ucp_ep_h handle, ucs_status_t status)
{
    (void)handle;
    gsh_ucx_require_of(endpoint, "the connection", status);
}

static void connect_to(struct gsh_endpoint *endpoint, const void *address)
{
    ucp_ep_h handle = NULL;
    ucp_ep_params_t remote = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = address,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {on_failure, endpoint}};
    if (endpoint->reports_failures)
        remote.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    gsh_ucx_require_of(endpoint, "ucp_ep_create",
                       ucp_ep_create(endpoint->iface->handle, &remote, &handle));
    endpoint->handle = handle;
}

static void on_sent(void *request, ucs_status_t status, void *packet)
{
    struct gsh_endpoint *endpoint = gsh_ucx_finished("a send", request, status);
    endpoint->sends--;
    gsh_ucx.host->sent(endpoint->iface->worker, packet);
}

static bool send_packet(struct gsh_endpoint *endpoint, struct gsh_packet *packet)
{
    if (endpoint->sends >= SENDS_PER_ENDPOINT)
        return false;
    ucp_request_param_t options = gsh_ucx_options(on_sent, packet, false);
    options.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    options.flags = UCP_AM_SEND_FLAG_EAGER;
    size_t bytes = sizeof packet->header + packet->header.bytes;
    if (gsh_ucx_began(endpoint, "ucp_am_send_nbx",
                      ucp_am_send_nbx(endpoint->handle, PACKET_ID, NULL, 0, &packet->header, bytes,
                                      &options)))
        endpoint->sends++;
    else
        gsh_ucx.host->sent(endpoint->iface->worker, packet);
    return true;
}

static bool progress(struct gsh_iface *iface)
{
    return ucp_worker_progress(iface->handle) != 0;
}

static int arm(struct gsh_iface *iface)
{
    int events = -1;
    ucs_status_t status = ucp_worker_arm(iface->handle);
    if (status != UCS_ERR_BUSY)
        gsh_ucx_require("ucp_worker_arm",
                        status ? status : ucp_worker_get_efd(iface->handle, &events));
    /* Verbs raises no event for what arrived between the last poll and the arming, and UCX does not
     * look for it. */
    return gsh_ucx.devices.rdma > 0 && progress(iface) ? -1 : events;
}

static void on_closed(void *request, ucs_status_t status, void *unused)
{
    (void)unused;
    gsh_ucx_finished("closing a connection", request, status)->sends--;
}

static void disconnect(struct gsh_endpoint *endpoint)
{
    ucp_request_param_t options = gsh_ucx_options(on_closed, NULL, false);
    endpoint->is_closing = true;
    endpoint->sends +=
        gsh_ucx_began(endpoint, "ucp_ep_close_nbx", ucp_ep_close_nbx(endpoint->handle, &options));
}

static void close_iface(struct gsh_iface *iface)
{
    ucp_worker_release_address(iface->handle, iface->address);
    ucp_worker_destroy(iface->handle);
    gsh_ucx_unpin_freed_memory();
}

GSH_EXPORT const struct gsh_transport gshmemi_network_module = {
    .release = GSHMEM_RELEASE,
    .open = gsh_ucx_open,
    .send = send_packet,
    .progress = progress,
    .arm = arm,
    .open_iface = open_iface,
    .connect = connect_to,
    .disconnect = disconnect,
    .close_iface = close_iface,
    .close = gsh_ucx_close,
    .version = ucp_get_version_string,
    .describe = describe,
    .mute_log = gsh_ucx_mute_log,
    .before_unload = before_unload,
    .register_memory = gsh_ucx_register,
    .deregister_memory = gsh_ucx_deregister,
    .unpack_rkey = gsh_ucx_unpack_rkey,
    .destroy_rkey = gsh_ucx_destroy_rkey,
    .transfer = gsh_ucx_transfer,
    .flush = gsh_ucx_flush,
    .fence = gsh_ucx_fence,
};

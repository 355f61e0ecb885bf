#include "transport/ucx/module.h"

struct gsh_ucx gsh_ucx;

void gsh_ucx_require(const char *function, ucs_status_t status)
{
    if (status != UCS_OK)
        gsh_ucx.host->fail(function, ucs_status_string(status), GSH_FAULT_OTHER, NULL);
}

static enum gsh_fault fault_of(ucs_status_t status)
{
    switch (status) {
    case UCS_ERR_UNREACHABLE:
    case UCS_ERR_REJECTED: return GSH_FAULT_UNREACHABLE;
    case UCS_ERR_CONNECTION_RESET:
    case UCS_ERR_ENDPOINT_TIMEOUT:
    case UCS_ERR_NOT_CONNECTED:
    case UCS_ERR_TIMED_OUT: return GSH_FAULT_BROKEN;
    default: return GSH_FAULT_OTHER;
    }
}

void gsh_ucx_require_of(const struct gsh_endpoint *endpoint, const char *function,
                        ucs_status_t status)
{
    if (status != UCS_OK && !endpoint->iface->is_closing && !endpoint->is_closing)
        gsh_ucx.host->fail(function, ucs_status_string(status), fault_of(status), endpoint);
}

/* Naming the memory type spares UCX a look-up, which with CUDA support would be a CUDA call. */
ucp_request_param_t gsh_ucx_options(ucp_send_nbx_callback_t callback, void *argument, bool on_gpu)
{
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_MEMORY_TYPE,
        .cb.send = callback,
        .user_data = argument,
        .memory_type = on_gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
}

bool gsh_ucx_began(struct gsh_endpoint *endpoint, const char *function, ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request)) {
        gsh_ucx_require_of(endpoint, function, UCS_PTR_STATUS(request));
        return false;
    }
    ((struct gsh_ucx_request *)request)->endpoint = endpoint;
    endpoint->iface->unfinished++;
    return true;
}

struct gsh_endpoint *gsh_ucx_finished(const char *function, void *request, ucs_status_t status)
{
    struct gsh_endpoint *endpoint = ((struct gsh_ucx_request *)request)->endpoint;
    gsh_ucx_require_of(endpoint, function, status);
    endpoint->iface->unfinished--;
    ucp_request_free(request);
    return endpoint;
}

/* The transport between nodes, on UCP. Packets are eager active messages. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#include <gshmem/version.h>

#include "transport/transport.h"

enum { PACKET_ID = 0, SENDS_PER_ENDPOINT = 4 };

/* The start of every UCX request. */
struct request {
    struct gsh_endpoint *endpoint;
};

static const struct gsh_transport_host *host;
static ucp_context_h context;
static atomic_bool is_open, is_muted;

/* The operations that register a local buffer. */
static const char PUT[] = "ucp_put_nbx", GET[] = "ucp_get_nbx";

static void require(const char *function, ucs_status_t status)
{
    if (status != UCS_OK)
        host->fail(function, ucs_status_string(status), GSH_FAULT_OTHER, NULL);
}

static enum gsh_fault fault_of(ucs_status_t status, bool is_rma)
{
    switch (status) {
    case UCS_ERR_UNREACHABLE:
    case UCS_ERR_REJECTED: return GSH_FAULT_UNREACHABLE;
    case UCS_ERR_CONNECTION_RESET:
    case UCS_ERR_ENDPOINT_TIMEOUT:
    case UCS_ERR_NOT_CONNECTED:
    case UCS_ERR_TIMED_OUT: return GSH_FAULT_BROKEN;
    case UCS_ERR_EXCEEDS_LIMIT:
    case UCS_ERR_INVALID_ADDR:
    case UCS_ERR_IO_ERROR:
    case UCS_ERR_NO_MEMORY: return is_rma ? GSH_FAULT_REGISTRATION : GSH_FAULT_OTHER;
    default: return GSH_FAULT_OTHER;
    }
}

static void require_of(const struct gsh_endpoint *endpoint, const char *function,
                       ucs_status_t status)
{
    if (status != UCS_OK && !endpoint->iface->is_closing)
        host->fail(function, ucs_status_string(status),
                   fault_of(status, function == PUT || function == GET), endpoint);
}

static void set_default(ucp_config_t *config, const char *name, const char *value)
{
    char variable[64];
    snprintf(variable, sizeof variable, "UCX_TCP_%s", name);
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    /* From 1.17 the key has the transport's prefix; earlier releases refuse it. */
    const char *key = major == 1 && minor < 17 ? name : variable + strlen("UCX_");
    if (!getenv(variable))
        require("ucp_config_modify", ucp_config_modify(config, key, value));
}

/* Old releases may pick a bridge such as docker0, which later ones pass over by themselves. The
 * list also has devices that UCX_TLS or UCX may not want, which is no cause for a warning. */
static void avoid_bridges(ucp_config_t *config)
{
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    if (!host->devices || getenv("UCX_NET_DEVICES") || major > 1 || minor >= 17)
        return;
    require("ucp_config_modify", ucp_config_modify(config, "NET_DEVICES", host->devices));
    require("ucp_config_modify", ucp_config_modify(config, "WARN_INVALID_CONFIG", "n"));
}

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

static ucs_log_func_rc_t on_log(const char *file, unsigned line, const char *function,
                                ucs_log_level_t level, const ucs_log_component_config_t *component,
                                const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component;
    if (is_muted && level != UCS_LOG_LEVEL_FATAL)
        return UCS_LOG_FUNC_RC_STOP;
    if (is_open && level == UCS_LOG_LEVEL_ERROR)
        host->logged_error();
    if (level != UCS_LOG_LEVEL_WARN)
        return UCS_LOG_FUNC_RC_CONTINUE;
    /* Where TCP is not in use, UCX warns of the settings that we have made for it. */
    char text[256];
    vsnprintf(text, sizeof text, format, arguments);
    return strstr(text, "invalid configuration") && strstr(text, "X_SEG_SIZE")
               ? UCS_LOG_FUNC_RC_STOP
               : UCS_LOG_FUNC_RC_CONTINUE;
}

static void open_module(const struct gsh_transport_host *library, int n_pes)
{
    /* The handler stays for good, since another user of UCX may push its own on top. */
    if (!host)
        ucs_log_push_handler(on_log);
    host = library;
    is_open = true;
    ucp_config_t *config;
    require("ucp_config_read", ucp_config_read(NULL, NULL, &config));
    avoid_bridges(config);
    /* By default, UCX makes a system call for every 8 KiB over TCP. */
    char bytes[24];
    snprintf(bytes, sizeof bytes, "%zu", 4 * (sizeof(struct gsh_packet_header) + GSH_PACKET_BYTES));
    set_default(config, "TX_SEG_SIZE", bytes);
    set_default(config, "RX_SEG_SIZE", bytes);
    ucp_params_t wanted = {.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_REQUEST_SIZE |
                                         UCP_PARAM_FIELD_ESTIMATED_NUM_EPS |
                                         UCP_PARAM_FIELD_MT_WORKERS_SHARED,
                           .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
                           .request_size = sizeof(struct request),
                           .mt_workers_shared = 1,
                           .estimated_num_eps = (size_t)n_pes};
    require("ucp_init", ucp_init(&wanted, config, &context));
    ucp_config_release(config);
}

static void mute_log(void)
{
    is_muted = true;
}

/* UCP lists its transports and devices only in text, in lines such as "resource 0 : ... tcp/eth0".
 * RDMA devices have a port after a colon. */
static void describe(struct gsh_devices *devices)
{
    ucp_context_attr_t found = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    require("ucp_context_query", ucp_context_query(context, &found));
    *devices = (struct gsh_devices){.handle_gpu_memory =
                                        found.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)};
    char *text, *rest;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    if (!stream)
        return;
    ucp_context_print_info(context, stream);
    fclose(stream);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *name = strstr(line, " resource ") ? strrchr(line, ' ') + 1 : "";
        bool is_tcp = strncmp(name, "tcp/", 4) == 0, is_rdma = !is_tcp && strchr(name, ':');
        devices->tcp += is_tcp;
        devices->rdma += is_rdma;
        size_t used = strlen(devices->names);
        if (is_tcp || is_rdma)
            snprintf(devices->names + used, sizeof devices->names - used, "%s%s", used ? ", " : "",
                     name);
    }
    free(text);
}

static ucs_status_t on_packet(void *argument, const void *header, size_t header_bytes, void *data,
                              size_t bytes, const ucp_am_recv_param_t *attributes)
{
    (void)header, (void)header_bytes;
    const struct gsh_iface *iface = argument;
    if (!iface->is_closing && !(attributes->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))
        host->deliver(iface->worker, data, bytes);
    return UCS_OK;
}

static void open_iface(struct gsh_iface *iface)
{
    ucp_worker_h worker;
    ucp_address_t *address;
    ucp_worker_params_t serialized = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    require("ucp_worker_create", ucp_worker_create(context, &serialized, &worker));
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = PACKET_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_packet,
        .arg = iface};
    require("ucp_worker_set_am_recv_handler", ucp_worker_set_am_recv_handler(worker, &handler));
    require("ucp_worker_get_address",
            ucp_worker_get_address(worker, &address, &iface->address_bytes));
    iface->handle = worker;
    iface->address = address;
}

static void connect_to(struct gsh_endpoint *endpoint, const void *address)
{
    ucp_ep_h handle = NULL;
    ucp_ep_params_t remote = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    require_of(endpoint, "ucp_ep_create", ucp_ep_create(endpoint->iface->handle, &remote, &handle));
    endpoint->handle = handle;
}

/* True if the operation goes on, and will call back. */
static bool began(struct gsh_endpoint *endpoint, const char *function, ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request)) {
        require_of(endpoint, function, UCS_PTR_STATUS(request));
        return false;
    }
    ((struct request *)request)->endpoint = endpoint;
    endpoint->iface->unfinished++;
    return true;
}

static struct gsh_endpoint *finished(const char *function, void *request, ucs_status_t status)
{
    struct gsh_endpoint *endpoint = ((struct request *)request)->endpoint;
    require_of(endpoint, function, status);
    endpoint->iface->unfinished--;
    ucp_request_free(request);
    return endpoint;
}

static ucp_request_param_t calling_back(ucp_send_nbx_callback_t callback, void *argument)
{
    return (ucp_request_param_t){.op_attr_mask =
                                     UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                 .cb.send = callback,
                                 .user_data = argument};
}

static ucs_memory_type_t memory_type(bool on_gpu)
{
    return on_gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
}

/* Naming the memory type spares UCX a look-up, which with CUDA support would be a CUDA call. */
static ucp_request_param_t with_memory(bool on_gpu, ucp_request_param_t options)
{
    options.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    options.memory_type = memory_type(on_gpu);
    return options;
}

static void on_sent(void *request, ucs_status_t status, void *packet)
{
    struct gsh_endpoint *endpoint = finished("a send", request, status);
    endpoint->sends--;
    host->sent(endpoint->iface->worker, packet);
}

static bool send_packet(struct gsh_endpoint *endpoint, struct gsh_packet *packet)
{
    if (endpoint->sends >= SENDS_PER_ENDPOINT)
        return false;
    ucp_request_param_t options = with_memory(false, calling_back(on_sent, packet));
    options.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    options.flags = UCP_AM_SEND_FLAG_EAGER;
    size_t bytes = sizeof packet->header + packet->header.bytes;
    if (began(endpoint, "ucp_am_send_nbx",
              ucp_am_send_nbx(endpoint->handle, PACKET_ID, NULL, 0, &packet->header, bytes,
                              &options)))
        endpoint->sends++;
    else
        host->sent(endpoint->iface->worker, packet);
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
        require("ucp_worker_arm", status ? status : ucp_worker_get_efd(iface->handle, &events));
    return events;
}

static void deregister_memory(void *handle)
{
    ucp_mem_unmap(context, handle);
}

static void *register_memory(struct gsh_key *key, bool on_gpu)
{
    ucp_mem_map_params_t range = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                  .address = (void *)key->address,
                                  .length = key->end - key->start,
                                  .memory_type = memory_type(on_gpu)};
    ucp_mem_h handle;
    void *packed;
    size_t bytes;
    if (ucp_mem_map(context, &range, &handle) != UCS_OK)
        return NULL;
    if (ucp_rkey_pack(context, handle, &packed, &bytes) == UCS_OK) {
        key->packed_bytes = bytes <= sizeof key->packed ? bytes : 0;
        memcpy(key->packed, packed, key->packed_bytes);
        ucp_rkey_buffer_release(packed);
    }
    return handle;
}

static void *unpack_rkey(struct gsh_endpoint *endpoint, const struct gsh_key *key)
{
    ucp_rkey_h rkey;
    return ucp_ep_rkey_unpack(endpoint->handle, key->packed, &rkey) == UCS_OK ? rkey : NULL;
}

static void destroy_rkey(void *rkey)
{
    ucp_rkey_destroy(rkey);
}

static void on_other(void *request, ucs_status_t status, void *unused)
{
    (void)unused;
    finished("an operation", request, status);
}

static void on_put(void *request, ucs_status_t status, void *unused)
{
    (void)unused;
    finished(PUT, request, status);
}

static void on_transferred(void *request, ucs_status_t status, void *transfer)
{
    finished(GET, request, status);
    host->transferred(transfer);
}

static void get(struct gsh_endpoint *endpoint, struct gsh_transfer *transfer, void *local,
                bool on_gpu, size_t bytes)
{
    ucp_request_param_t options = with_memory(on_gpu, calling_back(on_transferred, transfer));
    if (!began(endpoint, GET,
               ucp_get_nbx(endpoint->handle, local, bytes, transfer->remote, transfer->rkey,
                           &options)))
        host->transferred(transfer);
}

/* A network card confirms a write that may still be on its way into the GPU. A read through the
 * same card cannot pass it. */
static void after_put(struct gsh_endpoint *endpoint, struct gsh_transfer *transfer)
{
    if (transfer->remote_on_gpu)
        get(endpoint, transfer, &transfer->read_back, false, 1);
    else
        host->transferred(transfer);
}

static void on_flushed(void *request, ucs_status_t status, void *transfer)
{
    after_put(finished("a transfer", request, status), transfer);
}

static void transfer_bulk(struct gsh_endpoint *endpoint, struct gsh_transfer *transfer)
{
    if (!transfer->put) {
        get(endpoint, transfer, transfer->local, transfer->local_on_gpu, transfer->bytes);
        return;
    }
    /* A put completes when its buffer is free; the flush tells when the data has arrived. */
    ucp_request_param_t options = with_memory(transfer->local_on_gpu, calling_back(on_put, NULL));
    began(endpoint, PUT,
          ucp_put_nbx(endpoint->handle, transfer->local, transfer->bytes, transfer->remote,
                      transfer->rkey, &options));
    options = calling_back(on_flushed, transfer);
    if (!began(endpoint, "ucp_ep_flush_nbx", ucp_ep_flush_nbx(endpoint->handle, &options)))
        after_put(endpoint, transfer);
}

static void disconnect(struct gsh_endpoint *endpoint)
{
    ucp_request_param_t options = calling_back(on_other, NULL);
    began(endpoint, "ucp_ep_close_nbx", ucp_ep_close_nbx(endpoint->handle, &options));
}

static void close_iface(struct gsh_iface *iface)
{
    ucp_worker_release_address(iface->handle, iface->address);
    ucp_worker_destroy(iface->handle);
}

static void close_module(void)
{
    is_open = false;
    ucp_cleanup(context);
}

GSH_EXPORT const struct gsh_transport gshmemi_network_module = {
    .release = GSHMEM_RELEASE,
    .open = open_module,
    .send = send_packet,
    .progress = progress,
    .arm = arm,
    .open_iface = open_iface,
    .connect = connect_to,
    .disconnect = disconnect,
    .close_iface = close_iface,
    .close = close_module,
    .version = ucp_get_version_string,
    .describe = describe,
    .mute_log = mute_log,
    .before_unload = before_unload,
    .register_memory = register_memory,
    .deregister_memory = deregister_memory,
    .unpack_rkey = unpack_rkey,
    .destroy_rkey = destroy_rkey,
    .transfer = transfer_bulk,
};

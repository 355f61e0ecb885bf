/* Preloaded, it stands in for the peer-memory driver and for UCX's CUDA support: it registers the
 * host memory behind the simulator's GPU, and translates the addresses of transfers.
 *
 * With GPUSIM_ORDERS_RDMA=0, a get's data reaches the GPU only when a later put reads GPU memory.
 * PEER_MEMORY=lies registers and then refuses every transfer, and PEER_MEMORY=N has room for N MiB.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "interpose.h"

/* For tests to read. */
atomic_size_t peer_memory_moved, peer_memory_registered;

/* A registration or an rkey of GPU memory, and how far the bus address lies from the GPU's. */
struct window {
    struct window *next;
    const void *handle;
    uint64_t shift;
    size_t bytes;
};

/* A get that a card has on its way into the GPU. */
struct write {
    struct write *next;
    ucp_send_nbx_callback_t callback;
    void *argument, *dest;
    size_t bytes;
    char data[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct window *windows;
static struct write *writes;

static bool is_set_to(const char *variable, const char *value)
{
    const char *found = getenv(variable);
    return found && strcmp(found, value) == 0;
}

static void *allocate(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory)
        abort();
    return memory;
}

static void *bus_address(const void *address, size_t bytes)
{
    void *(*find)(uint64_t, size_t);
    *(void **)&find = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "cuGpusimBusAddress");
    return find((uintptr_t)address, bytes);
}

static void remember(const void *handle, uint64_t shift, size_t bytes)
{
    struct window *window = allocate(sizeof *window);
    pthread_mutex_lock(&lock);
    *window = (struct window){windows, handle, shift, bytes};
    windows = window;
    pthread_mutex_unlock(&lock);
    peer_memory_registered += bytes;
}

/* 0 for host memory. */
static uint64_t shift_of(const void *handle, bool forgets)
{
    pthread_mutex_lock(&lock);
    struct window **place = &windows;
    while (*place && (*place)->handle != handle)
        place = &(*place)->next;
    struct window *window = *place;
    uint64_t shift = window ? window->shift : 0;
    if (window && forgets) {
        peer_memory_registered -= window->bytes;
        *place = window->next;
        free(window);
    }
    pthread_mutex_unlock(&lock);
    return shift;
}

ucs_status_t ucp_context_query(ucp_context_h context_p, ucp_context_attr_t *attr)
{
    ucs_status_t status = REAL(ucp_context_query)(context_p, attr);
    attr->memory_types |= UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    return status;
}

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params,
                         ucp_mem_h *memh_p)
{
    if (params->memory_type != UCS_MEMORY_TYPE_CUDA)
        return REAL(ucp_mem_map)(context, params, memh_p);
    const char *setting = getenv("PEER_MEMORY");
    size_t room = setting ? strtoul(setting, NULL, 10) << 20 : 0;
    ucp_mem_map_params_t on_bus = *params;
    on_bus.memory_type = UCS_MEMORY_TYPE_HOST;
    on_bus.address = bus_address(params->address, params->length);
    if (!on_bus.address || (room && peer_memory_registered + params->length > room))
        return UCS_ERR_IO_ERROR;
    ucs_status_t status = REAL(ucp_mem_map)(context, &on_bus, memh_p);
    if (status == UCS_OK)
        remember(*memh_p, (uintptr_t)on_bus.address - (uintptr_t)params->address, params->length);
    return status;
}

ucs_status_t ucp_mem_unmap(ucp_context_h context, ucp_mem_h memh)
{
    shift_of(memh, true);
    return REAL(ucp_mem_unmap)(context, memh);
}

/* The shift travels in front of UCX's own key. */
ucs_status_t ucp_rkey_pack(ucp_context_h context, ucp_mem_h memh, void **rkey_buffer_p,
                           size_t *size_p)
{
    void *packed;
    ucs_status_t status = REAL(ucp_rkey_pack)(context, memh, &packed, size_p);
    if (status != UCS_OK)
        return status;
    uint64_t *whole = allocate(sizeof *whole + *size_p);
    whole[0] = shift_of(memh, false);
    memcpy(whole + 1, packed, *size_p);
    REAL(ucp_rkey_buffer_release)(packed);
    *rkey_buffer_p = whole;
    *size_p += sizeof *whole;
    return UCS_OK;
}

void ucp_rkey_buffer_release(void *rkey_buffer)
{
    free(rkey_buffer);
}

ucs_status_t ucp_ep_rkey_unpack(ucp_ep_h ep, const void *rkey_buffer, ucp_rkey_h *rkey_p)
{
    const uint64_t *whole = rkey_buffer;
    ucs_status_t status = REAL(ucp_ep_rkey_unpack)(ep, whole + 1, rkey_p);
    if (status == UCS_OK && whole[0])
        remember(*rkey_p, whole[0], 0);
    return status;
}

void ucp_rkey_destroy(ucp_rkey_h rkey)
{
    shift_of(rkey, true);
    REAL(ucp_rkey_destroy)(rkey);
}

/* Returns the local side as the card sees it, or NULL to refuse the transfer. */
static void *translate(const void *buffer, size_t bytes, ucp_request_param_t *options)
{
    if (options->memory_type != UCS_MEMORY_TYPE_CUDA)
        return (void *)buffer;
    options->memory_type = UCS_MEMORY_TYPE_HOST;
    peer_memory_moved += bytes;
    if (is_set_to("PEER_MEMORY", "lies") || !shift_of(options->memh, false))
        return NULL;
    return bus_address(buffer, bytes);
}

static void finish_writes(void)
{
    pthread_mutex_lock(&lock);
    for (struct write *write; (write = writes); free(write)) {
        memcpy(write->dest, write->data, write->bytes);
        writes = write->next;
    }
    pthread_mutex_unlock(&lock);
}

ucs_status_ptr_t ucp_put_nbx(ucp_ep_h ep, const void *buffer, size_t count, uint64_t remote_addr,
                             ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    ucp_request_param_t options = *param;
    const void *local = translate(buffer, count, &options);
    if (!local)
        return UCS_STATUS_PTR(UCS_ERR_CANCELED);
    if (local != buffer)
        finish_writes();
    return REAL(ucp_put_nbx)(ep, local, count, remote_addr + shift_of(rkey, false), rkey, &options);
}

static void hold_write(struct write *write)
{
    pthread_mutex_lock(&lock);
    write->next = writes;
    writes = write;
    pthread_mutex_unlock(&lock);
}

static void on_fetched(void *request, ucs_status_t status, void *argument)
{
    struct write *write = argument, copy = *write;
    hold_write(write);
    copy.callback(request, status, copy.argument);
}

ucs_status_ptr_t ucp_get_nbx(ucp_ep_h ep, void *buffer, size_t count, uint64_t remote_addr,
                             ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    ucp_request_param_t options = *param;
    void *local = translate(buffer, count, &options);
    if (!local)
        return UCS_STATUS_PTR(UCS_ERR_CANCELED);
    remote_addr += shift_of(rkey, false);
    if (local == buffer || !is_set_to("GPUSIM_ORDERS_RDMA", "0"))
        return REAL(ucp_get_nbx)(ep, local, count, remote_addr, rkey, &options);

    struct write *write = allocate(sizeof *write + count);
    *write = (struct write){NULL, options.cb.send, options.user_data, local, count};
    options.op_attr_mask &= ~(uint32_t)UCP_OP_ATTR_FIELD_MEMH;
    options.cb.send = on_fetched;
    options.user_data = write;
    ucs_status_ptr_t request =
        REAL(ucp_get_nbx)(ep, write->data, count, remote_addr, rkey, &options);
    if (!UCS_PTR_IS_PTR(request))
        hold_write(write);
    return request;
}

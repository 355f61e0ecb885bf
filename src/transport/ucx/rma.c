/* Registered memory, and one-sided operations on it. */
#include <string.h>
#include <sys/mman.h>

#include "transport/ucx/module.h"

void gsh_ucx_deregister(void *handle)
{
    ucp_mem_unmap(gsh_ucx.context, handle);
}

/* Returns the length of the registration's rkey, or 0 if it has none that fits. */
static size_t pack_rkey(ucp_mem_h handle, struct gsh_key *key)
{
    void *packed;
    size_t bytes;
    if (ucp_rkey_pack(gsh_ucx.context, handle, &packed, &bytes) != UCS_OK)
        return 0;
    bytes = bytes <= sizeof key->packed ? bytes : 0;
    memcpy(key->packed, packed, bytes);
    ucp_rkey_buffer_release(packed);
    return bytes;
}

static ucp_mem_h map(void *start, size_t bytes, bool on_gpu, bool on_demand)
{
    ucp_mem_map_params_t range = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .address = start,
        .length = bytes,
        .flags = on_demand ? UCP_MEM_MAP_NONBLOCK : 0,
        .memory_type = on_gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
    ucp_mem_h handle;
    gsh_ucx_is_trying = true;
    ucs_status_t status = ucp_mem_map(gsh_ucx.context, &range, &handle);
    gsh_ucx_is_trying = false;
    return status == UCS_OK ? handle : NULL;
}

void gsh_ucx_unpin_freed_memory(void)
{
    /* A new page, since a registration that UCX finds in its cache does not count. */
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return;
    ucp_mem_h handle = gsh_ucx.devices.rdma > 0 ? map(page, 1, false, false) : NULL;
    if (handle)
        gsh_ucx_deregister(handle);
    munmap(page, 1);
}

static char byte; /* that can surely be registered */

/* Newer releases report success even if no card has taken the memory. Then the rkey lacks the
 * cards' parts, and is shorter than that byte's. */
static size_t length_of_whole_rkey(void)
{
    static _Atomic size_t length;
    static _Atomic ucp_context_h known_for;
    if (known_for != gsh_ucx.context) {
        ucp_mem_h handle = map(&byte, 1, false, false);
        length = handle ? pack_rkey(handle, &(struct gsh_key){0}) : SIZE_MAX;
        known_for = gsh_ucx.context;
        if (handle)
            gsh_ucx_deregister(handle);
    }
    return length;
}

void *gsh_ucx_register(struct gsh_key *key, bool on_gpu)
{
    size_t least = gsh_ucx.devices.rdma > 0 && !on_gpu ? length_of_whole_rkey() : 1;
    /* Where the card can page on demand, host memory stays sparse and is not pinned. */
    ucp_mem_h handle = map((void *)key->address, key->end - key->start, on_gpu, !on_gpu);
    key->packed_bytes = handle ? pack_rkey(handle, key) : 0;
    if (key->packed_bytes >= least)
        return handle;
    key->packed_bytes = 0;
    if (handle)
        gsh_ucx_deregister(handle);
    return NULL;
}

void *gsh_ucx_unpack_rkey(struct gsh_endpoint *endpoint, const struct gsh_key *key)
{
    ucp_rkey_h rkey;
    return ucp_ep_rkey_unpack(endpoint->handle, key->packed, &rkey) == UCS_OK ? rkey : NULL;
}

void gsh_ucx_destroy_rkey(void *rkey)
{
    ucp_rkey_destroy(rkey);
}

static void on_over(void *request, ucs_status_t status, void *pending)
{
    gsh_ucx_finished("a transfer", request, status);
    --*(unsigned *)pending;
}

static ucs_status_ptr_t begin_atomic(ucp_ep_h endpoint, const struct gsh_transfer *transfer,
                                     ucp_request_param_t *options)
{
    static const ucp_atomic_op_t opcodes[] = {
        [GSHMEMI_OP_SWAP] = UCP_ATOMIC_OP_SWAP, [GSHMEMI_OP_COMPARE_SWAP] = UCP_ATOMIC_OP_CSWAP,
        [GSHMEMI_OP_ADD] = UCP_ATOMIC_OP_ADD,   [GSHMEMI_OP_AND] = UCP_ATOMIC_OP_AND,
        [GSHMEMI_OP_OR] = UCP_ATOMIC_OP_OR,     [GSHMEMI_OP_XOR] = UCP_ATOMIC_OP_XOR};
    const struct gsh_word_op *atomic = transfer->atomic;
    options->op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
    options->datatype = ucp_dt_make_contig(atomic->width);
    options->reply_buffer = transfer->local;
    /* A compare-and-swap takes its new value from where the old one will go. */
    bool compares = atomic->op == GSHMEMI_OP_COMPARE_SWAP;
    if (compares)
        memcpy(transfer->local, &atomic->operand, atomic->width);
    return ucp_atomic_op_nbx(endpoint, opcodes[atomic->op],
                             compares ? &atomic->compare : &atomic->operand, 1,
                             transfer->remote.address, transfer->remote.rkey, options);
}

bool gsh_ucx_transfer(struct gsh_endpoint *endpoint, const struct gsh_transfer *transfer,
                      unsigned *pending)
{
    ucp_request_param_t options = gsh_ucx_options(on_over, pending, transfer->local_on_gpu);
    options.op_attr_mask |= transfer->registration ? UCP_OP_ATTR_FIELD_MEMH : 0;
    options.memh = transfer->registration;
    struct gsh_target remote = transfer->remote;
    gsh_ucx_is_trying = true;
    ucs_status_ptr_t request = transfer->atomic ? begin_atomic(endpoint->handle, transfer, &options)
                               : transfer->put
                                   ? ucp_put_nbx(endpoint->handle, transfer->local, transfer->bytes,
                                                 remote.address, remote.rkey, &options)
                                   : ucp_get_nbx(endpoint->handle, transfer->local, transfer->bytes,
                                                 remote.address, remote.rkey, &options);
    gsh_ucx_is_trying = false;
    if (UCS_PTR_IS_ERR(request)) {
        gsh_ucx_has_refused = true;
        return false;
    }
    *pending += gsh_ucx_began(endpoint, "a transfer", request);
    return true;
}

void gsh_ucx_fence(struct gsh_endpoint *endpoint)
{
    gsh_ucx_require_of(endpoint, "ucp_worker_fence", ucp_worker_fence(endpoint->iface->handle));
}

/* A card acknowledges a write that may still be on its way over PCIe, where a flag from another
 * card could pass it. UCX's flush waits for no more than that. A read cannot pass the write. */
static void read_back(struct gsh_endpoint *endpoint, struct gsh_target written, unsigned *pending)
{
    if (!gsh_ucx.devices.is_one_sided)
        return;
    ucp_request_param_t options = gsh_ucx_options(on_over, pending, false);
    ucs_status_ptr_t request = ucp_get_nbx(endpoint->handle, &endpoint->read_back, 1,
                                           written.address, written.rkey, &options);
    *pending += gsh_ucx_began(endpoint, "ucp_get_nbx", request);
}

static void on_flushed(void *request, ucs_status_t status, void *pending)
{
    struct gsh_target written = ((struct gsh_ucx_request *)request)->written;
    struct gsh_endpoint *endpoint = gsh_ucx_finished("a transfer", request, status);
    if (!endpoint->iface->is_closing)
        read_back(endpoint, written, pending);
    --*(unsigned *)pending;
}

void gsh_ucx_flush(struct gsh_endpoint *endpoint, struct gsh_target written, unsigned *pending)
{
    /* If the puts took other lanes than the read will, this fence has UCX read back on each. */
    if (gsh_ucx.devices.fences) {
        gsh_ucx_fence(endpoint);
        read_back(endpoint, written, pending);
        return;
    }
    ucp_request_param_t options = gsh_ucx_options(on_flushed, pending, false);
    ucs_status_ptr_t request = ucp_ep_flush_nbx(endpoint->handle, &options);
    if (!gsh_ucx_began(endpoint, "ucp_ep_flush_nbx", request)) {
        read_back(endpoint, written, pending);
        return;
    }
    ((struct gsh_ucx_request *)request)->written = written;
    ++*pending;
}

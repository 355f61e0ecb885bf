/* Preloaded over TCP, it makes the network as unordered as UCX allows: a put of more than a word is
 * reported done at once, and leaves only with the next flush or get on its endpoint. So any flag or
 * message that gshmem does not keep behind the put arrives first. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "interpose.h"

struct put {
    struct put *next;
    ucp_ep_h endpoint;
    uint64_t address;
    ucp_rkey_h rkey;
    size_t bytes;
    char data[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct put *held, **end = &held;

ucs_status_ptr_t ucp_put_nbx(ucp_ep_h ep, const void *buffer, size_t count, uint64_t remote_addr,
                             ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    if (count <= sizeof(uint64_t))
        return REAL(ucp_put_nbx)(ep, buffer, count, remote_addr, rkey, param);
    struct put *put = malloc(sizeof *put + count);
    if (!put)
        abort();
    *put = (struct put){NULL, ep, remote_addr, rkey, count};
    memcpy(put->data, buffer, count);
    pthread_mutex_lock(&lock);
    *end = put;
    end = &put->next;
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void on_sent(void *request, ucs_status_t status, void *put)
{
    (void)status;
    REAL(ucp_request_free)(request);
    free(put);
}

static void release(ucp_ep_h endpoint)
{
    pthread_mutex_lock(&lock);
    for (end = &held; *end;) {
        struct put *put = *end;
        if (put->endpoint != endpoint) {
            end = &put->next;
            continue;
        }
        *end = put->next;
        ucp_request_param_t options = {.op_attr_mask =
                                           UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                       .cb.send = on_sent,
                                       .user_data = put};
        ucs_status_ptr_t request =
            REAL(ucp_put_nbx)(endpoint, put->data, put->bytes, put->address, put->rkey, &options);
        if (!UCS_PTR_IS_PTR(request))
            free(put);
    }
    pthread_mutex_unlock(&lock);
}

ucs_status_ptr_t ucp_get_nbx(ucp_ep_h ep, void *buffer, size_t count, uint64_t remote_addr,
                             ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    release(ep);
    return REAL(ucp_get_nbx)(ep, buffer, count, remote_addr, rkey, param);
}

ucs_status_ptr_t ucp_ep_flush_nbx(ucp_ep_h ep, const ucp_request_param_t *param)
{
    release(ep);
    return REAL(ucp_ep_flush_nbx)(ep, param);
}

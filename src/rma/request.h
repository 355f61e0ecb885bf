/* What a gshmem_req_t points to: the head of a record from malloc, of a call that is under way. */
#ifndef GSH_RMA_REQUEST_H
#define GSH_RMA_REQUEST_H

#include <stdatomic.h>

#include <gshmem/common.h>

#include "base/compiler.h"

struct gsh_request_kind {
    /* Lets the caller do some of the work, if it `may_block` even all. Returns whether it did any.
     */
    bool (*advance)(gshmem_req_t request, bool may_block);
    /* Says what a wait that has timed out is for. */
    void (*report)(gshmem_req_t request, const char *call);
    /* Once it is done, on the caller's thread: 0, or the status of a mistake that this prints. */
    int (*conclude)(gshmem_req_t request);
};

struct gshmem_req_handle {
    const struct gsh_request_kind *kind;
    const char *call;
    bool is_dropped; /* its job has ended first */
    /* After this is set, the library does not touch the record or the call's buffers. */
    atomic_bool is_done;
};

int gsh_request_test(const char *call, gshmem_req_t *handle);
int gsh_request_wait(const char *call, gshmem_req_t *handle);

#endif

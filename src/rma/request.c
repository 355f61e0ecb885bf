#include "rma/request.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/wait.h"
#include "heap/checks.h"

static int retire(gshmem_req_t *handle)
{
    gshmem_req_t request = *handle;
    int status = request->is_dropped
                     ? gsh_error(GSHMEM_ERR_ABORTED, request->call, "the job ended before it did")
                     : request->kind->conclude(request);
    *handle = GSHMEM_REQ_INVALID;
    free(request);
    return status;
}

int gsh_request_test(const char *call, gshmem_req_t *handle)
{
    int status = gsh_check_local(call, "request", handle);
    if (status != 0 || !*handle)
        return status;
    gshmem_req_t request = *handle;
    if (!request->is_done && !request->kind->advance(request, false))
        gsh_wait_poll_failed(1);
    return request->is_done ? retire(handle) : GSHMEM_IN_PROGRESS;
}

int gsh_request_wait(const char *call, gshmem_req_t *handle)
{
    int status = gsh_check_local(call, "request", handle);
    if (status != 0 || !*handle)
        return status;
    gshmem_req_t request = *handle;
    for (struct gsh_wait wait = {0}; !request->is_done;) {
        if (request->kind->advance(request, true))
            wait = (struct gsh_wait){0};
        else if (gsh_wait_pause(&wait))
            request->kind->report(request, call);
    }
    return retire(handle);
}

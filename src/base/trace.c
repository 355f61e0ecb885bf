#include "base/trace.h"

#include <pthread.h>
#include <stdlib.h>

bool gsh_tracing;
GSH_FAST_TLS unsigned gsh_trace_depth;

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

static nvtxDomainHandle_t domain;
static pthread_once_t domain_made = PTHREAD_ONCE_INIT;

__attribute__((constructor)) static void look_for_profiler(void)
{
    gsh_tracing = getenv("NVTX_INJECTION64_PATH") != NULL;
}

static void make_domain(void)
{
    domain = nvtxDomainCreateA("gshmem");
}

void gsh_trace_push(const char *call)
{
    if (gsh_trace_depth++ > 0)
        return;
    pthread_once(&domain_made, make_domain);
    nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = call};
    nvtxDomainRangePushEx(domain, &event);
}

void gsh_trace_pop(void)
{
    if (--gsh_trace_depth == 0)
        nvtxDomainRangePop(domain);
}

#else /* NVTX comes with the CUDA Toolkit. Without it, gsh_tracing stays false. */

void gsh_trace_push(const char *call)
{
    (void)call;
}

void gsh_trace_pop(void) {}

#endif

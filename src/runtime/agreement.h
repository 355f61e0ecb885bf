/* Agreements among all PEs, which keep the heaps symmetric. Each costs one small collective. */
#ifndef GSH_RUNTIME_AGREEMENT_H
#define GSH_RUNTIME_AGREEMENT_H

#include "heap/segments.h"

struct gsh_request {
    enum { GSH_REQUEST_ALLOCATE = 1, GSH_REQUEST_RESIZE, GSH_REQUEST_FREE } action;
    struct gsh_place place;
    size_t bytes, alignment;
};

/* Compares a digest of the PEs' requests, and is the barrier that the standard asks for. If they
 * differ, each PE reads its neighbour's whole request, and the job ends naming two that differ. */
void gsh_agree_on_request(const char *call, struct gsh_request request);

/* Whether a step worked on every PE; `*why` is NULL where it did. Only the lowest PE that failed
 * keeps its `*why`, so that the job prints one line. */
bool gsh_agree_on_success(const char *call, const char **why);

void gsh_sync_world(const char *call);

#endif

#include "runtime/agreement.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/wait.h"
#include "heap/control.h"
#include "rma/order.h"
#include "team/agree.h"
#include "team/team.h"

#define ADVICE "all PEs must allocate and free alike, and in the same order"

/* The words of gsh_pe_info.request. */
enum { SERIAL, ACTION, SEGMENT, OFFSET, BYTES, ALIGNMENT, WORDS };
_Static_assert((int)WORDS == GSH_REQUEST_WORDS, "gsh_pe_info must hold a request");

/* Each step is a bijection, so requests that differ in one word never share a digest. */
static uint64_t digest(const uint64_t *words)
{
    uint64_t value = 0;
    for (int i = ACTION; i < WORDS; i++) {
        value = (value ^ words[i]) * 0x9e3779b97f4a7c15;
        value ^= value >> 32;
    }
    return value;
}

static void describe(const uint64_t *words, char *text, size_t size)
{
    const char *heap = words[SEGMENT] == GSH_SEGMENT_GPU ? "GPU" : "host";
    char aligned[48] = "";
    if (words[ALIGNMENT] > 1)
        snprintf(aligned, sizeof aligned, " aligned to %zu", words[ALIGNMENT]);
    if (words[ACTION] == GSH_REQUEST_ALLOCATE)
        snprintf(text, size, "allocates %zu bytes of %s memory%s", words[BYTES], heap, aligned);
    else if (words[ACTION] == GSH_REQUEST_RESIZE)
        snprintf(text, size, "resizes the block at offset %zu of the %s heap to %zu bytes",
                 words[OFFSET], heap, words[BYTES]);
    else
        snprintf(text, size, "frees the block at offset %zu of the %s heap", words[OFFSET], heap);
}

/* Only a PE that differs from the one before it speaks, so a large job prints few lines. */
_Noreturn static void explain_difference(const char *call, const uint64_t *mine)
{
    int pe = (gsh_symmetric.me + gsh_symmetric.n_pes - 1) % gsh_symmetric.n_pes;
    struct gsh_place record = {GSH_SEGMENT_CONTROL,
                               GSH_CONTROL_PE_INFO + offsetof(struct gsh_pe_info, request)};
    uint64_t theirs[WORDS];
    gsh_remote_get(call, theirs, record, sizeof theirs, pe, GSH_BLOCKING);
    if (theirs[SERIAL] != mine[SERIAL])
        gsh_error_fatal(call, "PE %d is in another collective call; " ADVICE, pe);
    if (memcmp(theirs, mine, sizeof theirs) != 0) {
        char here[128], there[128];
        describe(mine, here, sizeof here);
        describe(theirs, there, sizeof there);
        gsh_error_fatal(call, "this PE %s, but PE %d %s; " ADVICE, here, pe, there);
    }
    /* The PE that differs from its neighbour ends the job; give it time to say why. */
    for (uint64_t start = gsh_wait_now(); gsh_wait_now() - start < 10 * GSH_SECOND;)
        gsh_wait_sleep(GSH_SECOND);
    gsh_error_fatal(call, "another PE is in a different call; " ADVICE);
}

void gsh_sync_world(const char *call)
{
    gsh_group_sync(call, gsh_world());
}

bool gsh_agree_on_success(const char *call, const char **why)
{
    struct gsh_minmax failing = gsh_minmax_of(*why ? (uint64_t)gsh_symmetric.me : UINT64_MAX);
    gsh_world_minmax(call, &failing, 1);
    if (failing.least != (uint64_t)gsh_symmetric.me)
        *why = NULL;
    return failing.least == UINT64_MAX;
}

void gsh_agree_on_request(const char *call, struct gsh_request request)
{
    uint64_t *words = gsh_pe_info_of(gsh_symmetric.me)->request;
    words[SERIAL]++;
    words[ACTION] = request.action;
    words[SEGMENT] = request.place.segment;
    words[OFFSET] = request.place.offset;
    words[BYTES] = request.bytes;
    words[ALIGNMENT] = request.alignment;
    if (gsh_remote_may_be_busy())
        gsh_rma_complete_contexts(call);
    if (GSH_UNLIKELY(!gsh_world_agrees(call, digest(words))))
        explain_difference(call, words);
}

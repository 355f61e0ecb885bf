/* The inbox: the way into this PE's GPU memory. Any CUDA call can block behind a waiting kernel, so
 * the progress thread makes none.
 *   1. It cuts a request into tasks for one GPU thread each, in a queue in pinned memory.
 *   2. Waiting kernels execute them, or else a service kernel that a second host thread launches
 *      (device/transport/inbox.cuh).
 *   3. The progress thread sees the count of finished tasks pass the request, and collects it.
 * The tasks of a batch run in parallel, after those of all earlier batches. A request begins a new
 * batch unless it is `unordered` and overlaps nothing in the current one. Callers hold the main
 * worker's lock. */
#ifndef GSH_GPU_INBOX_H
#define GSH_GPU_INBOX_H

#include "base/word.h"

/* Two senders' windows, so that the host can fill one half while kernels empty the other. */
enum { GSH_INBOX_SLOTS = 512 };
#define GSH_INBOX_PAYLOAD_BYTES (GSH_INBOX_SLOTS * sizeof(struct gshmemi_payload))

/* What a request's owner gets back once it is executed. The inbox fills in `result`. */
struct gsh_inbox_receipt {
    void *owner;
    bool wants_result;
    uint32_t result_bytes;
    const void *result;
};

/* GSH_INBOX_PAYLOAD_BYTES more of pinned memory follow `memory`. */
void gsh_inbox_open(struct gshmemi_pinned *memory);
void gsh_inbox_close(void);

/* False if the inbox is full. For a put or a get, the action's width is the length. */
bool gsh_inbox_post(struct gsh_word_op action, char *address, const char *data, bool unordered,
                    struct gsh_inbox_receipt receipt);

/* Shows kernels what was posted, and has the service kernel launched for it. */
void gsh_inbox_wake(void);

/* The oldest executed request, or NULL. It and its result last until the next post. */
const struct gsh_inbox_receipt *gsh_inbox_collect(void);
bool gsh_inbox_idle(void);

#endif

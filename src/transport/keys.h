/* Registered memory and its remote keys (rkeys), which RMA needs. A PE registers host memory in
 * pieces, when one is first used, so start-up and heap growth exchange no keys and pin nothing.
 * Pinning takes milliseconds, so a thread of its own does it, and messages are served meanwhile.
 * The functions on this PE's own memory take no worker's lock, and make no CUDA call. */
#ifndef GSH_TRANSPORT_KEYS_H
#define GSH_TRANSPORT_KEYS_H

#include "heap/allocator.h"
#include "heap/segments.h"
#include "transport/transport.h"

/* A range of a segment: of this PE's, or of a peer's in its endpoint's rkeys. */
struct gsh_region {
    enum gsh_segment_id segment;
    size_t start, end;
    uint64_t address;    /* of the start, on its owner */
    void *handle;        /* the registration or the rkey; NULL where only messages reach it */
    struct gsh_key *key; /* of this PE's own, once registering has been tried */
};

/* `budget` is how much host memory may be pinned. Beyond it, peers have to use messages. */
void gsh_keys_open(size_t budget);
void gsh_keys_close(void);

/* Finds the region with a backed place of this PE. False while that is being registered; the first
 * call begins that. In the GPU heap, false if the place is not registered. */
bool gsh_keys_own(struct gsh_place place, struct gsh_region *found);

/* Registers a chunk of the GPU heap, with a current CUDA context. Returns whether that worked. */
bool gsh_keys_add_gpu_chunk(struct gsh_range chunk);
void gsh_keys_drop_gpu_chunks(struct gsh_range within);

/* The rest is for a peer's keys, with the lock of the endpoint's worker. */

/* NULL until the peer has given its key for the place. It lasts until the next key comes. */
const struct gsh_region *gsh_rkeys_find(const struct gsh_endpoint *endpoint,
                                        struct gsh_place place);
void gsh_rkeys_add(struct gsh_endpoint *endpoint, struct gsh_place place,
                   const struct gsh_key *key);
void gsh_rkeys_drop_gpu_chunks(struct gsh_endpoint *endpoint, struct gsh_range within);
void gsh_rkeys_drop_all(struct gsh_endpoint *endpoint);

#endif

/* Keys for bulk transfers over the network. A PE registers host memory when a peer first asks, so
 * start-up and heap growth exchange none. */
#ifndef GSH_TRANSPORT_KEYS_H
#define GSH_TRANSPORT_KEYS_H

#include "heap/segments.h"
#include "transport/ucx/module.h"

/* The reply to GSH_OP_KEY. */
struct gsh_key {
    uint64_t start, end;   /* offsets in the segment */
    uint64_t address;      /* of start, on its owner */
    uint64_t packed_bytes; /* 0 where the memory is not registered */
    char packed[1024];
};

/* These are for this PE's own memory. Callers hold the main worker's lock. */

/* The key for a backed place. It makes no CUDA call. */
const struct gsh_key *gsh_keys_own(struct gsh_place place);
/* Adds a key that was made for the GPU heap's next chunk. */
void gsh_keys_add_gpu_chunk(const struct gsh_key *key);
void gsh_keys_close(void);

/* What an endpoint knows of its peer's memory. */
struct gsh_rkey {
    struct gsh_rkey *next;
    enum gsh_segment_id segment;
    uint64_t start, end, address;
    void *key; /* NULL where only messages reach it */
};

struct gsh_rkeys {
    struct gsh_rkey *first;
};

/* NULL until the peer's key has been added. */
const struct gsh_rkey *gsh_rkeys_find(const struct gsh_rkeys *rkeys, struct gsh_place place);
const struct gsh_rkey *gsh_rkeys_add(struct gsh_rkeys *rkeys, struct gsh_endpoint *endpoint, int pe,
                                     struct gsh_place place, const struct gsh_key *key);
void gsh_rkeys_free(struct gsh_rkeys *rkeys);

#endif

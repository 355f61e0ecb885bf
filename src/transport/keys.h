/* Registered memory and its remote keys (rkeys), which RMA needs. A PE registers host memory when a
 * peer first asks for its key, so start-up and heap growth exchange none. */
#ifndef GSH_TRANSPORT_KEYS_H
#define GSH_TRANSPORT_KEYS_H

#include "heap/segments.h"
#include "transport/transport.h"

/* A range of a segment: of this PE's, or of a peer's in its endpoint's list of rkeys. */
struct gsh_region {
    struct gsh_region *next;
    enum gsh_segment_id segment;
    void *handle; /* the registration or the unpacked rkey; NULL where only messages reach it */
    struct gsh_key key;
};

/* NULL if none in the list holds the place. */
const struct gsh_region *gsh_regions_find(const struct gsh_region *list, struct gsh_place place);
void gsh_regions_free(struct gsh_region **list, void (*release)(void *handle));

/* Unpacks the key that the endpoint's peer has given for the place. */
const struct gsh_region *gsh_keys_unpack(struct gsh_endpoint *endpoint, struct gsh_place place,
                                         const struct gsh_key *key);

/* This PE's regions, newest first. Users hold the main worker's lock. */
extern GSH_HIDDEN struct gsh_region *gsh_own_regions;

/* The key for a backed place of this PE. It registers only host memory, so makes no CUDA call. */
const struct gsh_key *gsh_keys_own(struct gsh_place place);

#endif

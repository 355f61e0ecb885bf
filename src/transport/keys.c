#include "transport/keys.h"

#include <stdlib.h>

#include "transport/network.h"

struct gsh_region *gsh_own_regions;

const struct gsh_region *gsh_regions_find(const struct gsh_region *list, struct gsh_place place)
{
    for (; list; list = list->next)
        if (list->segment == place.segment && list->key.start <= place.offset &&
            place.offset < list->key.end)
            break;
    return list;
}

void gsh_regions_free(struct gsh_region **list, void (*release)(void *handle))
{
    for (struct gsh_region *region; (region = *list); free(region)) {
        *list = region->next;
        if (region->handle)
            release(region->handle);
    }
}

const struct gsh_region *gsh_keys_unpack(struct gsh_endpoint *endpoint, struct gsh_place place,
                                         const struct gsh_key *key)
{
    if (place.offset < key->start || place.offset >= key->end ||
        key->packed_bytes > sizeof key->packed)
        gsh_message_reject(endpoint->pe, "its key is for other memory");
    void *rkey = key->packed_bytes ? gsh_network->unpack_rkey(endpoint, key) : NULL;
    struct gsh_region *region = gsh_xmalloc(sizeof *region);
    *region = (struct gsh_region){endpoint->rkeys, place.segment, rkey, *key};
    return endpoint->rkeys = region;
}

const struct gsh_key *gsh_keys_own(struct gsh_place place)
{
    const struct gsh_region *known = gsh_regions_find(gsh_own_regions, place);
    if (known)
        return &known->key;
    /* A new region covers all that the segment has grown by since its last one. */
    struct gsh_place start = {place.segment, 0};
    while ((known = gsh_regions_find(gsh_own_regions, start)))
        start.offset = known->key.end;
    const struct gsh_segment *segment = &gsh_symmetric.segments[place.segment];
    struct gsh_region *region = gsh_xmalloc(sizeof *region);
    *region = (struct gsh_region){.next = gsh_own_regions,
                                  .segment = place.segment,
                                  .key = {.start = start.offset,
                                          .end = gsh_segment_backed(segment),
                                          .address = (uintptr_t)segment->base + start.offset}};
    if (place.segment != GSH_SEGMENT_GPU)
        region->handle = gsh_network->register_memory(&region->key, false);
    gsh_own_regions = region;
    return &region->key;
}

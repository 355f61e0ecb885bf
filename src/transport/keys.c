#include "transport/keys.h"

#include <stdlib.h>

#include "base/error.h"
#include "transport/link.h"
#include "transport/ucx/network.h"

struct own_key {
    struct own_key *lower;
    struct gsh_key key;
};

static struct own_key *highest[GSH_SEGMENT_COUNT];

static struct gsh_key *add_own(enum gsh_segment_id segment)
{
    struct own_key *added = gsh_xcalloc(1, sizeof *added);
    added->lower = highest[segment];
    highest[segment] = added;
    return &added->key;
}

const struct gsh_key *gsh_keys_own(struct gsh_place place)
{
    const struct gsh_segment *segment = &gsh_symmetric.segments[place.segment];
    uint64_t covered = highest[place.segment] ? highest[place.segment]->key.end : 0;
    if (place.offset >= covered) {
        struct gsh_key *key = add_own(place.segment);
        key->start = covered;
        key->end = gsh_segment_backed(segment);
        key->address = (uintptr_t)segment->base + key->start;
        if (place.segment != GSH_SEGMENT_GPU)
            key->packed_bytes =
                gsh_network->register_memory(segment->base + covered, key->end - covered, false,
                                             key->packed, sizeof key->packed);
    }
    const struct own_key *own = highest[place.segment];
    while (own->lower && place.offset < own->key.start)
        own = own->lower;
    return &own->key;
}

void gsh_keys_add_gpu_chunk(const struct gsh_key *key)
{
    *add_own(GSH_SEGMENT_GPU) = *key;
}

void gsh_keys_close(void)
{
    for (int id = 0; id < GSH_SEGMENT_COUNT; id++)
        for (struct own_key *own; (own = highest[id]); free(own))
            highest[id] = own->lower;
}

const struct gsh_rkey *gsh_rkeys_find(const struct gsh_rkeys *rkeys, struct gsh_place place)
{
    for (const struct gsh_rkey *rkey = rkeys->first; rkey; rkey = rkey->next)
        if (rkey->segment == place.segment && place.offset >= rkey->start &&
            place.offset < rkey->end)
            return rkey;
    return NULL;
}

const struct gsh_rkey *gsh_rkeys_add(struct gsh_rkeys *rkeys, struct gsh_endpoint *endpoint, int pe,
                                     struct gsh_place place, const struct gsh_key *key)
{
    if (place.offset < key->start || place.offset >= key->end ||
        key->packed_bytes > sizeof key->packed)
        gsh_link_reject(pe, "its key is for other memory");
    struct gsh_rkey *rkey = gsh_xmalloc(sizeof *rkey);
    void *unpacked = key->packed_bytes ? gsh_network->unpack_key(endpoint, key->packed) : NULL;
    *rkey = (struct gsh_rkey){rkeys->first, place.segment, key->start,
                              key->end,     key->address,  unpacked};
    return rkeys->first = rkey;
}

void gsh_rkeys_free(struct gsh_rkeys *rkeys)
{
    for (struct gsh_rkey *rkey; (rkey = rkeys->first); free(rkey))
        rkeys->first = rkey->next;
}

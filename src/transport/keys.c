#include "transport/keys.h"

#include <stdlib.h>

#include "transport/network.h"

/* A larger piece takes longer to pin, and a smaller one makes for more keys on each peer. The
 * control segment is sparse, and is opened in steps of its piece. */
#define PIECE (16 * GSH_MIB)
#define CONTROL_PIECE (2 * GSH_MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gsh_regions own;
static size_t budget_left;
static pthread_t registrar;
static enum { NO_REGISTRAR, REGISTRAR_RUNS, REGISTRAR_HAS_ENDED } registrar_state;

/* The index of the first region that ends after the place. */
static size_t index_of(const struct gsh_regions *regions, struct gsh_place place)
{
    size_t low = 0, high = regions->count;
    while (low < high) {
        const struct gsh_region *middle = &regions->all[(low + high) / 2];
        if (middle->segment != place.segment ? middle->segment < place.segment
                                             : middle->end <= place.offset)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

static struct gsh_region *find(const struct gsh_regions *regions, struct gsh_place place)
{
    size_t index = index_of(regions, place);
    if (index == regions->count)
        return NULL;
    struct gsh_region *region = &regions->all[index];
    return region->segment == place.segment && region->start <= place.offset ? region : NULL;
}

static void insert(struct gsh_regions *regions, struct gsh_region region)
{
    size_t index = index_of(regions, (struct gsh_place){region.segment, region.start});
    regions->all = gsh_xrealloc(regions->all, (regions->count + 1) * sizeof region);
    memmove(&regions->all[index + 1], &regions->all[index],
            (regions->count++ - index) * sizeof region);
    regions->all[index] = region;
}

/* Removes the GPU heap's regions within a range, and returns them. */
static struct gsh_regions take_gpu_chunks(struct gsh_regions *regions, struct gsh_range within)
{
    struct gsh_regions taken = {0};
    size_t kept = 0;
    for (size_t i = 0; i < regions->count; i++) {
        struct gsh_region region = regions->all[i];
        if (region.segment == GSH_SEGMENT_GPU && region.start >= within.start &&
            region.end <= within.end)
            insert(&taken, region);
        else
            regions->all[kept++] = region;
    }
    regions->count = kept;
    return taken;
}

static void drop(struct gsh_regions *regions, void (*release)(void *handle))
{
    for (size_t i = 0; i < regions->count; i++) {
        if (regions->all[i].handle)
            release(regions->all[i].handle);
        free(regions->all[i].key);
    }
    free(regions->all);
    *regions = (struct gsh_regions){0};
}

static struct gsh_region own_region(enum gsh_segment_id segment, size_t start, size_t end)
{
    return (struct gsh_region){segment, start, end,
                               .address = (uintptr_t)gsh_symmetric.segments[segment].base + start};
}

static void register_region(struct gsh_region *region, bool may_pin)
{
    region->key = gsh_xcalloc(1, sizeof *region->key);
    *region->key = (struct gsh_key){.start = region->start, region->end, region->address};
    if (may_pin)
        region->handle =
            gsh_network->register_memory(region->key, region->segment == GSH_SEGMENT_GPU);
}

static const struct gsh_region *first_untried(void)
{
    for (size_t i = 0; i < own.count; i++)
        if (!own.all[i].key)
            return &own.all[i];
    return NULL;
}

/* The registrar ends once it has nothing to do, as most programs soon have all their keys. */
static void *register_all(void *unused)
{
    gsh_lock(&lock);
    for (const struct gsh_region *wanted; (wanted = first_untried());) {
        struct gsh_region region = *wanted;
        size_t bytes = region.end - region.start;
        gsh_unlock(&lock);
        register_region(&region, bytes <= budget_left);
        if (region.handle)
            budget_left -= bytes;
        else
            gsh_error_debug("%zu KiB at %p %s, so peers reach it by messages", bytes / GSH_KIB,
                            (void *)region.address,
                            bytes <= budget_left ? "cannot be registered"
                                                 : "would take too much of ulimit -l");
        gsh_lock(&lock);
        *find(&own, (struct gsh_place){region.segment, region.start}) = region;
    }
    registrar_state = REGISTRAR_HAS_ENDED;
    gsh_unlock(&lock);
    return unused;
}

/* A piece has several regions if the heap has grown within it. */
static void ask_registrar(struct gsh_place place)
{
    size_t piece = place.segment == GSH_SEGMENT_CONTROL ? CONTROL_PIECE : PIECE;
    struct gsh_place start = {place.segment, place.offset / piece * piece};
    size_t end =
        gsh_min(start.offset + piece, gsh_segment_backed(&gsh_symmetric.segments[place.segment]));
    for (const struct gsh_region *before; (before = find(&own, start));)
        start.offset = before->end;
    insert(&own, own_region(place.segment, start.offset, end));
    if (registrar_state == REGISTRAR_HAS_ENDED)
        pthread_join(registrar, NULL);
    if (registrar_state != REGISTRAR_RUNS)
        registrar = gsh_thread_start("gshmem-register", register_all, NULL);
    registrar_state = REGISTRAR_RUNS;
}

void gsh_keys_open(size_t budget)
{
    budget_left = budget;
}

void gsh_keys_close(void)
{
    gsh_lock(&lock);
    bool has_registrar = registrar_state != NO_REGISTRAR;
    gsh_unlock(&lock);
    if (has_registrar)
        pthread_join(registrar, NULL);
    registrar_state = NO_REGISTRAR;
    drop(&own, gsh_network->deregister_memory);
}

bool gsh_keys_own(struct gsh_place place, struct gsh_region *found)
{
    gsh_lock(&lock);
    const struct gsh_region *region = find(&own, place);
    *found = region ? *region : (struct gsh_region){0};
    if (!region && place.segment != GSH_SEGMENT_GPU)
        ask_registrar(place);
    gsh_unlock(&lock);
    return found->key;
}

bool gsh_keys_add_gpu_chunk(struct gsh_range chunk)
{
    struct gsh_region region = own_region(GSH_SEGMENT_GPU, chunk.start, chunk.end);
    register_region(&region, true);
    gsh_lock(&lock);
    insert(&own, region);
    gsh_unlock(&lock);
    return region.handle;
}

void gsh_keys_drop_gpu_chunks(struct gsh_range within)
{
    gsh_lock(&lock);
    struct gsh_regions taken = take_gpu_chunks(&own, within);
    gsh_unlock(&lock);
    /* This may make CUDA calls, so it must not hold the lock that the progress thread needs. */
    drop(&taken, gsh_network->deregister_memory);
}

const struct gsh_region *gsh_rkeys_find(const struct gsh_endpoint *endpoint, struct gsh_place place)
{
    return find(&endpoint->rkeys, place);
}

void gsh_rkeys_add(struct gsh_endpoint *endpoint, struct gsh_place place, const struct gsh_key *key)
{
    if (place.offset < key->start || place.offset >= key->end ||
        key->packed_bytes > sizeof key->packed)
        gsh_message_reject(endpoint->pe, "its key is for other memory");
    /* Contexts that share the endpoint may each have asked. */
    if (find(&endpoint->rkeys, place))
        return;
    void *rkey = key->packed_bytes ? gsh_network->unpack_rkey(endpoint, key) : NULL;
    insert(&endpoint->rkeys,
           (struct gsh_region){place.segment, key->start, key->end, key->address, rkey, NULL});
}

void gsh_rkeys_drop_gpu_chunks(struct gsh_endpoint *endpoint, struct gsh_range within)
{
    struct gsh_regions taken = take_gpu_chunks(&endpoint->rkeys, within);
    drop(&taken, gsh_network->destroy_rkey);
}

void gsh_rkeys_drop_all(struct gsh_endpoint *endpoint)
{
    drop(&endpoint->rkeys, gsh_network->destroy_rkey);
}

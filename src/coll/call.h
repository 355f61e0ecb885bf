/* One collective call on the host, from its checked arguments to its end. */
#ifndef GSH_COLL_CALL_H
#define GSH_COLL_CALL_H

#include "coll/channel.h"
#include "coll/combine.h"

/* Beyond enum gshmemi_pattern: the library's own agreements, as in an allocation or a split. */
enum { GSH_AGREEMENT = 100 };
enum { GSH_ABOUT_MEMORY, GSH_ABOUT_TEAMS, GSH_ABOUT_START_UP }; /* in place of its root */

/* A signature names a buffer by its segment, plus 1, above so many bits of offset. */
enum { GSH_NAME_OFFSET_BITS = 56 };

struct gsh_call {
    const char *name;
    const struct gsh_group *group;
    struct gsh_channel *channel;
    uint64_t digest; /* of the signature; every flag of a meeting carries it */

    enum gshmemi_pattern pattern;
    int root;
    char *dest;
    const char *source;
    size_t bytes; /* of one member's block or vector */
    size_t size;  /* of an element, for reductions and alltoalls */
    const struct gsh_operation *operation;
    ptrdiff_t dest_stride, source_stride;
    const size_t *offsets; /* in a collect: where each member's block starts, and the end */
};

/* Where a member's block starts in the dest of a collect or fcollect. */
static inline size_t gsh_call_offset(const struct gsh_call *call, int member)
{
    return call->offsets ? call->offsets[member] : (size_t)member * call->bytes;
}

static inline int gsh_call_pe(const struct gsh_call *call, int node, int rank)
{
    return gsh_group_pe(call->group, gsh_layout_member(&call->channel->layout, node, rank));
}

GSH_INLINE uint64_t gsh_signature_digest(const struct gsh_signature *signature)
{
    uint64_t kind = signature->pattern | (uint64_t)signature->op << 8 |
                    (uint64_t)signature->representation << 16 | (uint64_t)signature->root << 24;
    /* Callers use the high bits, which depend on all of each word. */
    return kind * 0x9e3779b97f4a7c15U + signature->bytes * 0xbf58476d1ce4e5b9U +
           signature->dest * 0x94d049bb133111ebU + signature->source * 0xd6e8feb86659fd93U +
           signature->stride * 0xa0761d6478bd642fU;
}

GSH_INLINE uint64_t gsh_place_name(struct gsh_place place)
{
    return (uint64_t)(place.segment + 1) << GSH_NAME_OFFSET_BITS | place.offset;
}

/* The same number for the same symmetric object on every PE. */
static inline uint64_t gsh_symmetric_name(const void *address)
{
    struct gsh_place place;
    return gsh_segments_find(address, 1, &place) ? gsh_place_name(place) : 0;
}

/* All of a call's signature but its buffers. */
GSH_INLINE struct gsh_signature gsh_call_signature(const struct gsh_call *call)
{
    return (struct gsh_signature){
        .pattern = (uint8_t)call->pattern,
        .op = call->operation ? (uint8_t)call->operation->op : 0,
        .representation = call->operation ? (uint8_t)call->operation->representation : 0,
        .root = call->root,
        .bytes = call->pattern == GSHMEMI_COLLECT ? 0 : call->bytes,
        .stride = (uint64_t)call->dest_stride * call->size};
}

/* Takes the channel, and says what the call is. Returns the digest. */
GSH_INLINE uint64_t gsh_channel_enter(struct gsh_channel *channel, struct gsh_signature signature)
{
    struct gsh_record *record = &channel->own->record;
    channel->state = GSH_BUSY;
    record->signature = signature;
    /* Release: a reader that sees the count sees this call's signature, or a later one. */
    __atomic_store_n(&record->calls, record->calls + 1, __ATOMIC_RELEASE);
    return gsh_signature_digest(&signature);
}

/* Returns 0 if no other call is under way on the channel, or prints why and returns a status. */
int gsh_channel_check_idle(const char *call, const struct gsh_channel *channel);

/* Runs a call with sound arguments: on its stream, through a provider, or by an algorithm. */
int gsh_call_run(const struct gsh_collective *collective, struct gsh_call *call);

#endif

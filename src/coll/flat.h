/* Small collectives in one flat meeting: each member posts its data, and reads the others'. They
 * are inline so that the quick path can have them with a plain copy. */
#ifndef GSH_COLL_FLAT_H
#define GSH_COLL_FLAT_H

#include "base/copy.h"
#include "base/rows.h"
#include "coll/meeting.h"

/* The largest group that meets flat, unless a setting says otherwise. */
enum { GSH_MOST_FLAT = 16 };

/* The same limit as GSH_POSTED_BYTES, for blocks that have to be packed. */
#define GSH_PACKED_BYTES (GSH_POSTED_BYTES / 8)

typedef void gsh_copier(void *dest, const void *source, size_t bytes);

/* For host memory. */
GSH_INLINE void gsh_copy_small(void *dest, const void *source, size_t bytes)
{
    if (bytes == 8)
        memmove(dest, source, 8);
    else if (bytes == 4)
        memmove(dest, source, 4);
    else if (bytes > 0)
        gsh_copy(dest, source, bytes);
}

static inline bool gsh_flat_can_post(const struct gsh_call *call, size_t bytes)
{
    return call->channel->shape == GSH_FLAT && bytes <= GSH_SHARE_BYTES;
}

/* Where this PE puts a share of that size before the meeting. */
GSH_INLINE char *gsh_flat_room(const struct gsh_call *call, size_t bytes)
{
    return gsh_posted_share(call->channel->own, call->channel->node_epoch + 1, bytes);
}

/* Posts data that this PE needs too. On AMD's CPUs a reader takes the line away, and fetching it
 * back doubles the time of a call. Nor can the source be read again: a member that has left the
 * meeting may already write to it. */
GSH_INLINE void gsh_flat_post_kept(const struct gsh_call *call, char *room, const void *data,
                                   size_t bytes, gsh_copier *copy)
{
    copy(call->channel->kept, data, bytes);
    gsh_copy_small(room, call->channel->kept, bytes);
}

/* Posts this PE's share, where none is longer than `longest`. */
GSH_INLINE void gsh_flat_post(const struct gsh_call *call, size_t longest, const void *data,
                              size_t bytes, gsh_copier *copy)
{
    if (longest <= GSH_POSTED_BYTES)
        gsh_flat_post_kept(call, gsh_flat_room(call, longest), data, bytes, copy);
    else
        copy(gsh_flat_room(call, longest), data, bytes);
}

/* Where a member's share is after the meeting. This PE's must come from gsh_flat_post. */
GSH_INLINE const char *gsh_flat_share(const struct gsh_call *call, int member, size_t longest)
{
    if (member == call->group->me && longest <= GSH_POSTED_BYTES)
        return call->channel->kept;
    return gsh_posted_share(call->channel->local[member], call->channel->node_epoch, longest);
}

GSH_INLINE void gsh_flat_broadcast(const struct gsh_call *call, gsh_copier *copy)
{
    bool is_root = call->group->me == call->root;
    if (is_root && call->group->is_team)
        gsh_flat_post(call, call->bytes, call->source, call->bytes, copy);
    else if (is_root)
        copy(gsh_flat_room(call, call->bytes), call->source, call->bytes);
    gsh_meet_flat(call, call->bytes);
    if (!is_root || call->group->is_team)
        copy(call->dest, gsh_flat_share(call, call->root, call->bytes), call->bytes);
}

/* No member's block is longer than `longest`. */
GSH_INLINE void gsh_flat_collect(const struct gsh_call *call, size_t longest, gsh_copier *copy)
{
    gsh_flat_post(call, longest, call->source, call->bytes, copy);
    gsh_meet_flat(call, longest);
    for (int member = 0; member < call->group->size; member++) {
        size_t offset = gsh_call_offset(call, member);
        copy(call->dest + offset, gsh_flat_share(call, member, longest),
             gsh_call_offset(call, member + 1) - offset);
    }
}

/* In a collect, a member posts its block's length. A short block follows it. */
GSH_INLINE char *gsh_flat_short_block(struct gsh_workspace *workspace, uint64_t epoch, size_t bytes)
{
    return gsh_posted_share(workspace, epoch, sizeof bytes + bytes) + sizeof bytes;
}

/* Finds where each member's block starts, and the end. */
GSH_INLINE void gsh_flat_share_lengths(const struct gsh_call *call, size_t *offsets,
                                       gsh_copier *copy)
{
    size_t size = sizeof *offsets, posted = call->bytes <= GSH_POSTED_BYTES ? call->bytes : 0;
    char *room = gsh_flat_short_block(call->channel->own, call->channel->node_epoch + 1, posted);
    gsh_flat_post_kept(call, room, call->source, posted, copy);
    memcpy(gsh_flat_room(call, size), &call->bytes, size);
    gsh_meet_flat(call, size + posted);
    offsets[0] = 0;
    for (int member = 0; member < call->group->size; member++) {
        size_t length = member == call->group->me
                            ? call->bytes
                            : gsh_word_from(gsh_flat_share(call, member, size), size);
        offsets[member + 1] = offsets[member] + length;
    }
}

/* Whether all blocks of a collect have come with their lengths. */
GSH_INLINE bool gsh_flat_has_blocks(const struct gsh_call *call)
{
    bool all_short = call->offsets && call->channel->shape == GSH_FLAT;
    for (int member = 0; all_short && member < call->group->size; member++)
        all_short = call->offsets[member + 1] - call->offsets[member] <= GSH_POSTED_BYTES;
    return all_short;
}

GSH_INLINE void gsh_flat_take_blocks(const struct gsh_call *call, gsh_copier *copy)
{
    const struct gsh_channel *channel = call->channel;
    for (int member = 0; member < call->group->size; member++) {
        size_t offset = call->offsets[member], bytes = call->offsets[member + 1] - offset;
        const char *block =
            member == call->group->me
                ? channel->kept
                : gsh_flat_short_block(channel->local[member], channel->node_epoch, bytes);
        copy(call->dest + offset, block, bytes);
    }
}

GSH_INLINE size_t gsh_flat_row(const struct gsh_call *call)
{
    return (size_t)(call->group->size - 1) * call->bytes;
}

/* Posts this PE's blocks for the others. Without its own, the share fits a slot more often. */
GSH_INLINE void gsh_flat_post_blocks(const struct gsh_call *call, gsh_copier *copy)
{
    size_t own = (size_t)call->group->me * call->bytes;
    size_t row = gsh_flat_row(call);
    char *room = gsh_flat_room(call, row);
    copy(room, call->source, own);
    copy(room + own, call->source + own + call->bytes, row - own);
}

/* The block that a member has for this PE. */
GSH_INLINE const char *gsh_flat_block(const struct gsh_call *call, int member)
{
    int me = call->group->me;
    if (member == me)
        return call->source + (size_t)me * call->bytes;
    return gsh_flat_share(call, member, gsh_flat_row(call)) +
           (size_t)(me - (member < me)) * call->bytes;
}

GSH_INLINE void gsh_flat_alltoall(const struct gsh_call *call, gsh_copier *copy)
{
    gsh_flat_post_blocks(call, copy);
    gsh_meet_flat(call, gsh_flat_row(call));
    for (int member = 0; member < call->group->size; member++)
        copy(call->dest + (size_t)member * call->bytes, gsh_flat_block(call, member), call->bytes);
}

/* In host memory. `own` is private room for a block. */
GSH_INLINE void gsh_flat_alltoalls(const struct gsh_call *call, size_t count, char *own)
{
    int me = call->group->me;
    ptrdiff_t size = (ptrdiff_t)call->size, bytes = (ptrdiff_t)call->bytes;
    char *room = gsh_flat_room(call, gsh_flat_row(call));
    for (int member = 0; member < call->group->size; member++)
        gsh_rows_copy(
            &(struct gsh_rows){member == me ? own : room + (member - (member > me)) * bytes,
                               call->source + member * bytes * call->source_stride, size,
                               size * call->source_stride, call->size, count});
    gsh_meet_flat(call, gsh_flat_row(call));
    for (int member = 0; member < call->group->size; member++)
        gsh_rows_copy(&(struct gsh_rows){call->dest + member * bytes * call->dest_stride,
                                         member == me ? own : gsh_flat_block(call, member),
                                         size * call->dest_stride, size, call->size, count});
}

GSH_INLINE void gsh_flat_scatter(const struct gsh_call *call, gsh_copier *copy)
{
    if (call->group->me == call->root)
        gsh_flat_post_blocks(call, copy);
    gsh_meet_flat(call, gsh_flat_row(call));
    copy(call->dest, gsh_flat_block(call, call->root), call->bytes);
}

GSH_INLINE void gsh_flat_gather(const struct gsh_call *call, gsh_copier *copy)
{
    if (call->group->me == call->root) {
        gsh_flat_collect(call, call->bytes, copy);
    } else {
        copy(gsh_flat_room(call, call->bytes), call->source, call->bytes);
        gsh_meet_flat(call, call->bytes);
    }
}

/* Combines `count` elements of the first members' shares, from `skipped` bytes on. Returns where
 * the result is: at `out`, unless there is only one term. */
GSH_INLINE const char *gsh_flat_combine(const struct gsh_call *call, int members, size_t bytes,
                                        size_t skipped, size_t count, char *out)
{
    const char *total = gsh_flat_share(call, 0, bytes) + skipped;
    for (int member = 1; member < members; member++, total = out)
        call->operation->combine(out, total, gsh_flat_share(call, member, bytes) + skipped, count);
    return total;
}

/* Posts the source of a scan. Returns where the result is, which may be `out`. */
GSH_INLINE const char *gsh_flat_scan(const struct gsh_call *call, size_t count, char *out,
                                     gsh_copier *copy)
{
    int terms = call->group->me + (call->pattern == GSHMEMI_INCLUSIVE_SCAN);
    gsh_flat_post(call, call->bytes, call->source, call->bytes, copy);
    gsh_meet_flat(call, call->bytes);
    return terms > 0 ? gsh_flat_combine(call, terms, call->bytes, 0, count, out)
                     : memset(out, 0, call->bytes);
}

#endif

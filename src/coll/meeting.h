/* Meetings: every member arrives, and all leave with their shares of data combined. Every
 * collective starts with one, so it finds calls that differ before it touches another PE's buffer.
 * No PE leaves a meeting before all have left the one before, so two sets of slots are enough.
 *
 * A meeting is a release and an acquire on the node. It completes no transfer. */
#ifndef GSH_COLL_MEETING_H
#define GSH_COLL_MEETING_H

#include "base/cpu.h"
#include "base/wait.h"
#include "base/word.h"
#include "coll/call.h"

/* A slot's stamp: the call's digest, whether the slot holds a share, and the meeting's epoch. */
#define GSH_STAMP_EPOCH ((uint64_t)0xff)
#define GSH_STAMP_FILLED (GSH_STAMP_EPOCH + 1)

GSH_INLINE uint64_t gsh_stamp(uint64_t digest, uint64_t epoch)
{
    return (digest & ~(GSH_STAMP_FILLED | GSH_STAMP_EPOCH)) | (epoch & GSH_STAMP_EPOCH);
}

struct gsh_share {
    void *data;   /* private host memory */
    size_t bytes; /* the same on all members, and at most the channel's share_bytes */
    bool filled;  /* false if this PE has nothing to add */
    gsh_combine *combine;
    size_t count; /* of elements, for `combine` */
};

void gsh_meet(const struct gsh_call *call);
void gsh_meet_with(const struct gsh_call *call, struct gsh_share *share);

/* Only with the members on this node. It completes the transfers to them first. */
void gsh_meet_node(const struct gsh_call *call);

/* Ends a call in which only the root's buffers are reached by others on the node. In a flat
 * group, only the root waits. */
void gsh_meet_root(const struct gsh_call *call);

/* Returns false when the timed wait, unless it is NULL, runs out. The next call with the channel
 * then goes on from there. */
bool gsh_meet_within(const struct gsh_call *call, struct gsh_wait *timed);

/* Where a PE's share of this size lies during a meeting on the node. */
GSH_INLINE char *gsh_posted_share(struct gsh_workspace *workspace, uint64_t epoch, size_t bytes)
{
    return bytes <= GSH_POST_BYTES ? workspace->posted[epoch % 2].data
                                   : workspace->posted_data[epoch % 2];
}

/* Waits for a member's stamp, and returns it. Ends the job if the member's call differs. Returns 0
 * when the timed wait, unless it is NULL, runs out. */
uint64_t gsh_await_stamp(const char *call, const struct gsh_group *group,
                         struct gsh_channel *channel, const uint64_t *word, uint64_t stamp,
                         int member, struct gsh_wait *timed);

/* Whether a share lies beside its stamp, and goes beyond the stamp's line. */
GSH_INLINE bool gsh_post_spills(size_t bytes)
{
    return bytes > GSH_SLOT_BYTES && bytes <= GSH_POST_BYTES;
}

GSH_INLINE void gsh_await_post(const struct gsh_call *call, int member, uint64_t epoch,
                               uint64_t stamp, size_t bytes)
{
    const struct gsh_post *post = &call->channel->local[member]->posted[epoch % 2];
    unsigned spins = atomic_load_explicit(&gsh_wait_spins, memory_order_relaxed);
    for (;; gsh_wait_relax()) {
        /* Polling the whole share lets its lines travel together. */
        if (gsh_post_spills(bytes)) {
            __builtin_prefetch(&post->data[GSH_SLOT_BYTES]);
            __builtin_prefetch(&post->data[bytes - 1]);
        }
        if (gsh_word_load(&post->stamp, 8) == stamp)
            return;
        if (GSH_UNLIKELY(spins-- == 0))
            break;
    }
    gsh_await_stamp(call->name, call->group, call->channel, &post->stamp, stamp, member, NULL);
}

/* After a flat meeting the others have left the other set. Taking its lines back from their caches
 * now saves the next meeting that wait, if its shares are as long. */
GSH_INLINE void gsh_reclaim_post(struct gsh_workspace *own, uint64_t next_epoch, size_t bytes)
{
    enum { MOST_RECLAIMED = 4 * GSH_CACHE_LINE };
    const struct gsh_post *post = &own->posted[next_epoch % 2];
    gsh_cpu_prefetch_to_write(post);
    if (gsh_post_spills(bytes)) {
        gsh_cpu_prefetch_to_write(&post->data[GSH_SLOT_BYTES]);
        gsh_cpu_prefetch_to_write(&post->data[bytes - 1]);
    } else if (bytes > GSH_POST_BYTES) {
        for (size_t at = 0; at < MOST_RECLAIMED; at += GSH_CACHE_LINE)
            gsh_cpu_prefetch_to_write(&own->posted_data[next_epoch % 2][at]);
    }
}

/* A flat meeting that combines nothing, on the next epoch. This PE has filled its posted share, and
 * may then read the others' until its next meeting. `bytes`, their length, is only a hint. */
GSH_INLINE void gsh_meet_flat(const struct gsh_call *call, size_t bytes)
{
    struct gsh_workspace *own = call->channel->own;
    int me = call->group->me, members = call->group->size;
    uint64_t epoch = ++call->channel->node_epoch, stamp = gsh_stamp(call->digest, epoch);
    /* Release: pairs with the acquire of each reader's load. */
    gsh_word_store(&own->posted[epoch % 2].stamp, 8, stamp);
    for (int other = 0; other < members - 1; other++)
        gsh_await_post(call, other + (other >= me), epoch, stamp, bytes);
    /* Calls with data alternate their pSyncs. On AMD's CPUs, reclaiming then costs a third more. */
    if (call->pattern == GSHMEMI_SYNC || call->group->is_team || !gsh_cpu.reads_move_lines)
        gsh_reclaim_post(own, epoch + 1, bytes);
}

/* Adds 1 to a counter of a PE on another node, after this PE's earlier puts to it. With a payload,
 * writes that first, to the same place in its workspace as `dest` has in this PE's. */
void gsh_count(const struct gsh_call *call, int pe, enum gsh_counter counter);
void gsh_count_with(const struct gsh_call *call, int pe, enum gsh_counter counter, const void *dest,
                    const void *payload, size_t bytes);

/* `member` is the one that counts, or -1 if several do. */
void gsh_await_count(const struct gsh_call *call, enum gsh_counter counter, uint64_t count,
                     int member);
/* After the call's last count has arrived. */
void gsh_reset_count(const struct gsh_call *call, enum gsh_counter counter);

#endif

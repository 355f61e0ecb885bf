/* The host's barrier, on which every collective is built. It is a release and an acquire on the
 * node, and completes no transfer. The caller has claimed the group and announced its call.
 *
 * A member signals by writing a flag into a slot, with a payload beside it if it has one. In the
 * *flat* barrier, for a few members on one node, each writes its own slot and polls all the
 * others': one cache-line transfer on the critical path. Other groups follow schedule.h.
 *
 * A flag holds the barrier's epoch, so nothing is ever reset. Two sets of slots are enough, since a
 * member reaches barrier e + 2 only after all have entered e + 1, and so have finished reading e.
 * A flag also holds the digest of the call, so the barrier that begins each collective finds calls
 * that differ before any touches another PE's buffer. tests/models/barrier.pml models this. */
#ifndef GSH_TEAM_BARRIER_H
#define GSH_TEAM_BARRIER_H

#include "base/cpu.h"
#include "base/wait.h"
#include "base/word.h"
#include "team/group.h"

/* `out` may be `left` or `right`. The arrays need no alignment. */
typedef void gsh_combine(void *out, const void *left, const void *right, size_t count);

struct gsh_payload {
    void *data;   /* private host memory */
    size_t bytes; /* the same on all members, and at most the group's payload_bytes */
    bool filled;  /* false if this PE has nothing to add */
    gsh_combine *combine;
    size_t count; /* of elements, for `combine` */
};

struct gsh_span {
    size_t offset, bytes;
};

/* A barrier after which `data` holds all members' payloads combined: an eager allreduce. */
void gsh_barrier_reduce(struct gsh_group *group, struct gsh_payload payload);

/* An eager allgather. The members fill parts of an array that do not overlap, and each copies a
 * part of it out. It takes a barrier for each payload_bytes, and at least one; the last part of the
 * array stays in the scratch memory. The buffers may be of any kind. */
void gsh_barrier_assemble(struct gsh_group *group, size_t total, const void *source,
                          struct gsh_span given, void *dest, struct gsh_span wanted);
/* The same where each gives `bytes`, and wants all. */
void gsh_barrier_allgather(struct gsh_group *group, void *all, const void *mine, size_t bytes);

/* Returns false if the timed wait, unless it is NULL, runs out. The next call goes on from there.
 */
bool gsh_barrier_within(struct gsh_group *group, struct gsh_wait *timed);

/* Among the members on this node only. It completes the transfers to them first. */
void gsh_barrier_node(struct gsh_group *group);

/* Ends a call in which members accessed only the root's buffers. In a flat group only it waits. */
void gsh_barrier_root(struct gsh_group *group, int root);

/* Waits for all flags of a flat barrier, however long they take. */
void gsh_barrier_await_flat(struct gsh_group *group);

/* Where a member on this node has its payload of that size. */
GSH_INLINE char *gsh_slot_data(struct gsh_workspace *workspace, uint64_t epoch, size_t bytes)
{
    return bytes <= GSH_SLOT_BYTES ? workspace->slots[epoch % 2].data
                                   : workspace->overflow[epoch % 2];
}

/* Whether a payload lies in the slot, but goes beyond its flag's cache line. */
GSH_INLINE bool gsh_slot_spills(size_t bytes)
{
    return bytes > GSH_INLINE_BYTES && bytes <= GSH_SLOT_BYTES;
}

/* False if the flag does not come within a brief spin. */
GSH_INLINE bool gsh_barrier_poll(const struct gsh_slot *slot, uint64_t flag, size_t bytes)
{
    unsigned spins = atomic_load_explicit(&gsh_wait_spins, memory_order_relaxed);
    for (;; gsh_wait_relax()) {
        /* Polling the whole payload lets its lines travel together. */
        if (gsh_slot_spills(bytes)) {
            __builtin_prefetch(&slot->data[GSH_INLINE_BYTES]);
            __builtin_prefetch(&slot->data[bytes - 1]);
        }
        if (gsh_word_load(&slot->flag, 8) == flag)
            return true;
        if (GSH_UNLIKELY(spins-- == 0))
            return false;
    }
}

/* After a flat barrier, the others have finished with the other set of slots. Taking its lines back
 * from their caches now saves the next barrier that wait, if its payloads are as long. */
GSH_INLINE void gsh_barrier_reclaim(struct gsh_workspace *own, uint64_t next_epoch, size_t bytes)
{
    enum { MOST_RECLAIMED = 4 * GSH_CACHE_LINE };
    const struct gsh_slot *slot = &own->slots[next_epoch % 2];
    gsh_cpu_prefetch_to_write(slot);
    if (gsh_slot_spills(bytes)) {
        gsh_cpu_prefetch_to_write(&slot->data[GSH_INLINE_BYTES]);
        gsh_cpu_prefetch_to_write(&slot->data[bytes - 1]);
    } else if (bytes > GSH_SLOT_BYTES) {
        for (size_t at = 0; at < MOST_RECLAIMED; at += GSH_CACHE_LINE)
            gsh_cpu_prefetch_to_write(&own->overflow[next_epoch % 2][at]);
    }
}

/* This PE has written its payload for the next epoch, and may then read the others' until its next
 * barrier. `bytes`, their length, only guides prefetches. */
GSH_INLINE void gsh_barrier_flat(struct gsh_group *group, size_t bytes)
{
    struct gsh_workspace *own = group->own;
    int me = group->me, members = group->size;
    uint64_t epoch = ++group->node_epoch, flag = group->digest | (epoch & GSH_FLAG_EPOCH);
    /* Release: pairs with the acquire of each reader's poll. */
    gsh_word_store(&own->slots[epoch % 2].flag, 8, flag);
    for (int other = 0; other < members - 1; other++) {
        const struct gsh_slot *slot = &group->local[other + (other >= me)]->slots[epoch % 2];
        if (GSH_UNLIKELY(!gsh_barrier_poll(slot, flag, bytes))) {
            gsh_barrier_await_flat(group);
            return;
        }
    }
    /* Programs alternate two pSyncs, so an active set's next call with data uses another workspace.
     * On AMD's CPUs, reclaiming then makes a call a third slower. */
    if (group->is_team || !gsh_cpu.reads_move_lines ||
        own->record.signature.pattern == GSHMEMI_SYNC)
        gsh_barrier_reclaim(own, epoch + 1, bytes);
}

GSH_INLINE void gsh_barrier(struct gsh_group *group)
{
    if (GSH_LIKELY(group->barrier == GSH_FLAT))
        gsh_barrier_flat(group, 0);
    else
        gsh_barrier_within(group, NULL);
}

#endif

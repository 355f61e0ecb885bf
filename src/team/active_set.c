/* The members agree on a workspace by an allreduce of the least and greatest index that they have
 * claimed, and try again from the greatest until the two are equal. The votes go up and down a
 * binary tree, in three words of the pSync that kernels do not use. A word has one writer, and its
 * owner clears it before sending what permits the next write. tests/models/psync.pml models this.
 */
#include "team/active_set.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/wait.h"
#include "rma/atomic.h"
#include "rma/await.h"

enum { FROM_CHILDREN = 56, CHILDREN = 2, FROM_PARENT = FROM_CHILDREN + CHILDREN };
_Static_assert(FROM_CHILDREN > GSHMEMI_SYNC_COUNT + 1 && FROM_PARENT < GSHMEM_SYNC_SIZE,
               "the host's words lie in the pSync, after the kernels'");

/* What a word of the pSync carries. */
union vote {
    struct {
        uint16_t least, greatest; /* of the claimed indices, counted from the pool's first */
        uint32_t set;             /* never 0 */
    };
    uint64_t word;
};

struct gsh_known_set *gsh_known_sets[GSH_SET_BUCKETS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct gsh_group *gsh_active_set_new(const char *call, int start, int log_stride, int size,
                                     const long *psync)
{
    struct gsh_place place;
    if (gsh_check_words(call, "pSync", psync, FROM_PARENT + 1, sizeof *psync, &place) != 0)
        return &gsh_no_group;
    if (start < 0 || size < 1 || log_stride < 0 || log_stride > 30 ||
        start + (((int64_t)size - 1) << log_stride) >= gsh_symmetric.n_pes) {
        gsh_error_report(GSHMEM_ERR_INVALID, call,
                         "the active set (PE_start %d, logPE_stride %d, PE_size %d) does not lie "
                         "within PEs 0 to %d",
                         start, log_stride, size, gsh_symmetric.n_pes - 1);
        return &gsh_no_group;
    }
    struct gsh_group *group = gsh_group_new(start, 1 << log_stride, size);
    group->psync = place;
    if (group->me >= 0)
        return group;
    gsh_group_free(group);
    gsh_error_report(GSHMEM_ERR_INVALID, call,
                     "this PE is not in the active set (PE_start %d, logPE_stride %d, PE_size %d); "
                     "only members may call",
                     start, log_stride, size);
    return &gsh_no_group;
}

static int log_stride_of(const struct gsh_group *group)
{
    return __builtin_ctz((unsigned)group->stride);
}

static struct gsh_place word_of(const struct gsh_group *group, int word)
{
    return (struct gsh_place){group->psync.segment,
                              group->psync.offset + (size_t)word * sizeof(long)};
}

static void send_vote(const struct gsh_group *group, int member, int word, union vote vote)
{
    struct gsh_place place = word_of(group, word);
    int pe = gsh_group_pe(group, member);
    char *view = gsh_place_cpu_view(place, pe);
    if (view)
        gsh_word_store(view, 8, vote.word);
    else
        gsh_remote_notify(place, NULL, 0, place,
                          (struct gsh_word_op){GSHMEMI_OP_STORE, 8, vote.word, 0}, pe);
}

static union vote take_vote(const char *call, const struct gsh_group *group, int member, int word,
                            uint32_t set)
{
    struct gsh_place place = word_of(group, word);
    int pe = gsh_group_pe(group, member);
    for (struct gsh_wait wait = {0}; gsh_rma_read_own(call, place, 8) == 0;)
        if (gsh_wait_pause(&wait))
            gsh_wait_report(call,
                            "PE %d, or a PE that it waits for, to arrive in the first call with "
                            "this pSync and active set (PE_start %d, logPE_stride %d, PE_size %d)",
                            pe, group->start, log_stride_of(group), group->size);
    union vote vote;
    gsh_rma_update(call, place, (struct gsh_word_op){GSHMEMI_OP_SWAP, 8, 0, 0}, &vote.word,
                   gsh_symmetric.me, GSH_BLOCKING);
    if (vote.set != set)
        gsh_error_fatal(call,
                        "pSync[%d] holds %ld, which is not from PE %d in this active set (PE_start "
                        "%d, logPE_stride %d, PE_size %d); fill pSync with SHMEM_SYNC_VALUE first, "
                        "and pass the same set on all members",
                        word, (long)vote.word, pe, group->start, log_stride_of(group), group->size);
    return vote;
}

static union vote hold_vote(const char *call, const struct gsh_group *group, size_t mine)
{
    uint64_t shape =
        (uint64_t)group->start << 32 | (uint64_t)group->size << 5 | (uint64_t)log_stride_of(group);
    union vote vote = {
        {(uint16_t)mine, (uint16_t)mine, (uint32_t)(shape * 0x9e3779b97f4a7c15U >> 32) | 1}};
    int first_child = group->me * CHILDREN + 1, children = 0;
    for (; children < CHILDREN && first_child + children < group->size; children++) {
        union vote below =
            take_vote(call, group, first_child + children, FROM_CHILDREN + children, vote.set);
        vote.least = (uint16_t)gsh_min(vote.least, below.least);
        vote.greatest = (uint16_t)gsh_max(vote.greatest, below.greatest);
    }
    if (group->me > 0) {
        int parent = (group->me - 1) / CHILDREN;
        send_vote(group, parent, FROM_CHILDREN + (group->me - 1) % CHILDREN, vote);
        vote = take_vote(call, group, parent, FROM_PARENT, vote.set);
    }
    for (int child = 0; child < children; child++)
        send_vote(group, first_child + child, FROM_PARENT, vote);
    return vote;
}

void gsh_active_set_connect(const char *call, struct gsh_group *group)
{
    struct gsh_indices pool = gsh_workspaces_of(GSH_SET_POOL);
    struct gsh_wait wait = {0};
    for (size_t floor = pool.first;;) {
        size_t mine = gsh_workspace_claim(GSH_SET_POOL, floor);
        union vote vote = hold_vote(call, group, mine - pool.first);
        floor = pool.first + vote.greatest;
        if (vote.least == vote.greatest && floor < pool.end) {
            gsh_group_connect(group, mine);
            return;
        }
        if (mine < pool.end)
            gsh_workspace_release(mine, 0);
        if (floor < pool.end)
            continue;
        /* The upper workspaces are only lent for a call, so one will come free. */
        floor = pool.first;
        if (gsh_wait_pause(&wait))
            gsh_wait_report(call, "other threads' collectives on active sets to end");
    }
}

void gsh_active_set_keep_or_free(struct gsh_group *group)
{
    /* The upper quarter of the pool is only lent, so that any number of sets can take turns. */
    struct gsh_indices pool = gsh_workspaces_of(GSH_SET_POOL);
    if (!group->own || group->index >= pool.end - gsh_max((pool.end - pool.first) / 4, 2)) {
        if (group->own)
            gsh_group_disconnect(group);
        gsh_group_free(group);
        return;
    }
    struct gsh_known_set *set = gsh_xmalloc(sizeof *set);
    const char *psync = gsh_symmetric.segments[group->psync.segment].base + group->psync.offset;
    *set = (struct gsh_known_set){(const long *)psync, group->start, log_stride_of(group),
                                  group->size,         group,        NULL};
    struct gsh_known_set **bucket =
        &gsh_known_sets[gsh_set_bucket(set->start, set->size, set->psync)];
    gsh_lock(&lock);
    set->next = *bucket;
    __atomic_store_n(bucket, set, __ATOMIC_RELEASE);
    gsh_unlock(&lock);
}

void gsh_active_sets_close(void)
{
    for (size_t bucket = 0; bucket < GSH_SET_BUCKETS; bucket++) {
        for (struct gsh_known_set *set; (set = gsh_known_sets[bucket]); free(set)) {
            gsh_known_sets[bucket] = set->next;
            gsh_group_free(set->group);
        }
    }
}

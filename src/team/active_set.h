/* Active sets. The first host call with a set and a pSync agrees, through that pSync, on a
 * workspace like a team's, and restores the pSync. Later calls find the workspace by their
 * arguments, and leave the pSync alone. */
#ifndef GSH_TEAM_ACTIVE_SET_H
#define GSH_TEAM_ACTIVE_SET_H

#include "team/group.h"

struct gsh_known_set {
    const long *psync;
    int start, log_stride, size;
    struct gsh_group *group;
    struct gsh_known_set *next;
};

enum { GSH_SET_BUCKET_BITS = 9, GSH_SET_BUCKETS = 1 << GSH_SET_BUCKET_BITS };

/* Sets are added at the front, with a release, and stay until finalize. */
extern GSH_HIDDEN struct gsh_known_set *gsh_known_sets[GSH_SET_BUCKETS];

GSH_INLINE size_t gsh_set_bucket(int start, int size, const long *psync)
{
    uint32_t key = (uint32_t)(uintptr_t)psync + (uint32_t)start * 31 + (uint32_t)size;
    return key * 0x9e3779b1U >> (32 - GSH_SET_BUCKET_BITS);
}

struct gsh_group *gsh_active_set_new(const char *call, int start, int log_stride, int size,
                                     const long *psync);

/* The group of a known set, or a new one that is not connected. After printing a mistake, it gives
 * gsh_no_group. */
GSH_INLINE struct gsh_group *gsh_active_set_for(const char *call, int start, int log_stride,
                                                int size, const long *psync)
{
    const struct gsh_known_set *set =
        __atomic_load_n(&gsh_known_sets[gsh_set_bucket(start, size, psync)], __ATOMIC_ACQUIRE);
    for (; set; set = set->next)
        if (GSH_LIKELY(set->psync == psync && set->start == start &&
                       set->log_stride == log_stride && set->size == size))
            return set->group;
    return gsh_active_set_new(call, start, log_stride, size, psync);
}

static inline bool gsh_active_set_is_new(const struct gsh_group *group)
{
    return !group->own && group != &gsh_no_group;
}

/* Collective over a new set. */
void gsh_active_set_connect(const char *call, struct gsh_group *group);
/* Ends a call that began with a new set. A connected one becomes known, on all members or, if they
 * know too many, on none. */
void gsh_active_set_keep_or_free(struct gsh_group *group);

void gsh_active_sets_close(void);

#endif

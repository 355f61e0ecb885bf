/* Teams as kernels see them, and the flags of their barriers. */
#ifndef GSHMEM_ABI_TEAM_H
#define GSHMEM_ABI_TEAM_H

#include <gshmem/abi/collectives.h>
#include <gshmem/abi/errors.h>
#include <gshmem/abi/multicast.h>

enum {
    GSHMEMI_GPU_TEAMS = 8192,

    /* Team and context handles both hold the team's index in their low bits. */
    GSHMEMI_TEAM_INDEX_BITS = 24,

    /* A pSync holds the flags of a dissemination barrier, then two words for collect. */
    GSHMEMI_SYNC_FLAGS = 49,
    GSHMEMI_SYNC_COUNT = GSHMEMI_SYNC_FLAGS,
    GSHMEMI_MAX_PES = 1 << 21, /* 7 rounds of 7 flags */
    GSHMEMI_SYNC_RADIX = 8
};

/* Its size is part of the ABI, so later fields take the place of `reserved`. */
struct GSHMEMI_ALIGNED(128) gshmemi_team {
    uint64_t handle; /* 0 while the slot is free */
    int start, stride, size, me;
    int in_node; /* it has a list: start and stride then count in node_pes */
    int run;     /* see schedule.h */
    struct gshmemi_workspace workspace;
    /* The latest epoch, shifted, plus the blocks of the next call that have started. */
    uint64_t epochs;
    const struct gshmemi_multicast *multicast; /* NULL unless the members are the whole node */
    struct gshmemi_choice choices[GSHMEMI_PATTERN_ROOM];
    /* The low half of a flag counts another PE's signals, and the high half this PE's waits. */
    long psync[GSHMEMI_SYNC_COUNT + 2];
    /* The latest call that was checked, and a number that tells it from the team's other calls. */
    struct gshmemi_signature signature;
    uint64_t signed_at;
    uint32_t in_use; /* 1 while a kernel of this PE is in one of the team's collectives */
    uint32_t reserved[19];
};

/* At one offset in every GPU heap. */
struct gshmemi_teams {
    struct gshmemi_team all[GSHMEMI_GPU_TEAMS];
    /* For active sets: on one node, and on several. */
    struct gshmemi_choice set_choices[2][GSHMEMI_PATTERN_ROOM];
};

#endif

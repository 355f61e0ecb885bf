/* Teams as kernels see them, and the flags of their collectives. */
#ifndef GSHMEM_ABI_TEAM_H
#define GSHMEM_ABI_TEAM_H

#include <gshmem/abi/errors.h>
#include <gshmem/abi/multicast.h>

enum {
    GSHMEMI_GPU_TEAMS = 8192,

    /* Team and context handles both hold the team's index in their low bits. */
    GSHMEMI_TEAM_INDEX_BITS = 24,

    /* A pSync holds the flags of a dissemination sync, then the count for collect. */
    GSHMEMI_SYNC_FLAGS = 49,
    GSHMEMI_SYNC_COUNT = GSHMEMI_SYNC_FLAGS,
    GSHMEMI_MAX_PES = 1 << 21, /* 7 rounds of 7 flags */
    GSHMEMI_SYNC_RADIX = 8,

    /* The limits of collectives whose data travels with its flags. */
    GSHMEMI_SMALL_TEAMS = 256,
    GSHMEMI_SMALL_MEMBERS = 8,
    GSHMEMI_SMALL_BYTES = 128
};

struct GSHMEMI_ALIGNED(512) gshmemi_team {
    uint64_t handle; /* 0 while the slot is free */
    int start, stride, size, me;
    int in_node;   /* start and stride then count in node_pes */
    int near_bits; /* see schedule.h */
    uint32_t can_exchange, exchanges;
    /* The low half of a flag counts another PE's signals, and the high half this PE's waits. */
    long psync[GSHMEMI_SYNC_COUNT + 1];
    /* The latest call that was checked, and a number that tells it from the team's other calls. */
    struct gshmemi_signature signature;
    uint64_t signed_at;
    const struct gshmemi_multicast *multicast; /* NULL unless the members are the whole node */
};

/* Each word holds four bytes of data, and is not zero from its arrival until it has been read. */
struct GSHMEMI_ALIGNED(256) gshmemi_small_slot {
    uint64_t words[GSHMEMI_SMALL_BYTES / 4];
};

/* The bytes of a reduction that each member computes, on its CPU or its GPU: whole 128-byte lines,
 * so that two PEs never write to one. */
#define GSHMEMI_SLICE_BYTES(bytes, members) ((((bytes) + 127) / 128 + (members)-1) / (members)*128)

/* A float's bits, to nearest even. */
#define GSHMEMI_ROUND_TO_BFLOAT16(bits)                                                            \
    (((bits)&0x7fffffff) > 0x7f800000 ? 0x7fff : ((bits) + 0x7fff + ((bits) >> 16 & 1)) >> 16)

/* At one offset in every GPU heap. */
struct gshmemi_teams {
    struct gshmemi_team all[GSHMEMI_GPU_TEAMS];
    struct gshmemi_small_slot small_slots[GSHMEMI_SMALL_TEAMS][2][GSHMEMI_SMALL_MEMBERS];
};

#endif

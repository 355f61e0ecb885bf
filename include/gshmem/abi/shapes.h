/* The table of collectives: who sends what to whom. The host, streams and kernels all derive a
 * call's buffer sizes, its checks and its data movement from it. Rows are only appended.
 *
 * A *block* is what one member gives another. With no trait, every member sends its source, one
 * block, to every member. */
#ifndef GSHMEM_ABI_SHAPES_H
#define GSHMEM_ABI_SHAPES_H

#ifdef __CUDACC__
#define GSHMEMI_SHARED_CODE static __device__ __forceinline__
#else
#define GSHMEMI_SHARED_CODE static inline __attribute__((always_inline))
#endif

enum gshmemi_trait {
    GSHMEMI_NO_DATA = 1 << 0,
    GSHMEMI_FROM_ROOT = 1 << 1,   /* only the root sends */
    GSHMEMI_TO_ROOT = 1 << 2,     /* only the root receives */
    GSHMEMI_SPLITS = 1 << 3,      /* source has a block for each receiver */
    GSHMEMI_JOINS = 1 << 4,       /* dest has a block for each sender */
    GSHMEMI_REDUCES = 1 << 5,     /* dest gets the senders' blocks combined */
    GSHMEMI_SCANS = 1 << 6,       /* only the blocks of the members before it, and maybe its own */
    GSHMEMI_UNEQUAL = 1 << 7,     /* each sender's block has a length of its own */
    GSHMEMI_STRIDED = 1 << 8,     /* the elements lie apart */
    GSHMEMI_IN_PLACE = 1 << 9,    /* dest may be source */
    GSHMEMI_MAY_OVERLAP = 1 << 10 /* source may lie anywhere in dest */
};

/* X(pattern, name in the API's tables, family of algorithms, name in messages, traits) */
/* clang-format off */
#define GSHMEMI_SHAPES(X) \
    X(SYNC,           sync,      sync,      "a barrier or sync", GSHMEMI_NO_DATA) \
    X(BARRIER,        barrier,   sync,      "a barrier or sync", GSHMEMI_NO_DATA) \
    X(BROADCAST,      broadcast, broadcast, "a broadcast",  GSHMEMI_FROM_ROOT | GSHMEMI_IN_PLACE) \
    X(COLLECT,        collect,   collect,   "a collect", \
      GSHMEMI_JOINS | GSHMEMI_MAY_OVERLAP | GSHMEMI_UNEQUAL) \
    X(FCOLLECT,       fcollect,  collect,   "an fcollect",  GSHMEMI_JOINS | GSHMEMI_MAY_OVERLAP) \
    X(ALLTOALL,       alltoall,  alltoall,  "an alltoall",  GSHMEMI_SPLITS | GSHMEMI_JOINS) \
    X(ALLTOALLS,      alltoalls, alltoall,  "an alltoalls", \
      GSHMEMI_SPLITS | GSHMEMI_JOINS | GSHMEMI_STRIDED) \
    X(SCATTER,        scatter,   scatter,   "a scatter",    GSHMEMI_FROM_ROOT | GSHMEMI_SPLITS) \
    X(GATHER,         gather,    gather,    "a gather",     GSHMEMI_TO_ROOT | GSHMEMI_JOINS) \
    X(REDUCE,         allreduce, reduce,    "a reduction",  GSHMEMI_REDUCES | GSHMEMI_IN_PLACE) \
    X(INCLUSIVE_SCAN, inscan,    scan,      "an inscan", \
      GSHMEMI_REDUCES | GSHMEMI_IN_PLACE | GSHMEMI_SCANS) \
    X(EXCLUSIVE_SCAN, exscan,    scan,      "an exscan", \
      GSHMEMI_REDUCES | GSHMEMI_IN_PLACE | GSHMEMI_SCANS) \
    X(REDUCE_SCATTER, reduce_scatter, reduce, "a reduce_scatter", GSHMEMI_REDUCES | GSHMEMI_SPLITS)
/* clang-format on */

#define GSHMEMI_SHAPE_PATTERN(pattern, name, family, title, traits) GSHMEMI_##pattern,
enum gshmemi_pattern { GSHMEMI_SHAPES(GSHMEMI_SHAPE_PATTERN) GSHMEMI_PATTERN_COUNT };
#undef GSHMEMI_SHAPE_PATTERN

/* Whether a pattern has any of these traits. It compiles to a test of one bit in a constant. */
GSHMEMI_SHARED_CODE int gshmemi_has(enum gshmemi_pattern pattern, unsigned wanted)
{
#define GSHMEMI_SHAPE_BIT(pattern, name, family, title, traits)                                    \
    ((traits)&wanted ? 1 << GSHMEMI_##pattern : 0) |
    return (GSHMEMI_SHAPES(GSHMEMI_SHAPE_BIT) 0) >> pattern & 1;
#undef GSHMEMI_SHAPE_BIT
}

#endif

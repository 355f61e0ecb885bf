/* The engine that runs every collective on the host:
 *   1. Check the arguments against the collective's shape.
 *   2. Claim the group, so that no other thread uses it.
 *   3. Select an algorithm from the collective's family.
 *   4. Announce the call's signature, and run the algorithm. It begins with a barrier, which
 *      compares the members' signatures.
 * A collective's file compiles these steps twice. In the *fast path* the pattern and `is_fast` are
 * constants, and the selector and the small algorithms are inlined. Every other call, mistakes
 * included, goes to gsh_coll_run. Both make the same choice, so the members need not take the same
 * path. */
#ifndef GSH_COLL_ENGINE_H
#define GSH_COLL_ENGINE_H

#include "base/settings.h"
#include "coll/check.h"
#include "coll/coll.h"
#include "coll/gpu_algorithms.h"

/* The buffers that an algorithm reaches on other PEs by this PE's address. */
enum { GSH_SAME_DEST = 1, GSH_SAME_SOURCE = 2, GSH_SAME_BUFFERS = GSH_SAME_DEST | GSH_SAME_SOURCE };

/* The two tests may depend only on what all members know alike. NULL is always true. */
struct gsh_algorithm {
    const char *name;
    void (*run)(const struct gsh_call *call);
    unsigned same;
    bool (*can)(const struct gsh_call *call);
    bool (*best)(const struct gsh_call *call); /* of the algorithms from this one on */
};

enum { GSH_MOST_ALGORITHMS = 4 };

/* A call takes the first algorithm that can run it and is best, unless a setting forces one. The
 * host's first is the eager one. */
struct gsh_family {
    const char *name;
    struct gsh_algorithm host[GSH_MOST_ALGORITHMS];
    const struct gsh_gpu_algorithm *gpu[GSH_MOST_GPU_ALGORITHMS];
};

#define GSH_DECLARE_FAMILY(pattern, name, family, title, traits)                                   \
    extern GSH_HIDDEN const struct gsh_family gsh_##family##_family;
GSHMEMI_SHAPES(GSH_DECLARE_FAMILY)
#undef GSH_DECLARE_FAMILY

/* From GSHMEM_COLL_ALGORITHMS, by pattern. */
extern GSH_HIDDEN struct gsh_forced {
    const struct gsh_algorithm *host;
    const struct gsh_gpu_algorithm *gpu;
} gsh_forced[GSHMEMI_PATTERN_COUNT];

/* Under SHMEM_DEBUG, names an algorithm as it first runs. `number` is below 32. */
void gsh_coll_report_use(const struct gsh_call *call, const char *family, const char *algorithm,
                         int number, const char *remark);

int gsh_coll_run(const struct gsh_family *family, enum gshmemi_pattern pattern,
                 GSH_CALL_PARAMETERS);
void gsh_coll_dispatch_slow(const struct gsh_family *family, const struct gsh_call *call);

GSH_INLINE bool gsh_algorithm_suits(const struct gsh_algorithm *row, const struct gsh_call *call)
{
    return (!row->can || row->can(call)) && (!row->best || row->best(call));
}

/* The selector. It is no loop, so that the compiler sees each row's functions and inlines them. */
GSH_INLINE int gsh_coll_select(const struct gsh_family *family, const struct gsh_call *call)
{
    return gsh_algorithm_suits(&family->host[0], call)   ? 0
           : gsh_algorithm_suits(&family->host[1], call) ? 1
           : gsh_algorithm_suits(&family->host[2], call) ? 2
                                                         : 3;
}

/* The same number for the same symmetric object on every PE. */
static inline uint64_t gsh_symmetric_name(const void *address)
{
    struct gsh_place place;
    bool found = gsh_segments_find(address, 1, &place);
    return found ? (uint64_t)(place.segment + 1) << GSH_NAME_OFFSET_BITS | place.offset : 0;
}

/* `same` names the buffers that the members compare. */
GSH_INLINE void gsh_call_announce_with(const struct gsh_call *call, unsigned same)
{
    /* Where lengths differ, a PE that gives nothing still needs the others' dest. */
    bool unequal = gsh_call_has(call, GSHMEMI_UNEQUAL);
    same &= unequal ? GSH_SAME_DEST : call->bytes > 0 ? GSH_SAME_BUFFERS : 0;
    bool reduces = gsh_call_has(call, GSHMEMI_REDUCES);
    struct gsh_signature signature = {
        .pattern = (uint8_t)call->pattern,
        .op = reduces ? (uint8_t)call->operation->op : 0,
        .representation = reduces ? (uint8_t)call->operation->representation : 0,
        .root = call->root,
        .bytes = unequal ? 0 : call->bytes,
        .dest = same & GSH_SAME_DEST ? gsh_symmetric_name(call->dest) : 0,
        .source = same & GSH_SAME_SOURCE ? gsh_symmetric_name(call->source) : 0,
        .stride = gsh_call_has(call, GSHMEMI_STRIDED) ? (size_t)call->dest_stride * call->size : 0};
    gsh_group_announce(call->group, signature);
}

GSH_INLINE void gsh_call_announce(const struct gsh_call *call, unsigned same)
{
    if (call->offsets)
        return; /* a collect has done so, to share its lengths */
    if (!call->is_fast && gsh_settings.check)
        same = GSH_SAME_BUFFERS;
    gsh_call_announce_with(call, same);
}

/* It takes a copy of the call, which can then stay in registers unless this row is out of line. */
GSH_INLINE void gsh_algorithm_run(const struct gsh_algorithm *row, struct gsh_call call)
{
    gsh_call_announce(&call, row->same);
    row->run(&call);
}

/* Steps 3 and 4. */
GSH_INLINE void gsh_coll_dispatch(const struct gsh_family *family, const struct gsh_call *call)
{
    if (!call->is_fast) {
        gsh_coll_dispatch_slow(family, call);
        return;
    }
    switch (gsh_coll_select(family, call)) {
    case 0: gsh_algorithm_run(&family->host[0], *call); break;
    case 1: gsh_algorithm_run(&family->host[1], *call); break;
    case 2: gsh_algorithm_run(&family->host[2], *call); break;
    default: gsh_algorithm_run(&family->host[3], *call); break;
    }
}

GSH_INLINE int gsh_coll_execute(const struct gsh_family *family, enum gshmemi_pattern pattern,
                                GSH_CALL_PARAMETERS)
{
    struct gsh_call call = gsh_call_of(pattern, GSH_CALL_ARGUMENTS);
    /* The 16-bit floats need conversions, which the fast path leaves out. */
    if (GSH_UNLIKELY(!group->is_fast || !gsh_call_is_plain(&call) ||
                     (gsh_call_has(&call, GSHMEMI_REDUCES) && extra.operation->widen) ||
                     !gsh_group_try_claim(group, name, GSH_IDLE)))
        return gsh_coll_run(family, pattern, GSH_CALL_ARGUMENTS);
    call.is_fast = true;
    gsh_coll_dispatch(family, &call);
    gsh_group_release(group);
    return 0;
}

/* Defines the function that the API calls for a row of the table of shapes. */
#define GSH_DEFINE_COLLECTIVE(collective, family)                                                  \
    __attribute__((flatten)) int gsh_coll_##collective(GSH_CALL_PARAMETERS)                        \
    {                                                                                              \
        return gsh_coll_execute(&(family), GSH_PATTERN(collective), GSH_CALL_ARGUMENTS);           \
    }

#endif

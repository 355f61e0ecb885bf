/* How a kernel tells its host why the job must end. */
#ifndef GSHMEM_ABI_ERRORS_H
#define GSHMEM_ABI_ERRORS_H

#include <gshmem/abi/base.h>

/* Both lists are only appended to. */
enum gshmemi_argument {
    GSHMEMI_ARG_DEST,
    GSHMEMI_ARG_SOURCE,
    GSHMEMI_ARG_WORD,
    GSHMEMI_ARG_FETCH,
    GSHMEMI_ARG_PSYNC,
    GSHMEMI_ARG_VALUES,
    GSHMEMI_ARG_INDICES,
    GSHMEMI_ARG_PES,
    GSHMEMI_ARG_COUNT
};

/* Why a kernel ends the job, and the value that comes with it. The host finds bad remote addresses
 * by itself. */
enum gshmemi_failure {
    GSHMEMI_GLOBAL_EXIT = 1,
    GSHMEMI_NULL_BUFFER, /* an argument */
    GSHMEMI_BAD_PE,
    GSHMEMI_BAD_COMPARISON,
    GSHMEMI_BAD_SIGNAL_OP,
    GSHMEMI_BAD_TEAM,
    GSHMEMI_BAD_CONTEXT,
    GSHMEMI_BAD_TEAM_PE,
    GSHMEMI_BAD_ROOT,
    GSHMEMI_BAD_ACTIVE_SET,
    GSHMEMI_BAD_PSYNC,
    GSHMEMI_BAD_STRIDE,
    GSHMEMI_BAD_LENGTH,
    GSHMEMI_MISALIGNED,
    GSHMEMI_OVERLAP,
    GSHMEMI_LOCK_NOT_HELD,
    GSHMEMI_CALLERS_DIFFER,
    GSHMEMI_TEAM_IN_USE,
    GSHMEMI_CALLS_DIFFER,    /* a PE; the details are this PE's signature and that one's */
    GSHMEMI_SIZES_DIFFER,    /* a PE; the details are the sizes received and sent */
    GSHMEMI_PIPE_IN_USE,     /* a PE */
    GSHMEMI_MEMORIES_DIFFER, /* a PE */
    GSHMEMI_FAILURE_COUNT
};

/* What must be the same on all members of a collective: the number of the routine's plain form,
 * the root in the high half of the same word, and the length. */
struct GSHMEMI_ALIGNED(16) gshmemi_signature {
    uint64_t routine_and_root, bytes;
};

struct GSHMEMI_ALIGNED(64) gshmemi_error_record {
    int64_t value;
    uint32_t call;
    uint32_t failure; /* written last */
    struct gshmemi_signature details[2];
    uint64_t reserved[26];
};

#endif

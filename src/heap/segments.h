/* Symmetric memory: one offset in a segment names one object on every PE.
 * A segment is reserved once and backed on demand. It never moves, so lookups take no lock. */
#ifndef GSH_HEAP_SEGMENTS_H
#define GSH_HEAP_SEGMENTS_H

#include "base/guard.h"
#include "base/thread.h"
#include "base/trace.h"
#include "driver/gpu.h"
#include "heap/globals.h"

enum gsh_segment_id {
    GSH_SEGMENT_HOST,
    GSH_SEGMENT_GLOBALS, /* and one more for each further range */
    GSH_SEGMENT_GPU = GSH_SEGMENT_GLOBALS + GSH_GLOBALS_MAX_RANGES,
    GSH_SEGMENT_CONTROL,
    GSH_SEGMENT_COUNT
};

struct gsh_segment {
    char *base;
    size_t backed; /* grows under other threads: read it with gsh_segment_backed */
    /* Where each PE's copy is mapped, or NULL. The GPU heap's views are device addresses. */
    char **views;
    size_t reserved;
    size_t alignment; /* that the base has on every PE */
};

extern GSH_HIDDEN struct gsh_symmetric {
    int me;
    int n_pes; /* 0 outside init and finalize, so that every lookup fails */
    /* n_pes, or 0 to send every call down the slow path, which checks and counts. */
    unsigned fast_pes;
    unsigned untraced_pes; /* fast_pes, or 0 under a profiler and where errors return */
    /* The host heap and the main globals, in the order of their addresses. */
    const struct gsh_segment *lower, *upper;
    uintptr_t upper_base;
    struct gsh_segment segments[GSH_SEGMENT_COUNT];
    bool executables_differ; /* between the PEs, so that constants may too */
    bool globals_differ;     /* in their layout as well */
    bool outlives_job;       /* the heaps stay mapped after finalize */
    bool finalized;
} gsh_symmetric;

/* A symmetric address, in a form that means the same on every PE. */
struct gsh_place {
    enum gsh_segment_id segment;
    size_t offset;
};

GSH_INLINE size_t gsh_segment_backed(const struct gsh_segment *segment)
{
    return __atomic_load_n(&segment->backed, __ATOMIC_RELAXED);
}

GSH_INLINE bool gsh_segment_holds(const struct gsh_segment *segment, size_t offset, size_t bytes)
{
    size_t backed = gsh_segment_backed(segment);
    return GSH_LIKELY(offset < backed) && GSH_LIKELY(bytes <= backed - offset);
}

/* Of the host heap and the main globals, the one that may hold an address. It takes no branch, so
 * that neither is slower. */
GSH_INLINE const struct gsh_segment *gsh_segments_guess(const void *address)
{
    const struct gsh_segment *lower = gsh_symmetric.lower, *upper = gsh_symmetric.upper;
    return (uintptr_t)address < gsh_symmetric.upper_base ? lower : upper;
}

/* The fast path has no instruction to spare for tracing. So its check of the PE also fails under a
 * profiler, and only then do these look closer. The compiler merges their first comparisons. */
GSH_INLINE bool gsh_segments_trace_is_due(int pe)
{
    return GSH_UNLIKELY((unsigned)pe >= gsh_symmetric.untraced_pes) && gsh_trace_is_due();
}

GSH_INLINE bool gsh_segments_guard_is_due(int pe)
{
    return GSH_UNLIKELY((unsigned)pe >= gsh_symmetric.untraced_pes) && gsh_guard_is_due();
}

GSH_INLINE bool gsh_segments_admit(int pe)
{
    return GSH_LIKELY((unsigned)pe < gsh_symmetric.untraced_pes) ||
           (unsigned)pe < gsh_symmetric.fast_pes;
}

/* The fast path: finds where the CPU reaches a PE's copy of a range in the host heap or the main
 * globals. False for anything else, mistakes included. */
GSH_INLINE bool gsh_segments_reach(const void *address, size_t bytes, int pe, char **view)
{
    if (!gsh_segments_admit(pe))
        return false;
    const struct gsh_segment *segment = gsh_segments_guess(address);
    size_t offset = (uintptr_t)address - (uintptr_t)segment->base;
    if (GSH_UNLIKELY(!gsh_segment_holds(segment, offset, bytes) || !segment->views[pe]))
        return false;
    *view = segment->views[pe] + offset;
    return true;
}

/* The same for one word, which must be aligned. Segments end on a page, so it cannot run over. */
GSH_INLINE bool gsh_segments_reach_word(const void *address, size_t width, int pe, char **view)
{
    return GSH_LIKELY(((uintptr_t)address & (width - 1)) == 0) &&
           gsh_segments_reach(address, 0, pe, view);
}

/* Where a PE's copy is mapped, for the CPU or for the GPU, or NULL. */
static inline char *gsh_place_view(struct gsh_place place, int pe)
{
    char *view = gsh_symmetric.segments[place.segment].views[pe];
    return view ? view + place.offset : NULL;
}

static inline char *gsh_place_cpu_view(struct gsh_place place, int pe)
{
    return place.segment == GSH_SEGMENT_GPU ? NULL : gsh_place_view(place, pe);
}

void gsh_segments_open(int me, int n_pes);
/* Sets `lower` and `upper`. Call once the host heap and the globals have their bases. */
void gsh_segments_sort(void);
void gsh_segments_close(void);

bool gsh_segments_find(const void *address, size_t bytes, struct gsh_place *place);

/* True for const globals, which every PE can read from its own copy. */
bool gsh_segments_constant(const void *address, size_t bytes);

/* For fast paths: true if a local buffer is known to be host memory without asking CUDA. False for
 * NULL. No answer is remembered, since CUDA may map an address that malloc has given back. */
GSH_INLINE bool gsh_is_surely_host(const void *address)
{
    const struct gsh_segment *heap = &gsh_symmetric.segments[GSH_SEGMENT_HOST];
    const struct gsh_segment *globals = &gsh_symmetric.segments[GSH_SEGMENT_GLOBALS];
    uintptr_t at = (uintptr_t)address;
    return GSH_LIKELY(at - (uintptr_t)heap->base < heap->reserved) ||
           at - (uintptr_t)globals->base < globals->reserved ||
           at - gsh_thread_stack.low < gsh_thread_stack.bytes || GSH_LIKELY(address && !gsh_gpu);
}

bool gsh_is_gpu_memory_slow(const void *address);

/* True for memory that the CPU must not touch. It takes one call to the CUDA driver for an address
 * that is neither symmetric nor on this thread's stack, and otherwise none. */
GSH_INLINE bool gsh_is_gpu_memory(const void *address)
{
    return !gsh_is_surely_host(address) && gsh_is_gpu_memory_slow(address);
}

#endif

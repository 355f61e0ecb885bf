/* NVTX ranges around the program's calls, for Nsight and other profilers. */
#ifndef GSH_BASE_TRACE_H
#define GSH_BASE_TRACE_H

#include "base/compiler.h"

/* True if a profiler started this process. */
extern GSH_HIDDEN bool gsh_tracing;

/* How many ranges this thread is inside. */
extern GSH_HIDDEN GSH_FAST_TLS unsigned gsh_trace_depth;

void gsh_trace_push(const char *call);
void gsh_trace_pop(void);

/* For a routine that cannot afford GSH_TRACE. While this holds, it opens a range and calls itself,
 * so the range times the same instructions that run without a profiler. */
GSH_INLINE bool gsh_trace_is_due(void)
{
    return gsh_tracing && gsh_trace_depth == 0;
}

GSH_INLINE bool gsh_trace_begin(const char *call)
{
    if (GSH_LIKELY(!gsh_tracing))
        return false;
    gsh_trace_push(call);
    return true;
}

GSH_INLINE void gsh_trace_end(const bool *began)
{
    if (GSH_UNLIKELY(*began))
        gsh_trace_pop();
}

/* A range to the end of the block. One inside another adds nothing. */
#define GSH_TRACE(call)                                                                            \
    __attribute__((cleanup(gsh_trace_end), unused)) const bool traced = gsh_trace_begin(call)

#endif

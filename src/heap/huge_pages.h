/* Huge pages for the heap and the globals.
 *
 * By default the kernel gives none to a memfd, even after MADV_HUGEPAGE. MADV_COLLAPSE (Linux 6.1)
 * does, but commits all 2 MiB. So a thread does what khugepaged does for private memory:
 *   1. It sleeps until the file has gained pages, looking less and less often.
 *   2. It asks mincore which of this PE's 2 MiB ranges are nearly full, and collapses those.
 * Sparse memory stays sparse. The program need not stop: the kernel holds off accesses to a range
 * while it copies it, and refuses if a page is pinned. Peers' views get the huge page at their next
 * access. */
#ifndef GSH_HEAP_HUGE_PAGES_H
#define GSH_HEAP_HUGE_PAGES_H

#include "heap/segments.h"

#define GSH_HUGE_PAGE (2 * GSH_MIB)

/* How far apart to map the PEs' copies of `bytes`: an odd number of huge pages. Were they a power
 * of two apart, AMD's first-level cache would confuse them and evict one for the other. */
static inline size_t gsh_huge_pages_stride(size_t bytes)
{
    return gsh_round_up(bytes, GSH_HUGE_PAGE) | GSH_HUGE_PAGE;
}

/* The first `bytes` of a host segment, which lies on the file `fd`, are in use. One caller at a
 * time. The thread starts only once some segment is large enough to gain from it. */
void gsh_huge_pages_watch(enum gsh_segment_id segment, int fd, size_t bytes);

/* Call before the segments are unmapped. */
void gsh_huge_pages_stop(void);

#endif

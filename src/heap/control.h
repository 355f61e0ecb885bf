/* The layout of the control segment: the library's own symmetric host memory. */
#ifndef GSH_HEAP_CONTROL_H
#define GSH_HEAP_CONTROL_H

#include "heap/segments.h"

#define GSH_CONTROL_PE_INFO 0
#define GSH_CONTROL_MAILBOX (4 * GSH_KIB)
#define GSH_CONTROL_RENDEZVOUS (512 * GSH_KIB)
#define GSH_RENDEZVOUS_BYTES_PER_PE (2 * GSH_CACHE_LINE + sizeof(uint64_t))
/* Up to the stages and the pipes, which come last. */
#define GSH_CONTROL_TEAMS                                                                          \
    (GSH_CONTROL_RENDEZVOUS +                                                                      \
     gsh_round_up((size_t)gsh_symmetric.n_pes * GSH_RENDEZVOUS_BYTES_PER_PE, 4 * GSH_KIB))

enum { GSH_REQUEST_WORDS = 6 };

/* What a PE publishes to the others. Peers read a field after the barrier that follows its writing.
 */
struct gsh_pe_info {
    bool shares_globals;
    int globals_batches;   /* on the leader: see globals_segments.c */
    size_t globals_offset; /* in their file */
    unsigned char gpu_uuid[16];
    bool gpu_has_multicast, stages_a_member;
    uint64_t request[GSH_REQUEST_WORDS]; /* its latest allocation or free */
};

/* For an address in this PE's control segment. */
static inline size_t gsh_control_offset(const char *address)
{
    return (size_t)(address - gsh_symmetric.segments[GSH_SEGMENT_CONTROL].base);
}

/* NULL for a PE on another node. */
static inline void *gsh_control_of(int pe, size_t offset)
{
    return gsh_place_view((struct gsh_place){GSH_SEGMENT_CONTROL, offset}, pe);
}

/* For a member of the node. */
static inline struct gsh_pe_info *gsh_pe_info_of(int pe)
{
    return (void *)(gsh_symmetric.segments[GSH_SEGMENT_CONTROL].views[pe] + GSH_CONTROL_PE_INFO);
}

#endif

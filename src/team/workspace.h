/* A workspace is a group's part of the control segment: the slots of its barrier, and the counters
 * and buffers of its algorithms. Its index is the same on all members. Any thread may claim one.
 * The memory is sparse, so a group that only passes small data touches one page. */
#ifndef GSH_TEAM_WORKSPACE_H
#define GSH_TEAM_WORKSPACE_H

#include "heap/control.h"

#define GSH_PAYLOAD_BYTES (32 * GSH_KIB)  /* that a PE can bring to one barrier */
#define GSH_FRAGMENT_BYTES (96 * GSH_KIB) /* of a partial result on its way round a ring */

/* A barrier's flag holds these two, and above them the digest of the call. */
#define GSH_FLAG_EPOCH ((uint64_t)0xff)
#define GSH_FLAG_HAS_PAYLOAD (GSH_FLAG_EPOCH + 1)

enum {
    /* The payload that fits beside a flag: in its cache line, and in a slot on the node. */
    GSH_INLINE_BYTES = GSH_CACHE_LINE - sizeof(uint64_t),
    GSH_SLOT_BYTES = GSH_INLINE_BYTES + 2 * GSH_CACHE_LINE,
    GSH_MAX_ROUNDS = 22, /* among as many nodes as a job may have PEs */
    GSH_FRAGMENTS = 2
};

/* The workspaces that exist from the start. The first is finalize's, so that its barrier cannot
 * pair up with one of the program's. */
enum {
    GSH_LAST_TEAM,
    GSH_WORLD_TEAM,
    GSH_SHARED_TEAM,
    GSH_NODE_TEAM,
    GSH_RAIL_TEAM,
    GSH_START_UP,
    GSH_FIRST_SPLIT_TEAM
};

/* Its owner writes it, and the members on its node read it. A reader's CPU also fetches the lines
 * that follow, which must not be the other slot's. */
struct gsh_slot {
    _Alignas(8 * GSH_CACHE_LINE) uint64_t flag;
    char data[GSH_SLOT_BYTES];
};

/* Another node's leader writes it. */
struct gsh_leader_slot {
    uint64_t flag;
    char data[GSH_INLINE_BYTES];
};

/* Beyond enum gshmemi_pattern: the library's own agreements, whose subject takes root's place; and
 * the one collective that has no shape. */
enum { GSH_AGREEMENT = 100, GSH_ALLTOALLV };
enum gsh_subject { GSH_ABOUT_MEMORY, GSH_ABOUT_TEAMS, GSH_ABOUT_START_UP };

/* A signature names a buffer by its segment, plus 1, above so many bits of offset. */
enum { GSH_NAME_OFFSET_BITS = 56 };

/* What the members must pass alike. */
struct gsh_signature {
    uint8_t pattern, op, representation, unused;
    int32_t root;
    uint64_t bytes;
    uint64_t dest, source; /* 0 where they may differ */
    uint64_t stride;
};

/* A PE's latest call. Others read it only to explain a wait or a difference. */
struct gsh_record {
    uint64_t calls;
    struct gsh_signature signature;
    int64_t awaited; /* the member, plus 1, that a slow wait is for */
};

/* Other nodes add to these. A call leaves them at 0. */
enum gsh_counter { GSH_BLOCKS_ARRIVED, GSH_FRAGMENTS_ARRIVED, GSH_FRAGMENTS_TAKEN, GSH_COUNTERS };

/* Slots and their overflow come in two sets, which barriers use in turn. */
struct gsh_workspace {
    struct gsh_slot slots[2];
    struct gsh_leader_slot leader_slots[2][GSH_MAX_ROUNDS];
    _Alignas(GSH_CACHE_LINE) uint64_t counters[GSH_COUNTERS];
    uint64_t departed; /* members on this node that are done with the group */
    _Alignas(2 * GSH_CACHE_LINE) struct gsh_record record;
    /* The epoch of the latest barrier after which this PE has finished with a root's buffer. */
    _Alignas(2 * GSH_CACHE_LINE) uint64_t finished;

    _Alignas(4 * GSH_KIB) char overflow[2][GSH_PAYLOAD_BYTES];
    /* The rest exists only in jobs of several nodes. */
    char leader_overflow[2][GSH_PAYLOAD_BYTES];
    char fragments[GSH_FRAGMENTS][GSH_FRAGMENT_BYTES];
};

enum gsh_pool { GSH_TEAM_POOL, GSH_SET_POOL };

struct gsh_indices {
    size_t first, end;
};

/* Returns how many this PE has room for. */
size_t gsh_workspaces_open(void);
void gsh_workspaces_close(void);

/* Divides the least room of any PE between the pools. */
void gsh_workspaces_divide(size_t common);
struct gsh_indices gsh_workspaces_of(enum gsh_pool pool);

/* Its place in the control segment, which this also makes accessible. */
size_t gsh_workspace_offset(size_t index);

/* Claims the lowest free index from `floor` up, cleared; or gives the pool's end. */
size_t gsh_workspace_claim(enum gsh_pool pool, size_t floor);

/* Frees an index, once `departed` has reached `readers`: until then they may still read slots. */
void gsh_workspace_release(size_t index, int readers);

#endif

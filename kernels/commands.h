/* The arguments of the library's own kernels. The host has checked them. Valid as C and CUDA C++.
 */
#ifndef GSH_KERNELS_COMMANDS_H
#define GSH_KERNELS_COMMANDS_H

#include <gshmem/abi/schedule.h>
#include <gshmem/abi/transport.h>

/* Rows of bytes to or from a PE, then an operation on a word there. Either part may be absent. */
struct gsh_transfer_command {
    unsigned call;
    int pe;
    enum gshmemi_op direction;
    int host_buffer; /* the local side is memory that only the CPU can reach */
    char *dest;
    const char *source;
    ptrdiff_t dest_pitch, source_pitch;
    size_t width, rows;

    void *word;
    enum gshmemi_op op;
    unsigned word_width;
    uint64_t operand;
    uint32_t *counter; /* of finished blocks, where there is a word and more than one block */
};

/* The shared memory of a block that makes bulk copies. */
enum { GSH_BULK_BYTES = 32 << 10 };

/* Waits for all words whose status is 0. */
struct gsh_wait_command {
    unsigned call;
    int type; /* the width, negated if signed */
    int cmp;
    const void *words;
    size_t count;
    const int *status;
    const void *values; /* NULL to compare all with `value` */
    uint64_t value;
};

enum { GSH_PIPE_STRIPES = 8, GSH_PIPE_SLOTS = 4 };

/* One block drives each end of a stripe. The counts are of pieces. */
struct gsh_pipe_stripe {
    uint64_t sent, received;          /* by this PE */
    uint64_t arrived, freed;          /* written by the peer */
    uint64_t lengths[GSH_PIPE_SLOTS]; /* of the message that each slot's piece belongs to */
};

/* What a PE keeps in its GPU heap for one peer. */
struct gsh_gpu_pipe {
    struct {
        unsigned owner, blocks_done; /* of the launch that is at work */
    } ends[2];
    struct gsh_pipe_stripe stripes[GSH_PIPE_STRIPES];
};

/* Piece i of a message takes stripe i modulo `stripes`. */
struct gsh_pipe_command {
    unsigned call, token; /* the token tells this launch from others, and is not 0 */
    int pe;
    enum gshmemi_op direction;
    int host_buffer;
    char *buffer;
    size_t bytes, piece_bytes;
    unsigned stripes;
    struct gsh_gpu_pipe *pipes; /* by peer */
    char *slots;                /* by peer, stripe and slot */
};

/* As many as fit a kernel's arguments. */
enum { GSH_MOST_MESSAGES = 128 };

struct gsh_gpu_message {
    char *buffer;
    size_t bytes;
    int pe;
    short after; /* the one before it in its pipe, or -1 */
    unsigned char sends, host_buffer;
};

struct gsh_exchange_command {
    struct gsh_pipe_command pipes; /* without a message */
    int count;
    struct gsh_gpu_message messages[GSH_MOST_MESSAGES];
};

/* The first of each pair is for dest, and the second for source. */
struct gsh_alltoallv_command {
    struct gsh_pipe_command pipes;
    char *buffers[2];
    const size_t *counts[2], *offsets[2];
    size_t element_bytes;
    int start, stride, size, me, in_node;
};

enum gsh_operator { GSH_and, GSH_or, GSH_xor, GSH_max, GSH_min, GSH_sum, GSH_prod, GSH_avg };

/* w is an integer whose sign does not matter. Kernels have all before GSH_longdouble. */
enum gsh_representation {
    GSH_i8,
    GSH_i16,
    GSH_i32,
    GSH_i64,
    GSH_u8,
    GSH_u16,
    GSH_u32,
    GSH_u64,
    GSH_float,
    GSH_double,
    GSH_half,
    GSH_bfloat16,
    GSH_longdouble,
    GSH_complexf,
    GSH_complexd,
    GSH_e4m3,
    GSH_e5m2,
    GSH_w8 = GSH_u8,
    GSH_w16 = GSH_u16,
    GSH_w32 = GSH_u32,
    GSH_w64 = GSH_u64
};

enum gsh_conversion { GSH_COPY, GSH_WIDEN, GSH_NARROW };

/* Rows within this GPU. A conversion is between FP8 and float, and `width` then counts elements. */
struct gsh_stage_command {
    char *dest;
    const char *source;
    ptrdiff_t dest_pitch, source_pitch;
    size_t width, rows;
    enum gsh_conversion conversion;
    enum gsh_representation narrow_type;
};

enum { GSH_MOST_COLLECTIVE_THREADS = 512 };

/* See stage_queue.cuh. All zero between launches. */
struct gsh_stage_queue {
    uint32_t started, finished, ended, claims;
};

/* A group's finished launches, for src/gpu/stream_order.h, and the finished blocks of the next. */
struct gsh_launch_count {
    uint32_t launches, blocks;
};

struct gsh_collective_command {
    enum gshmemi_pattern pattern;
    int root;
    char *dest;
    const char *source;
    size_t bytes;
    size_t dest_pitch, source_pitch; /* of an alltoalls */
    unsigned element_bytes;
    enum gsh_operator op;
    enum gsh_representation representation;

    unsigned call;
    enum gshmemi_algorithm algorithm;
    int last_stage;
    int start, stride, size, me, run, in_node, is_mapped;
    struct gshmemi_team *team; /* NULL for an active set */
    /* The members wait for each other in the workspace, or else on the pSync, where more than one
     * block needs a queue. With none of these, the launch only moves the data. */
    struct gshmemi_workspace workspace;
    long *psync;
    struct gsh_stage_queue *queue;
    struct gsh_launch_count *count; /* NULL for a launch that is not one of a group's calls */
    /* If not 0, the launch only compares the members' calls, under this routine's number. */
    unsigned checked_as;
    /* If not 0, it only moves a displaced source to its own block, before an fcollect. */
    int settles_source;
};

#endif

/* The FIFOs that lead out of kernels, and the inbox that leads into GPU memory.
 * Pinned memory sees only loads and stores, since not every bus carries atomics.
 * Tickets and counters wrap, and are compared by their difference. Reserved space is zero. */
#ifndef GSHMEM_ABI_TRANSPORT_H
#define GSHMEM_ABI_TRANSPORT_H

#include <gshmem/abi/errors.h>

enum {
    GSHMEMI_PIECE_BYTES = 4096, /* transfers on the slow path travel in pieces of this size */
    GSHMEMI_FIFOS = 8,
    GSHMEMI_FIFO_SLOTS = 128,
    GSHMEMI_INBOX_TASKS = 1 << 15,
    GSHMEMI_POLL_COUNTERS = 1024
};

/* What a FIFO entry asks of a PE. Numbers up to 31 are kept for these. */
enum gshmemi_op {
    /* On one aligned word: of 1 to 8 bytes for the first two, of 4 or 8 for the rest. */
    GSHMEMI_OP_LOAD,
    GSHMEMI_OP_STORE,
    GSHMEMI_OP_SWAP,
    GSHMEMI_OP_COMPARE_SWAP,
    GSHMEMI_OP_ADD,
    GSHMEMI_OP_AND,
    GSHMEMI_OP_OR,
    GSHMEMI_OP_XOR,
    GSHMEMI_OP_FLOAT_ADD,

    /* On a piece. */
    GSHMEMI_OP_PUT,
    GSHMEMI_OP_GET
};

/* In a FIFO entry, in place of an operation: something for the kernel's own host to know.
 * The first four tell of a wait that has timed out. `operand` is what it sees at `address`, and
 * `compare` what it wants. */
enum gshmemi_note {
    GSHMEMI_WAITS_FOR_WORD = 32, /* the PE field is the comparison, negated for a signed word */
    GSHMEMI_WAITS_FOR_ANY,       /* likewise, about the first of several words */
    GSHMEMI_WAITS_FOR_PE,
    GSHMEMI_WAITS_FOR_LOCK,
    GSHMEMI_CHECK_RANGE, /* of `operand` bytes; `compare` is an argument */

    /* The escape to longer formats. `operand` numbers the format, and the request is the first
     * `compare` bytes of the slot's payload, released like a put's. None is defined yet. */
    GSHMEMI_LONG_ENTRY = 63
};

/* A FIFO entry is four words, each with its top bit set, so that it validates itself and needs no
 * fence. The host zeroes them before it retires the slot.
 *   head     the fields below
 *   address  symmetric, as the kernel's PE sees it
 *   operand  or a piece's length
 *   compare  or, if not 0, a buffer in place of the payload. One in the GPU heap makes the entry
 *            *direct*: a card moves the data, of any length, and both sides are below direct_end */
enum {
    GSHMEMI_HEAD_PE = 0,           /* 32 bits */
    GSHMEMI_HEAD_CALL = 32,        /* 16 bits: see calls.h */
    GSHMEMI_HEAD_OP = 48,          /* 6 bits */
    GSHMEMI_HEAD_UNORDERED = 54,   /* it may pass earlier entries that it does not overlap */
    GSHMEMI_HEAD_CHECKED = 55,     /* the host buffer need not be symmetric */
    GSHMEMI_HEAD_WIDTH = 56,       /* 4 bits: bytes in the word, or before the piece */
    GSHMEMI_HEAD_FETCHES = 60,     /* the kernel waits for an answer in the slot's payload */
    GSHMEMI_HEAD_OPERAND_TOP = 61, /* the bits that the valid marks displaced */
    GSHMEMI_HEAD_COMPARE_TOP = 62,
    GSHMEMI_VALID_BIT = 63
};

enum gshmemi_answer { GSHMEMI_ANSWER_NONE, GSHMEMI_ANSWER_READY, GSHMEMI_ANSWER_TAKEN };

struct GSHMEMI_ALIGNED(64) gshmemi_fifo_entry {
    uint64_t head, address, operand, compare;
    uint32_t answer;
    uint32_t reserved[7];
};

/* A piece starts up to 15 bytes in, so that it is aligned like the GPU memory that it is copied
 * from or to. */
struct GSHMEMI_ALIGNED(128) gshmemi_payload {
    char bytes[GSHMEMI_PIECE_BYTES + 16];
};

/* What a task does to its address. Any kernel may execute any task that is posted, so the library
 * may post a later action only if all modules know it, and else runs it in a kernel of its own. */
enum gshmemi_action {
    /* Copies `compare` rows of 16 aligned bytes from `operand`. On both sides the rows are
     * GSHMEMI_TASK_PITCH apart, so that eight neighbouring tasks fill whole cache lines. */
    GSHMEMI_ACTION_COPY,
    GSHMEMI_ACTION_STORE, /* four actions: for 1, 2, 4 and 8 bytes */
    /* Two for each operation from GSHMEMI_OP_SWAP to GSHMEMI_OP_FLOAT_ADD: for 4 and 8 bytes. The
     * word's old value replaces as much of the operand. */
    GSHMEMI_ACTION_ATOMIC = GSHMEMI_ACTION_STORE + 4
};
enum { GSHMEMI_TASK_PITCH = 128 };

/* One thread's share of a request, spelled out by the host so that kernels need little code. */
struct GSHMEMI_ALIGNED(32) gshmemi_task {
    uint32_t after; /* it starts once all tasks with lower tickets than this are done */
    uint32_t action;
    uint64_t address, compare, operand; /* in the order of a compare-and-swap's registers */
};

/* On a cache line of its own. */
struct GSHMEMI_ALIGNED(64) gshmemi_counter {
    uint32_t value;
};

/* In pinned host memory. */
struct gshmemi_pinned {
    struct gshmemi_counter inbox_posted, inbox_done; /* all tasks with lower tickets */
    struct gshmemi_counter kernel_waits;             /* set by lasting waits, cleared by the host */
    struct gshmemi_counter fifos_used;
    /* Entries with lower tickets are complete at their targets, and their slots are free. */
    struct gshmemi_counter fifo_retired[GSHMEMI_FIFOS];
    struct gshmemi_counter reserved[16];
    struct gshmemi_error_record error;
    struct gshmemi_fifo_entry fifo_entries[GSHMEMI_FIFOS * GSHMEMI_FIFO_SLOTS];
    struct gshmemi_task inbox_tasks[GSHMEMI_INBOX_TASKS];
    struct gshmemi_payload fifo_payloads[GSHMEMI_FIFOS * GSHMEMI_FIFO_SLOTS];
    struct gshmemi_counter job_has_failed;
};

enum { GSHMEMI_LANDING_BUFFERS = 32, GSHMEMI_LANDING_BYTES = 256 << 10 };

/* Where a reduction's terms from other nodes arrive. A buffer belongs to whoever has its lock. */
struct gshmemi_landing {
    uint32_t locks[GSHMEMI_LANDING_BUFFERS];
    char buffers[GSHMEMI_LANDING_BUFFERS][GSHMEMI_LANDING_BYTES];
};

/* The first bytes of every GPU heap. Words that different threads hammer lie 128 bytes apart. */
struct gshmemi_resident {
    uint32_t fifo_tickets[GSHMEMI_FIFOS];
    uint32_t fifo_retired[GSHMEMI_FIFOS]; /* last seen in pinned memory, which is slow to read */
    uint32_t fifos_used;
    uint32_t failing; /* a thread has taken the error record */
    /* Under GPUDirect, cards reach every PE's heap below this offset. Otherwise it is 0. */
    uint64_t direct_end;
    uint64_t landing;      /* the offset of a gshmemi_landing, if direct_end is not 0 */
    uint64_t network_sink; /* cards write here, and nobody reads */
    uint32_t reserved_for_fifos[8];

    /* The next ticket to claim in the high half, and the round's end in the low half. */
    uint64_t inbox_round;
    uint32_t inbox_lock; /* held from a look at inbox_posted to the end of the round it opens */
    uint32_t reserved_for_inbox[29];
    uint32_t inbox_done; /* a count; within a round, tasks finish in any order */
    uint32_t reserved[959];

    uint32_t failed_polls[GSHMEMI_POLL_COUNTERS]; /* each shared by a few threads */
    uint64_t job_has_failed; /* a copy of the pinned word, by the holder of the inbox's lock */
};

#endif

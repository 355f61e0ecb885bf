/* The rings that lead out of kernels, and the inbox that leads into GPU memory.
 * Pinned memory sees only loads and stores, since not every bus carries atomics. */
#ifndef GSHMEM_ABI_TRANSPORT_H
#define GSHMEM_ABI_TRANSPORT_H

#include <gshmem/abi/errors.h>

enum {
    GSHMEMI_PIECE_BYTES = 4096, /* transfers on the slow path travel in pieces of this size */
    GSHMEMI_RINGS = 8,
    GSHMEMI_RING_SLOTS = 128,
    GSHMEMI_INBOX_SLOTS = 256,
};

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

/* In a ring entry, in place of an operation: something for the kernel's own host to know.
 * The first four tell of a wait that has outlasted its patience. `operand` is what it sees at
 * `address`, and `compare` what it wants. */
enum gshmemi_note {
    GSHMEMI_WAITS_FOR_WORD = 11, /* the PE field is the comparison, negated for a signed word */
    GSHMEMI_WAITS_FOR_ANY,       /* likewise, about the first of several words */
    GSHMEMI_WAITS_FOR_PE,
    GSHMEMI_WAITS_FOR_LOCK,
    GSHMEMI_CHECK_RANGE /* of `operand` bytes; `compare` is an argument */
};

/* A ring entry is four words, each with its top bit set, so that it validates itself and needs no
 * fence. The host zeroes them before it retires the slot.
 *   head     the fields below
 *   address  symmetric, as the kernel's PE sees it
 *   operand  or a piece's length
 *   compare  or, if not 0, a host buffer in place of the payload */
enum {
    GSHMEMI_HEAD_PE = 0,           /* 32 bits */
    GSHMEMI_HEAD_CALL = 32,        /* 16 bits: the routine's number, for messages */
    GSHMEMI_HEAD_OP = 48,          /* 4 bits */
    GSHMEMI_HEAD_WIDTH = 52,       /* 4 bits: bytes in the word, or before the piece */
    GSHMEMI_HEAD_FETCHES = 56,     /* the kernel waits for an answer in the slot's payload */
    GSHMEMI_HEAD_OPERAND_TOP = 57, /* the bits that the valid marks displaced */
    GSHMEMI_HEAD_COMPARE_TOP = 58,
    GSHMEMI_HEAD_CHECKED = 59, /* the host buffer need not be symmetric */
    GSHMEMI_VALID_BIT = 63
};

enum gshmemi_answer { GSHMEMI_ANSWER_NONE, GSHMEMI_ANSWER_READY, GSHMEMI_ANSWER_TAKEN };

struct GSHMEMI_ALIGNED(64) gshmemi_ring_entry {
    uint64_t head, address, operand, compare;
    uint32_t answer;
};

/* The inbox counts in turns, two for each entry: an odd turn means that a server is at work. */
#define GSHMEMI_INBOX_SLOT(turn) ((turn) / 2 % GSHMEMI_INBOX_SLOTS)

/* Actions below this are widths to copy in. The rest are atomic operations. */
#define GSHMEMI_FIRST_ATOMIC_ACTION 16
#define GSHMEMI_ATOMIC_ACTION(op, width)                                                           \
    (GSHMEMI_FIRST_ATOMIC_ACTION + 2 * ((op)-GSHMEMI_OP_SWAP) + ((width) == 8))

struct GSHMEMI_ALIGNED(64) gshmemi_inbox_entry {
    /* For a lone thread the host spells the request out, since that code is in every kernel: a copy
     * that is over when the low half of `to` has reached `end`, or an atomic on `from`. */
    char *to, *from;
    uint64_t compare, operand; /* a word's old value replaces the operand */
    uint32_t action, end;
    char *address;
    uint32_t op, bytes;
    /* The turn that follows this entry's: once a lone thread may execute it, and once it is done.
     */
    uint32_t offered, executed;
};

/* A piece starts up to 15 bytes in, so that it is aligned like the GPU memory that it is copied
 * from or to. */
struct GSHMEMI_ALIGNED(128) gshmemi_payload {
    char bytes[GSHMEMI_PIECE_BYTES + 16];
};

struct GSHMEMI_ALIGNED(64) gshmemi_counter {
    uint32_t value;
};

/* In pinned host memory. Tickets and counters wrap, and are compared by their difference. */
struct gshmemi_pinned {
    struct gshmemi_counter inbox_posted; /* in turns */
    /* Entries with lower tickets are complete at their targets, and their slots are free. */
    struct gshmemi_counter ring_retired[GSHMEMI_RINGS];
    struct gshmemi_counter rings_used;
    struct gshmemi_last_words last_words;
    struct gshmemi_ring_entry ring_entries[GSHMEMI_RINGS * GSHMEMI_RING_SLOTS];
    struct gshmemi_inbox_entry inbox_entries[GSHMEMI_INBOX_SLOTS];
    struct gshmemi_payload ring_payloads[GSHMEMI_RINGS * GSHMEMI_RING_SLOTS];
    struct gshmemi_payload inbox_payloads[GSHMEMI_INBOX_SLOTS];
};

/* The first bytes of every GPU heap. */
struct gshmemi_resident {
    uint32_t inbox_turn;
    uint32_t ring_tickets[GSHMEMI_RINGS];
    uint32_t ring_retired[GSHMEMI_RINGS]; /* last seen in pinned memory, which is slow to read */
    uint32_t rings_used;
    uint32_t failing; /* a thread has taken the last words */
};

#endif

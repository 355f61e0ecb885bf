/* The wire format. A packet is a header and a row of messages: either requests or replies, of one
 * connection, from one PE to another. origin.h describes the protocol. */
#ifndef GSH_TRANSPORT_MESSAGE_H
#define GSH_TRANSPORT_MESSAGE_H

#include <gshmem/abi/transport.h>

#include "base/error.h"
#include "base/word.h"
#include "heap/segments.h"

/* The operations that messages have beside those of enum gshmemi_op. */
enum {
    GSH_OP_CONFIRM = 64, /* does nothing but reply */
    GSH_OP_KEY,          /* replies with a gsh_key for the memory at the offset */
    GSH_OP_EXIT,         /* with the operand as the status; `compare` is a gsh_exit_stage */
    GSH_OP_REPLY,
    GSH_OP_REPLY_TO, /* a piece of the network address of the connection's own worker */
    /* Packed rows of host memory: the operand is their width, and `compare` their pitch. */
    GSH_OP_PUT_ROWS,
    GSH_OP_GET_ROWS,
    GSH_OP_GOODBYE /* from the connection that the operand names: see retire.h */
};

enum gsh_exit_stage { GSH_EXIT_BEGUN, GSH_EXIT_FLUSHED, GSH_EXIT_GO, GSH_EXIT_STAGES };

/* Its payload, if it carries one, follows it, padded to 8 bytes. */
struct gsh_message {
    uint8_t op, segment, wants_reply;
    uint8_t unordered; /* on a GPU, it may pass earlier ones that it does not overlap */
    uint32_t bytes;    /* at most GSHMEMI_PIECE_BYTES */
    uint64_t offset, operand, compare;
};

/* For a put or a get, the action's width is the length. */
static inline struct gsh_message gsh_message_for(struct gsh_word_op action, struct gsh_place place)
{
    return (struct gsh_message){
        (uint8_t)action.op, (uint8_t)place.segment, false,          false,
        action.width,       place.offset,           action.operand, action.compare};
}

static inline struct gsh_message gsh_message_at(unsigned op, struct gsh_place place, size_t bytes)
{
    return gsh_message_for((struct gsh_word_op){op, (unsigned)bytes, 0, 0}, place);
}

/* A put or a get of one word becomes a store or a load. The word may be a flag, and must not tear.
 */
static inline void gsh_message_keep_word_whole(struct gsh_message *message, const void *payload)
{
    if (!gsh_is_word(message->offset, message->bytes))
        return;
    if (message->op == GSHMEMI_OP_PUT) {
        message->op = GSHMEMI_OP_STORE;
        message->operand = gsh_word_from(payload, message->bytes);
    } else if (message->op == GSHMEMI_OP_GET) {
        message->op = GSHMEMI_OP_LOAD;
    }
}

static inline bool gsh_message_carries(const struct gsh_message *message)
{
    return message->op == GSHMEMI_OP_PUT || message->op == GSH_OP_PUT_ROWS ||
           message->op == GSH_OP_REPLY || message->op == GSH_OP_REPLY_TO;
}

static inline size_t gsh_message_size(const struct gsh_message *message)
{
    return sizeof *message + (gsh_message_carries(message) ? gsh_round_up(message->bytes, 8) : 0);
}

static inline size_t gsh_message_reply_bytes(const struct gsh_message *message)
{
    return gsh_message_carries(message) ? 0 : message->bytes;
}

_Noreturn static inline void gsh_message_reject(int source, const char *what)
{
    gsh_error_fatal(NULL, "received a malformed message from PE %d: %s", source, what);
}

/* The reply to GSH_OP_KEY. */
struct gsh_key {
    uint64_t start, end;   /* offsets in the segment */
    uint64_t address;      /* of start, on its owner */
    uint64_t packed_bytes; /* 0 where the memory is not registered */
    char packed[1024];
};

enum gsh_packet_kind { GSH_REQUESTS, GSH_REPLIES, GSH_PACKET_KINDS };

struct gsh_packet_header {
    uint32_t source, sequence;
    uint16_t kind, connection;
    uint32_t bytes; /* of the messages after it */
};

/* In memory. What travels is the header and the data. */
struct gsh_packet {
    struct gsh_packet *next;
    uint32_t capacity;
    uint32_t cursor; /* bytes that the receiver has consumed */
    struct gsh_packet_header header;
    char data[];
};

#define GSH_PACKET_BYTES (65 * GSH_KIB) /* sixteen pieces and their headers */

#endif

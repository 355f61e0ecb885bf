/* A route's send queue, as a network card has one. It holds the route's RMA operations, and any
 * message that must not overtake one of them. Each operation goes through these steps, in the order
 * of their numbers:
 *   1. It *begins*, once what it has to follow is complete and the keys are there. So waiting for
 *      order costs the caller nothing. If RMA is refused on either side, it goes as messages.
 *   2. It *retires*, when its local buffer is free or filled.
 *   3. It is *confirmed*. For a put, that takes a flush, which is made only if someone asks.
 * A put after a put needs no flush between them where the network has a fence. An atomic or GPU
 * memory always waits, since a fence does not cover UCX's emulation, nor the order inside a GPU.
 * Nothing here blocks. Callers hold the worker's lock. tests/models/queue.pml models the order. */
#ifndef GSH_TRANSPORT_QUEUE_H
#define GSH_TRANSPORT_QUEUE_H

#include "heap/segments.h"
#include "transport/window.h"

/* A put up to this length is copied, so that its source is free at once. */
#define GSH_COPIED_BYTES (8 * GSH_KIB)

/* A put, a get, or an operation on a word. */
struct gsh_rma {
    struct gsh_word_op action;
    struct gsh_place place;
    char *local; /* a word's old value goes here, unless it is NULL */
    size_t bytes;
    bool local_on_gpu; /* in the GPU heap, under GPUDirect */
};

/* What an operation must follow: those of the queue up to a number, and messages up to a position
 * in the window. */
struct gsh_order {
    uint64_t operations, bytes;
};

struct gsh_queue {
    struct gsh_window window; /* stays first */
    struct gsh_operation *first, *last, *next_to_begin;
    uint64_t issued, begun, retired, confirmed; /* all operations up to these numbers */
    uint64_t wanted;                            /* to be confirmed */
    uint64_t last_strict;                       /* that no fence orders */
    uint64_t fenced;                            /* all that had begun at the network's last fence */
    uint64_t messages_end;                      /* of those that operations have sent */

    uint64_t next_turn; /* the poll of the worker from which a long put may go on */

    /* The oldest puts that the flush under way covers, and that none does; or 0. */
    uint64_t flushing_from, unflushed_from;
    unsigned flush_pending;
    struct gsh_target written;

    struct gsh_key *key; /* where one that has been asked for will arrive */
    struct gsh_place key_place;
    uint64_t key_comes_at;
};

void gsh_queue_free(struct gsh_queue *queue);
bool gsh_queue_has_room(const struct gsh_queue *queue);

/* Appends an RMA operation, whose number is then `issued`. */
void gsh_queue_rma(struct gsh_queue *queue, const struct gsh_rma *rma, struct gsh_order after);

/* Appends a message, as gsh_window_issue would send it, that follows operations up to `after`. */
char *gsh_queue_message(struct gsh_queue *queue, struct gsh_message message,
                        const struct gsh_rows *result, const void *lent, uint64_t after);

/* Takes all steps that are possible now. Returns whether there were any. */
bool gsh_queue_advance(struct gsh_queue *queue);

/* True if it needs no more steps. */
static inline bool gsh_queue_rests(const struct gsh_queue *queue)
{
    return !queue->first && !queue->flushing_from && queue->confirmed >= queue->wanted;
}

#endif

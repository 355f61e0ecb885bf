#include "transport/queue.h"

#include <stdlib.h>

#include "base/stats.h"
#include "transport/keys.h"
#include "transport/network.h"

enum { MOST_OPERATIONS = 1024 };
/* Of a buffer that is not symmetric, the network pins one such piece at a time. */
#define PRIVATE_PIECE (16 * GSH_MIB)
#define TCP_PIECE (128 * GSH_KIB)

struct gsh_operation {
    struct gsh_operation *next;
    struct gsh_order after;
    bool is_message, by_messages;
    struct gsh_rma rma; /* what is left of it; a message has its lent payload as `local` */
    struct gsh_message message;
    struct gsh_rows result;

    unsigned pending;      /* transfers */
    uint64_t messages_end; /* of its own */
    struct gsh_word_op attempt;
    uint64_t old;
    size_t size;
    char copy[];
};

static struct gsh_operation *append(struct gsh_queue *queue, size_t copied)
{
    struct gsh_operation *operation = gsh_xmalloc(sizeof *operation + copied);
    *operation = (struct gsh_operation){.size = sizeof *operation + copied};
    queue->window.link.worker->buffered += operation->size;
    *(queue->first ? &queue->last->next : &queue->first) = operation;
    queue->last = operation;
    if (!queue->next_to_begin)
        queue->next_to_begin = operation;
    queue->issued++;
    return operation;
}

void gsh_queue_free(struct gsh_queue *queue)
{
    gsh_window_free(&queue->window);
    for (struct gsh_operation *operation; (operation = queue->first); free(operation))
        queue->first = operation->next;
    free(queue->key);
}

bool gsh_queue_has_room(const struct gsh_queue *queue)
{
    return queue->issued - queue->retired < MOST_OPERATIONS &&
           gsh_window_has_room(&queue->window) && gsh_worker_has_room(queue->window.link.worker);
}

void gsh_queue_rma(struct gsh_queue *queue, const struct gsh_rma *rma, struct gsh_order after)
{
    enum gshmemi_op op = rma->action.op;
    bool copies = op == GSHMEMI_OP_PUT && !rma->local_on_gpu && rma->bytes <= GSH_COPIED_BYTES;
    struct gsh_operation *operation = append(queue, copies ? rma->bytes : 0);
    operation->after = after;
    operation->rma = *rma;
    if (copies)
        operation->rma.local = memcpy(operation->copy, rma->local, rma->bytes);
    if (op == GSHMEMI_OP_STORE)
        operation->rma.local = (char *)&operation->rma.action.operand;
    if (op == GSHMEMI_OP_LOAD && !rma->local)
        operation->rma.local = (char *)&operation->old;
    if (op <= GSHMEMI_OP_STORE)
        operation->rma.action.op = op == GSHMEMI_OP_STORE ? GSHMEMI_OP_PUT : GSHMEMI_OP_GET;
}

char *gsh_queue_message(struct gsh_queue *queue, struct gsh_message message,
                        const struct gsh_rows *result, const void *lent, uint64_t after)
{
    struct gsh_operation *operation =
        append(queue, gsh_message_carries(&message) && !lent ? message.bytes : 0);
    operation->is_message = true;
    operation->after.operations = after;
    operation->message = message;
    operation->result = *result;
    operation->rma.local = lent ? (char *)lent : operation->copy;
    return lent ? NULL : operation->copy;
}

static bool is_atomic(const struct gsh_operation *operation)
{
    return !operation->is_message && operation->rma.action.op < GSHMEMI_OP_PUT;
}

static bool is_strict(const struct gsh_operation *operation)
{
    return is_atomic(operation) || operation->rma.local_on_gpu ||
           operation->rma.place.segment == GSH_SEGMENT_GPU;
}

static struct gsh_endpoint *endpoint_of(const struct gsh_queue *queue)
{
    return gsh_worker_network_endpoint(queue->window.link.worker, queue->window.link.pe);
}

/* These two return whether it is so, and else see to it that it will be. */

static bool are_messages_complete(struct gsh_queue *queue, uint64_t bytes)
{
    gsh_window_ask(&queue->window, bytes);
    return queue->window.completed >= bytes;
}

static bool is_confirmed(struct gsh_queue *queue, uint64_t number)
{
    if (queue->confirmed < number)
        queue->wanted = gsh_max(queue->wanted, number);
    return queue->confirmed >= number;
}

static bool may_begin(struct gsh_queue *queue, const struct gsh_operation *operation)
{
    uint64_t after = operation->after.operations;
    if (!are_messages_complete(queue, operation->after.bytes))
        return false;
    if (after <= queue->confirmed)
        return true;
    if (operation->is_message || operation->by_messages || is_strict(operation) ||
        queue->last_strict > queue->confirmed || !gsh_network_devices.fences)
        return is_confirmed(queue, after);
    if (!are_messages_complete(queue, queue->messages_end))
        return false;
    if (queue->fenced < after) {
        gsh_network->fence(endpoint_of(queue));
        queue->fenced = queue->begun;
    }
    return true;
}

static void send(struct gsh_queue *queue, struct gsh_operation *operation,
                 struct gsh_message message, const struct gsh_rows *result)
{
    /* The operation keeps its payload until the message is complete. */
    char *room = gsh_window_issue(&queue->window, message, result, operation->rma.local);
    if (room && gsh_message_carries(&message))
        gsh_copy(room, operation->rma.local, message.bytes);
    queue->messages_end = operation->messages_end = queue->window.issued;
}

static void skip(struct gsh_rma *rma, size_t bytes)
{
    rma->local += bytes;
    rma->place.offset += bytes;
    rma->bytes -= bytes;
}

static bool send_piece(struct gsh_queue *queue, struct gsh_operation *operation)
{
    struct gsh_rma *rma = &operation->rma;
    if (!gsh_window_has_room(&queue->window))
        return false;
    bool puts = rma->action.op == GSHMEMI_OP_PUT;
    size_t bytes = gsh_min(rma->bytes, GSHMEMI_PIECE_BYTES);
    struct gsh_message piece = gsh_message_at(rma->action.op, rma->place, bytes);
    gsh_message_keep_word_whole(&piece, rma->local);
    struct gsh_rows result = {
        .dest = puts ? NULL : rma->local, .width = gsh_message_reply_bytes(&piece), .count = 1};
    gsh_stats_count(GSH_PATH_MESSAGES, bytes);
    send(queue, operation, piece, &result);
    skip(rma, bytes);
    return true;
}

/* NULL until the peer has answered. */
static const struct gsh_region *region_at(struct gsh_queue *queue, struct gsh_place place)
{
    struct gsh_endpoint *endpoint = endpoint_of(queue);
    if (queue->key && queue->window.completed >= queue->key_comes_at) {
        gsh_rkeys_add(endpoint, queue->key_place, queue->key);
        free(queue->key);
        queue->key = NULL;
    }
    if (queue->key)
        return NULL;
    const struct gsh_region *region = gsh_rkeys_find(endpoint, place);
    if (region)
        return region;
    queue->key = gsh_xmalloc(sizeof *queue->key);
    queue->key_place = place;
    gsh_window_issue(
        &queue->window, gsh_message_at(GSH_OP_KEY, place, sizeof *queue->key),
        &(struct gsh_rows){.dest = (char *)queue->key, .width = sizeof *queue->key, .count = 1},
        NULL);
    queue->key_comes_at = queue->window.issued;
    return NULL;
}

/* Gives a long transfer the registration of its local side, and ends it where that does. False if
 * it has to wait. */
static bool find_local_side(const struct gsh_operation *operation, struct gsh_transfer *transfer)
{
    struct gsh_place place;
    struct gsh_region region;
    if (!transfer->local_on_gpu &&
        (gsh_network_devices.rdma == 0 || transfer->bytes <= GSH_COPIED_BYTES))
        return true;
    if (!gsh_segments_find(transfer->local, 1, &place)) {
        transfer->bytes = gsh_min(transfer->bytes, PRIVATE_PIECE);
        return operation->pending == 0;
    }
    if (!gsh_keys_own(place, &region)) {
        if (transfer->local_on_gpu)
            gsh_error_fatal(NULL, "a transfer uses %p, where the GPU heap has been freed",
                            transfer->local);
        return false;
    }
    transfer->registration = region.handle;
    transfer->bytes = gsh_min(transfer->bytes, region.end - place.offset);
    return true;
}

/* Over TCP, a long put would fill the socket before anything is read from it, and both ends would
 * copy from memory rather than from their caches. So it goes a piece at each poll. */
static bool takes_turn(struct gsh_queue *queue, struct gsh_transfer *transfer)
{
    uint64_t polls = queue->window.link.worker->polls;
    if (gsh_network_devices.rdma > 0 || !transfer->put || transfer->bytes <= TCP_PIECE)
        return true;
    if (polls < queue->next_turn)
        return false;
    queue->next_turn = polls + 1;
    transfer->bytes = TCP_PIECE;
    return true;
}

static void fall_back(const struct gsh_queue *queue, struct gsh_operation *operation)
{
    int pe = queue->window.link.pe;
    if (is_atomic(operation))
        gsh_error_fatal(NULL,
                        "UCX cannot do an atomic on PE %d. That needs the same UCX on both, and "
                        "room in its ulimit -l; or unset GSHMEM_NIC_ATOMICS",
                        pe);
    /* The CPU cannot copy that into a message. Start-up's trial asks what has happened. */
    if (operation->rma.local_on_gpu) {
        gsh_network_refused_gpu_memory(pe);
        operation->rma.bytes = 0;
    }
    operation->by_messages = true;
}

static bool is_native(enum gshmemi_op op)
{
    return op <= GSHMEMI_OP_ADD || (op < GSHMEMI_OP_FLOAT_ADD && gsh_network_devices.has_bitwise);
}

/* An atomic that the network lacks is a compare-and-swap, until the word has stayed as it was seen.
 * Returns whether another transfer is needed. */
static bool prepare_attempt(struct gsh_operation *operation)
{
    struct gsh_word_op action = operation->rma.action, *attempt = &operation->attempt;
    bool is_first = attempt->width == 0;
    if (is_native(action.op)) {
        *attempt = action;
        return true;
    }
    if (!is_first && operation->old == attempt->compare)
        return false;
    *attempt =
        (struct gsh_word_op){GSHMEMI_OP_COMPARE_SWAP, action.width, operation->old, operation->old};
    gsh_word_apply(&attempt->operand, action);
    return true;
}

/* Begins as much as one registration on each side holds. False if it has to wait. */
static bool transfer_piece(struct gsh_queue *queue, struct gsh_operation *operation)
{
    struct gsh_rma *rma = &operation->rma;
    struct gsh_endpoint *endpoint = endpoint_of(queue);
    const struct gsh_region *region = endpoint->refuses_rma ? NULL : region_at(queue, rma->place);
    if (endpoint->refuses_rma || (region && !region->handle)) {
        fall_back(queue, operation);
        return true;
    }
    if (!region)
        return false;
    struct gsh_transfer transfer = {
        .put = rma->action.op == GSHMEMI_OP_PUT,
        .local_on_gpu = rma->local_on_gpu,
        .local = rma->local,
        .bytes = gsh_min(rma->bytes, region->end - rma->place.offset),
        .remote = {region->address + rma->place.offset - region->start, region->handle}};
    if (is_atomic(operation)) {
        if (operation->pending > 0)
            return false;
        if (!prepare_attempt(operation)) {
            rma->bytes = 0;
            return true;
        }
        transfer.atomic = &operation->attempt;
        transfer.local = &operation->old;
    } else if (!find_local_side(operation, &transfer) || !takes_turn(queue, &transfer)) {
        return false;
    }

    if (!gsh_network->transfer(endpoint, &transfer, &operation->pending)) {
        /* A short one needs no registration, so the cause lies in the way to the peer. */
        endpoint->refuses_rma = transfer.bytes <= GSH_COPIED_BYTES && !is_strict(operation);
        fall_back(queue, operation);
        return true;
    }
    gsh_stats_count(GSH_PATH_BULK, transfer.bytes);
    if (is_strict(operation))
        queue->last_strict = queue->begun + 1;
    if (transfer.put) {
        queue->written = transfer.remote;
        if (!queue->unflushed_from)
            queue->unflushed_from = queue->begun + 1;
    }
    if (!transfer.atomic)
        skip(rma, transfer.bytes);
    else if (is_native(rma->action.op))
        rma->bytes = 0;
    return true;
}

static bool begin_some(struct gsh_queue *queue)
{
    bool moved = false;
    for (struct gsh_operation *operation; (operation = queue->next_to_begin); moved = true) {
        if (!operation->is_message && operation->rma.bytes == 0) {
            queue->next_to_begin = operation->next;
            queue->begun++;
        } else if (!may_begin(queue, operation)) {
            break;
        } else if (operation->is_message) {
            send(queue, operation, operation->message, &operation->result);
            queue->next_to_begin = operation->next;
            queue->begun++;
        } else if (!(operation->by_messages ? send_piece : transfer_piece)(queue, operation)) {
            break;
        }
    }
    gsh_window_ask(&queue->window, queue->messages_end);
    return moved;
}

static bool retire_some(struct gsh_queue *queue)
{
    uint64_t before = queue->confirmed + queue->retired;
    for (struct gsh_operation *operation;
         (operation = queue->first) != queue->next_to_begin && operation->pending == 0 &&
         queue->window.completed >= operation->messages_end;
         free(operation)) {
        if (is_atomic(operation) && operation->rma.local)
            memcpy(operation->rma.local, &operation->old, operation->rma.action.width);
        queue->window.link.worker->buffered -= operation->size;
        queue->first = operation->next;
        queue->retired++;
    }
    if (queue->flush_pending == 0)
        queue->flushing_from = 0;
    uint64_t oldest_put = queue->flushing_from ? queue->flushing_from : queue->unflushed_from;
    queue->confirmed = oldest_put ? gsh_min(queue->retired, oldest_put - 1) : queue->retired;
    return queue->confirmed + queue->retired != before;
}

static bool flush_if_wanted(struct gsh_queue *queue)
{
    if (queue->flushing_from || !queue->unflushed_from || queue->unflushed_from > queue->wanted)
        return false;
    queue->flushing_from = queue->unflushed_from;
    queue->unflushed_from = 0;
    gsh_network->flush(endpoint_of(queue), queue->written, &queue->flush_pending);
    return true;
}

bool gsh_queue_advance(struct gsh_queue *queue)
{
    for (bool moved = false;; moved = true) {
        bool stepped = retire_some(queue);
        stepped |= begin_some(queue);
        stepped |= flush_if_wanted(queue);
        if (!stepped)
            return moved;
    }
}

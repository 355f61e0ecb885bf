/* The requesting side of the message protocol: a sliding window with cumulative acknowledgements,
 * as in TCP, on each route.
 *   1. The origin queues a request, and counts its bytes as issued.
 *   2. The target executes the route's requests in order, and replies to those that ask: any with a
 *      result, one in each quarter of a window, and the empty one that a quiet appends.
 *   3. Replies come in order too, so they need no tags, and each confirms all before it.
 * So a put needs no reply of its own, a quiet costs one round trip to each PE that is behind, and a
 * signal cannot overtake its data. Nothing here blocks: callers wait for gsh_origin_has_room, which
 * bounds what the target must buffer (window.h). Callers hold the worker's lock. */
#ifndef GSH_TRANSPORT_ORIGIN_H
#define GSH_TRANSPORT_ORIGIN_H

#include "base/rows.h"
#include "base/word.h"
#include "heap/segments.h"
#include "transport/link.h"

/* A point in a route's history, to wait for. */
struct gsh_mark {
    int pe;
    unsigned connection;
    uint64_t bytes;
    uint64_t transfers; /* RMA transfers, which go beside the messages */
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

void gsh_origin_close(void);

/* Flow control: false while a further request would have to wait. */
bool gsh_origin_has_room(gsh_route route);

/* Queues a request. The reply goes to `result`, unless that is NULL. A payload that `is_lent` stays
 * as it is until the request is complete. */
struct gsh_mark gsh_origin_request(gsh_route route, struct gsh_message message, const void *payload,
                                   bool is_lent, void *result);
/* The same for strided rows of at most 4 KiB in all. `place` is the first row on the target. */
struct gsh_mark gsh_origin_request_rows(gsh_route route, bool put, struct gsh_place place,
                                        const struct gsh_rows *rows);
/* Queues a put or an update that no quiet waits for. */
void gsh_origin_notify(gsh_route route, struct gsh_message message, const void *payload);

/* Begins an RMA transfer. */
struct gsh_mark gsh_origin_transfer(gsh_route route, const struct gsh_transfer *request);
void gsh_origin_transferred(struct gsh_transfer *request);
/* The mark of the RMA transfers so far. */
struct gsh_mark gsh_origin_transfers(gsh_route route);

/* Asks for a reply that confirms everything along the route so far. */
struct gsh_mark gsh_origin_confirm(gsh_route route);
/* The same for each busy route of a connection. Stores their marks, unless `marks` is NULL. */
void gsh_origin_confirm_all(unsigned connection, struct gsh_mark *marks);
/* The same for the requests that came before the connection's last fence. */
struct gsh_mark gsh_origin_confirm_fenced(gsh_route route);

bool gsh_origin_reached(struct gsh_mark mark);
bool gsh_origin_idle(gsh_route route);

/* These three need no lock. The first counts the routes that are not idle. The second is true if
 * something is under way that a later message or store could overtake. The third records a fence,
 * which each route applies at its next request. */
int gsh_origin_busy_routes(unsigned connection);
bool gsh_origin_can_be_overtaken(unsigned connection);
void gsh_origin_note_fence(unsigned connection);

void gsh_origin_receive(const struct gsh_packet_header *header, const char *data);

#endif

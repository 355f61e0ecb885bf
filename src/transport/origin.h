/* The requesting side of a route. An operation goes as messages, which the target executes, or by
 * RMA, which the network does alone (queue.h). This chooses, and keeps the order between the two.
 *
 * Messages use a sliding window with cumulative acknowledgements, as in TCP:
 *   1. The origin queues a request, and counts its bytes as issued.
 *   2. The target executes the route's requests in order, and replies to those that ask: any with a
 *      result, one in each quarter of a window, and the empty one that a quiet appends.
 *   3. Replies come in order too, so they need no tags, and each confirms all before it.
 * So a put needs no reply of its own, a quiet costs one round trip to each PE that is behind, and a
 * signal cannot overtake its data.
 *
 * An operation follows all of the route's before a fence. A blocking one also keeps its place
 * among those that go the other way. Nothing here blocks: callers wait for gsh_origin_has_room,
 * which bounds what either side must buffer (window.h). Callers hold the worker's lock. */
#ifndef GSH_TRANSPORT_ORIGIN_H
#define GSH_TRANSPORT_ORIGIN_H

#include "transport/queue.h"

/* A point in a route's history, to wait for. */
struct gsh_mark {
    int pe;
    unsigned connection;
    uint64_t bytes;      /* of messages */
    uint64_t operations; /* of the queue */
    bool is_local;       /* those need only have retired */
};

/* An operation's manner is 0 for a blocking one, or has some of these. */
enum {
    GSH_LENDS = 1,       /* only a fence orders it, and its payload stays until it is complete */
    GSH_NOTIFIES = 2,    /* no quiet waits for it */
    GSH_FOLLOWS_ALL = 4, /* of the route's earlier operations, as a signal does */
};

void gsh_origin_close(void);
/* Forgets a quiet connection's routes to other nodes, which then start afresh. */
void gsh_origin_forget_network(unsigned connection);

/* Flow control: false while a further request would have to wait. */
bool gsh_origin_has_room(gsh_route route);

/* Whether RMA suits an operation better than messages. */
bool gsh_origin_prefers_rma(gsh_route route, const struct gsh_rma *rma, unsigned manner);
/* At its mark, the local buffer is free or filled. */
struct gsh_mark gsh_origin_rma(gsh_route route, const struct gsh_rma *rma, unsigned manner);

/* An operation on a word, either way. `unordered` is as for a message. */
struct gsh_mark gsh_origin_word(gsh_route route, struct gsh_place place, struct gsh_word_op action,
                                void *result, unsigned manner, bool unordered);

/* Queues a message. The reply goes to `result`, unless that is NULL. */
struct gsh_mark gsh_origin_request(gsh_route route, struct gsh_message message, const void *payload,
                                   unsigned manner, void *result);
/* The same for strided rows of at most 4 KiB in all. `place` is the first row on the target. */
struct gsh_mark gsh_origin_request_rows(gsh_route route, bool put, struct gsh_place place,
                                        const struct gsh_rows *rows);

/* The mark at which all puts so far that go by RMA have freed their sources. */
struct gsh_mark gsh_origin_release(gsh_route route);

/* Asks for confirmation of everything along the route so far. */
struct gsh_mark gsh_origin_confirm(gsh_route route);
/* The same for a connection's busy routes: all, or those that `can_be_overtaken`. Stores their
 * marks, unless `marks` is NULL, and returns their number. */
int gsh_origin_confirm_all(unsigned connection, bool only_overtakable, struct gsh_mark *marks);

bool gsh_origin_reached(struct gsh_mark mark);
bool gsh_origin_idle(gsh_route route);

/* These three need no lock. The first counts the routes that are not idle. The second is true if
 * one of them leads to memory that is mapped here, where a later store could overtake. The third
 * records a fence, which each route applies at its next operation. */
int gsh_origin_busy_routes(unsigned connection);
bool gsh_origin_can_be_overtaken(unsigned connection);
void gsh_origin_note_fence(unsigned connection);

void gsh_origin_receive(const struct gsh_packet_header *header, const char *data);
/* Moves the worker's queues on, after a poll. Returns whether anything happened. */
bool gsh_origin_advance(struct gsh_worker *worker);

#endif

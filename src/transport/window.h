/* Flow control and replies, for one route (origin.h has the protocol).
 *
 * A target must buffer what it cannot execute yet, such as puts to a busy GPU. So beside each
 * route's own window, all routes to one PE share a budget of two windows. Beyond it, requests stay
 * in a backlog at the origin, where a non-blocking put needs no copy of its data.
 *
 * A route that awaits no reply may always send up to a piece, which then asks for one. So no route
 * depends on another to go on, and a backlog always has a reply coming that will move it. A target
 * thus holds at most the budget, and two pieces for each route.
 * Callers hold the lock of the link's worker. */
#ifndef GSH_TRANSPORT_WINDOW_H
#define GSH_TRANSPORT_WINDOW_H

#include "base/rows.h"
#include "transport/link.h"

/* Positions count bytes of requests. */
struct gsh_window {
    struct gsh_link link; /* stays first */
    uint64_t issued, sent, completed;
    uint64_t asked;  /* how far the replies that are due will confirm */
    int64_t charged; /* to the budget, in pieces */

    struct gsh_awaited *awaited; /* a circular buffer */
    uint32_t oldest, newest, capacity;
    struct gsh_deferred *backlog, *backlog_end;
};

void gsh_windows_open(void);
void gsh_windows_close(void);

void gsh_window_free(struct gsh_window *window);

bool gsh_window_has_room(const struct gsh_window *window);

/* Issues a request, whose reply goes to `result` if that has a dest. Returns where the caller is to
 * write the payload, or NULL if it will be read later from `lent`, which may be NULL. */
char *gsh_window_issue(struct gsh_window *window, struct gsh_message message,
                       const struct gsh_rows *result, const void *lent);

/* Sees to it that a reply will confirm the requests up to that position. */
void gsh_window_ask(struct gsh_window *window, uint64_t bytes);

/* Takes a packet of replies. */
void gsh_window_receive(struct gsh_window *window, const struct gsh_packet_header *header,
                        const char *data);

#endif

/* This PE's requests to others, and their completion. Each route completes by itself. A mark counts
 * the bytes asked along one, so one number says how far its PE has come, and bounds what that PE
 * has to buffer. Nothing here blocks. Callers hold the lock of the connection's worker. */
#ifndef GSH_TRANSPORT_ORIGIN_H
#define GSH_TRANSPORT_ORIGIN_H

#include "base/rows.h"
#include "base/stats.h"
#include "base/word.h"
#include "heap/control.h"
#include "transport/keys.h"
#include "transport/link.h"

struct gsh_mark {
    int pe;
    unsigned connection;
    uint64_t bytes;
    uint64_t transfers; /* bulk transfers, which go beside the messages */
};

static inline struct gsh_message gsh_message_at(unsigned op, struct gsh_place place, size_t bytes)
{
    return (struct gsh_message){.op = (uint8_t)op,
                                .segment = (uint8_t)place.segment,
                                .bytes = (uint32_t)bytes,
                                .offset = place.offset};
}

static inline struct gsh_message gsh_message_for_word(struct gsh_place place,
                                                      struct gsh_word_op action)
{
    struct gsh_message message = gsh_message_at(action.op, place, action.width);
    message.operand = action.operand;
    message.compare = action.compare;
    return message;
}

static inline enum gsh_path gsh_origin_path(gsh_route route)
{
    return gsh_control_of(gsh_route_pe(route), 0) ? GSH_PATH_MAILBOX : GSH_PATH_MESSAGES;
}

void gsh_origin_close(void);

/* Flow control: false while a further request would have to wait. */
bool gsh_origin_has_room(gsh_route route);

/* Queues a request. The reply goes to `result`, unless that is NULL. */
struct gsh_mark gsh_origin_request(gsh_route route, struct gsh_message message, const void *payload,
                                   void *result);
/* The same for at most a piece of rows. Their far side is at the place. */
struct gsh_mark gsh_origin_request_rows(gsh_route route, bool put, struct gsh_place place,
                                        const struct gsh_rows *rows);
/* Queues a put or an update that no quiet waits for. */
void gsh_origin_notify(gsh_route route, struct gsh_message message, const void *payload);

/* Begins a bulk transfer. */
struct gsh_mark gsh_origin_transfer(gsh_route route, const struct gsh_network_transfer *request);
void gsh_origin_transferred(struct gsh_network_transfer *request);
/* The mark of the bulk transfers so far. */
struct gsh_mark gsh_origin_transfers(gsh_route route);
struct gsh_rkeys *gsh_origin_rkeys(gsh_route route);

/* Makes sure that everything along the route so far will be confirmed. */
struct gsh_mark gsh_origin_confirm(gsh_route route);
/* The same for each busy route of a connection. Stores their marks, unless `marks` is NULL. */
void gsh_origin_confirm_all(unsigned connection, struct gsh_mark *marks);
/* The same for the requests that came before the connection's last fence. */
struct gsh_mark gsh_origin_confirm_fenced(gsh_route route);

bool gsh_origin_reached(struct gsh_mark mark);
bool gsh_origin_idle(gsh_route route);

/* These three need no lock. The first counts the routes that are not idle. The second is true if
 * something is under way that a later message or store could overtake. */
int gsh_origin_busy_routes(unsigned connection);
bool gsh_origin_can_be_overtaken(unsigned connection);
void gsh_origin_note_fence(unsigned connection);

void gsh_origin_receive(const struct gsh_packet_header *header, const char *data);

#endif

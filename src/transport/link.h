/* One end of an ordered stream of messages between two PEs. The sender packs messages into packets
 * and numbers those. The receiver consumes them by number, and keeps a copy of any that come early
 * or have to wait; window.h bounds how many. Nothing blocks: what cannot be sent yet stays
 * queued, and later messages join it. Callers hold the lock of the link's worker. */
#ifndef GSH_TRANSPORT_LINK_H
#define GSH_TRANSPORT_LINK_H

#include "transport/worker.h"

struct gsh_packet_queue {
    struct gsh_packet *first, *last;
};

struct gsh_link {
    struct gsh_worker *worker;
    int pe;
    uint16_t connection;
    uint16_t sends;                /* requests or replies */
    struct gsh_endpoint *endpoint; /* NULL until first used */

    struct gsh_packet_queue full;
    struct gsh_packet *filling;
    struct gsh_link *next_with_unsent;
    bool listed; /* in its worker's list of links with unsent packets */

    struct gsh_packet_queue kept; /* arrived early or not consumed yet, by sequence */
    uint32_t sent, received;
};

/* Takes one message whose length has been checked. False if it has to wait. */
typedef bool gsh_consumer(struct gsh_link *link, const struct gsh_message *message,
                          const char *payload);

void gsh_link_close(struct gsh_link *link);

/* Queues a message. Returns where its payload is to be written. */
char *gsh_link_append(struct gsh_link *link, const struct gsh_message *message);

/* Send what can go now: a link's full packets, or all of a worker's. Return whether anything did.
 */
bool gsh_link_push_full(struct gsh_link *link);
bool gsh_links_push(struct gsh_worker *worker);

/* Consumes a packet where it lies, and keeps a copy of what has to wait. */
void gsh_link_receive(struct gsh_link *link, const struct gsh_packet_header *header,
                      const char *data, gsh_consumer *consume);
/* Goes on with what was kept. Returns whether any of it was consumed. */
bool gsh_link_resume(struct gsh_link *link, gsh_consumer *consume);

#endif
